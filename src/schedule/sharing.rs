//! Giving other jobs their share of a full queue.
//!
//! Hadoop returns each container after one task, and YARN decides who gets it next. Our workers
//! live on, and YARN does not say whether anyone waits. So a job that has stopped growing offers one
//! worker back now and then. If another comes, nobody had a better claim. If none does, it goes on
//! offering, twice as many each time, until it is down to its share.

use std::cmp::Reverse;
use std::time::Duration;

use super::WorkerId;
use super::scheduler::{Scheduler, killed};
use super::state::Worker;
use crate::job::{AttemptId, TaskKind};

/// How long a worker may take to be replaced, if nobody else wants its place.
const REPLACEMENT_WAIT: Duration = Duration::from_secs(5);
/// A leaving worker's slots idle while its last task ends, so the next offer waits this many times
/// as long.
const REST_PER_DRAIN: u32 = 4;
/// Reducers lose what they have fetched, so their workers are offered this much more seldom.
const TURNS_PER_FETCHING_WORKER: u32 = 10;

#[derive(Debug, Default)]
pub(super) struct Sharing {
    /// When a worker last joined, or was known to be delayed.
    turn_began: Duration,
    /// How many workers were offered since then.
    unanswered: usize,
    /// The workers of the last offer that still run tasks.
    leaving: Vec<WorkerId>,
    /// When that offer was made, and when its workers were last seen.
    offered: Duration,
    drained: Duration,
}

impl Sharing {
    pub fn start_turn(&mut self, now: Duration) {
        (self.turn_began, self.unanswered) = (now, 0);
    }
}

impl Scheduler {
    pub(super) fn offer_workers(&mut self) {
        let Some(turn) = self.policy.turn else { return };
        let (now, sharing) = (self.now, &mut self.sharing);
        sharing.leaving.retain(|id| self.workers.contains_key(id));
        if !sharing.leaving.is_empty() {
            sharing.drained = now;
            return;
        }
        let contended = sharing.unanswered > 0;
        let due = match contended {
            true => sharing.drained + REPLACEMENT_WAIT.min(turn),
            false => {
                let rest = (sharing.drained - sharing.offered) * REST_PER_DRAIN;
                sharing.turn_began + turn.max(rest)
            }
        };
        let at_any_cost = contended || now >= sharing.turn_began + turn * TURNS_PER_FETCHING_WORKER;
        // With no task waiting, workers are given back as they fall idle.
        let reducers_wait = self.past_slow_start() && self.reduces.waiting > 0;
        if now < due || (self.maps.waiting == 0 && !reducers_wait) {
            return;
        }

        let staying = self.workers.iter().filter(|(_, worker)| !worker.recalled);
        let cost = |(&id, worker): (&WorkerId, &Worker)| {
            (self.fetching_reducers(worker).len(), worker.attempts.len(), Reverse(id))
        };
        let mut candidates: Vec<_> = staying.map(cost).collect();
        candidates.sort_unstable();
        // One always stays, so that the job goes on.
        candidates.pop();
        candidates.retain(|&(fetching, ..)| fetching == 0 || at_any_cost);
        for (.., Reverse(id)) in candidates.into_iter().take(self.sharing.unanswered.max(1)) {
            self.change_worker(id, |worker| worker.recalled = true);
            for reducer in self.fetching_reducers(&self.workers[&id]) {
                self.kill(reducer, killed("the reducer made room for other jobs"));
            }
            self.sharing.leaving.push(id);
            self.sharing.unanswered += 1;
            (self.sharing.offered, self.sharing.drained) = (now, now);
            self.fill(id);
        }
    }

    /// The attempts that would keep a worker until the last map is done.
    fn fetching_reducers(&self, worker: &Worker) -> Vec<AttemptId> {
        let waits = |id: &AttemptId| id.task.kind == TaskKind::Reduce && !self.maps.is_settled();
        worker.attempts.iter().copied().filter(waits).collect()
    }
}
