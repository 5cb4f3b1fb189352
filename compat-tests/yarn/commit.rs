//! The ApplicationMaster is killed at each step of the commit.

use rustix::process::Signal;

use super::held_job::{HeldJob, NO_SPECULATION, signal};
use crate::harness::{Case, Cluster};
use crate::hdfs::Relay;

/// What one of the ApplicationMaster's calls to the NameNode holds.
type Step = [&'static str; 2];

const UNDECIDED: [Step; 2] = [["rename2", "/_temporary/attempt_"], ["create", "/journal/commit-"]];
const PUBLISHING: Step = ["rename2", "/out/part-00001"];
const DECIDED: [Step; 6] = [
    ["complete", "/journal/commit-"],
    PUBLISHING,
    ["delete", "/out/_temporary"],
    ["create", "/out/_SUCCESS"],
    ["complete", "/out/_SUCCESS"],
    ["mkdirs", "/journal/succeeded"],
];

/// A job that has ended, whose first ApplicationMaster died at `step`.
fn killed_at(relay: &Relay, step: Step, case: Case<'static>, masters: u32) -> HeldJob<'static> {
    println!("one of {masters} ApplicationMasters dies at {step:?}");
    let options = format!(
        "{NO_SPECULATION} -D fs.defaultFS=hdfs://{} -D mapreduce.am.max-attempts={masters}",
        relay.address
    );
    let mut job = HeldJob::start(case, &["reduce"], &options);
    job.await_attempt("r_000000_0");
    let master = job.master();
    let finish = || {
        job.open("reduce");
        job.end()
    };
    relay.striking(&step, move || signal(master, Signal::KILL), finish);
    job
}

fn is_finished_without_running_a_task_again(relay: &Relay, step: Step) {
    // With only one, it is the client that finishes.
    for masters in [2, 1] {
        let mut job = killed_at(relay, step, Case::on_yarn(), masters);
        job.succeeds();
        assert!(job.signed_in("r_000000_1000").is_none());
    }
}

#[test]
fn a_commit_that_an_application_master_died_in_is_finished() {
    is_finished_without_running_a_task_again(&Relay::to(Cluster::shared()), PUBLISHING);
}

#[test]
#[ignore = "long: a job for each step"]
fn at_whichever_step_it_dies_the_output_is_whole_or_absent() {
    let relay = Relay::to(Cluster::shared());
    for step in UNDECIDED {
        killed_at(&relay, step, Case::on_yarn(), 2).succeeds();
        let mut job = killed_at(&relay, step, Case::on_yarn(), 1);
        job.end().fails(1, "exitCode: 137");
        job.assert_no_output();
    }
    for step in DECIDED {
        is_finished_without_running_a_task_again(&relay, step);
    }
}

#[test]
fn a_job_that_has_failed_is_not_run_again() {
    let case = Case::on_yarn().file("hook", "[ $2 = map ] || copy='exit 3'\n");
    let mut job =
        killed_at(&Relay::to(Cluster::shared()), ["complete", "/journal/failed"], case, 2);
    job.end().fails(1, "failed with code 3");
    job.assert_no_output();
    assert!(job.signed_in("r_000000_1000").is_none());
}
