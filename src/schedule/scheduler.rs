//! The scheduler's state, and what each event does to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::queue::MapQueue;
use super::sharing::Sharing;
use super::state::{Attempt, AttemptState, Host, Phase, Task, TaskState, Worker};
use super::topology::HostId;
use super::{Action, Ending, Event, Loss, PhaseProgress, Policy, Progress, Topology, WorkerId};
use crate::job::{AttemptId, Failure, FailureKind, JobId, TaskId, TaskKind};

/// The state of one job. See the [module](super) for the calling order.
#[derive(Debug)]
pub struct Scheduler {
    pub(super) job: JobId,
    pub(super) policy: Policy,
    pub(super) topology: Topology,
    pub(super) now: Duration,
    pub(super) stage: Stage,
    pub(super) actions: VecDeque<Action>,

    pub(super) maps: Phase,
    pub(super) reduces: Phase,
    /// Ordered, so that the attempts of one task are neighbours.
    pub(super) attempts: BTreeMap<AttemptId, Attempt>,

    /// Each waiting task is in one of these three. Those that have failed go first, so that a
    /// job that is bound to fail does so soon; they are listed with the time of their failure.
    pub(super) map_queue: MapQueue,
    pub(super) reduce_queue: BTreeSet<u32>,
    pub(super) retries: BTreeMap<TaskId, Duration>,

    pub(super) workers: BTreeMap<WorkerId, Worker>,
    /// The workers that have room, least busy first.
    pub(super) free: BTreeSet<(usize, WorkerId)>,
    pub(super) slots: u32,
    pub(super) hosts: Vec<Host>,
    /// The hosts that have seen too many failures.
    pub(super) failing_hosts: BTreeSet<HostId>,
    pub(super) sharing: Sharing,

    pub(super) next_review: Duration,
    /// Since when maps have waited with none running.
    pub(super) starved_since: Option<Duration>,
    pub(super) last_map_done: Duration,
    /// When a review last found a worker.
    pub(super) last_staffed: Duration,
    /// The stragglers for whose second attempts the last review found no slot.
    pub(super) unplaced_stragglers: u32,
    /// Whether something has changed for every free worker, such as a task being queued again.
    pub(super) offer_all: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Stage {
    Running,
    /// The outcome is known, and the last attempts are stopping.
    Ending(Result<(), Failure>),
    Finished,
}

impl Scheduler {
    /// `splits` gives each split's hosts and racks, largest split first.
    pub fn new<'a>(
        job: JobId,
        policy: Policy,
        topology: Topology,
        splits: impl IntoIterator<Item = (&'a [String], &'a [String])>,
        reducers: u32,
    ) -> Scheduler {
        let mut map_queue = MapQueue::new(&topology, splits);
        let maps = map_queue.split_count();
        (0..maps).for_each(|map| map_queue.push(map));
        let mut scheduler = Scheduler {
            job,
            policy,
            hosts: vec![Host::default(); topology.host_count()],
            topology,
            now: Duration::ZERO,
            stage: Stage::Running,
            actions: VecDeque::new(),
            maps: Phase::new(maps),
            reduces: Phase::new(reducers),
            attempts: BTreeMap::new(),
            map_queue,
            reduce_queue: (0..reducers).collect(),
            retries: BTreeMap::new(),
            workers: BTreeMap::new(),
            free: BTreeSet::new(),
            slots: 0,
            failing_hosts: BTreeSet::new(),
            sharing: Sharing::default(),
            next_review: Duration::ZERO,
            starved_since: None,
            last_map_done: Duration::ZERO,
            last_staffed: Duration::ZERO,
            unplaced_stragglers: 0,
            offer_all: false,
        };
        scheduler.advance(None);
        scheduler
    }

    /// Before any event: leaves out every task but this one and, for a reduce, the maps.
    pub fn run_only(&mut self, task: TaskId) -> Result<(), Failure> {
        let total = self.phase(task.kind).total();
        if task.index >= total {
            return Err(Failure::bad_job(format!("no {task}: the job has {total} of that kind")));
        }
        if task.kind == TaskKind::Map {
            (self.reduces, self.reduce_queue) = (Phase::new(0), BTreeSet::new());
        }
        for index in (0..total).filter(|&index| index != task.index) {
            self.dequeue(TaskId { index, ..task }, TaskState::Failed);
        }
        Ok(())
    }

    /// Before any event: takes an attempt of an earlier life of the job as its task's success.
    pub fn restore(&mut self, attempt: AttemptId, host: &str) {
        let host = self.host_named(host);
        self.dequeue(attempt.task, TaskState::Done { attempt: attempt.number, host });
        self.task_mut(attempt.task).announced = true;
    }

    /// Takes a task out of whichever queue it waits in.
    pub(super) fn dequeue(&mut self, task: TaskId, state: TaskState) {
        self.phase_mut(task.kind).set_state(task.index, state);
        self.retries.remove(&task);
        match task.kind {
            TaskKind::Map => self.map_queue.remove(task.index),
            TaskKind::Reduce => drop(self.reduce_queue.remove(&task.index)),
        }
    }

    fn host_named(&mut self, name: &str) -> HostId {
        let host = self.topology.intern(name);
        self.hosts.resize(self.topology.host_count(), Host::default());
        host
    }

    pub fn handle(&mut self, now: Duration, event: Event) {
        self.now = now;
        let mut freed = None;
        match event {
            Event::WorkerJoined { worker, host, slots } => {
                self.add_worker(worker, &host, slots);
                freed = Some(worker);
            }
            Event::WorkerLost { worker, loss, reason } => self.lose_worker(worker, loss, &reason),
            Event::WorkerRecalled(worker) => {
                self.change_worker(worker, |worker| worker.recalled = true);
                freed = Some(worker);
            }
            Event::WorkersDelayed => return self.sharing.start_turn(now),
            Event::HostLost(name) => {
                if let Some(host) = self.topology.host(&name) {
                    self.lose_outputs_on(host);
                }
            }
            Event::Progressed { attempt, fraction } => {
                if let Some(attempt) = self.attempts.get_mut(&attempt) {
                    (attempt.fraction, attempt.heard) = (fraction.clamp(0.0, 1.0), now);
                }
                return;
            }
            Event::Stopped { attempt, result } => freed = self.attempt_stopped(attempt, result),
            Event::Committed { attempt, result } => self.attempt_committed(attempt, result),
            Event::Abort(cause) => self.end_job(Err(cause)),
        }
        self.advance(freed);
    }

    /// When [`Scheduler::handle_timeout`] is next due.
    pub fn poll_timeout(&self) -> Duration {
        self.next_review
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.now = now;
        if now >= self.next_review {
            self.review();
            self.advance(None);
        }
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn progress(&self) -> Progress {
        let phase_progress = |kind| {
            let phase = self.phase(kind);
            let mut furthest = BTreeMap::new();
            for (id, attempt) in &self.attempts {
                if id.task.kind == kind && !matches!(attempt.state, AttemptState::Dying(_)) {
                    let fraction = furthest.entry(id.task).or_insert(0.0);
                    *fraction = attempt.fraction.max(*fraction);
                }
            }
            let underway = furthest.values().sum::<f32>() / phase.total().max(1) as f32;
            PhaseProgress {
                total: phase.total(),
                done: phase.settled(),
                running: phase.running,
                fraction: (phase.settled_share() as f32 + underway).min(1.0),
            }
        };
        Progress { maps: phase_progress(TaskKind::Map), reduces: phase_progress(TaskKind::Reduce) }
    }

    /// Follows every change: ends the job if it is over, and otherwise fills free slots.
    fn advance(&mut self, freed: Option<WorkerId>) {
        // Maps that run again for lost output stop mattering once the last reducer is done.
        let reduced = self.reduces.total() > 0 && self.reduces.done == self.reduces.total();
        if reduced || (self.maps.is_settled() && self.reduces.is_settled()) {
            self.end_job(Ok(()));
        }
        match &self.stage {
            Stage::Running => self.place(freed),
            Stage::Ending(outcome) if self.attempts.is_empty() => {
                self.actions.push_back(Action::Finish(outcome.clone()));
                self.stage = Stage::Finished;
            }
            Stage::Ending(_) | Stage::Finished => {}
        }
    }

    fn end_job(&mut self, outcome: Result<(), Failure>) {
        if self.stage == Stage::Running {
            self.stage = Stage::Ending(outcome);
            for id in self.attempts.keys().copied().collect::<Vec<_>>() {
                self.kill(id, killed("the job has ended"));
            }
        }
    }

    fn add_worker(&mut self, id: WorkerId, host: &str, slots: u32) {
        if self.workers.contains_key(&id) {
            return;
        }
        let host = self.host_named(host);
        self.hosts[host as usize].workers += 1;
        self.slots += slots;
        self.sharing.start_turn(self.now);
        let worker = Worker {
            host,
            slots,
            attempts: Vec::new(),
            exclusive: false,
            recalled: false,
            is_warm: false,
            hungry_since: None,
            idle_since: self.now,
        };
        self.workers.insert(id, worker);
        self.free.insert((0, id));
        // Once no more workers are expected, splits stop waiting for hosts that have none.
        let wanted = self.slots_wanted();
        self.offer_all |= (wanted..wanted + slots).contains(&self.slots);
    }

    /// Changes a worker, and its place among the free ones.
    pub(super) fn change_worker(&mut self, id: WorkerId, change: impl FnOnce(&mut Worker)) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        self.free.remove(&(worker.attempts.len(), id));
        change(worker);
        if worker.has_room() {
            self.free.insert((worker.attempts.len(), id));
        }
    }

    pub(super) fn release(&mut self, id: WorkerId, reason: &str) {
        self.actions.push_back(Action::Release(id));
        self.lose_worker(id, Loss::Taken, reason);
    }

    fn lose_worker(&mut self, id: WorkerId, loss: Loss, reason: &str) {
        let Some(worker) = self.workers.remove(&id) else { return };
        self.free.remove(&(worker.attempts.len(), id));
        self.hosts[worker.host as usize].workers -= 1;
        self.slots -= worker.slots;
        let shared = worker.attempts.len() > 1;
        for attempt in worker.attempts {
            let kind = match loss {
                Loss::Taken => FailureKind::Killed,
                Loss::Died if shared => {
                    self.task_mut(attempt.task).alone = true;
                    FailureKind::Killed
                }
                Loss::Died => FailureKind::Node,
            };
            self.attempt_stopped(attempt, Err(Failure::new(kind, reason)));
        }
    }

    /// Returns the worker whose slot has come free.
    fn attempt_stopped(&mut self, id: AttemptId, result: Result<(), Failure>) -> Option<WorkerId> {
        let attempt = self.attempts.get(&id).filter(|a| a.state != AttemptState::Committing)?;
        let (state, worker, busy) = (attempt.state, attempt.worker, self.busy_time(id, attempt));
        let now = self.now;
        self.change_worker(worker, |worker| {
            worker.attempts.retain(|&other| other != id);
            (worker.exclusive, worker.idle_since) = (false, now);
        });
        let limit = self.policy.phase(id.task.kind).running_limit;
        let phase = self.phase_mut(id.task.kind);
        phase.running -= 1;
        let was_at_limit = phase.running + 1 == limit;
        match (state, result) {
            (AttemptState::Running, Ok(())) => {
                phase.timed = (phase.timed.0 + 1, phase.timed.1 + busy);
                phase.set_state(id.task.index, TaskState::Committing);
                self.set_attempt_state(id, AttemptState::Committing);
                self.actions.push_back(Action::Commit(id));
                for rival in self.running_attempts(id.task).collect::<Vec<_>>() {
                    self.kill(rival, killed(format!("{id} finished first")));
                }
            }
            (AttemptState::Running, Err(failure)) => self.drop_failed(id, failure),
            (AttemptState::Dying(_) | AttemptState::Committing, _) => {
                self.attempts.remove(&id);
            }
        }
        self.offer_all |= was_at_limit;
        Some(worker)
    }

    fn attempt_committed(&mut self, id: AttemptId, result: Result<(), Failure>) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        let host = attempt.host;
        match (attempt.state, result) {
            (AttemptState::Committing, Ok(())) => {
                self.announce_ending(id, None);
                self.attempts.remove(&id);
                self.task_mut(id.task).announced = true;
                let done = TaskState::Done { attempt: id.number, host };
                self.phase_mut(id.task.kind).set_state(id.task.index, done);
                if id.task.kind == TaskKind::Map {
                    self.last_map_done = self.now;
                }
            }
            (AttemptState::Committing, Err(failure)) => {
                self.phase_mut(id.task.kind).set_state(id.task.index, TaskState::Running);
                self.drop_failed(id, failure);
            }
            (AttemptState::Running | AttemptState::Dying(_), _) => {}
        }
    }

    /// Settles the fate of a running attempt, and tells it to stop.
    pub(super) fn kill(&mut self, id: AttemptId, cause: Failure) {
        let Some(attempt) = self.attempts.get(&id) else { return };
        if attempt.state == AttemptState::Running {
            self.actions.push_back(Action::Kill { attempt: id, worker: attempt.worker });
            self.fail_attempt(id, cause);
        }
    }

    fn drop_failed(&mut self, id: AttemptId, failure: Failure) {
        self.fail_attempt(id, failure);
        self.attempts.remove(&id);
    }

    fn fail_attempt(&mut self, id: AttemptId, failure: Failure) {
        self.set_attempt_state(id, AttemptState::Dying(self.now));
        let host = self.attempts[&id].host;
        match failure.kind {
            FailureKind::Killed => self.announce_ending(id, Some(failure)),
            FailureKind::MapOutputLost(map) => {
                self.announce_ending(id, Some(killed(&failure.message)));
                // The fault may as well be this host's network.
                self.task_mut(id.task).failed_on.push(host);
                self.lose_output_of(map, failure);
            }
            FailureKind::BadJob | FailureKind::Unsupported => {
                self.announce_ending(id, Some(failure.clone()));
                self.end_job(Err(failure));
            }
            FailureKind::User
            | FailureKind::BadInput
            | FailureKind::Storage
            | FailureKind::Node
            | FailureKind::TimedOut => {
                self.announce_ending(id, Some(failure.clone()));
                self.charge(id.task, host, failure);
            }
        }
        let abandoned = self.running_attempts(id.task).next().is_none();
        if abandoned && self.task(id.task).state == TaskState::Running {
            self.requeue(id.task);
        }
    }

    /// Counts a failure against a task and a host, and gives the task up if that is one too many.
    fn charge(&mut self, id: TaskId, host: HostId, failure: Failure) {
        let record = &mut self.hosts[host as usize];
        record.failures += 1;
        record.is_faulty = failure.kind == FailureKind::Node;
        if self.policy.failures_per_host.is_some_and(|limit| record.failures >= limit) {
            self.failing_hosts.insert(host);
            self.offer_all = true;
        }
        let policy = self.policy.phase(id.kind).clone();
        let task = self.task_mut(id);
        task.failures += 1;
        task.failed_on.push(host);
        let (failures, announced) = (task.failures, task.announced);
        if failures < policy.max_attempts || self.running_attempts(id).next().is_some() {
            return;
        }
        let phase = self.phase_mut(id.kind);
        phase.set_state(id.index, TaskState::Failed);
        let tolerated = u64::from(policy.tolerated_percent) * u64::from(phase.total());
        if announced || u64::from(phase.failed) * 100 > tolerated {
            let times = if failures > 1 { format!(" {failures} times") } else { String::new() };
            let message = format!("{} ({id} failed{times})", failure.message);
            self.end_job(Err(Failure { message, ..failure }));
        } else if id.kind == TaskKind::Map {
            self.actions.push_back(Action::SkipMap(id.index));
        }
    }

    fn requeue(&mut self, id: TaskId) {
        self.phase_mut(id.kind).set_state(id.index, TaskState::Waiting);
        let task = self.task(id);
        if task.alone || !task.failed_on.is_empty() {
            self.retries.insert(id, self.now);
        } else if id.kind == TaskKind::Map {
            self.map_queue.push(id.index);
        } else {
            self.reduce_queue.insert(id.index);
        }
        self.offer_all = true;
    }

    /// A reducer could not fetch this output. Its neighbours are most likely gone too, and to
    /// learn that one at a time would cost an attempt of a reducer each.
    fn lose_output_of(&mut self, map: AttemptId, failure: Failure) {
        let state = self.maps.tasks.get(map.task.index as usize).map(|task| task.state);
        if let Some(TaskState::Done { attempt, host }) = state
            && attempt == map.number
        {
            self.charge(map.task, host, failure);
            self.lose_outputs_on(host);
        }
    }

    fn lose_outputs_on(&mut self, lost: HostId) {
        if self.reduces.is_settled() {
            return;
        }
        for index in 0..self.maps.total() {
            let state = self.maps.tasks[index as usize].state;
            if matches!(state, TaskState::Done { host, .. } if host == lost) {
                self.actions.push_back(Action::RetractMap(index));
                self.requeue(self.job.task(TaskKind::Map, index));
            }
        }
    }

    fn announce_ending(&mut self, id: AttemptId, failure: Option<Failure>) {
        let attempt = &self.attempts[&id];
        self.actions.push_back(Action::Ended(Ending {
            attempt: id,
            host: self.topology.host_name(attempt.host).to_owned(),
            locality: attempt.locality,
            started: attempt.started,
            finished: self.now,
            failure,
        }));
    }

    fn set_attempt_state(&mut self, id: AttemptId, state: AttemptState) {
        self.attempts.entry(id).and_modify(|attempt| attempt.state = state);
    }

    pub(super) fn running_attempts(&self, task: TaskId) -> impl Iterator<Item = AttemptId> {
        let attempts = self.attempts.range(task.attempt(0)..=task.attempt(u32::MAX));
        attempts.filter(|(_, attempt)| attempt.state == AttemptState::Running).map(|(&id, _)| id)
    }

    /// How long the attempt has run, not counting a reducer's wait for maps.
    pub(super) fn busy_time(&self, id: AttemptId, attempt: &Attempt) -> Duration {
        self.now.saturating_sub(match id.task.kind {
            TaskKind::Map => attempt.started,
            TaskKind::Reduce => attempt.started.max(self.last_map_done),
        })
    }

    pub(super) fn phase(&self, kind: TaskKind) -> &Phase {
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
        }
    }

    pub(super) fn phase_mut(&mut self, kind: TaskKind) -> &mut Phase {
        match kind {
            TaskKind::Map => &mut self.maps,
            TaskKind::Reduce => &mut self.reduces,
        }
    }

    pub(super) fn task(&self, id: TaskId) -> &Task {
        &self.phase(id.kind).tasks[id.index as usize]
    }

    pub(super) fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.phase_mut(id.kind).tasks[id.index as usize]
    }
}

/// The end of an attempt that is not to blame.
pub(super) fn killed(reason: impl ToString) -> Failure {
    Failure::new(FailureKind::Killed, reason)
}
