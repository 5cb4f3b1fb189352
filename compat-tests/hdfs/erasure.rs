//! Erasure-coded files: Hadoop checks our parity, and we rebuild from Hadoop's.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::process::Command;

use stampede::fs::{CreateOptions, ErrorKind};

use super::conformance::check_ranges;
use super::{Store, blocks, kind, noise};
use crate::harness::{Cluster, RunExt};

/// The Reed-Solomon codes that fit three DataNodes, with small cells.
const POLICIES: &str = "<configuration><layoutversion>1</layoutversion><schemas>\
    <schema id='a'><codec>rs</codec><k>2</k><m>1</m></schema>\
    <schema id='b'><codec>rs</codec><k>1</k><m>2</m></schema></schemas><policies>\
    <policy><schema>a</schema><cellsize>66560</cellsize></policy>\
    <policy><schema>b</schema><cellsize>66560</cellsize></policy></policies></configuration>";

fn store_with<'c>(cluster: &'c Cluster, policy: &str) -> Store<'c> {
    let mut store = Store::on(cluster, &[]);
    store.case = store.case.file("policies.xml", POLICIES);
    store.case.tool("hdfs", "ec -addPolicies -policyFile {dir}/policies.xml").ok();
    store.case.tool("hdfs", format!("ec -enablePolicy -policy {policy}")).ok();
    store.case.tool("hdfs", format!("ec -setPolicy -path {{data}} -policy {policy}")).ok();
    store
}

/// Spoils the start of these blocks of the file's first group.
fn damage(store: &Store, name: &str, indexes: &[i64]) {
    let report = store.fsck(name);
    let group: i64 =
        report.split(":blk_").nth(1).unwrap().split('_').next().unwrap().parse().unwrap();
    for index in indexes {
        let mut find = Command::new("find");
        find.args((1..=3).map(|node| Cluster::shared().dir().join(format!("node{node}/data"))));
        let found = find.args(["-name", &format!("blk_{}", group + index)]).run().text();
        let block = std::fs::File::options().write(true).open(found.trim()).unwrap();
        block.write_all_at(b"not what was written", 100).unwrap();
    }
}

#[test]
fn files_go_both_ways_and_survive_what_their_parity_covers() {
    let content = noise(3_300_000);
    for (policy, lost) in
        [("XOR-2-1-1024k", &[0][..]), ("RS-2-1-65k", &[1]), ("RS-1-2-65k", &[0, 1])]
    {
        let mut store = store_with(Cluster::shared(), policy);
        // Several groups, one that ends with the file, and less than a cell.
        for (name, len) in [("ours", content.len()), ("even", 2 << 20), ("small", 777)] {
            store.fs.write(&store.path(name), &content[..len], &blocks(1, 1 << 20)).unwrap();
            assert!(store.fsck(name).contains(&format!("erasure-coded: policy={policy}")));
            assert!(store.case.read(name) == content[..len]);
            store.case.assert_parity(name);
        }
        let again = store.fs.create(&store.path("ours"), &CreateOptions::default());
        assert_eq!(kind(again), ErrorKind::AlreadyExists);

        store.case = store.case.input("theirs", &content).input("ruined", &content);
        check_ranges(&store, "theirs", &content);
        damage(&store, "theirs", lost);
        assert!(store.fs.read(&store.path("theirs")).unwrap() == content);
        damage(&store, "ruined", &[0, 1, 2]);
        assert_eq!(kind(store.fs.read(&store.path("ruined"))), ErrorKind::Corrupt);
    }
}

#[test]
#[ignore = "long suite"]
fn files_go_both_ways_around_a_dead_data_node() {
    let (cluster, content) = (Cluster::private(25080, &[]), noise(3_300_000));
    let mut store = store_with(&cluster, "XOR-2-1-1024k");
    // Enough of them that the dead node holds data blocks, and not only parity.
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        store.case = store.case.input(name, &content);
    }
    let mut interrupted = names.map(|name| {
        let path = store.path(&format!("{name}.interrupted"));
        let mut writer = store.fs.create(&path, &CreateOptions::default()).unwrap();
        writer.write_all(&content[..2_500_000]).unwrap();
        writer
    });
    cluster.kill("datanode2");
    interrupted.iter_mut().for_each(|writer| writer.write_all(&content[2_500_000..]).unwrap());
    interrupted.into_iter().for_each(|writer| writer.close().unwrap());
    for name in names {
        check_ranges(&store, name, &content);
        // A client of its own has yet to learn of the death.
        store.case.stampede(format!("fs -put {name} {{data}}/{name}.new")).ok();
    }

    // It comes back with unfinished blocks, which must not be taken for good ones.
    cluster.restart("datanode2");
    for name in names.iter().flat_map(|name| [format!("{name}.new"), format!("{name}.interrupted")])
    {
        assert!(store.case.read(&name) == content);
        assert!(store.fs.read(&store.path(&name)).unwrap() == content);
    }
}
