//! Decides which attempt runs where, and when the job is over. It owns no socket, thread or clock.
//!
//! A driver tells the [`Scheduler`] what happened and does what it says:
//!
//! ```text
//! scheduler.handle(now, event);                 // for each event
//! scheduler.handle_timeout(now);                // once scheduler.poll_timeout() has passed
//! while let Some(action) = scheduler.poll_action() { perform(action) }
//! ```
//!
//! Time is the [`Duration`] since the job began. Late and repeated events are harmless.

mod placement;
mod policy;
mod queue;
mod review;
mod scheduler;
mod sharing;
mod state;
#[cfg(test)]
mod tests;
mod topology;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use placement::Backlog;
pub use policy::{PhasePolicy, Policy};
pub use scheduler::Scheduler;
pub use topology::Topology;

use crate::job::{AttemptId, Failure};

/// A process with slots, each of which runs one attempt at a time. Drivers never reuse an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkerId(pub u64);

/// What a driver has seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    WorkerJoined {
        worker: WorkerId,
        host: String,
        slots: u32,
    },
    /// The worker and its attempts are gone. The map output that it published is not.
    WorkerLost {
        worker: WorkerId,
        loss: Loss,
        reason: String,
    },
    /// The cluster wants the worker back: it gets no more attempts, and is released once idle.
    WorkerRecalled(WorkerId),
    /// Workers are starting, or the cluster cannot be asked for any. So if none joins, that is not
    /// because other jobs have a better claim.
    WorkersDelayed,
    /// The map output on this host is gone.
    HostLost(String),
    /// The attempt is alive, and this far along.
    Progressed {
        attempt: AttemptId,
        fraction: f32,
    },
    /// The attempt has left its slot, with its output ready to commit or with a failure.
    Stopped {
        attempt: AttemptId,
        result: Result<(), Failure>,
    },
    /// The answer to [`Action::Commit`].
    Committed {
        attempt: AttemptId,
        result: Result<(), Failure>,
    },
    /// The job must stop, with this as the cause.
    Abort(Failure),
}

/// Why a worker is gone, which decides whether its attempts count as failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The cluster took it: preemption, a lost node, failed disks.
    Taken,
    /// It crashed, froze or passed its memory limit. An attempt that ran there alone has failed.
    /// If there were several, none is blamed, and each runs again with a worker to itself.
    Died,
}

/// What the driver must do, in this order.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Launch {
        attempt: AttemptId,
        worker: WorkerId,
    },
    /// Stop the attempt, and report [`Event::Stopped`] once its slot is free.
    Kill {
        attempt: AttemptId,
        worker: WorkerId,
    },
    /// Make this attempt's output the task's, and report [`Event::Committed`]. A task has one
    /// commit under way at most, and a second only if the first failed or its output was lost.
    Commit(AttemptId),
    /// The attempt's fate is settled. Each launch has exactly one. If a map has succeeded, its
    /// output is to be announced to the reducers.
    Ended(Ending),
    /// The map's announced output is gone, and the map will run again.
    RetractMap(u32),
    /// The map has failed for good and the job tolerates that: reducers must not wait for it.
    SkipMap(u32),
    /// End the worker. The scheduler has forgotten it.
    Release(WorkerId),
    /// The last action: nothing runs any more, and the job's output is to be committed or aborted.
    Finish(Result<(), Failure>),
}

/// How an attempt went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub attempt: AttemptId,
    pub host: String,
    /// `None` for a reduce, and for a split that lies nowhere in particular.
    pub locality: Option<Locality>,
    pub started: Duration,
    pub finished: Duration,
    /// `None` if it was committed. Of kind `Killed` if the attempt was not to blame.
    pub failure: Option<Failure>,
}

/// How near a map ran to its split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Locality {
    Node,
    Rack,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub maps: PhaseProgress,
    pub reduces: PhaseProgress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PhaseProgress {
    pub total: u32,
    pub done: u32,
    pub running: u32,
    /// From 0 to 1, counting running attempts by how far they are.
    pub fraction: f32,
}
