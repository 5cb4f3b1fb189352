//! Jobs whose files are behind a mount table, and erasure-coded.

use crate::harness::{Case, Cluster};

#[test]
fn a_job_reads_stages_and_writes_erasure_coded_files_through_a_mount_table() {
    let case = Case::on_yarn();
    case.hadoop("fs -mkdir -p {data}").ok();
    case.tool("hdfs", "ec -enablePolicy -policy XOR-2-1-1024k").ok();
    case.tool("hdfs", "ec -setPolicy -path {data} -policy XOR-2-1-1024k").ok();
    let lines: String =
        (0..250_000).map(|line| format!("{:09}\n", line * 7919 % 250_000)).collect();
    let case = case.input("logs/a", lines).input("logs/b", "last\n").input("words", "from afar\n");
    let case = case.script("m.sh", "#!/bin/sh\ncat - words\necho \"$mapreduce_map_input_file\"\n");
    let (hdfs, table) = (Cluster::shared().hdfs_uri(), "-D fs.viewfs.mounttable.v");
    let mounts = format!(
        "{table}.link./mnt/in={hdfs}{{data}}/logs {table}.link./home/all={hdfs}{{data}} \
         -D mapreduce.job.maps=1"
    );
    let program = "-mapper m.sh -reducer uniq";
    let both = case.compare(format!(
        "streaming {mounts} -files m.sh,viewfs://v/home/all/words -input viewfs://v/mnt/in/[ab] \
         -output viewfs://v/home/all/out {program}"
    ));
    assert!(both.stampede.text().contains("viewfs://v/mnt/in/b"));
    case.assert_parity("out.stampede/part-00000");

    let on_the_view = "-fs viewfs://v -D yarn.app.mapreduce.am.staging-dir=/home/all/staging";
    let again = case.outcome("again", || {
        case.stampede(format!(
            "streaming {mounts} {on_the_view} -files m.sh,viewfs:///home/all/words \
             -input /mnt/in -output /home/all/out {program}"
        ))
    });
    assert!(again.files == both.hadoop.files, "{}", again.run);
    let staged = case.tool("hdfs", "fsck {data}/staging -files").ok().text();
    assert!(staged.lines().any(|it| it.contains("/stampede/") && it.contains("replicated")));

    let merged = format!("{table}.linkMerge./m={hdfs}/a,{hdfs}/b");
    let refused =
        case.stampede(format!("explain streaming {merged} -input viewfs://v/m -output o"));
    assert!((refused.text() + &refused.stderr).contains("linkMerge./m is not supported"));
}
