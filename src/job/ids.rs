//! Hadoop's names for jobs, tasks and attempts.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `job_<cluster timestamp>_0001` on YARN, `job_local<number>_0001` locally.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct JobId {
    pub local: bool,
    /// When the ResourceManager started; for a local job, a random number.
    pub stamp: u64,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TaskKind {
    Map,
    Reduce,
}

/// A map's index is that of its split; a reduce's is its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId {
    pub job: JobId,
    pub kind: TaskKind,
    pub index: u32,
}

/// One try at a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AttemptId {
    pub task: TaskId,
    pub number: u32,
}

impl JobId {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<JobId> {
        let (cluster, number) = text.strip_prefix("job_")?.split_once('_')?;
        let stamp = cluster.trim_start_matches("local");
        let local = stamp != cluster;
        Some(JobId { local, stamp: stamp.parse().ok()?, number: number.parse().ok()? })
    }

    pub fn task(self, kind: TaskKind, index: u32) -> TaskId {
        TaskId { job: self, kind, index }
    }

    fn write_as(&self, noun: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = if self.local { "local" } else { "" };
        write!(f, "{noun}_{local}{}_{:04}", self.stamp, self.number)
    }
}

impl TaskKind {
    /// The letter in ids and in the new API's part names.
    pub fn letter(self) -> char {
        match self {
            TaskKind::Map => 'm',
            TaskKind::Reduce => 'r',
        }
    }
}

impl TaskId {
    pub fn attempt(self, number: u32) -> AttemptId {
        AttemptId { task: self, number }
    }

    fn write_as(&self, noun: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.write_as(noun, f)?;
        write!(f, "_{}_{:06}", self.kind.letter(), self.index)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_as("job", f)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_as("task", f)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.write_as("attempt", f)?;
        write!(f, "_{}", self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_spelled_as_hadoop_spells_them() {
        let job = JobId { local: false, stamp: 1700000000000, number: 7 };
        let task = job.task(TaskKind::Reduce, 12);
        assert_eq!(job.to_string(), "job_1700000000000_0007");
        assert_eq!(task.to_string(), "task_1700000000000_0007_r_000012");
        assert_eq!(task.attempt(1).to_string(), "attempt_1700000000000_0007_r_000012_1");
        assert_eq!(JobId { local: true, stamp: 42, number: 1 }.to_string(), "job_local42_0001");
    }
}
