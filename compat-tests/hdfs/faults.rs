//! HDFS while replies are lost and daemons die.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;
use std::time::Duration;

use stampede::fs::{CreateOptions, ErrorKind, FileWriter};

use super::conformance::check_ranges;
use super::{Relay, Store, blocks, kind, noise};
use crate::harness::Cluster;

const BLOCK: u64 = 8 << 20;

#[test]
fn a_lost_reply_or_a_dead_standby_changes_no_outcome() {
    let cluster = Cluster::shared();
    let relay = Relay::to(cluster);
    let dead = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let store = Store::on(
        cluster,
        &[
            ("fs.defaultFS", "hdfs://pair"),
            ("dfs.ha.namenodes.pair", "a,b"),
            ("dfs.namenode.rpc-address.pair.a", &dead),
            ("dfs.namenode.rpc-address.pair.b", &relay.address),
        ],
    );
    for (name, method) in [("a", "create"), ("b", "addBlock"), ("c", "complete")] {
        let path = relay.losing(method, || store.put(name, b"content"));
        assert_eq!(store.fs.read(&path).unwrap(), b"content");
        assert!(store.fsck(name).contains(" 1 block(s)"));
    }
    let (a, b, moved) = (store.path("a"), store.path("b"), store.path("moved"));
    let taken = relay.losing("create", || store.fs.create(&a, &CreateOptions::default()));
    assert_eq!(kind(taken), ErrorKind::AlreadyExists);
    assert_eq!(kind(relay.losing("rename2", || store.fs.rename(&a, &b))), ErrorKind::AlreadyExists);
    relay.losing("rename2", || store.fs.rename(&a, &moved)).unwrap();
    assert!(store.fs.exists(&moved).unwrap());
}

/// A cluster that gives up on a silent peer within seconds, and checks block tokens.
fn impatient_cluster(port: u16) -> Cluster {
    Cluster::private(
        port,
        &["-D", "dfs.client.socket-timeout=3000", "-D", "dfs.block.access.token.enable=true"],
    )
}

/// A file that is written in two halves, with a fault between them.
struct Interrupted<'s> {
    store: &'s Store<'s>,
    name: &'s str,
    writer: Box<dyn FileWriter>,
    content: Vec<u8>,
    written: usize,
}

impl<'s> Interrupted<'s> {
    fn start(
        store: &'s Store,
        name: &'s str,
        replication: u16,
        written: usize,
        len: usize,
    ) -> Self {
        let content = noise(len);
        let mut writer = store.fs.create(&store.path(name), &blocks(replication, BLOCK)).unwrap();
        writer.write_all(&content[..written]).unwrap();
        Self { store, name, writer, content, written }
    }

    /// Writes the rest, and has Hadoop check the file.
    fn finish(mut self) {
        self.writer.write_all(&self.content[self.written..]).unwrap();
        self.writer.close().unwrap();
        assert!(self.store.case.read(self.name) == self.content, "{}", self.name);
        self.store.fsck(self.name);
    }
}

/// The daemons that hold a file's first block, as the NameNode knows them.
fn holders(store: &Store, name: &str) -> Vec<String> {
    let listing = store.fs.list_located(&store.path(name)).unwrap();
    let number = |host: &str| host["127.0.0.".len()..].parse::<u8>().unwrap() - 1;
    listing[0].blocks[0].hosts.iter().map(|host| format!("datanode{}", number(host))).collect()
}

/// Starts files at `replication` until one has `datanode1` in its chain.
fn start_on_first_node<'s>(
    store: &'s Store,
    name: &'s str,
    replication: u16,
    len: usize,
) -> Interrupted<'s> {
    loop {
        let mut file = Interrupted::start(store, name, replication, 3_000_001, len);
        file.writer.sync().unwrap();
        if holders(store, name).contains(&"datanode1".to_owned()) {
            return file;
        }
        store.fs.delete(&store.path(name), false).unwrap();
    }
}

#[test]
#[ignore = "long: starts a cluster, and kills a DataNode"]
fn writes_and_reads_outlive_a_data_node() {
    let cluster = impatient_cluster(22000);
    let store = Store::on(&cluster, &[]);
    let policy = "dfs.client.block.write.replace-datanode-on-failure.policy";
    let replacing = Store::on(&cluster, &[(policy, "ALWAYS")]);
    let (names, content): (Vec<_>, _) = ((0..12).map(|n| n.to_string()).collect(), noise(30 << 20));

    // Among a dozen chains, the node is first, in the middle and last.
    let streaming: Vec<_> =
        names.iter().map(|name| Interrupted::start(&store, name, 3, 3_000_000, 9 << 20)).collect();
    let closing = start_on_first_node(&store, "closing", 2, 3_000_001);
    let replaced = start_on_first_node(&replacing, "replaced", 2, 4_000_000);
    let mut only_copy = start_on_first_node(&store, "only", 1, 4_000_000);
    store.fs.write(&store.path("read"), &content, &blocks(3, 32 << 20)).unwrap();
    let mut readers: Vec<_> =
        (0..12).map(|_| store.fs.open(&store.path("read")).unwrap()).collect();
    readers.iter_mut().for_each(|reader| reader.read_exact(&mut [0; 100]).unwrap());

    cluster.kill("datanode1");

    for mut reader in readers {
        let mut rest = Vec::new();
        reader.read_to_end(&mut rest).unwrap();
        assert!(rest == content[100..]);
    }
    streaming.into_iter().chain([closing, replaced]).for_each(Interrupted::finish);
    assert!(names.iter().all(|name| !holders(&store, name).contains(&"datanode1".to_owned())));
    let report = replacing.fsck("replaced");
    assert!(report.contains("Live_repl=2"), "{report}");
    let error = only_copy.writer.sync().unwrap_err();
    assert!(
        error.cause().starts_with("no DataNode is left to write to; DataNode 127.0.0.2:"),
        "{error}"
    );
    assert_eq!(kind(only_copy.writer.close()), ErrorKind::Unavailable);

    // The NameNode goes on offering the dead node, to clients that have not met it yet.
    for replication in [1, 2, 3].repeat(5) {
        Interrupted::start(&Store::on(&cluster, &[]), "late", replication, 0, 1000).finish();
    }
}

#[test]
#[ignore = "long: starts a cluster, and waits for timeouts and a restart"]
fn writes_outlive_a_pause_a_frozen_data_node_and_a_name_node_restart() {
    let cluster = impatient_cluster(22040);
    let store = Store::on(&cluster, &[]);

    // With one copy there is no recovery: only heartbeats keep the DataNode waiting.
    let idle = Interrupted::start(&store, "idle", 1, 300_000, 600_000);
    thread::sleep(Duration::from_secs(8));
    idle.finish();

    let pid = std::fs::read_to_string(cluster.dir().join("datanode1.pid")).unwrap();
    let signal =
        |name| assert!(Command::new("kill").args([name, pid.trim()]).status().unwrap().success());
    // Among a dozen chains, the node is first, in the middle and last.
    let names: Vec<_> = (0..12).map(|number| format!("stalled-{number}")).collect();
    let start = |name| Interrupted::start(&store, name, 3, 300_000, 7 << 20);
    let stalled: Vec<_> = names.iter().map(String::as_str).map(start).collect();
    signal("-STOP");
    thread::scope(|scope| {
        for Interrupted { mut writer, content, written, .. } in stalled {
            scope.spawn(move || {
                writer.write_all(&content[written..]).unwrap();
                writer.close().unwrap();
            });
        }
    });
    // Once it wakes, the NameNode has the blocks copied to it.
    for name in &names {
        assert!(!holders(&store, name).contains(&"datanode1".to_owned()));
        assert!(store.case.read(name) == noise(7 << 20), "{name}");
    }
    signal("-CONT");

    let restarted = Interrupted::start(&store, "restarted", 2, 300_000, 20 << 20);
    cluster.kill("namenode");
    thread::scope(|scope| {
        scope.spawn(|| cluster.restart("namenode"));
        restarted.finish();
    });
}

#[test]
#[ignore = "long: starts a cluster that encrypts transfers"]
fn encrypted_transfers_go_both_ways() {
    let options =
        ["-D", "dfs.encrypt.data.transfer=true", "-D", "dfs.block.access.token.enable=true"];
    let cluster = Cluster::private(22120, &options);
    let (store, content) = (Store::on(&cluster, &[]), noise(300_000));
    Interrupted::start(&store, "ours", 2, 0, content.len()).finish();
    check_ranges(&store, "ours", &content);
}
