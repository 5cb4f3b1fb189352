//! Faults within one job, which do the shared cluster no harm.

use std::fs;

use rustix::process::Signal;

use super::held_job::{HeldJob, NO_SPECULATION, PHASES, signal};
use crate::harness::{Case, Cluster};

#[test]
fn a_failing_script_is_retried_until_it_succeeds_or_has_had_its_attempts() {
    let script = "#!/bin/sh\ncat\ncase $mapreduce_task_attempt_id in *_[01]) exit 3; esac\n";
    let case = Case::on_yarn().input("in", "a\n").script("flaky.sh", script);
    let run = |attempts: u32, output: &str| {
        case.stampede(format!(
            "streaming -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts={attempts} \
             -files flaky.sh -input {{data}}/in -output {{data}}/{output} -mapper flaky.sh"
        ))
    };
    let third = run(3, "third").ok();
    assert_eq!((third.counter("Failed map tasks"), third.counter("Launched map tasks")), (2, 3));
    assert!(third.stderr.contains("_m_000000_1, Status : FAILED"), "{third}");
    assert_eq!(case.read("third/part-00000"), b"a\t\n");

    let never = run(2, "never").fails(1, "failed with code 3");
    assert_eq!(never.counter("Failed map tasks"), 2);
    assert!(!case.exists("never/_SUCCESS") && !case.exists("never/_temporary"));
}

#[test]
fn workers_killed_in_each_phase_are_replaced() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map", "reduce"], NO_SPECULATION);
    for (task, phase) in [("m_000000", "map"), ("r_000000", "reduce")] {
        signal(job.await_attempt(&format!("{task}_0")).pid, Signal::KILL);
        job.await_attempt(&format!("{task}_1"));
        job.open(phase);
    }
    let run = job.succeeds();
    assert!(run.stderr.contains("ended with exit status 137"), "{run}");
    assert_eq!(run.counter("Launched map tasks"), 4, "map output outlives its worker");
}

#[test]
fn scripts_killed_in_each_phase_run_again() {
    let mut job = HeldJob::start(Case::on_yarn(), &PHASES, NO_SPECULATION);
    for phase in PHASES {
        let attempt = job.await_running(phase);
        signal(attempt.script, Signal::KILL);
        job.await_successor(&attempt);
        job.open(phase);
    }
    let run = job.succeeds();
    assert_eq!((run.counter("Failed map tasks"), run.counter("Failed reduce tasks")), (1, 1));
}

#[test]
fn a_frozen_worker_is_given_up() {
    let options = format!("{NO_SPECULATION} -D stampede.worker.timeout.ms=3000");
    let mut job = HeldJob::start(Case::on_yarn(), &["reduce"], &options);
    let frozen = job.await_attempt("r_000000_0").pid;
    signal(frozen, Signal::STOP);
    job.open("reduce");
    assert!(job.succeeds().stderr.contains("stopped answering"));
}

#[test]
fn a_second_attempt_overtakes_a_straggler_in_each_phase() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map-1", "reduce-1"], "");
    for (task, gate) in [("m_000001", "map-1"), ("r_000001", "reduce-1")] {
        job.await_attempt(&format!("{task}_1"));
        job.open(gate);
    }
    let run = job.succeeds();
    assert!(run.counter("Killed map tasks") > 0 && run.counter("Killed reduce tasks") > 0);
}

#[test]
fn a_frozen_application_master_is_replaced_while_maps_run() {
    let options = format!("{NO_SPECULATION} -D stampede.worker.timeout.ms=3000");
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], &options);
    job.await_attempt("m_000000_0");
    job.await_client();
    signal(job.master(), Signal::STOP);
    job.await_attempt("m_000000_1000");
    job.open("map");
    assert!(job.succeeds().stderr.contains("YARN is asked for another"));
}

#[test]
fn a_restarted_application_master_keeps_the_tasks_that_were_done() {
    let mut job = HeldJob::start(Case::on_yarn(), &["reduce-1"], NO_SPECULATION);
    job.await_attempt("r_000001_0");
    job.await_in_journal("Reduce output records");
    signal(job.master(), Signal::KILL);
    job.await_attempt("r_000001_1000");
    job.open("reduce-1");
    job.succeeds();
    assert!(["m_000000_1000", "r_000000_1000"].iter().all(|id| job.signed_in(id).is_none()));
}

#[test]
fn the_client_cleans_up_after_the_last_application_master() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], "-D mapreduce.am.max-attempts=1");
    job.await_attempt("m_000000_0");
    signal(job.master(), Signal::KILL);
    job.end().fails(1, "exitCode: 137");
    job.assert_no_output();
}

#[test]
fn damaged_map_output_is_rebuilt() {
    let options = format!("{NO_SPECULATION} -D mapreduce.job.reduce.slowstart.completedmaps=1");
    let mut job = HeldJob::start(Case::on_yarn(), &["map-2"], &options);
    let published = job.wait_until("a map has published its output", |job| {
        let pattern = format!("*/{}/output/*_m_000000_0_0/file.out.index", job.application());
        let find = [Cluster::shared().dir().to_str().unwrap(), "-path", &pattern];
        let found = job.case.command("find", find).output().unwrap().stdout;
        Some(String::from_utf8(found).unwrap().trim().strip_suffix(".index")?.to_owned())
    });
    let mut bytes = fs::read(&published).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&published, bytes).unwrap();
    job.open("map-2");
    let run = job.succeeds();
    assert!(job.signed_in("m_000000_1").is_some(), "{run}");
    assert!(!run.stderr.contains("Failed reduce tasks"), "{run}");
}

#[test]
fn a_full_quota_fails_the_job_with_that_cause() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], "");
    job.await_attempt("m_000000_0");
    job.case.tool("hdfs", "dfsadmin -setSpaceQuota 1 {data}/out").ok();
    job.open("map");
    job.end().fails(1, "DiskSpace quota");
    job.assert_no_output();

    let map_only = "streaming -input {data}/in -output {data}/out/maps -mapper cat -reducer NONE";
    job.case.stampede(map_only).fails(1, "DiskSpace quota");
    assert_eq!(job.case.hadoop("fs -ls -C {data}/out/maps").ok().text(), "");
}
