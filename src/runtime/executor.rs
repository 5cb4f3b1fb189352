//! Runs attempts on threads of this process, and reports on them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};
use serde::{Deserialize, Serialize};

use super::lock;
use super::work_dirs::WorkDirs;
use crate::job::{AttemptId, Failure, Split, TaskKind};
use crate::operator::java;
use crate::shuffle::{CompletionLog, MapOutput};
use crate::task::{self, AttemptReport, Finished, JobContext, Reporter, TaskContext};

const HEARTBEAT: Duration = Duration::from_millis(250);

/// What the coordinator tells an executor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Order {
    Run {
        attempt: AttemptId,
        split: Option<Split>,
    },
    Kill(AttemptId),
    /// The answer to [`Update::WantsToCommit`].
    Commit(AttemptId),
    Learn(Vec<MapNews>),
}

/// An entry in the log of maps that reducers follow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum MapNews {
    /// With no output if the map has failed and the job tolerates that.
    Done(u32, Option<MapOutput>),
    Lost(u32),
}

/// What an executor tells the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Update {
    /// The attempts that have moved since the last heartbeat, with how far each is.
    Heartbeat(Vec<(AttemptId, f32)>),
    /// Only an attempt that runs a Java job's own committer asks.
    WantsToCommit(AttemptId),
    Stopped(Box<Stopped>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Stopped {
    pub attempt: AttemptId,
    pub result: Result<Finished, Failure>,
    pub report: AttemptReport,
}

pub(super) struct Executor {
    shared: Arc<Shared>,
    /// Dropping it ends the heartbeat.
    _alive: Sender<()>,
}

struct Shared {
    job: Arc<JobContext>,
    work_dirs: Arc<WorkDirs>,
    completions: CompletionLog,
    /// Each attempt's reporter, and its ticks at the last heartbeat.
    running: Mutex<HashMap<AttemptId, (Arc<Reporter>, u64)>>,
    /// The attempts that wait for leave to commit.
    committing: Mutex<HashMap<AttemptId, Sender<()>>>,
    jvms: java::Host,
    tell: Box<dyn Fn(Update) + Send + Sync>,
}

impl Executor {
    pub fn start(
        job: JobContext,
        work_dirs: Arc<WorkDirs>,
        tell: impl Fn(Update) + Send + Sync + 'static,
    ) -> Executor {
        let (completions, running, committing, jvms) = Default::default();
        let (job, tell) = (Arc::new(job), Box::new(tell));
        let shared =
            Arc::new(Shared { job, work_dirs, completions, running, committing, jvms, tell });
        let (alive, dropped) = crossbeam_channel::bounded(0);
        let beating = shared.clone();
        thread::spawn(move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                beating.heartbeat();
            }
        });
        Executor { shared, _alive: alive }
    }

    pub fn obey(&self, order: Order) {
        let shared = &self.shared;
        match order {
            Order::Run { attempt, split } => self.start_attempt(attempt, split),
            Order::Kill(attempt) => {
                if let Some((reporter, _)) = lock(&shared.running).get(&attempt) {
                    reporter.kill();
                }
            }
            Order::Commit(attempt) => {
                if let Some(waiting) = lock(&shared.committing).get(&attempt) {
                    let _ = waiting.try_send(());
                }
            }
            Order::Learn(news) => news.into_iter().for_each(|entry| match entry {
                MapNews::Done(map, output) => shared.completions.push(map, output),
                MapNews::Lost(map) => shared.completions.retract(map),
            }),
        }
    }

    fn start_attempt(&self, attempt: AttemptId, split: Option<Split>) {
        let reporter = Arc::new(Reporter::default());
        lock(&self.shared.running).insert(attempt, (reporter.clone(), 0));
        let shared = self.shared.clone();
        let name = format!("{}{}", attempt.task.kind.letter(), attempt.task.index);
        let spawned = thread::Builder::new().name(name).spawn(move || {
            let result = shared.run(attempt, split, reporter);
            shared.stopped(attempt, result);
        });
        if let Err(error) = spawned {
            let failure = Failure::node(format!("cannot start a thread: {error}"));
            self.shared.stopped(attempt, Err(failure));
        }
    }
}

/// No script or JVM outlives its executor.
impl Drop for Executor {
    fn drop(&mut self) {
        lock(&self.shared.running).values().for_each(|(reporter, _)| reporter.kill());
        self.shared.jvms.close();
    }
}

impl Shared {
    fn run(
        &self,
        attempt: AttemptId,
        split: Option<Split>,
        reporter: Arc<Reporter>,
    ) -> Result<Finished, Failure> {
        self.work_dirs.with_slot(&reporter, |work_dir, tmp_dir| {
            let context = TaskContext {
                job: self.job.clone(),
                attempt,
                split: split.map(Arc::new),
                work_dir: work_dir.to_owned(),
                tmp_dir: tmp_dir.to_owned(),
                reporter: reporter.clone(),
            };
            match (&self.job.plan.java, attempt.task.kind) {
                (Some(java), _) => {
                    let ask = || self.await_leave_to_commit(attempt, &reporter);
                    self.jvms.run(&context, java, &self.completions, &ask)
                }
                (None, TaskKind::Map) => task::run_map(&context),
                (None, TaskKind::Reduce) => task::run_reduce(&context, &self.completions),
            }
        })
    }

    fn await_leave_to_commit(
        &self,
        attempt: AttemptId,
        reporter: &Reporter,
    ) -> Result<(), Failure> {
        let (grant, granted) = crossbeam_channel::bounded(1);
        lock(&self.committing).insert(attempt, grant);
        while reporter.tick().is_ok() {
            (self.tell)(Update::WantsToCommit(attempt));
            if granted.recv_timeout(HEARTBEAT).is_ok() {
                break;
            }
        }
        lock(&self.committing).remove(&attempt);
        reporter.tick()
    }

    fn stopped(&self, attempt: AttemptId, result: Result<Finished, Failure>) {
        let reporter = lock(&self.running).remove(&attempt);
        let report = reporter.map(|(reporter, _)| reporter.report()).unwrap_or_default();
        (self.tell)(Update::Stopped(Box::new(Stopped { attempt, result, report })));
    }

    fn heartbeat(&self) {
        let mut moved = Vec::new();
        for (&attempt, (reporter, seen)) in lock(&self.running).iter_mut() {
            let ticks = reporter.ticks();
            if std::mem::replace(seen, ticks) != ticks {
                moved.push((attempt, reporter.progress()));
            }
        }
        (self.tell)(Update::Heartbeat(moved));
    }
}
