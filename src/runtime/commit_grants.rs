//! Which attempt of each task may run a Java job's own committer.
//!
//! Such a commit happens in the attempt's JVM, as in Hadoop. An attempt asks until it is answered.

use std::collections::HashMap;

use crate::job::{AttemptId, TaskId};
use crate::schedule::WorkerId;

#[derive(Default)]
pub(super) struct CommitGrants {
    /// Where the attempts run whose fate is not settled.
    running: HashMap<AttemptId, WorkerId>,
    holders: HashMap<TaskId, AttemptId>,
}

impl CommitGrants {
    pub fn launched(&mut self, attempt: AttemptId, worker: WorkerId) {
        self.running.insert(attempt, worker);
    }

    /// Returns the worker to tell, if the attempt may commit now.
    pub fn ask(&mut self, attempt: AttemptId) -> Option<WorkerId> {
        let worker = *self.running.get(&attempt)?;
        (*self.holders.entry(attempt.task).or_insert(attempt) == attempt).then_some(worker)
    }

    pub fn ended(&mut self, attempt: AttemptId) {
        self.running.remove(&attempt);
        if self.holders.get(&attempt.task) == Some(&attempt) {
            self.holders.remove(&attempt.task);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{JobId, TaskKind};

    #[test]
    fn one_living_attempt_of_a_task_may_commit_at_a_time() {
        let task = JobId { local: false, stamp: 1, number: 1 }.task(TaskKind::Reduce, 0);
        let [first, second] = [0, 1].map(|number| task.attempt(number));
        let mut grants = CommitGrants::default();
        grants.launched(first, WorkerId(7));
        grants.launched(second, WorkerId(8));
        assert_eq!([first, second, first].map(|it| grants.ask(it)), [7, 0, 7].map(worker));
        grants.ended(first);
        assert_eq!([first, second].map(|it| grants.ask(it)), [0, 8].map(worker));
    }

    fn worker(number: u64) -> Option<WorkerId> {
        (number > 0).then_some(WorkerId(number))
    }
}
