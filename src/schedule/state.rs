//! What the scheduler knows of tasks, attempts, workers and hosts.

use std::time::Duration;

use super::topology::HostId;
use super::{Locality, WorkerId};
use crate::job::AttemptId;

/// ```text
/// Waiting ─► Running ─► Committing ─► Done
///    ▲          │           │          │ a map's output is lost
///    └──────────┴───────────┴──────────┘
///               too many failures ─► Failed
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum TaskState {
    #[default]
    Waiting,
    /// One attempt is running, or two if it is a straggler.
    Running,
    Committing,
    Done {
        attempt: u32,
        host: HostId,
    },
    Failed,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Task {
    pub state: TaskState,
    pub launches: u32,
    pub failures: u32,
    /// Where it has failed, and so had better not run again.
    pub failed_on: Vec<HostId>,
    /// Whether it needs a worker to itself, having shared one that died.
    pub alone: bool,
    /// Whether reducers may have seen output of this map, after which it cannot be skipped.
    pub announced: bool,
}

/// All the maps, or all the reduces.
#[derive(Debug)]
pub(super) struct Phase {
    pub tasks: Vec<Task>,
    pub waiting: u32,
    pub done: u32,
    pub failed: u32,
    /// Attempts that hold a slot.
    pub running: u32,
    /// Over the attempts that ran to their end: how many, and how long in all.
    pub timed: (u32, Duration),
}

impl Phase {
    pub fn new(tasks: u32) -> Phase {
        Phase {
            tasks: vec![Task::default(); tasks as usize],
            waiting: tasks,
            done: 0,
            failed: 0,
            running: 0,
            timed: (0, Duration::ZERO),
        }
    }

    pub fn total(&self) -> u32 {
        self.tasks.len() as u32
    }

    pub fn settled(&self) -> u32 {
        self.done + self.failed
    }

    pub fn is_settled(&self) -> bool {
        self.settled() == self.total()
    }

    pub fn settled_share(&self) -> f64 {
        if self.is_settled() { 1.0 } else { f64::from(self.settled()) / f64::from(self.total()) }
    }

    /// Moves a task, and the tallies with it.
    pub fn set_state(&mut self, index: u32, state: TaskState) {
        let old = std::mem::replace(&mut self.tasks[index as usize].state, state);
        if let Some(tally) = self.tally(old) {
            *tally -= 1;
        }
        if let Some(tally) = self.tally(state) {
            *tally += 1;
        }
    }

    fn tally(&mut self, state: TaskState) -> Option<&mut u32> {
        match state {
            TaskState::Waiting => Some(&mut self.waiting),
            TaskState::Running | TaskState::Committing => None,
            TaskState::Done { .. } => Some(&mut self.done),
            TaskState::Failed => Some(&mut self.failed),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AttemptState {
    Running,
    /// Its fate is settled and it was told to stop at this time, but it still holds its slot.
    Dying(Duration),
    /// It has left its slot, and the driver is committing its output.
    Committing,
}

#[derive(Debug)]
pub(super) struct Attempt {
    pub state: AttemptState,
    pub worker: WorkerId,
    pub host: HostId,
    pub locality: Option<Locality>,
    pub started: Duration,
    pub fraction: f32,
    /// When it last showed that it is alive.
    pub heard: Duration,
}

#[derive(Debug)]
pub(super) struct Worker {
    pub host: HostId,
    pub slots: u32,
    pub attempts: Vec<AttemptId>,
    /// Whether its one attempt must stay the only one.
    pub exclusive: bool,
    pub recalled: bool,
    /// Whether it has been given an attempt.
    pub is_warm: bool,
    /// Since when it has found no split on its host.
    pub hungry_since: Option<Duration>,
    /// When an attempt last left it.
    pub idle_since: Duration,
}

impl Worker {
    pub fn has_room(&self) -> bool {
        !self.exclusive && !self.recalled && (self.attempts.len() as u32) < self.slots
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Host {
    pub workers: u32,
    pub failures: u32,
    /// Whether its last failure was the machine's own, such as a full disk.
    pub is_faulty: bool,
}
