//! The parts of Hadoop's library that real jobs lean on, and drivers of several jobs.

use super::{assert_levels, jar_of, job, lines, local, on_yarn, words};
use crate::harness::{Case, Order, RunExt, maven_jar};

fn several_inputs_outputs_and_cached_files(case: Case) {
    let case = (case.input("lines", "b\na\n").input("pairs", "a\tone\nc\ttwo\n"))
        .file("side/text", "-cached")
        .file("side/inner", "-unpacked")
        .order(Order::KeyFields(1));
    case.command("tar", "czf side/pack.tgz -C side inner").run().ok();
    let side = format!(
        "-files {{dir}}/side/text#suffix -archives {{dir}}/side/pack.tgz#pack -libjars {}",
        jar_of("Shout")
    );
    let paths = "{data}/lines {data}/pairs {data}/out";
    let ours = case.compare(job("Lookup", &format!("{side} {paths}"))).stampede;
    assert_levels(&ours.run, &["native-sort"]);
    assert_eq!(ours.files["by-key/b/part-r-00000"], b"b\t-cached-cached-unpacked\n");
    assert_eq!(ours.files["by-key/c/part-r-00000"], b"c\tTWO!\n");
}

#[test]
fn several_inputs_outputs_and_cached_files_locally() {
    several_inputs_outputs_and_cached_files(local());
}

#[test]
#[ignore = "long suite"]
fn several_inputs_outputs_and_cached_files_on_yarn() {
    several_inputs_outputs_and_cached_files(on_yarn());
}

#[test]
#[ignore = "long suite"]
fn any_of_hadoops_file_systems_can_be_read_and_written() {
    let case = on_yarn().input("in", words(1, 20));
    let root = case.stampede("explain streaming -input {data}/in -output {data}/out").ok().text();
    let root = root.split_whitespace().find(|word| word.starts_with("hdfs://")).unwrap();
    let mount = format!("-D fs.viewfs.mounttable.v.link./d={root}{{data}}");
    let both = case.compare(job("OldWords", &format!("{mount} viewfs://v/d/in viewfs://v/d/out")));
    assert_levels(&both.stampede.run, &["native-sort"]);
}

const LEDGER: &str = "-D ledger.file={dir}/ledger -D mapreduce.map.maxattempts=2";

#[test]
fn the_jobs_own_committer_takes_hadoops_steps() {
    let case = local().input("in/a", "one\n").input("in/b", "three\n").file("ledger", "");
    let run = case.compare(job("Ledger", &format!("{LEDGER} in out"))).stampede.run;
    assert_levels(&run, &["jvm-sort"]);
    let steps = ["setupJob", "commitTask true", "commitTask true", "commitJob true"];
    assert_eq!(lines(&case, "ledger"), [steps, steps].concat());
}

#[test]
fn the_jobs_own_committer_aborts_a_dead_attempt_and_a_failed_commit_on_yarn() {
    let case = on_yarn().input("in", "halt\n").file("ledger", "");
    let args = format!("{LEDGER} -D ledger.refuse=true {{data}}/in {{data}}/out");
    case.stampede(job("Ledger", &args))
        .fails(1, "the JVM ended with exit status: 9")
        .fails(1, "Job commit failed: java.io.IOException: the books do not balance");
    let steps = ["setupJob", "abortTask", "commitTask true", "abortJob FAILED"];
    assert_eq!(lines(&case, "ledger"), steps);
    assert!(!case.exists("out/_SUCCESS") && !case.exists("out/_temporary"));
}

fn chained_and_concurrent_jobs(case: Case) {
    let case = case.input("in", words(1, 20));
    let args = "-D chain.length=2 -D chain.twin=true {data}/in {data}/out";
    let run = case.compare(job("Chain", args)).stampede.run;
    assert_levels(&run, &["native-sort"; 3]);
    assert_eq!(run.text(), "+1 20\n+twin 20\n+2 40\n");
}

#[test]
fn chained_and_concurrent_jobs_locally() {
    chained_and_concurrent_jobs(local());
}

#[test]
#[ignore = "long suite"]
fn chained_and_concurrent_jobs_on_yarn() {
    chained_and_concurrent_jobs(on_yarn());
}

/// Hadoop looks for the JDBC driver in its own loader, which has it only in a JVM like Hadoop's.
#[test]
#[ignore = "long suite"]
fn a_database_is_read_through_a_driver_in_libjars() {
    let case = on_yarn();
    let driver = maven_jar("org.hsqldb:hsqldb:2.7.4").display().to_string();
    let args = job("Database", &format!("-libjars {driver} {{dir}}/pets {{data}}/out"));
    let run =
        |mut command: std::process::Command| command.env("HADOOP_CLASSPATH", &driver).run().ok();
    let hadoop = crate::harness::hadoop_home().join("bin/hadoop");
    let theirs = case.outcome("hadoop", || run(case.command(hadoop, &args)));
    let ours = case.outcome("stampede", || run(case.stampede_command(&args)));
    assert_levels(&ours.run, &["jvm-sort"]);
    assert_eq!(ours.files, theirs.files);
    assert_eq!(ours.text(), "0\t1 dog\n1\t2 eel\n2\t3 cat\n3\t4 fox\n");
}

#[test]
#[ignore = "long suite"]
fn distcp_copies_a_tree() {
    let distcp = maven_jar("org.apache.hadoop:hadoop-distcp:3.4.2");
    for case in [local(), on_yarn()] {
        let case = case.input("in/a", words(1, 5000)).input("in/deep/er/b", "b").input("in/c", "");
        let both = case.compare(format!("jar {} -m 2 {{data}}/in {{data}}/out", distcp.display()));
        assert_levels(&both.stampede.run, &["jvm-sort"]);
        assert_eq!(both.stampede.files.len(), 3);
        assert_eq!(both.stampede.run.counter("Files Copied"), 3);
    }
}
