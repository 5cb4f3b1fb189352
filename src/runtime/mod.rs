//! Runs a job: in this process, or as a YARN application.
//!
//! ```text
//!           events                orders
//! Scheduler ◄────► Coordinator ◄─────────► Executor ─► slots, each a thread running an attempt
//!           actions     │         updates
//!                       ▼ notices
//!                   ClientLog
//! ```
//!
//! Locally all four share a process. On YARN the log is the client's, the coordinator the
//! ApplicationMaster's, and each worker has an executor. The coordinator also keeps a chronicle,
//! from which the job's page and its history are made.

mod cancel;
mod chronicle;
mod client_log;
mod commit_grants;
mod coordinator;
mod executor;
mod history;
mod java;
mod local;
mod page;
mod report;
mod side_files;
mod watched;
mod work_dirs;
mod yarn;

use std::process::ExitCode;

pub use cancel::Cancel;
pub use report::{AttemptRecord, Outcome, Report};

use crate::fs::FileSystems;
use crate::job::{AttemptId, Failure, Job, JobId, TaskKind};
use crate::planner::Framework;
pub use crate::schedule::{Locality, PhaseProgress, Progress};
use crate::task::Registry;

/// Is told of a job's progress, a few times a second at most.
pub type Observer = Box<dyn FnMut(&Progress) + Send>;

/// Is told all that Hadoop's client would learn while a job runs.
pub type Listener = Box<dyn FnMut(News) + Send>;

pub enum News<'a> {
    /// The job has been accepted. This comes first.
    Started {
        url: &'a str,
    },
    Progress(&'a Progress),
    AttemptFailed(AttemptId, &'a Failure),
}

#[derive(Default)]
pub struct RunOptions {
    /// On YARN, return as soon as the job is submitted. A local job runs to its end regardless.
    pub background: bool,
    pub cancel: Cancel,
    pub observer: Option<Observer>,
    pub listener: Option<Listener>,
    /// The id that a Java driver has been given for the job.
    pub id: Option<JobId>,
    /// For a local job: run just this map, or all maps and just this reduce.
    pub only: Option<(TaskKind, u32)>,
}

/// Runs a job where its settings say, and logs what Hadoop's client would.
///
/// An error means that the job could not be started. How a started job ended is in the report.
pub fn run(
    job: Job,
    registry: &Registry,
    file_systems: &FileSystems,
    options: RunOptions,
) -> Result<Report, Failure> {
    let destination = page::Destination::of(&job.plan.conf)?;
    let report = match Framework::of(&job.plan.conf).map_err(Failure::bad_job)? {
        Framework::Local => local::run(job, registry, file_systems, options),
        Framework::Yarn => yarn::run(job, file_systems, options),
    }?;
    if let Some(destination) = destination {
        destination.save(&report);
    }
    Ok(report)
}

/// Serves as ApplicationMaster or worker if YARN started this process as one.
///
/// A program that runs jobs ships itself to the cluster, so its `main` must call this first.
pub fn container_main(registry: &Registry) -> Option<ExitCode> {
    yarn::container_main(registry)
}

/// Locks a mutex whose data stays sound even if a thread has panicked while holding it.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
