//! Drives the scheduler: turns its actions into orders and commits, and keeps the job's books.
//!
//! Tasks are committed here, never by workers, so a worker that was given up for dead and wakes
//! later cannot touch the output of the attempt that replaced its own.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use serde::{Deserialize, Serialize};

use super::chronicle::{Chronicle, Stay};
use super::client_log::Notice;
use super::commit_grants::CommitGrants;
use super::executor::{MapNews, Order, Stopped, Update};
use super::{AttemptRecord, Outcome, Report};
use crate::job::{
    AttemptId, Counter, CounterLimits, Counters, Failure, FailureKind, Job, TaskId, TaskKind,
};
use crate::output::{Committer, Setback};
use crate::schedule::{Action, Ending, Event, Locality, Policy, Scheduler, Topology, WorkerId};
use crate::task::{AttemptReport, Finished};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);
const COMMIT_THREADS: usize = 4;
/// The most inputs handled before timeouts and the fleet get their turn.
const INPUT_BATCH: usize = 256;

/// What a coordinator is told.
pub(super) enum Input {
    Event(Event),
    Update(Update),
}

/// A committed attempt, with all that a restarted job needs in order not to run its task again.
#[derive(Serialize, Deserialize)]
pub(super) struct Achievement {
    pub attempt: AttemptId,
    pub host: String,
    pub product: Finished,
    pub counters: Counters,
    pub stay: Stay,
}

/// The workers of a job, and its audience. No method may block.
pub(super) trait Fleet {
    fn order(&mut self, worker: WorkerId, order: Order);
    /// Tells every worker that runs reducers, now or later.
    fn announce(&mut self, news: MapNews);
    fn release(&mut self, worker: WorkerId);
    /// Called whenever the scheduler's wish for workers may have changed.
    fn resize(&mut self, _scheduler: &Scheduler) {}
    fn remember(&mut self, _achievement: Achievement) {}
    fn notify(&mut self, notice: Notice);
}

pub(super) struct Coordinator<'a> {
    job: &'a Job,
    pub scheduler: Scheduler,
    started: Instant,
    /// Of attempts that have left their slots, until their fate is settled.
    stopped: HashMap<AttemptId, (Option<Finished>, AttemptReport)>,
    /// The attempts whose fate is not settled.
    unsettled: HashSet<AttemptId>,
    grants: CommitGrants,
    /// The tasks whose counters are in the job's. A map that runs again is not counted again.
    counted: HashSet<TaskId>,
    counter_limits: CounterLimits,
    /// Set once the counters pass their limits, which fails even a job whose tasks are all done.
    too_many_counters: Option<Failure>,
    report: Report,
    chronicle: Chronicle,
}

impl<'a> Coordinator<'a> {
    pub fn new(
        chronicle: &Chronicle,
        job: &'a Job,
        policy: Policy,
        hosts: Topology,
    ) -> Result<Self, Failure> {
        let (id, conf) = (chronicle.story().id, &job.plan.conf);
        let splits = job.splits.iter().map(|split| (&split.hosts[..], &split.racks[..]));
        Ok(Coordinator {
            job,
            scheduler: Scheduler::new(id, policy, hosts, splits, job.plan.reducers()),
            started: Instant::now(),
            stopped: HashMap::new(),
            unsettled: HashSet::new(),
            grants: CommitGrants::default(),
            counted: HashSet::new(),
            counter_limits: CounterLimits::of(conf)?,
            too_many_counters: None,
            report: Report::bare(id, Outcome::Killed),
            chronicle: chronicle.clone(),
        })
    }

    /// Before the job runs: takes a task as done.
    pub fn restore(&mut self, achievement: Achievement, fleet: &mut dyn Fleet) {
        self.scheduler.restore(achievement.attempt, &achievement.host);
        self.chronicle.restored(&achievement);
        self.credit(&achievement, fleet);
    }

    /// Runs until every task is committed or the job has failed. The caller commits the job.
    pub fn run(
        mut self,
        fleet: &mut dyn Fleet,
        committer: &dyn Committer,
        (post, inbox): (Sender<Input>, Receiver<Input>),
    ) -> Report {
        let result = thread::scope(|scope| {
            let (commits, due) = crossbeam_channel::unbounded();
            for _ in 0..COMMIT_THREADS {
                let (due, post) = (due.clone(), &post);
                scope.spawn(move || {
                    for attempt in due {
                        let result = committer.commit_attempt(attempt);
                        let _ = post.send(Input::Event(Event::Committed { attempt, result }));
                    }
                });
            }
            self.drive(fleet, committer, &inbox, &commits)
        });
        self.show_progress(fleet);
        self.report.outcome = self.too_many_counters.map_or(result, Err).into();
        if self.report.outcome == Outcome::Killed {
            committer.notice(Setback::JobKilled);
        }
        self.report.elapsed = self.started.elapsed();
        self.report
    }

    fn drive(
        &mut self,
        fleet: &mut dyn Fleet,
        committer: &dyn Committer,
        inbox: &Receiver<Input>,
        commits: &Sender<AttemptId>,
    ) -> Result<(), Failure> {
        let mut progress_due = self.started + PROGRESS_PERIOD;
        loop {
            while let Some(action) = self.scheduler.poll_action() {
                if let Action::Ended(Ending { attempt, failure: Some(_), .. }) = action {
                    committer.notice(Setback::Attempt(attempt));
                }
                if let Some(result) = self.perform(action, fleet, commits) {
                    return result;
                }
            }
            fleet.resize(&self.scheduler);
            if Instant::now() >= progress_due {
                self.show_progress(fleet);
                progress_due = Instant::now() + PROGRESS_PERIOD;
            }
            let first = inbox.recv_deadline(self.started + self.scheduler.poll_timeout());
            for input in first.into_iter().chain(inbox.try_iter()).take(INPUT_BATCH) {
                self.receive(input, fleet);
            }
            self.scheduler.handle_timeout(self.started.elapsed());
        }
    }

    fn show_progress(&self, fleet: &mut dyn Fleet) {
        let progress = self.scheduler.progress();
        self.chronicle.progressed(progress, &self.report.counters);
        fleet.notify(Notice::Progress(progress));
    }

    fn tell(&mut self, event: Event) {
        self.chronicle.observe(&event);
        self.scheduler.handle(self.started.elapsed(), event);
    }

    fn receive(&mut self, input: Input, fleet: &mut dyn Fleet) {
        match input {
            Input::Event(event) => self.tell(event),
            Input::Update(Update::Heartbeat(moved)) => {
                for (attempt, fraction) in moved {
                    self.tell(Event::Progressed { attempt, fraction });
                }
            }
            Input::Update(Update::WantsToCommit(attempt)) => {
                if let Some(worker) = self.grants.ask(attempt) {
                    fleet.order(worker, Order::Commit(attempt));
                }
            }
            Input::Update(Update::Stopped(stopped)) => {
                let Stopped { attempt, result, report } = *stopped;
                let verdict = result.as_ref().map(|_| ()).map_err(Failure::clone);
                if self.unsettled.contains(&attempt) {
                    self.stopped.insert(attempt, (result.ok(), report));
                }
                self.tell(Event::Stopped { attempt, result: verdict });
            }
        }
    }

    /// Returns the job's result with the last action.
    fn perform(
        &mut self,
        action: Action,
        fleet: &mut dyn Fleet,
        commits: &Sender<AttemptId>,
    ) -> Option<Result<(), Failure>> {
        match action {
            Action::Launch { attempt, worker } => {
                let is_map = attempt.task.kind == TaskKind::Map;
                let split = is_map.then(|| self.job.splits[attempt.task.index as usize].clone());
                self.unsettled.insert(attempt);
                self.chronicle.launched(attempt, worker, split.as_ref());
                self.grants.launched(attempt, worker);
                fleet.order(worker, Order::Run { attempt, split });
            }
            Action::Kill { attempt, worker } => fleet.order(worker, Order::Kill(attempt)),
            Action::Commit(attempt) => match self.stopped.get(&attempt) {
                Some((Some(Finished { needs_commit: false, .. }), _)) => {
                    self.tell(Event::Committed { attempt, result: Ok(()) });
                }
                _ => commits.send(attempt).expect("the commit threads outlive the job"),
            },
            Action::Ended(ending) => self.record(ending, fleet),
            Action::RetractMap(map) => fleet.announce(MapNews::Lost(map)),
            Action::SkipMap(map) => fleet.announce(MapNews::Done(map, None)),
            Action::Release(worker) => fleet.release(worker),
            Action::Finish(result) => return Some(result),
        }
        None
    }

    fn record(&mut self, ending: Ending, fleet: &mut dyn Fleet) {
        self.count(&ending);
        let stay = self.chronicle.ended(&ending, self.stopped.get(&ending.attempt).map(|s| &s.1));
        let Ending { attempt, host, locality, started, finished, failure } = ending;
        self.unsettled.remove(&attempt);
        self.grants.ended(attempt);
        let (product, mut report) = self.stopped.remove(&attempt).unwrap_or_default();
        match &failure {
            None => {
                let product = product.expect("only an attempt with a product is committed");
                let (host, counters) = (host.clone(), report.counters.clone());
                let achievement = Achievement { attempt, host, product, counters, stay };
                self.credit(&achievement, fleet);
                fleet.remember(achievement);
            }
            Some(failure) if failure.kind == FailureKind::Killed => {
                tracing::debug!("{attempt} was killed: {failure}");
            }
            Some(failure) => fleet.notify(Notice::AttemptFailed(attempt, failure.clone())),
        }
        if attempt.task.kind == TaskKind::Map {
            report.counters = Default::default();
        }
        let record = AttemptRecord { attempt, host, locality, started, finished, failure, report };
        self.report.attempts.push(record);
    }

    fn credit(&mut self, achievement: &Achievement, fleet: &mut dyn Fleet) {
        let task = achievement.attempt.task;
        if let Some(output) = &achievement.product.map_output {
            fleet.announce(MapNews::Done(task.index, Some(output.clone())));
        }
        if !self.counted.insert(task) || self.too_many_counters.is_some() {
            return;
        }
        self.report.counters.merge(&achievement.counters);
        if let Err(excess) = self.report.counters.check_limits(self.counter_limits) {
            let failure = self.too_many_counters.insert(Failure::user(excess)).clone();
            self.tell(Event::Abort(failure));
        }
    }

    /// Keeps Hadoop's Job Counters.
    fn count(&mut self, ending: &Ending) {
        use Counter::*;
        let (launched, failed, killed, millis) = match ending.attempt.task.kind {
            TaskKind::Map => (LaunchedMaps, FailedMaps, KilledMaps, MapMillis),
            TaskKind::Reduce => (LaunchedReduces, FailedReduces, KilledReduces, ReduceMillis),
        };
        let counters = &mut self.report.counters;
        counters.add(launched, 1);
        counters.add(millis, (ending.finished - ending.started).as_millis() as u64);
        if let Some(failure) = &ending.failure {
            counters.add(if failure.kind == FailureKind::Killed { killed } else { failed }, 1);
        }
        match ending.locality {
            Some(Locality::Node) => counters.add(DataLocalMaps, 1),
            Some(Locality::Rack) => counters.add(RackLocalMaps, 1),
            Some(Locality::Other) => counters.add(OtherLocalMaps, 1),
            None => {}
        }
    }
}

/// Clears away what a job that did not succeed has written.
pub(super) fn abort_output(committer: &dyn Committer) {
    if let Err(error) = committer.abort_job() {
        tracing::warn!("the job's temporary output could not be removed: {error}");
    }
}
