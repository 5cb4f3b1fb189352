//! Code that counts on having a JVM to itself, or that brings one down.

use std::collections::BTreeSet;
use std::path::Path;

use super::{assert_levels, job, lines, local, on_yarn};
use crate::harness::{Case, RunExt, hadoop_home, wait_until};

const APART: &str = "-D stampede.java.check-statics=false -D unruly.processes={dir}/processes";

/// One map for each deed.
fn with_deeds<'a>(mut case: Case<'a>, deeds: &[&str]) -> Case<'a> {
    for (number, deed) in deeds.iter().enumerate() {
        case = case.input(&format!("in/{number}"), deed);
    }
    case.file("processes", "")
}

fn unruly(options: &str) -> String {
    job("Unruly", &format!("{APART} {options} {{data}}/in {{data}}/out"))
}

/// Maps run longest line first: all share a JVM until one leaves a thread in it.
const TRACES: [&str; 5] = ["property", "property", "thread", "close", "print"];

const NOTHING_FOUND: &str = "close\t0 null false none\nprint\t0 null false none\n\
    property\t0 null false none\nproperty\t0 null false none\nthread\t0 null false none\n";

#[test]
fn no_attempt_finds_what_another_left_though_they_share_jvms() {
    let case = with_deeds(local(), &TRACES);
    let run = case.stampede(unruly("-D mapreduce.local.map.tasks.maximum=1")).ok();
    assert_eq!(run.text(), "printed by a task\n");
    assert_eq!(case.read("out/part-r-00000"), NOTHING_FOUND.as_bytes());
    assert_eq!(BTreeSet::from_iter(lines(&case, "processes")).len(), 2);
}

#[test]
#[ignore = "long suite"]
fn nor_does_one_on_hadoop() {
    // A task that closes HDFS fails on either engine.
    let traces: Vec<_> = TRACES.into_iter().filter(|&deed| deed != "close").collect();
    let both = with_deeds(on_yarn(), &traces).compare(unruly(""));
    assert_eq!(both.hadoop.text(), NOTHING_FOUND.split_once('\n').unwrap().1);
}

#[test]
fn a_local_job_that_may_share_a_static_field_with_its_driver_runs_inside_it() {
    let ours = with_deeds(local(), &["print"]).compare(job("Unruly", "in out")).stampede;
    assert_levels(&ours.run, &["stock"]);
    assert_eq!(ours.text(), "print\t0 null false the driver's\n");
}

#[test]
fn so_does_one_whose_static_field_is_far_from_its_mapper() {
    let ours = local().input("in", "line\n").compare(job("Distant", "in out")).stampede;
    assert!(ours.run.stderr.contains("the static field Options.SUFFIX"), "{}", ours.run);
    assert_eq!(ours.text(), "0\tline-told\n");
}

#[test]
fn a_jobs_habits_work_as_on_hadoop() {
    let settings = "<configuration>\
        <property><name>mapreduce.job.reduces</name><value>2</value></property>\
        <property><name>mapreduce.job.counters.max</name><value>200</value></property>\
        </configuration>";
    let case = local().input("in/a", "a\n").input("in/b", "b\n").file("my-default.xml", settings);
    let options = "-conf my-default.xml -D mapreduce.local.map.tasks.maximum=1";
    let args = |counters| job("Habits", &format!("{options} -D habits.counters={counters} in out"));
    // In a JVM of its own, since it changes the JVM for good. Hadoop's local mode takes its limit on
    // counters from the site alone.
    let hadoop = hadoop_home().join("bin/hadoop");
    let theirs = case.outcome("hadoop", || case.command(hadoop, args(0)).run().ok());
    let ours = case.outcome("stampede", || case.stampede(args(150)).ok());
    assert_levels(&ours.run, &["native-sort"]);
    assert_eq!(ours.files, theirs.files);
    assert_eq!(ours.files["shard-1/part-r-00001"], b"b\t0,5 09:00\n");
    assert_eq!((ours.run.counter("counter 149"), ours.run.counter("Killed map tasks")), (2, 1));
}

#[test]
fn a_local_attempt_that_leaves_a_file_runs_once() {
    let case = with_deeds(local(), &["litter", "print", "print"]);
    case.stampede(unruly("-D mapreduce.local.map.tasks.maximum=2")).ok();
    assert_eq!(lines(&case, "processes").len(), 3);
    assert_eq!(lines(&case, "litter.log"), ["dropped"]);
}

#[test]
fn an_exception_reaches_the_client_with_its_stack() {
    let case = with_deeds(local(), &["throw"]);
    case.stampede(unruly(""))
        .fails(1, "FAILED due to: java.lang.IllegalStateException: a bad deed")
        .fails(1, "\tat Unruly$Deeds.commit(Unruly.java:");
    assert_eq!(lines(&case, "processes").len(), 1);
    assert!(!case.exists("out/_SUCCESS") && !case.exists("out/_temporary"));
}

#[test]
#[ignore = "long suite"]
fn each_way_to_die_fails_the_job_as_on_hadoop() {
    for (deed, cause) in [
        ("exit", "the JVM ended with exit status: 0"),
        ("throw", "at Unruly$Deeds.commit"),
        ("hoard", "java.lang.OutOfMemoryError"),
        ("hang", "no progress"),
    ] {
        let case = with_deeds(on_yarn(), &[deed]);
        let options = "-D mapreduce.map.maxattempts=2 -D mapreduce.map.java.opts=-Xmx200m \
            -D mapreduce.task.timeout=10000 -D mapreduce.task.timeout.check-interval-ms=1000";
        let run = case.compare_failure(unruly(options)).stampede.run.fails(1, cause);
        assert_eq!(run.counter("Failed map tasks"), 2, "{run}");
    }
}

/// The engine's buffer comes out of the heap. This task needs more than that leaves.
#[test]
#[ignore = "long suite"]
fn a_task_that_needs_its_whole_heap_gets_it_uncharged() {
    for on_error in ["", "-XX:+ExitOnOutOfMemoryError"] {
        let case = with_deeds(on_yarn(), &["hoard"]);
        let options = format!(
            "-D mapreduce.map.maxattempts=1 -D unruly.mb=330 \
             -D 'mapreduce.map.java.opts=-Xmx400m -XX:+UseSerialGC {on_error}'"
        );
        assert_eq!(case.stampede(unruly(&options)).ok().counter("Killed map tasks"), 1);
    }
}

#[test]
fn reuse_can_be_turned_off() {
    let case = with_deeds(local(), &["print", "print"]);
    case.stampede(unruly("-D stampede.java.reuse=false -D mapreduce.local.map.tasks.maximum=1"))
        .ok();
    assert_eq!(BTreeSet::from_iter(lines(&case, "processes")).len(), 2);
}

#[test]
#[ignore = "long suite"]
fn a_job_and_its_driver_outlive_the_application_master() {
    let case = with_deeds(on_yarn(), &["regicide", "print"]);
    let run = case.stampede(unruly("")).ok();
    assert!(case.path("processes.crowned").exists(), "{run}");
    let found = "print\t0 null false none\nregicide\t0 null false none\n";
    assert_eq!(case.read("out/part-r-00000"), found.as_bytes());
    assert_eq!(run.counter("Map input records"), 2);
}

fn a_driver_kills_its_job(case: Case) {
    let case = with_deeds(case, &["hang"]);
    assert_eq!(case.stampede(unruly("-D unruly.kill=true")).ok().text(), "KILLED\n");
    let process = Path::new("/proc").join(&lines(&case, "processes")[0]);
    wait_until("the task's JVM has gone", || (!process.exists()).then_some(()));
    assert!(!case.exists("out/_SUCCESS") && !case.exists("out/_temporary"));
}

#[test]
fn a_driver_kills_its_job_on_yarn() {
    a_driver_kills_its_job(on_yarn());
}

#[test]
#[ignore = "long suite"]
fn a_driver_kills_its_job_locally() {
    a_driver_kills_its_job(local());
}
