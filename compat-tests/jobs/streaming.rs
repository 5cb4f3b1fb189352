//! Streaming jobs as people run them, and the ways in which they fail.

use super::{gzip, in_both_places, prose};
use crate::harness::{Case, Order, RunExt};

in_both_places!(
    python_word_count,
    #[ignore = "long suite"]
    map_only,
    #[ignore = "long suite"]
    failing_script,
    bad_paths
);

fn with_scripts(case: Case) -> Case {
    case.script("m.py", include_str!("scripts/word_mapper.py"))
        .script("r.py", include_str!("scripts/sum_reducer.py"))
}

fn python_word_count(case: Case) {
    let case = with_scripts(case)
        .input("in/2026/a.txt", prose(1, 3000))
        .input("in/2027/b.txt.gz", gzip(prose(2, 2000)))
        .input("in/2027/_hidden", "hidden\n")
        .input("in/other/c.txt", "unmatched\n");
    let options = "-files m.py,r.py -input {data}/in/202[67] -output {data}/out \
                   -mapper m.py -combiner r.py -reducer r.py -numReduceTasks 3";
    let both = case.compare(format!("streaming {options}"));
    assert_eq!(both.stampede.run.counter("Lines"), 5000);
    assert_eq!(both.stampede.files.len(), 4);

    let by_jar =
        case.outcome("jar", || case.stampede(format!("jar {{streaming.jar}} {options}")).ok());
    assert!(by_jar.files == both.hadoop.files);
}

/// Each part is one split's lines, so this also compares the splits and their order.
fn map_only(case: Case) {
    let case = case.input_with("-D dfs.blocksize=16384", "in/a", prose(3, 2000));
    let both = case.compare(
        "streaming -D fs.local.block.size=16384 -input {data}/in -output {data}/out \
         -mapper 'tr a-z A-Z' -numReduceTasks 0",
    );
    assert!(both.stampede.files.len() > 3);
}

fn failing_script(case: Case) {
    let case = case.input("in/a", "x\n").script("fail.sh", "#!/bin/sh\necho no good >&2\nexit 3\n");
    let both = case.compare_failure(
        "streaming -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1 -files fail.sh \
         -input {data}/in -output {data}/out -mapper fail.sh",
    );
    both.stampede.run.fails(1, "no good");
}

fn bad_paths(case: Case) {
    let case = case.input("in/a", "x\n").input("taken/precious", "kept\n");
    for (paths, message) in [
        ("-input {data}/missing -output {data}/out", "Input path does not exist"),
        ("-input {data}/in/*.none -output {data}/out", "matches 0 files"),
        ("-input {data}/in -output {data}/taken", "already exists"),
    ] {
        case.compare_failure(format!("streaming {paths} -mapper cat"))
            .stampede
            .run
            .fails(5, message);
    }
    assert!(!case.exists("out"));
    assert_eq!(case.read("taken/precious"), b"kept\n");
}

#[test]
fn failing_reducer_and_combiner() {
    let case = Case::local().file("in", "x\n");
    for role in ["reducer", "combiner"] {
        case.compare_failure(format!("streaming -input in -output out -mapper cat -{role} false"));
    }
}

#[test]
fn damaged_gzip_input_fails_the_job() {
    let whole = gzip(prose(4, 5000));
    let case = Case::local().file("in/a.gz", &whole[..whole.len() / 2]);
    let both = case.compare_failure("streaming -input in -output out -mapper cat");
    both.stampede.run.fails(1, "a.gz");
}

#[test]
fn empty_inputs_still_give_every_part() {
    let case = Case::local().file("empty-file/a", "").file("empty-dir/_SUCCESS", "");
    for input in ["empty-file", "empty-dir"] {
        for reducers in [0, 2] {
            case.compare(format!(
                "streaming -input {input} -output out -mapper cat -reducer cat -numReduceTasks {reducers}"
            ));
        }
    }
}

#[test]
fn globs_lists_and_repeated_inputs() {
    let names = ["a1", "a2", "b1", "b10", "c d", ".dot", "_under"];
    let case =
        names.iter().fold(Case::local(), |case, name| case.file(&format!("in/{name}"), name));
    for input in
        ["in/*", "in/?1", "in/{a2,b*}", "in/[^a]*", "in/a1,in/b1", "in/a1 -input in/a1", "'in/c d'"]
    {
        case.compare(format!("streaming -input {input} -output out -mapper cat"));
    }
}

#[test]
fn key_value_input() {
    let case = Case::local().file("in", "b\t1\na\t2\t3\nno value\n\tno key\nb\t0\n");
    case.order(Order::KeyFields(1)).compare(
        "streaming -input in -output out -inputformat KeyValueTextInputFormat -reducer cat",
    );
}

#[test]
fn a_job_many_times_its_memory_gives_the_same_answer() {
    let case =
        with_scripts(Case::local()).file("in/a", prose(5, 150_000)).order(Order::KeyFields(1));
    let both = case.compare(
        "streaming -D stampede.memory.mb=32 -D mapreduce.task.io.sort.mb=2 -D fs.local.block.size=1000000 \
         -files m.py -input in -output out -mapper m.py -reducer cat -numReduceTasks 2",
    );
    assert!(both.stampede.run.counter("Spilled Records") > 0);
}

#[test]
fn an_unreachable_cluster_is_named() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let job = format!(
        "streaming -fs hdfs://127.0.0.1:{port} -D ipc.client.connect.max.retries=0 \
         -input /in -output /out -mapper cat"
    );
    Case::local().compare_failure(job).stampede.run.fails(5, &format!("127.0.0.1:{port}"));
}

#[test]
fn a_local_job_needs_no_java() {
    let case = Case::local().file("in", "b\na\n");
    let mut job = case.stampede_command("streaming -input in -output out -mapper /bin/cat");
    job.env_clear().env("PATH", case.path("nothing")).run().ok();
    assert_eq!(case.read("out/part-00000"), b"a\t\nb\t\n");
}

#[test]
fn the_bytes_written_to_hdfs_are_counted_as_hadoop_counts_them() {
    let case = Case::on_yarn().input("in", "a\tb\n");
    let both = case.compare("streaming -D mapreduce.job.maps=1 -input {data}/in -output {data}/out -mapper cat -reducer NONE");
    let name = "HDFS: Number of bytes written";
    assert_eq!(both.stampede.run.counter(name), both.hadoop.run.counter(name));
    assert_eq!(both.stampede.run.counter("HDFS: Number of bytes read"), 4);
}
