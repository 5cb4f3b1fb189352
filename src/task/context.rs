//! What an attempt is given: by its process, by its slot, and for itself.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Registry, Reporter, SpareBuffers};
use crate::format::spare;
use crate::fs::{FileSystems, Path};
use crate::job::{AttemptId, Plan, Split};
use crate::output::Committer;
use crate::shuffle::Shuffle;

/// What all of a job's attempts in one process share.
pub struct JobContext {
    pub plan: Arc<Plan>,
    /// How many maps the job has.
    pub maps: u32,
    pub registry: Registry,
    pub file_systems: FileSystems,
    pub committer: Arc<dyn Committer>,
    pub shuffle: Shuffle,
    /// The memory that each attempt may use for sorting and merging: see [`super::MemoryPlan`].
    pub task_memory: usize,
    /// How many attempts may run at once.
    pub slots: usize,
    pub spare_buffers: SpareBuffers,
}

impl JobContext {
    /// How many cores each running task may count on, in a phase of so many tasks. Rounded up, since
    /// tasks seldom end together.
    pub(super) fn cores_each(&self, tasks: u32) -> usize {
        spare::allowed().div_ceil(self.slots.min(tasks as usize).max(1))
    }
}

/// One attempt's view of its job. Cheap to clone.
#[derive(Clone)]
pub struct TaskContext {
    pub job: Arc<JobContext>,
    pub attempt: AttemptId,
    /// A map's input; `None` for a reduce.
    pub split: Option<Arc<Split>>,
    /// The slot's working directory, which holds the side files. Scripts run here.
    pub work_dir: PathBuf,
    /// For scripts' temporary files.
    pub tmp_dir: PathBuf,
    pub reporter: Arc<Reporter>,
}

impl TaskContext {
    pub fn plan(&self) -> &Plan {
        &self.job.plan
    }

    /// Whatever is written here becomes part of the job's output if this attempt commits.
    pub fn output_dir(&self) -> Path {
        self.job.committer.attempt_dir(self.attempt)
    }
}
