//! A job as Hadoop's own tools and its user see it.

use rustix::process::Signal;

use super::held_job::{HeldJob, NO_SPECULATION, PHASES};
use crate::harness::{Case, wait_until};

const CAT: &str = "-input {data}/in -output {data}/out -mapper cat -reducer cat";

#[test]
fn yarns_tools_see_a_job_that_starts_no_jvm() {
    let options =
        format!("{NO_SPECULATION} -D mapreduce.job.name=seen -D mapreduce.job.tags=One,two");
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], &options);
    job.await_attempt("m_000000_0");
    let id = job.application();
    let listed = job.case.tool("yarn", "application -list -appTags one").ok().text();
    let row = listed.lines().find(|row| row.starts_with(&id)).expect(&listed);
    assert!(["seen", "MAPREDUCE", "RUNNING"].iter().all(|cell| row.contains(cell)), "{row}");
    let processes = job.processes();
    assert!(processes.iter().any(|(_, command)| command.contains("--yarn-worker")));
    assert!(processes.iter().all(|(_, command)| !command.contains("java")), "{processes:?}");
    job.case.hadoop(["fs", "-ls", &job.staging()]).ok();

    job.open("map");
    let run = job.succeeds();
    assert_eq!(run.counter("Launched reduce tasks"), 2);
    assert!(run.stderr.contains("INFO mapreduce.Job:  map 100% reduce 100%\n"), "{run}");
    let status = job.case.tool("yarn", ["application", "-status", &id]).ok().text();
    assert!(status.contains("Final-State : SUCCEEDED"), "{status}");
    wait_until("the logs are gathered", || {
        let logs = job.case.tool("yarn", ["logs", "-applicationId", &id]).text();
        (logs.contains("_r_000001_0 has finished") && logs.contains("has joined")).then_some(())
    });
}

#[test]
fn killing_the_application_ends_the_client_and_leaves_nothing() {
    let mut job = HeldJob::start(Case::on_yarn(), &["reduce"], "");
    job.await_attempt("r_000000_0");
    job.case.tool("yarn", ["application", "-kill", &job.application()]).ok();
    job.end().fails(1, "failed with state KILLED");
    job.assert_no_output();
}

#[test]
fn an_interrupt_kills_the_job() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], "");
    job.await_attempt("m_000000_0");
    job.signal_client(Signal::INT);
    let run = job.end();
    assert!(run.code != 0 && run.stderr.contains("failed with state KILLED"), "{run}");
    job.assert_no_output();
    let status = job.case.tool("yarn", ["application", "-status", &job.application()]).ok().text();
    assert!(status.contains("Final-State : KILLED"), "{status}");
}

#[test]
fn a_job_in_the_background_finishes_or_cleans_up_by_itself() {
    let mut job = HeldJob::start_in_background(Case::on_yarn(), &["map"]);
    job.await_attempt("m_000000_0");
    job.open("map");
    job.assert_output();

    let mut job = HeldJob::start_in_background(Case::on_yarn(), &["reduce"]);
    job.await_attempt("r_000000_0");
    job.case.tool("yarn", ["application", "-kill", &job.application()]).ok();
    job.assert_no_output();
}

#[test]
fn a_job_outlives_its_client() {
    for phase in PHASES {
        let mut job = HeldJob::start(Case::on_yarn(), &[phase], "");
        job.await_running(phase);
        job.await_client();
        job.signal_client(Signal::KILL);
        job.end();
        job.open(phase);
        job.assert_output();
    }
}

#[test]
fn an_uber_job_runs_in_its_application_master() {
    let options = "-D mapreduce.job.ubertask.enable=true -D mapreduce.job.ubertask.maxreduces=2";
    let mut job = HeldJob::start(Case::on_yarn(), &["reduce"], options);
    for attempt in ["m_000000_0", "r_000000_0"] {
        assert_eq!(job.await_attempt(attempt).pid, job.master());
    }
    job.open("reduce");
    assert!(job.succeeds().stderr.contains("running in uber mode : true"));
}

#[test]
fn one_worker_runs_several_tasks_at_once_and_in_turn() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], "-D stampede.worker.slots=3");
    let workers = ["m_000000_0", "m_000001_0", "m_000002_0"].map(|id| job.await_attempt(id).pid);
    assert_eq!(workers, [workers[0]; 3]);
    job.open("map");
    job.succeeds();
    assert_eq!(job.await_attempt("r_000000_0").pid, workers[0]);
}

#[test]
fn what_the_cluster_refuses_is_named() {
    let case = Case::on_yarn().input("in", "a\n").file("not-a-program", "exit 7\n");
    for (setting, code, cause) in [
        ("mapreduce.job.queuename=nowhere", 5, "unknown queue: nowhere"),
        ("yarn.app.mapreduce.am.resource.mb=99999", 5, "greater than maximum allowed"),
        ("stampede.binary=missing", 5, "missing: No such file"),
        ("stampede.binary=not-a-program", 5, "exitCode: 7"),
        ("mapreduce.map.memory.mb=99999", 1, "the queue's largest container has 2048 MB"),
    ] {
        let run = case.stampede(format!("streaming -D {setting} {CAT}"));
        // An ApplicationMaster may fail before or after the client has seen it accepted.
        assert!([code, 1].contains(&run.code) && run.stderr.contains(cause), "{run}");
        assert!(!case.exists("out"), "{run}");
    }
}

#[test]
fn an_unreachable_resource_manager_is_named() {
    let case = Case::on_yarn().input("in", "a\n");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let run = case.stampede(format!("streaming -jt {closed} {CAT}"));
    assert!(run.fails(5, "cannot reach").stderr.contains(&closed.to_string()));
    assert!(!case.exists("out"));
}
