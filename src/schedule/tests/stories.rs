//! Each policy as a short story. Attempts are written `m3` or `r0`, and later ones `m3.1`.

use std::time::Duration;

use super::{JOB, scheduler, seconds};
use crate::job::{AttemptId, Failure, FailureKind, TaskKind};
use crate::schedule::{Action, Event, Loss, Scheduler, WorkerId};

const NOTHING: [&str; 0] = [];
const ONE_ATTEMPT: (&str, &str) = ("mapreduce.map.maxattempts", "1");

/// Hosts `a` and `b` share a rack; `c` and `d` have one each.
struct Story {
    scheduler: Scheduler,
    now: Duration,
}

impl Story {
    /// Each split is the letters of its hosts.
    fn new(settings: &[(&str, &str)], splits: &[&str], reducers: u32) -> Story {
        let nodes = [("a", "/1"), ("b", "/1"), ("c", "/2"), ("d", "/3")];
        let nodes = nodes.map(|(host, rack)| (host.to_owned(), rack.to_owned()));
        let splits: Vec<_> = splits.iter().map(|s| s.chars().map(String::from).collect()).collect();
        Story { scheduler: scheduler(settings, &nodes, &splits, reducers), now: Duration::ZERO }
    }

    /// Returns what followed, with commits carried out at once.
    fn happen(&mut self, event: Event) -> Vec<String> {
        self.scheduler.handle(self.now, event);
        self.actions()
    }

    fn actions(&mut self) -> Vec<String> {
        let mut told = Vec::new();
        while let Some(action) = self.scheduler.poll_action() {
            told.push(match action {
                Action::Launch { attempt, worker } => format!("{} on {}", name(attempt), worker.0),
                Action::Kill { attempt, .. } => format!("kill {}", name(attempt)),
                Action::Commit(attempt) => {
                    self.scheduler.handle(self.now, Event::Committed { attempt, result: Ok(()) });
                    format!("commit {}", name(attempt))
                }
                Action::Ended(ending) => match ending.failure.map(|failure| failure.kind) {
                    None | Some(FailureKind::Killed) => continue,
                    Some(kind) => format!("{} failed: {kind:?}", name(ending.attempt)),
                },
                Action::RetractMap(map) => format!("retract m{map}"),
                Action::SkipMap(map) => format!("skip m{map}"),
                Action::Release(worker) => format!("release {}", worker.0),
                Action::Finish(Ok(())) => "success".to_owned(),
                Action::Finish(Err(failure)) => format!("failure: {failure}"),
            });
        }
        told
    }

    fn join(&mut self, worker: u64, host: &str, slots: u32) -> Vec<String> {
        self.happen(Event::WorkerJoined { worker: WorkerId(worker), host: host.into(), slots })
    }

    fn lose(&mut self, worker: u64, loss: Loss) -> Vec<String> {
        self.happen(Event::WorkerLost { worker: WorkerId(worker), loss, reason: "gone".into() })
    }

    fn finish(&mut self, name: &str) -> Vec<String> {
        self.happen(Event::Stopped { attempt: attempt(name), result: Ok(()) })
    }

    fn fail(&mut self, name: &str, kind: FailureKind) -> Vec<String> {
        let result = Err(Failure::new(kind, "boom"));
        self.happen(Event::Stopped { attempt: attempt(name), result })
    }

    fn progress(&mut self, name: &str, fraction: f32) {
        assert_eq!(self.happen(Event::Progressed { attempt: attempt(name), fraction }), NOTHING);
    }

    fn wait(&mut self, time: f64) -> Vec<String> {
        let end = self.now + seconds(time);
        while self.scheduler.poll_timeout() <= end {
            self.scheduler.handle_timeout(self.scheduler.poll_timeout().max(self.now));
        }
        self.now = end;
        self.actions()
    }
}

fn name(id: AttemptId) -> String {
    let number = if id.number > 0 { format!(".{}", id.number) } else { String::new() };
    format!("{}{}{number}", id.task.kind.letter(), id.task.index)
}

fn attempt(name: &str) -> AttemptId {
    let kind = if name.starts_with('m') { TaskKind::Map } else { TaskKind::Reduce };
    let (index, number) = name[1..].split_once('.').unwrap_or((&name[1..], "0"));
    JOB.task(kind, index.parse().unwrap()).attempt(number.parse().unwrap())
}

#[test]
fn a_job_with_no_tasks_is_done_at_once() {
    assert_eq!(Story::new(&[], &[], 0).actions(), ["success"]);
}

#[test]
fn reducers_run_even_with_no_maps() {
    let mut job = Story::new(&[], &[], 1);
    assert_eq!(job.join(1, "a", 1), ["r0 on 1"]);
    assert_eq!(job.finish("r0"), ["commit r0", "success"]);
}

#[test]
fn the_last_reducers_queue_briefly_for_a_warm_worker() {
    let mut job = Story::new(&[], &["a"], 3);
    job.scheduler.policy.warmth_wait = seconds(1.0);
    assert_eq!(job.join(1, "a", 1), ["m0 on 1"]);
    assert_eq!(job.finish("m0"), ["commit m0", "r0 on 1"]);
    assert_eq!(job.join(2, "b", 1), NOTHING);
    assert_eq!(job.finish("r0"), ["commit r0", "r1 on 1"]);
    assert_eq!(job.wait(0.9), NOTHING);
    assert_eq!(job.wait(0.2), ["r2 on 2"]);
}

#[test]
fn a_worker_takes_its_host_then_its_rack_then_any_split_largest_first() {
    let mut job = Story::new(&[], &["c", "b", "a", "ca", "d"], 0);
    assert_eq!(job.join(1, "a", 4), ["m2 on 1", "m3 on 1"]);
    assert_eq!(job.wait(0.4), NOTHING);
    assert_eq!(job.wait(0.2), ["m1 on 1"]);
    assert_eq!(job.wait(0.3), NOTHING);
    assert_eq!(job.wait(0.2), ["m0 on 1"]);
    assert_eq!(job.finish("m2"), ["commit m2", "m4 on 1"], "it does not wait twice");
}

#[test]
fn a_split_does_not_wait_for_a_host_that_cannot_run_workers() {
    let mut job = Story::new(&[], &["c", "x", ""], 0);
    assert_eq!(job.join(1, "a", 2), ["m1 on 1", "m2 on 1"]);
}

#[test]
fn a_split_stops_waiting_for_its_host_once_every_worker_has_come() {
    let mut job = Story::new(&[], &["c", "c"], 0);
    assert_eq!(job.join(1, "a", 1), NOTHING);
    assert_eq!(job.join(2, "b", 1), ["m0 on 2", "m1 on 1"]);
}

#[test]
fn workers_are_wanted_where_splits_wait_and_for_reducers_after_the_slow_start() {
    let slow_start = ("mapreduce.job.reduce.slowstart.completedmaps", "0.5");
    let mut job = Story::new(&[slow_start], &["a", "ab", "ac", "c"], 5);
    assert_eq!(job.scheduler.slots_wanted(), 4);
    job.join(1, "a", 1);
    let backlog: Vec<_> = job.scheduler.backlog().map(|b| (b.host, b.rack, b.maps)).collect();
    assert_eq!(backlog, [("a", Some("/1"), 2), ("b", Some("/1"), 1), ("c", Some("/2"), 2)]);
    job.finish("m0");
    assert_eq!(job.scheduler.slots_wanted(), 3);
    job.finish("m1");
    assert_eq!(job.scheduler.slots_wanted(), 2 + 5);
}

#[test]
fn reducers_take_a_growing_share_of_a_worker_while_maps_wait() {
    let mut job = Story::new(&[], &["a"; 8], 4);
    job.join(1, "a", 4);
    assert_eq!(job.finish("m0"), ["commit m0", "m4 on 1"]);
    assert_eq!(job.finish("m1"), ["commit m1", "m5 on 1"]);
    assert_eq!(job.finish("m2"), ["commit m2", "r0 on 1"]);
    assert_eq!(job.finish("m3"), ["commit m3", "m6 on 1"]);
}

#[test]
fn running_limits_hold() {
    let mut job = Story::new(&[("mapreduce.job.running.map.limit", "1")], &["a", "b"], 0);
    assert_eq!(job.join(1, "a", 1), ["m0 on 1"]);
    assert_eq!(job.join(2, "b", 1), NOTHING);
    assert_eq!(job.scheduler.slots_wanted(), 1);
    assert_eq!(job.finish("m0"), ["commit m0", "m1 on 2"]);
}

#[test]
fn a_failed_task_is_retried_elsewhere_until_it_fails_the_job() {
    let mut job = Story::new(&[("mapreduce.map.maxattempts", "2")], &["a", "c"], 1);
    job.join(1, "a", 1);
    job.join(2, "c", 2);
    assert_eq!(job.fail("m0", FailureKind::User), ["m0 failed: User", "m0.1 on 2"]);
    assert_eq!(job.fail("m0.1", FailureKind::User), ["m0.1 failed: User", "kill m1"]);
    let cause = "failure: boom (task_1_0001_m_000000 failed 2 times)";
    assert_eq!(job.finish("m1"), [cause], "a killed attempt commits nothing");
}

#[test]
fn a_bad_job_is_not_retried() {
    let mut job = Story::new(&[], &["a"], 0);
    job.join(1, "a", 1);
    assert_eq!(job.fail("m0", FailureKind::BadJob), ["m0 failed: BadJob", "failure: boom"]);
}

#[test]
fn tolerated_maps_are_skipped_up_to_the_limit() {
    let settings = [ONE_ATTEMPT, ("mapreduce.map.failures.maxpercent", "34")];
    let mut job = Story::new(&settings, &["a"; 3], 1);
    job.join(1, "a", 1);
    assert_eq!(job.fail("m0", FailureKind::User), ["m0 failed: User", "skip m0", "m1 on 1"]);
    assert_eq!(job.fail("m1", FailureKind::User)[1], "failure: boom (task_1_0001_m_000001 failed)");
}

#[test]
fn a_map_that_reducers_may_have_read_is_never_skipped() {
    let mut job =
        Story::new(&[ONE_ATTEMPT, ("mapreduce.map.failures.maxpercent", "100")], &["a"], 1);
    job.join(1, "a", 1);
    job.finish("m0");
    let told = job.fail("r0", FailureKind::MapOutputLost(attempt("m0")));
    assert_eq!(told, ["failure: boom (task_1_0001_m_000000 failed)"]);
}

#[test]
fn a_failed_commit_counts_as_a_failed_attempt() {
    let mut job = Story::new(&[], &["a"], 0);
    job.join(1, "a", 1);
    job.scheduler.handle(job.now, Event::Stopped { attempt: attempt("m0"), result: Ok(()) });
    assert_eq!(job.scheduler.poll_action(), Some(Action::Commit(attempt("m0"))));
    let result = Err(Failure::new(FailureKind::Storage, "quota"));
    let told = job.happen(Event::Committed { attempt: attempt("m0"), result });
    assert_eq!(told, ["m0 failed: Storage", "m0.1 on 1"]);
}

#[test]
fn a_silent_attempt_is_killed_and_costs_its_worker_if_it_will_not_stop() {
    let mut job = Story::new(&[("mapreduce.task.timeout", "10000")], &["a"], 0);
    job.join(1, "a", 1);
    assert_eq!(job.wait(9.0), NOTHING);
    job.progress("m0", 0.1);
    assert_eq!(job.wait(9.0), NOTHING);
    assert_eq!(job.wait(2.0), ["kill m0", "m0 failed: TimedOut"]);
    assert_eq!(job.wait(5.0), ["release 1"]);
    assert_eq!(job.join(2, "a", 1), ["m0.1 on 2"]);
    assert_eq!(job.finish("m0"), NOTHING, "the frozen worker wakes too late");
}

#[test]
fn a_reducer_that_waits_for_maps_does_not_time_out() {
    let settings = [("mapreduce.task.timeout", "10000"), ("mapreduce.map.speculative", "false")];
    let mut job = Story::new(&settings, &["a", "a"], 1);
    job.join(1, "a", 2);
    assert_eq!(job.finish("m0"), ["commit m0", "r0 on 1"]);
    for _ in 0..3 {
        assert_eq!(job.wait(8.0), NOTHING);
        job.progress("m1", 0.5);
    }
    job.finish("m1");
    assert_eq!(job.wait(9.0), NOTHING);
    assert_eq!(job.wait(2.0)[0], "kill r0");
}

#[test]
fn a_worker_that_the_cluster_takes_costs_no_attempt_and_no_output() {
    let mut job = Story::new(&[ONE_ATTEMPT], &["a", "a"], 1);
    job.join(1, "a", 1);
    job.finish("m0");
    assert_eq!(job.lose(1, Loss::Taken), NOTHING);
    assert_eq!(job.join(2, "a", 1), ["m1.1 on 2"]);
}

#[test]
fn tasks_that_shared_a_dead_worker_rerun_alone_and_only_then_are_blamed() {
    let mut job = Story::new(&[], &["a", "a"], 0);
    job.join(1, "a", 2);
    assert_eq!(job.lose(1, Loss::Died), NOTHING);
    assert_eq!(job.join(2, "a", 2), ["m0.1 on 2"]);
    assert_eq!(job.finish("m0.1"), ["commit m0.1", "m1.1 on 2"]);
    assert_eq!(job.lose(2, Loss::Died), ["m1.1 failed: Node"]);
}

#[test]
fn a_failed_fetch_reruns_the_maps_of_that_host_before_the_blameless_reducer() {
    let mut job = Story::new(&[("mapreduce.reduce.maxattempts", "1")], &["a", "a", "c"], 1);
    job.join(1, "a", 2);
    job.join(2, "c", 1);
    for map in ["m0", "m1", "m2"] {
        job.finish(map);
    }
    let told = job.fail("r0", FailureKind::MapOutputLost(attempt("m0")));
    assert_eq!(told, ["retract m0", "retract m1", "m1.1 on 1", "m0.1 on 2"]);
    assert_eq!(job.finish("m0.1"), ["commit m0.1", "r0.1 on 2"]);
}

#[test]
fn reducers_make_room_for_a_lost_map_even_in_a_single_slot() {
    let mut job = Story::new(&[], &["a"], 1);
    job.join(1, "a", 1);
    assert_eq!(job.finish("m0"), ["commit m0", "r0 on 1"]);
    assert_eq!(job.happen(Event::HostLost("a".into())), ["retract m0"]);
    assert_eq!(job.wait(2.5), ["kill r0"]);
    assert_eq!(job.fail("r0", FailureKind::Killed), ["m0.1 on 1"]);
    assert_eq!(job.finish("m0.1"), ["commit m0.1", "r0.1 on 1"]);
}

#[test]
fn a_host_with_three_failures_is_shunned_unless_a_third_of_hosts_are() {
    let mut job = Story::new(&[("mapreduce.map.maxattempts", "9")], &["a"], 0);
    job.join(1, "a", 1);
    job.fail("m0", FailureKind::User);
    job.fail("m0.1", FailureKind::User);
    assert_eq!(job.fail("m0.2", FailureKind::User), ["m0.2 failed: User", "release 1"]);
    assert_eq!(job.scheduler.shunned_hosts().collect::<Vec<_>>(), ["a"]);
    job.join(2, "b", 1);
    for attempt in ["m0.3", "m0.4", "m0.5"] {
        job.fail(attempt, FailureKind::User);
    }
    assert_eq!(job.scheduler.shunned_hosts().count(), 0);
}

#[test]
fn up_to_half_of_the_hosts_are_shunned_for_faults_of_their_own() {
    let mut job = Story::new(&[("mapreduce.job.maxtaskfailures.per.tracker", "1")], &[""], 0);
    for (worker, host, attempt, shunned) in
        [(1, "a", "m0", 1), (2, "b", "m0.1", 2), (3, "c", "m0.2", 0)]
    {
        job.join(worker, host, 1);
        job.fail(attempt, FailureKind::Node);
        assert_eq!(job.scheduler.shunned_hosts().count(), shunned);
    }
}

#[test]
fn a_shunned_host_is_tried_again_when_no_other_gives_a_worker() {
    let mut job = Story::new(&[("mapreduce.job.maxtaskfailures.per.tracker", "1")], &["a"], 0);
    job.join(1, "a", 1);
    job.fail("m0", FailureKind::Node);
    assert_eq!(job.join(2, "a", 1), ["release 2"]);
    job.wait(31.0);
    assert_eq!(job.join(3, "a", 1), ["m0.1 on 3"]);
}

#[test]
fn a_reducer_that_has_fetched_everything_is_not_stopped_for_a_lost_map() {
    let mut job = Story::new(&[], &["a"], 1);
    job.join(1, "a", 1);
    job.finish("m0");
    job.progress("r0", 0.7);
    job.happen(Event::HostLost("a".into()));
    assert_eq!(job.wait(60.0), NOTHING);
}

#[test]
fn a_straggler_gets_a_second_attempt_and_only_the_first_to_finish_commits() {
    let mut job = Story::new(&[], &["a", "c"], 0);
    job.join(1, "a", 1);
    job.join(2, "c", 1);
    job.wait(4.0);
    job.finish("m0");
    job.progress("m1", 0.1);
    assert_eq!(job.wait(1.5), NOTHING);
    assert_eq!(job.wait(1.0), ["m1.1 on 1"]);
    assert_eq!(job.wait(60.0), NOTHING, "never a third");
    assert_eq!(job.finish("m1.1"), ["commit m1.1", "kill m1"]);
    assert_eq!(job.finish("m1"), ["success"]);
}

#[test]
fn idle_and_recalled_workers_are_released() {
    let mut job = Story::new(&[("mapreduce.map.speculative", "false")], &["a", "c", "c"], 0);
    job.join(1, "a", 1);
    job.join(2, "c", 1);
    assert_eq!(job.happen(Event::WorkerRecalled(WorkerId(2))), NOTHING);
    assert_eq!(job.finish("m1"), ["commit m1", "release 2"]);
    assert_eq!(job.join(3, "c", 1), ["m2 on 3"]);
    job.finish("m0");
    assert_eq!(job.wait(2.0), NOTHING);
    assert_eq!(job.wait(2.0), ["release 1"]);
}

#[test]
fn a_job_that_fills_its_queue_offers_workers_back_until_one_is_replaced() {
    let mut job = Story::new(&[], &[""; 20], 0);
    for worker in 0..6 {
        job.join(worker, "a", 1);
    }
    assert_eq!(job.wait(29.0), NOTHING);
    assert_eq!(job.finish("m5"), ["commit m5", "m6 on 5"]);
    assert_eq!(job.wait(2.0), NOTHING);
    assert_eq!(job.finish("m6"), ["commit m6", "release 5"]);
    job.wait(6.0);
    assert_eq!(job.finish("m4"), ["commit m4", "release 4"]);
    job.wait(6.0);
    assert_eq!(job.finish("m3"), ["commit m3", "release 3"]);
    assert_eq!(job.finish("m2"), ["commit m2", "release 2"]);
    assert_eq!(job.join(6, "a", 1), ["m7 on 6"]);
    job.wait(20.0);
    assert_eq!(job.finish("m7"), ["commit m7", "m8 on 6"]);
}

#[test]
fn no_worker_is_offered_while_the_cluster_could_not_replace_it() {
    let mut job = Story::new(&[], &[""; 9], 0);
    job.join(1, "a", 1);
    job.join(2, "a", 1);
    for _ in 0..10 {
        job.wait(10.0);
        job.happen(Event::WorkersDelayed);
    }
    assert_eq!(job.finish("m1"), ["commit m1", "m2 on 2"]);
}

#[test]
fn fetching_reducers_are_seldom_stopped_for_other_jobs_and_the_last_worker_stays() {
    let settings = [("mapreduce.task.timeout", "0")];
    let mut job = Story::new(&settings, &[""; 12], 2);
    job.join(1, "a", 2);
    for map in 0..7 {
        job.finish(&format!("m{map}"));
    }
    assert_eq!(job.join(2, "a", 2), ["r1 on 2", "m8 on 2"]);
    assert_eq!(job.wait(299.0), NOTHING);
    assert_eq!(job.wait(2.0), ["kill r1"]);
    job.fail("r1", FailureKind::Killed);
    assert_eq!(job.finish("m8"), ["commit m8", "release 2"]);
    assert_eq!(job.wait(1000.0), NOTHING);
}
