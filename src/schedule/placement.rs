//! Which waiting task gets a free slot, and how many more slots are wanted where.

use std::time::Duration;

use super::scheduler::{Scheduler, Stage};
use super::state::{Attempt, AttemptState, TaskState, Worker};
use super::topology::HostId;
use super::{Action, WorkerId};
use crate::job::{TaskId, TaskKind};

/// How far into a queue we look for a task that suits a worker.
const LOOKAHEAD: usize = 64;

/// Maps that wait with a replica on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog<'a> {
    pub host: &'a str,
    pub rack: Option<&'a str>,
    pub maps: u32,
}

impl Scheduler {
    /// How many slots the job could keep busy now, counting those that it has.
    pub fn slots_wanted(&self) -> u32 {
        if self.stage != Stage::Running {
            return 0;
        }
        let unfinished = |kind| {
            let phase = self.phase(kind);
            (phase.waiting + phase.running).min(self.policy.phase(kind).running_limit)
        };
        let reducers = if self.past_slow_start() { unfinished(TaskKind::Reduce) } else { 0 };
        unfinished(TaskKind::Map) + reducers + self.unplaced_stragglers
    }

    /// Where more workers would find input of their own.
    pub fn backlog(&self) -> impl Iterator<Item = Backlog<'_>> {
        let usable = self.map_queue.backlog().filter(|&(host, _)| !self.is_shunned(host));
        usable.map(|(host, maps)| Backlog {
            host: self.topology.host_name(host),
            rack: self.topology.rack_of(host).map(|rack| self.topology.rack_name(rack)),
            maps,
        })
    }

    /// The hosts on which no worker is wanted.
    pub fn shunned_hosts(&self) -> impl Iterator<Item = &str> {
        let shunned = self.failing_hosts.iter().filter(|&&host| self.is_shunned(host));
        shunned.map(|&host| self.topology.host_name(host))
    }

    /// When many hosts see failures, the job is at fault and not they. Hadoop's limit spares even
    /// one host of three, which must not cost a small cluster its jobs when a disk fills.
    fn is_shunned(&self, host: HostId) -> bool {
        self.failing_hosts.contains(&host) && {
            let percent = (self.failing_hosts.len() * 100 / self.hosts.len()) as u32;
            percent < self.policy.shunned_percent_limit
                || (self.hosts[host as usize].is_faulty && percent <= 50)
        }
    }

    /// Fills free slots. Unless something has changed for all, only `freed` needs a look.
    pub(super) fn place(&mut self, freed: Option<WorkerId>) {
        if let Some(id) = freed {
            self.fill(id);
        }
        if std::mem::take(&mut self.offer_all) {
            for (_, id) in self.free.clone() {
                self.fill(id);
            }
        }
        // Reducers go to the least busy workers, which spreads them over the cluster.
        while self.may_start(TaskKind::Reduce)
            && let Some(&index) = self.reduce_queue.first()
        {
            let takes_cold = !self.prefers_warm_workers();
            let suits = |id: &WorkerId| takes_cold || self.workers[id].is_warm;
            let Some(id) = self.free_workers().find(suits) else { break };
            self.launch(self.job.task(TaskKind::Reduce, index), id);
        }
        self.plan_review();
    }

    /// While maps run, a cold worker has time to warm up. Once they are done, a short reducer ends
    /// sooner if it queues for a warm one.
    pub(super) fn prefers_warm_workers(&self) -> bool {
        self.maps.done > 0
            && self.maps.running + self.maps.waiting == 0
            && self.now < self.last_map_done + self.policy.warmth_wait
    }

    pub(super) fn free_workers(&self) -> impl Iterator<Item = WorkerId> {
        let free = self.free.iter().map(|&(_, id)| id);
        free.filter(|id| !self.is_shunned(self.workers[id].host))
    }

    pub(super) fn fill(&mut self, id: WorkerId) {
        while let Some(worker) = self.workers.get(&id) {
            if worker.recalled || self.is_shunned(worker.host) {
                if worker.attempts.is_empty() {
                    self.release(id, "the worker is no longer wanted");
                }
                return;
            }
            if !worker.has_room() {
                return;
            }
            let task = self.retry_for(worker).or_else(|| self.early_reducer_for(worker));
            match task.or_else(|| self.map_for(id)) {
                Some(task) => self.launch(task, id),
                None => return,
            }
        }
    }

    /// A task that has failed prefers another host, for as long as a split waits for its own.
    fn retry_for(&self, worker: &Worker) -> Option<TaskId> {
        let suits = |id: TaskId, since: Duration| {
            let task = self.task(id);
            let tried = |host| task.failed_on.contains(&host);
            let waits_for_another = tried(worker.host)
                && self.now < since + self.policy.locality_wait
                && self.workers.values().any(|other| !tried(other.host));
            let crowded = task.alone && !worker.attempts.is_empty();
            self.may_start(id.kind) && !crowded && !waits_for_another
        };
        let mut retries = self.retries.iter().take(LOOKAHEAD);
        retries.find(|&(&id, &since)| suits(id, since)).map(|(&id, _)| id)
    }

    /// While maps wait, reducers get a share of each worker, so that no host loses all its maps.
    fn early_reducer_for(&self, worker: &Worker) -> Option<TaskId> {
        let &index = self.reduce_queue.first()?;
        let reducers = worker.attempts.iter().filter(|id| id.task.kind == TaskKind::Reduce).count();
        let due = self.maps.waiting > 0
            && self.may_start(TaskKind::Reduce)
            && (reducers as u32) < self.reducers_share_of(worker.slots);
        due.then(|| self.job.task(TaskKind::Reduce, index))
    }

    /// The worker's nearest split that is not worth keeping for a nearer worker.
    fn map_for(&mut self, id: WorkerId) -> Option<TaskId> {
        let first = self.map_queue.iter().next().filter(|_| self.may_start(TaskKind::Map))?;
        let worker = self.workers.get_mut(&id)?;
        if let Some(map) = self.map_queue.first_on_host(worker.host) {
            worker.hungry_since = None;
            return Some(self.job.task(TaskKind::Map, map));
        }
        let waited = self.now.saturating_sub(*worker.hungry_since.get_or_insert(self.now));
        let wait = self.policy.locality_wait;
        let rack = self.topology.rack_of(worker.host).filter(|_| waited >= wait / 2);
        let map = (rack.and_then(|rack| self.map_queue.first_in_rack(rack)))
            .or_else(|| self.map_queue.first_homeless())
            .or_else(|| self.first_map_waiting_in_vain())
            .or((waited >= wait).then_some(first))?;
        Some(self.job.task(TaskKind::Map, map))
    }

    /// A map none of whose hosts has a worker, when no more workers are on their way.
    fn first_map_waiting_in_vain(&self) -> Option<u32> {
        if self.slots < self.slots_wanted() {
            return None;
        }
        let unstaffed = |&host: &HostId| self.hosts[host as usize].workers == 0;
        let mut maps = self.map_queue.iter().take(LOOKAHEAD);
        maps.find(|&map| self.map_queue.hosts_of(map).iter().all(unstaffed))
    }

    pub(super) fn may_start(&self, kind: TaskKind) -> bool {
        if self.phase(kind).running >= self.policy.phase(kind).running_limit {
            return false;
        }
        let leaves_room_for_maps =
            || self.maps.running > 0 && self.reduces.running < self.reducers_share_of(self.slots);
        match kind {
            TaskKind::Map => true,
            TaskKind::Reduce => {
                self.past_slow_start() && (self.maps.waiting == 0 || leaves_room_for_maps())
            }
        }
    }

    pub(super) fn past_slow_start(&self) -> bool {
        self.maps.settled_share() >= self.policy.slow_start.min(1.0)
    }

    /// How many of `slots` reducers may hold while maps wait: more as more maps are done.
    fn reducers_share_of(&self, slots: u32) -> u32 {
        (f64::from(slots) * self.maps.settled_share().min(self.policy.reduce_share)) as u32
    }

    pub(super) fn launch(&mut self, task_id: TaskId, worker: WorkerId) {
        let TaskId { kind, index, .. } = task_id;
        let host = self.workers[&worker].host;
        let locality = match kind {
            TaskKind::Map => self.map_queue.locality(index, host, self.topology.rack_of(host)),
            TaskKind::Reduce => None,
        };
        let first_attempt = self.policy.first_attempt;
        self.dequeue(task_id, TaskState::Running);
        self.phase_mut(kind).running += 1;
        let task = self.task_mut(task_id);
        let (id, alone) = (task_id.attempt(first_attempt + task.launches), task.alone);
        task.launches += 1;
        let (state, now) = (AttemptState::Running, self.now);
        let attempt =
            Attempt { state, worker, host, locality, started: now, fraction: 0.0, heard: now };
        self.attempts.insert(id, attempt);
        self.change_worker(worker, |worker| {
            worker.attempts.push(id);
            (worker.exclusive, worker.is_warm) = (alone, true);
        });
        self.actions.push_back(Action::Launch { attempt: id, worker });
    }
}
