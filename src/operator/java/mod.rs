//! A job's Java classes, run by Hadoop's own task classes in JVMs that serve attempt after attempt.
//!
//! ```text
//! map:     JVM: read, map, partition ─► engine: sort ⇄ JVM: combine ─► engine: publish
//! reduce:  engine: fetch, merge ─► JVM: group, reduce, write
//! ```
//! The other side is the bridge, whose source is in `jvm/`.

mod committer;
mod files;
mod jvm;
mod launch;
mod map;
mod reduce;
mod segments;
mod session;
pub mod wire;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use committer::JavaCommitter;
pub use files::{BRIDGE, furnish};
pub use launch::LATE_COMPILER;

use self::jvm::Jvm;
use self::launch::{Launch, Mode};
use self::session::Session;
use crate::job::{Failure, FailureKind, JavaPlan, JvmOptions, Sorter, TaskKind};
use crate::shuffle::CompletionLog;
use crate::task::{Finished, TaskContext, hosted};

/// What the engine sorts and merges in once the JVM has been given its whole heap.
const LEAST_MEMORY: usize = 16 << 20;

/// Errors that a JVM of the attempt's own may not meet. Some of Hadoop's classes look for a job's
/// in their own loader, and a native library can belong to one loader only.
const LOADER_ERRORS: [&str; 5] = [
    "java.lang.ClassNotFoundException",
    "java.lang.NoClassDefFoundError",
    "java.lang.LinkageError",
    "java.lang.UnsatisfiedLinkError",
    "No suitable driver",
];

/// A heap that ran out: in the task, in another thread, and under `-XX:+ExitOnOutOfMemoryError`.
const HEAP_ERRORS: [&str; 3] =
    ["java.lang.OutOfMemoryError", "due to Out Of Memory Error", "ended with exit status: 3 "];

/// Waits until the attempt may commit.
pub type AskToCommit<'a> = &'a dyn Fn() -> Result<(), Failure>;

/// The JVMs of one process's slots.
#[derive(Default)]
pub struct Host {
    idle: Mutex<Vec<(Launch, Jvm)>>,
    /// Each is set for good by the first failure that our own arrangements may have caused.
    single_use: AtomicBool,
    whole_heap: AtomicBool,
}

impl Host {
    pub fn run(
        &self,
        task: &TaskContext,
        java: &JavaPlan,
        maps: &CompletionLog,
        ask_to_commit: AskToCommit,
    ) -> Result<Finished, Failure> {
        let mode = Mode {
            single_use: !java.reuse || self.single_use.load(Relaxed),
            whole_heap: self.whole_heap.load(Relaxed),
        };
        let memory = if mode.whole_heap { LEAST_MEMORY } else { task.job.task_memory };
        let mut was_used = false;
        let result = hosted::run(task, || {
            let launch = Launch::of_task(task, java, mode);
            let mut jvm = self.take(&launch).inspect(|_| was_used = true).map_or_else(
                || launch.start(task.plan(), java, task.attempt.task.job),
                Ok::<_, Failure>,
            )?;
            let _end_when_killed = task.reporter.on_kill(jvm.interrupter()?);
            let mut session = Session::start(&mut jvm, task, ask_to_commit)?;
            let mut finished = match (task.attempt.task.kind, &task.plan().reduce) {
                (TaskKind::Map, Some(_)) if java.sorter == Sorter::Jvm => {
                    session.finish()?;
                    segments::publish(task)?
                }
                (TaskKind::Map, Some(phase)) => map::run(&mut session, phase, memory)?,
                (TaskKind::Reduce, Some(phase)) => {
                    reduce::run(&mut session, phase, java.sorter, maps, memory)?;
                    Finished { map_output: None, needs_commit: false }
                }
                (_, None) => {
                    session.finish()?;
                    Finished { map_output: None, needs_commit: false }
                }
            };
            // Whatever such a task did, a restarted ApplicationMaster must not count on it.
            finished.needs_commit = java.own_committer;
            if session.is_reusable() && !mode.single_use {
                self.idle().push((launch, jvm));
            } else {
                jvm.close();
            }
            Ok(finished)
        });
        let options = java.options(task.attempt.task.kind);
        result.map_err(|failure| self.excuse(failure, options, mode, was_used))
    }

    /// An idle JVM that was started just so. Any other of this slot, or of one that is gone, ends.
    fn take(&self, launch: &Launch) -> Option<Jvm> {
        let is_ours = |(idle, _): &mut (Launch, Jvm)| {
            idle.work_dir == launch.work_dir || !idle.work_dir.exists()
        };
        let ours: Vec<_> = self.idle().extract_if(.., is_ours).collect();
        let mut found = None;
        for (started, mut jvm) in ours {
            if started == *launch && found.is_none() && jvm.is_alive() {
                found = Some(jvm);
            } else {
                jvm.close();
            }
        }
        found
    }

    /// Lets an attempt run again, uncharged and in a JVM just like Hadoop's, if that may help. In a
    /// JVM that `was_used`, any failure may come of what an earlier attempt left there.
    fn excuse(
        &self,
        failure: Failure,
        options: &JvmOptions,
        mode: Mode,
        was_used: bool,
    ) -> Failure {
        let mentions = |text: &&str| {
            let mut lines = failure.details.iter().chain([&failure.message]);
            failure.kind == FailureKind::User && lines.any(|line| line.contains(text))
        };
        let is_suspect = was_used && failure.kind == FailureKind::User;
        let had_less_heap = !mode.single_use || (options.heap_mb.is_some() && !mode.whole_heap);
        if had_less_heap && HEAP_ERRORS.iter().any(mentions) {
            self.whole_heap.fetch_or(options.heap_mb.is_some(), Relaxed);
        } else if mode.single_use || !(is_suspect || LOADER_ERRORS.iter().any(mentions)) {
            return failure;
        }
        if !self.single_use.swap(true, Relaxed) {
            tracing::warn!("each attempt now gets a JVM of its own, after {failure}");
        }
        Failure::new(FailureKind::Killed, failure)
    }

    /// Lets the idle JVMs run their shutdown hooks, and ends them.
    pub fn close(&self) {
        let idle = std::mem::take(&mut *self.idle());
        idle.iter().for_each(|(_, jvm)| jvm.hang_up());
        idle.into_iter().for_each(|(_, jvm)| jvm.close());
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Launch, Jvm)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
