//! Hadoop's settings for when and where attempts run, and for what their failure means.

use super::held_job::{HeldJob, NO_SPECULATION};
use crate::harness::{Case, Run};

#[test]
fn a_silent_attempt_times_out() {
    let options = format!("{NO_SPECULATION} -D mapreduce.task.timeout=3000");
    let mut job = HeldJob::start(Case::on_yarn(), &["map-1", "reduce-1"], &options);
    for (task, gate) in [("m_000001", "map-1"), ("r_000001", "reduce-1")] {
        job.await_attempt(&format!("{task}_1"));
        job.open(gate);
    }
    assert!(job.succeeds().stderr.contains("no progress for 3s (mapreduce.task.timeout)"));
}

#[test]
fn a_share_of_the_tasks_may_fail() {
    let case = Case::on_yarn().input("in", "a\nb\nc\nd\n");
    let case = case.script("picky", "#!/bin/sh\n[ $mapreduce_task_partition != 1 ] && cut -f 2\n");
    let run = |percent: u32| {
        case.stampede(format!(
            "streaming -D mapreduce.map.maxattempts=1 -D mapreduce.map.failures.maxpercent={percent} \
             -files picky -input {{data}}/in -output {{data}}/{percent} -mapper picky \
             -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat"
        ))
    };
    assert_eq!(run(25).ok().counter("Reduce output records"), 3);
    run(24).fails(1, "failed with code 1");
}

/// Runs the job with scripts that note their start and their end, and returns the notes.
fn diary(options: &str) -> String {
    let hook = "echo $2 >> $1/diary; sleep 0.2; echo end >> $1/diary\n";
    let mut job = HeldJob::start(Case::on_yarn().file("hook", hook), &[], options);
    job.succeeds();
    std::fs::read_to_string(job.case.path("diary")).unwrap().replace('\n', " ")
}

#[test]
fn running_limits_hold_in_a_worker_with_room_for_more() {
    let limits = "-D mapreduce.job.running.map.limit=1 -D mapreduce.job.running.reduce.limit=1";
    let diary = diary(&format!(
        "{NO_SPECULATION} {limits} -D mapreduce.map.memory.mb=64 -D mapreduce.reduce.memory.mb=64 -D {SLOW_START}=1"
    ));
    assert_eq!(diary, "map end ".repeat(3) + &"reduce end ".repeat(2));
}

const SLOW_START: &str = "mapreduce.job.reduce.slowstart.completedmaps";

#[test]
fn reducers_start_once_the_given_share_of_maps_is_done() {
    let options = format!("{NO_SPECULATION} -D {SLOW_START}=0.6 -D stampede.worker.slots=4");
    let mut job = HeldJob::start(Case::on_yarn(), &["map-1", "map-2"], &options);
    job.await_in_journal("_m_000000_0");
    assert!(!job.container_logs().contains("_r_000000_0 starts"));
    job.open("map-1");
    job.wait_until("a reducer starts", |job| {
        job.container_logs().contains("_r_000000_0 starts").then_some(())
    });
    job.open("map-2");
    job.succeeds();
}

/// With one task at a time, the first host that the job gets is made a bad one by `harm`.
pub fn on_a_bad_host(case: Case, harm: &str, options: &str) -> Run {
    let hook = format!(
        "ln -s $NM_HOST $1/bad 2>/dev/null\nif [ $(readlink $1/bad) = $NM_HOST ]; then {harm}; fi\n"
    );
    let options = format!("{NO_SPECULATION} -D mapreduce.job.running.map.limit=1 {options}");
    let run = HeldJob::start(case.file("hook", hook), &[], &options).succeeds();
    assert_eq!(run.counter("Failed map tasks"), 3, "{run}");
    assert!(!run.stderr.contains("Failed reduce tasks"), "{run}");
    run
}

#[test]
fn a_host_on_which_three_attempts_fail_is_avoided() {
    // By Hadoop's default, one host of three is too many to avoid.
    let key = "yarn.app.mapreduce.am.job.node-blacklisting.ignore-threshold-node-percent";
    on_a_bad_host(Case::on_yarn(), "exit 3", &format!("-D {key}=50"));
}
