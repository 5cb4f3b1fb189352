//! What the passing of time alone brings about: timeouts, preemption, speculation and releases.

use std::time::Duration;

use super::scheduler::{Scheduler, Stage, killed};
use super::state::{Attempt, AttemptState, Worker};
use crate::job::{AttemptId, Failure, FailureKind, TaskKind};

const REVIEW_PERIOD: Duration = Duration::from_millis(500);
/// The period while tasks wait beside free slots.
const WAITING_REVIEW_PERIOD: Duration = Duration::from_millis(50);
/// How long a killed attempt may keep its slot before its whole worker is ended.
const KILL_GRACE: Duration = Duration::from_secs(5);
/// How long a job goes without any worker before it tries shunned hosts again.
const FORGIVENESS: Duration = Duration::from_secs(30);
/// The part of a reducer's progress that fetching makes up.
const FETCH_SHARE: f32 = 1.0 / 3.0;
/// No attempt is a straggler before it has run this long.
const STRAGGLER_AGE: Duration = Duration::from_secs(5);

impl Scheduler {
    pub(super) fn review(&mut self) {
        self.next_review = self.now + REVIEW_PERIOD;
        self.expire_attempts();
        if self.stage == Stage::Running {
            self.preempt_reducers();
            self.unplaced_stragglers = 0;
            self.speculate(TaskKind::Map);
            self.speculate(TaskKind::Reduce);
            self.release_idle_workers();
            self.offer_workers();
            self.forgive_hosts();
            self.offer_all = true;
        }
    }

    pub(super) fn plan_review(&mut self) {
        if (self.maps.waiting > 0 || self.prefers_warm_workers()) && !self.free.is_empty() {
            self.next_review = self.next_review.min(self.now + WAITING_REVIEW_PERIOD);
        }
        let starved = self.maps.waiting > 0 && self.maps.running == 0;
        self.starved_since = starved.then(|| self.starved_since.unwrap_or(self.now));
    }

    fn expire_attempts(&mut self) {
        let mut silent = Vec::new();
        let mut stuck = Vec::new();
        for (&id, attempt) in &self.attempts {
            match attempt.state {
                AttemptState::Running => {
                    let limit = self.policy.task_timeout;
                    let passed = limit.filter(|&limit| self.silence(id, attempt) >= limit);
                    silent.extend(passed.map(|limit| (id, limit)));
                }
                AttemptState::Dying(since) if self.now >= since + KILL_GRACE => stuck.push(id),
                AttemptState::Dying(_) | AttemptState::Committing => {}
            }
        }
        for (id, limit) in silent {
            let message = format!("no progress for {limit:?} (mapreduce.task.timeout)");
            self.kill(id, Failure::new(FailureKind::TimedOut, message));
        }
        for id in stuck {
            if let Some(attempt) = self.attempts.get(&id) {
                self.release(attempt.worker, &format!("{id} would not stop, and cost its worker"));
            }
        }
    }

    /// A reducer that waits for maps has nothing to show.
    fn silence(&self, id: AttemptId, attempt: &Attempt) -> Duration {
        if id.task.kind == TaskKind::Reduce && !self.maps.is_settled() {
            return Duration::ZERO;
        }
        self.now.saturating_sub(attempt.heard).min(self.busy_time(id, attempt))
    }

    /// Reducers that hold the slots may be waiting for the very maps that wait for a slot. Once
    /// no wait for locality can explain it, the worker that has got least far is cleared.
    fn preempt_reducers(&mut self) {
        let patience = self.policy.locality_wait + REVIEW_PERIOD;
        if self.starved_since.is_none_or(|since| self.now < since + patience) {
            return;
        }
        let work_done = |worker: &Worker| -> f32 {
            worker.attempts.iter().map(|id| self.attempts[id].fraction).sum()
        };
        // A reducer that is past its fetch needs no map, and will free its slot by itself.
        let fetching = |id: &AttemptId| self.attempts[id].fraction <= FETCH_SHARE;
        let busy = self.workers.values().filter(|worker| worker.attempts.iter().any(fetching));
        let victim = busy.min_by(|a, b| work_done(a).total_cmp(&work_done(b)));
        let victims = victim.into_iter().flat_map(|worker| worker.attempts.iter().copied());
        for id in victims.filter(fetching).collect::<Vec<_>>() {
            self.kill(id, killed("the reducer made room for maps"));
        }
        self.starved_since = None;
    }

    /// Gives a second attempt, best on another host, to the tasks that a fresh start helps most.
    fn speculate(&mut self, kind: TaskKind) {
        let phase = self.phase(kind);
        let (samples, total_time) = phase.timed;
        let enough_known = samples > 0 && phase.settled_share() >= 0.05;
        let nothing_waits = phase.waiting == 0 && (kind == TaskKind::Map || self.maps.is_settled());
        if !self.policy.phase(kind).speculate || !enough_known || !nothing_waits {
            return;
        }
        let usual = total_time / samples;
        let mut stragglers = Vec::new();
        let mut doubled = 0;
        for (&id, attempt) in &self.attempts {
            if id.task.kind != kind || attempt.state != AttemptState::Running {
                continue;
            }
            if self.running_attempts(id.task).any(|other| other != id) {
                doubled += 1;
            } else if let Some(left) = self.time_left_if_straggling(id, attempt, usual) {
                stragglers.push((left, id.task, attempt.host));
            }
        }
        let cap = (phase.total() / 100).max(phase.running / 10).max(10) as usize;
        stragglers.sort_unstable_by(|a, b| b.cmp(a));
        for (_, task, host) in stragglers.into_iter().take(cap.saturating_sub(doubled / 2)) {
            let alone = self.task(task).alone;
            let roomy =
                || self.free_workers().filter(|id| !alone || self.workers[id].attempts.is_empty());
            let worker =
                roomy().find(|id| self.workers[id].host != host).or_else(|| roomy().next());
            match worker.filter(|_| self.may_start(kind)) {
                Some(worker) => self.launch(task, worker),
                None => self.unplaced_stragglers += 1,
            }
        }
    }

    /// How long the attempt still needs, if it is late and that is more than a usual task takes.
    fn time_left_if_straggling(
        &self,
        id: AttemptId,
        attempt: &Attempt,
        usual: Duration,
    ) -> Option<Duration> {
        let busy = self.busy_time(id, attempt);
        let at_its_pace = busy.as_secs_f32() * (1.0 / attempt.fraction - 1.0);
        // A script can swallow all its input and then hang, so silence counts as well.
        let left = Duration::try_from_secs_f32(at_its_pace).unwrap_or(Duration::MAX);
        let left = left.max(self.silence(id, attempt));
        (busy >= STRAGGLER_AGE.max(usual * 3 / 2) && left > usual).then_some(left)
    }

    /// The shunned hosts may be the only ones that the job's queue or label can use.
    fn forgive_hosts(&mut self) {
        if !self.workers.is_empty() {
            self.last_staffed = self.now;
        } else if self.now >= self.last_staffed + FORGIVENESS {
            for host in std::mem::take(&mut self.failing_hosts) {
                self.hosts[host as usize].failures = 0;
            }
        }
    }

    fn release_idle_workers(&mut self) {
        let Some(limit) = self.policy.idle_limit else { return };
        for id in self.free_workers().collect::<Vec<_>>() {
            let worker = &self.workers[&id];
            let idle = worker.attempts.is_empty() && self.now >= worker.idle_since + limit;
            if idle && self.slots - worker.slots >= self.slots_wanted() {
                self.release(id, "the worker was idle");
            }
        }
    }
}
