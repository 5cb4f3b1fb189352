//! Hadoop reads what we write, and we read what it writes.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use stampede::conf::Conf;
use stampede::fs::{CreateOptions, ErrorKind, FileSystems};

use super::conformance::check_ranges;
use super::{Store, blocks, kind, noise};
use crate::harness::{Cluster, wait_until};

#[test]
fn hadoop_reads_our_file_and_finds_its_blocks_where_we_do() {
    let (store, content) = (Store::hdfs(), noise(2_500_000));
    store.fs.write(&store.path("ours"), &content, &blocks(2, 1 << 20)).unwrap();
    assert!(store.case.read("ours") == content);

    let located = wait_until("every replica is reported", || {
        let located = store.fs.list_located(&store.path("ours")).unwrap().remove(0).blocks;
        located.iter().all(|block| block.hosts.len() == 2).then_some(located)
    });
    assert_eq!(located.iter().map(|block| block.offset).collect::<Vec<_>>(), [0, 1 << 20, 2 << 20]);
    let report = store.fsck("ours");
    for (block, line) in located.iter().zip(report.lines().filter(|line| line.contains("len="))) {
        assert!(line.contains(&format!("len={} Live_repl=2", block.len)), "{line}");
        for (host, rack) in block.hosts.iter().zip(&block.racks) {
            assert_eq!(rack, if host == "127.0.0.4" { "/rack2" } else { "/rack1" });
            assert!(line.contains(rack), "{line}");
        }
    }

    // This is what distcp compares.
    let case = store.case.input_with("-D dfs.blocksize=1m", "theirs", &content);
    let checksum = |name| {
        let line = case.hadoop(format!("fs -checksum {{data}}/{name}")).ok().text();
        line.split_once('\t').unwrap().1.to_owned()
    };
    assert_eq!(checksum("ours"), checksum("theirs"));
}

#[test]
fn we_read_hadoops_files_under_any_checksum() {
    let (mut store, content) = (Store::hdfs(), noise(900_000));
    for (name, options) in [
        (
            "crc32",
            "-D dfs.checksum.type=CRC32 -D dfs.bytes-per-checksum=1000 -D dfs.blocksize=400000",
        ),
        ("none", "-D dfs.checksum.type=NULL"),
    ] {
        store.case = store.case.input_with(options, name, &content);
        check_ranges(&store, name, &content);
    }
}

#[test]
fn hadoop_reads_a_synced_file_that_is_still_open() {
    let store = Store::hdfs();
    let mut writer = store.fs.create(&store.path("open"), &blocks(3, 1 << 20)).unwrap();
    writer.write_all(b"so far").unwrap();
    writer.sync().unwrap();
    assert_eq!(store.case.read("open"), b"so far");
    writer.close().unwrap();
    store.fsck("open");
}

#[test]
fn a_corrupt_replica_is_passed_over_and_a_corrupt_block_is_an_error() {
    let (store, content) = (Store::hdfs(), noise(300_000));
    let damage = |replica: &PathBuf| {
        let file = std::fs::File::options().write(true).open(replica).unwrap();
        file.write_all_at(&[!content[200_000]], 200_000).unwrap();
    };
    store.fs.write(&store.path("three"), &content, &blocks(3, 1 << 20)).unwrap();
    replicas(&store, "three")[..2].iter().for_each(damage);
    wait_until("we have met a corrupt replica and reported it", || {
        assert!(store.fs.read(&store.path("three")).unwrap() == content);
        let block = block_name(&store, "three");
        let log =
            std::fs::read_to_string(Cluster::shared().dir().join("logs/namenode.log")).unwrap();
        log.lines()
            .any(|line| line.contains("reportBadBlocks") && line.contains(&block))
            .then_some(())
    });

    let only = store.put("one", &content);
    replicas(&store, "one").iter().for_each(damage);
    let error = store.fs.read(&only).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.cause().contains("checksum mismatch at byte 199680"), "{error}");
    store.fs.delete(&store.dir, true).unwrap();
}

/// `blk_ID` of a file's first block.
fn block_name(store: &Store, name: &str) -> String {
    let report = store.fsck(name);
    format!("blk_{}", report.split("blk_").nth(1).unwrap().split('_').next().unwrap())
}

/// The DataNodes' files for a file's first block.
fn replicas(store: &Store, name: &str) -> Vec<PathBuf> {
    let mut find = std::process::Command::new("find");
    find.args((1..=3).map(|node| Cluster::shared().dir().join(format!("node{node}/data"))));
    let found = find.args(["-name", &block_name(store, name)]).output().unwrap().stdout;
    String::from_utf8(found).unwrap().lines().map(PathBuf::from).collect()
}

#[test]
fn a_quota_and_a_permission_keep_their_kind() {
    let store = Store::hdfs();
    store.case.tool("hdfs", "dfsadmin -setSpaceQuota 3000 {data}").ok();
    let mut writer = store.fs.create(&store.path("big"), &blocks(1, 2048)).unwrap();
    let error = writer.write_all(&noise(8192)).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull, "{error}");
    assert_eq!(kind(writer.close()), ErrorKind::NoSpace);

    let stranger = FileSystems::new(&Conf::default(), "stranger").get(&store.dir).unwrap();
    let error = stranger.mkdirs(&store.path("dir")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(error.cause().starts_with("Permission denied: user=stranger"), "{error}");
    assert!(!error.cause().contains('\n'));
    assert_eq!(stranger.try_status(&store.path("big/below")).unwrap(), None);
}

#[test]
fn an_absent_name_node_is_named() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let file_systems = FileSystems::new(&Conf::default(), "nobody");
    let path = file_systems.qualify(&format!("hdfs://{address}/in")).unwrap();
    let error = file_systems.get(&path).unwrap().status(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    let expected = format!("cannot reach the NameNode at {address}: Connection refused");
    assert!(error.cause().starts_with(&expected), "{error}");
}

#[test]
fn hadoops_local_checksums_are_checked_and_never_left_stale() {
    let (mut store, content) = (Store::local(), noise(200_000));
    store.case = store.case.file("source", &content);
    for name in ["read", "edited", "replaced", "moved", "deleted"] {
        store.case.hadoop(format!("fs -put source {name}")).ok();
        assert!(store.case.path(&format!(".{name}.crc")).exists());
    }
    check_ranges(&store, "read", &content);
    assert_eq!(store.fs.list(&store.dir).unwrap().len(), 6);

    std::fs::write(store.case.path("edited"), "by hand").unwrap();
    store.case.hadoop("fs -cat edited").fails(1, "Checksum");
    assert_eq!(kind(store.fs.read(&store.path("edited"))), ErrorKind::Corrupt);

    store.fs.write(&store.path("replaced"), b"new", &CreateOptions::OVERWRITE).unwrap();
    store.fs.rename(&store.path("moved"), &store.path("there")).unwrap();
    assert!(store.case.path(".there.crc").exists());
    store.fs.delete(&store.path("deleted"), false).unwrap();
    for name in ["moved", "deleted"] {
        std::fs::write(store.case.path(name), "new").unwrap();
    }
    assert_eq!(store.case.hadoop("fs -cat replaced moved deleted").ok().text(), "newnewnew");
}
