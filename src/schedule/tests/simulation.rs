//! The real scheduler on a simulated cluster, under seeded faults.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{JOB, scheduler, seconds};
use crate::job::{AttemptId, Failure, FailureKind, TaskId, TaskKind};
use crate::schedule::{Action, Event, Locality, Loss, Scheduler, WorkerId};

#[derive(Clone, Copy, Debug)]
struct Shape {
    hosts: usize,
    /// Each host has room for one worker.
    slots: u32,
    maps: u32,
    reducers: u32,
    replicas: usize,
    /// The chance that an attempt or a commit meets a fault.
    fault_rate: f64,
}

enum Step {
    Tell(Event),
    /// The attempt has had the time that it needs.
    Complete(AttemptId),
    Allocate,
}

struct Simulation {
    shape: Shape,
    rng: Rng,
    scheduler: Scheduler,
    now: Duration,
    agenda: BTreeMap<(Duration, u64), Step>,
    steps: u64,
    /// The hosts with no worker, and each worker's host and attempts.
    vacant: Vec<usize>,
    workers: HashMap<WorkerId, (usize, Vec<AttemptId>)>,
    running: HashMap<AttemptId, WorkerId>,
    unsettled: HashSet<AttemptId>,
    /// The attempt of each task that is being committed or has been.
    chosen: HashMap<TaskId, AttemptId>,
    announced: u32,
    blocked_reducers: Vec<AttemptId>,
    node_local: u32,
    faults: u32,
    /// How many events and timeouts the scheduler has handled, and how long they took.
    decisions: (u64, Duration),
}

impl Simulation {
    fn new(shape: Shape, mut rng: Rng, settings: &[(&str, &str)]) -> Simulation {
        let nodes: Vec<_> = (0..shape.hosts).map(|h| (host(h), format!("/{}", h / 40))).collect();
        let mut replicas = || (0..shape.replicas).map(|_| host(rng.usize(..shape.hosts))).collect();
        let splits: Vec<_> = (0..shape.maps).map(|_| replicas()).collect();
        Simulation {
            shape,
            rng,
            scheduler: scheduler(settings, &nodes, &splits, shape.reducers),
            now: Duration::ZERO,
            agenda: BTreeMap::from([((Duration::ZERO, 0), Step::Allocate)]),
            steps: 0,
            vacant: (0..shape.hosts).collect(),
            workers: HashMap::new(),
            running: HashMap::new(),
            unsettled: HashSet::new(),
            chosen: HashMap::new(),
            announced: 0,
            blocked_reducers: Vec::new(),
            node_local: 0,
            faults: 0,
            decisions: (0, Duration::ZERO),
        }
    }

    fn run(&mut self) -> Result<(), Failure> {
        loop {
            while let Some(action) = self.scheduler.poll_action() {
                if let Some(outcome) = self.perform(action) {
                    assert!(self.running.is_empty() && self.unsettled.is_empty());
                    return outcome;
                }
            }
            assert!(self.now < seconds(20_000.0), "the job hangs: {:?}", self.shape);
            let next = self.agenda.first_entry().expect("allocation goes on");
            if self.scheduler.poll_timeout() < next.key().0 {
                self.now = self.now.max(self.scheduler.poll_timeout());
                self.decide(Scheduler::handle_timeout);
                continue;
            }
            self.now = next.key().0;
            match next.remove() {
                Step::Tell(event) => self.tell(event),
                Step::Complete(attempt) => self.complete(attempt),
                Step::Allocate => self.allocate(),
            }
        }
    }

    /// Plans a step for some time between `least` and twice as many seconds from now.
    fn later(&mut self, least: f64, step: Step) {
        self.steps += 1;
        let due = self.now + seconds(least * (1.0 + self.rng.f64()));
        self.agenda.insert((due, self.steps), step);
    }

    fn tell(&mut self, event: Event) {
        match &event {
            Event::Stopped { attempt, .. } => {
                if let Some(worker) = self.running.remove(attempt) {
                    self.workers.get_mut(&worker).unwrap().1.retain(|other| other != attempt);
                }
            }
            Event::WorkerLost { worker, .. } => self.end_worker(*worker),
            _ => {}
        }
        self.decide(|scheduler, now| scheduler.handle(now, event));
    }

    fn decide(&mut self, call: impl FnOnce(&mut Scheduler, Duration)) {
        let started = Instant::now();
        call(&mut self.scheduler, self.now);
        self.decisions = (self.decisions.0 + 1, self.decisions.1 + started.elapsed());
    }

    fn end_worker(&mut self, worker: WorkerId) {
        if let Some((host, attempts)) = self.workers.remove(&worker) {
            self.vacant.push(host);
            for attempt in attempts {
                self.running.remove(&attempt);
            }
        }
    }

    fn allocate(&mut self) {
        let shunned: Vec<_> = self.scheduler.shunned_hosts().map(str::to_owned).collect();
        let wanted = self.scheduler.slots_wanted().div_ceil(self.shape.slots) as usize;
        while self.workers.len() < wanted
            && let Some(at) = self.vacant.iter().position(|&h| !shunned.contains(&host(h)))
        {
            let (worker, number) = (WorkerId(self.steps), self.vacant.swap_remove(at));
            self.workers.insert(worker, (number, Vec::new()));
            let joined =
                Event::WorkerJoined { worker, host: host(number), slots: self.shape.slots };
            self.later(0.3, Step::Tell(joined));
        }
        self.later(0.5, Step::Allocate);
    }

    fn fault(&mut self) -> bool {
        let fault = self.rng.f64() < self.shape.fault_rate;
        self.faults += u32::from(fault);
        fault
    }

    fn complete(&mut self, attempt: AttemptId) {
        let Some(&worker) = self.running.get(&attempt) else { return };
        let is_reducer = attempt.task.kind == TaskKind::Reduce;
        if is_reducer && self.announced < self.shape.maps {
            return self.blocked_reducers.push(attempt);
        }
        let stopped = |result| Event::Stopped { attempt, result };
        if !self.fault() {
            return self.tell(stopped(Ok(())));
        }
        let lost = |loss| Event::WorkerLost { worker, loss, reason: "lost".into() };
        let some_map = JOB.task(TaskKind::Map, self.rng.u32(..self.shape.maps.max(1)));
        match (self.rng.u8(..8), self.chosen.get(&some_map).copied()) {
            (0, _) => self.tell(lost(Loss::Taken)),
            (1, _) => self.tell(lost(Loss::Died)),
            (2, _) => {
                self.tell(Event::HostLost(host(self.workers[&worker].0)));
                self.later(0.1, Step::Tell(lost(Loss::Taken)));
            }
            (3, _) => {
                self.tell(Event::WorkerRecalled(worker));
                self.later(1.0, Step::Complete(attempt));
            }
            // It straggles, or hangs for longer than the timeout.
            (4, _) => self.later(40.0, Step::Complete(attempt)),
            (5 | 6, Some(map)) if is_reducer => {
                self.tell(stopped(Err(Failure::new(FailureKind::MapOutputLost(map), "no data"))));
            }
            _ => self.tell(stopped(Err(Failure::user("exit code 1")))),
        }
    }

    fn perform(&mut self, action: Action) -> Option<Result<(), Failure>> {
        match action {
            Action::Launch { attempt, worker } => {
                let attempts = &mut self.workers.get_mut(&worker).expect("a live worker").1;
                attempts.push(attempt);
                assert!(attempts.len() <= self.shape.slots as usize, "{worker:?} is overbooked");
                assert!(self.unsettled.insert(attempt), "{attempt} was launched twice");
                self.running.insert(attempt, worker);
                self.later(4.0, Step::Complete(attempt));
            }
            Action::Kill { attempt, .. } => {
                // It may stop, finish just then, or not answer for a long time.
                let result = if self.rng.bool() { Ok(()) } else { Err(Failure::killed()) };
                let delay = if self.fault() { 30.0 } else { 0.1 };
                self.later(delay, Step::Tell(Event::Stopped { attempt, result }));
            }
            Action::Commit(attempt) => {
                assert!(self.unsettled.contains(&attempt), "{attempt} commits after its end");
                assert_eq!(self.chosen.insert(attempt.task, attempt), None, "a second commit");
                let failure = Failure::new(FailureKind::Storage, "no rename");
                let result = if self.fault() { Err(failure) } else { Ok(()) };
                self.later(0.01, Step::Tell(Event::Committed { attempt, result }));
            }
            Action::Ended(ending) => {
                let attempt = ending.attempt;
                assert!(self.unsettled.remove(&attempt), "{attempt} ended twice");
                let chosen = self.chosen.get(&attempt.task) == Some(&attempt);
                assert!(chosen || ending.failure.is_some(), "{attempt} succeeded uncommitted");
                if ending.failure.is_some() && chosen {
                    self.chosen.remove(&attempt.task);
                } else if chosen && attempt.task.kind == TaskKind::Map {
                    self.node_local += u32::from(ending.locality == Some(Locality::Node));
                    self.announce();
                }
            }
            Action::RetractMap(map) => {
                assert!(self.chosen.remove(&JOB.task(TaskKind::Map, map)).is_some());
                self.announced -= 1;
            }
            Action::SkipMap(_) => self.announce(),
            Action::Release(worker) => self.end_worker(worker),
            Action::Finish(outcome) => return Some(outcome),
        }
        None
    }

    fn announce(&mut self) {
        self.announced += 1;
        if self.announced == self.shape.maps {
            for attempt in std::mem::take(&mut self.blocked_reducers) {
                self.later(2.0, Step::Complete(attempt));
            }
        }
    }

    fn assert_all_committed(&self) {
        let (kind, count) = match self.shape.reducers {
            0 => (TaskKind::Map, self.shape.maps),
            reducers => (TaskKind::Reduce, reducers),
        };
        assert!((0..count).all(|index| self.chosen.contains_key(&JOB.task(kind, index))));
    }
}

fn host(number: usize) -> String {
    format!("host{number}")
}

#[test]
fn every_job_ends_with_each_task_committed_once_whatever_the_faults() {
    let (mut faults, mut failed_jobs) = (0, 0);
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape {
            hosts: rng.usize(1..8),
            slots: rng.u32(1..4),
            maps: rng.u32(0..16),
            reducers: rng.u32(0..6),
            replicas: rng.usize(0..3),
            fault_rate: rng.f64() * 0.25,
        };
        let attempts = if seed % 4 == 0 { "2" } else { "1000" };
        let settings = [
            ("mapreduce.task.timeout", "60000"),
            ("stampede.worker.turn.ms", if seed % 3 == 0 { "2000" } else { "30000" }),
            ("mapreduce.map.maxattempts", attempts),
            ("mapreduce.reduce.maxattempts", attempts),
        ];
        let mut simulation = Simulation::new(shape, rng, &settings);
        match simulation.run() {
            Ok(()) => simulation.assert_all_committed(),
            Err(failure) => {
                assert!(failure.message.contains("failed 2 times"), "seed {seed}: {failure}");
                failed_jobs += 1;
            }
        }
        faults += simulation.faults;
    }
    assert!(faults > 5000 && failed_jobs > 50, "{faults} faults, {failed_jobs} failed jobs");
}

#[test]
fn a_hundred_thousand_maps_on_five_thousand_hosts_run_where_their_data_is() {
    let shape = Shape {
        hosts: 5000,
        slots: 2,
        maps: 100_000,
        reducers: 2000,
        replicas: 3,
        fault_rate: 0.0,
    };
    let mut simulation = Simulation::new(shape, Rng::with_seed(1), &[]);
    simulation.run().unwrap();
    let (decisions, time) = simulation.decisions;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    println!("{} node-local; {decisions} decisions in {time:?}; {peak}", simulation.node_local);
    simulation.assert_all_committed();
    assert!(simulation.node_local >= 95_000, "{} node-local", simulation.node_local);
}
