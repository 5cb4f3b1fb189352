//! The containers that an ApplicationMaster holds and those that it asks for. No I/O is done here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use tokio::sync::mpsc::UnboundedSender;
use tracing::{info, warn};

use super::server::Share;
use crate::job::{Failure, Job, Plan};
use crate::runtime::coordinator::Input;
use crate::runtime::executor::Order;
use crate::schedule::{Event, Loss, Scheduler, WorkerId};
use crate::yarn::{
    ANY_HOST, Allocation, Ask, Container, ContainerId, ContainerStatus, Resource, Update,
    exit_status,
};

const MOST_SLOTS: u32 = 4;
/// How long we wait for a first worker of several slots before we settle for small ones,
/// and for hosts on which workers have failed to start.
const FIRST_WORKER_PATIENCE: Duration = Duration::from_secs(3);
/// How long a container may take to fetch its files and call in.
const START_LIMIT: Duration = Duration::from_secs(600);
/// How long we wait for YARN to say why a worker's connection broke.
const VERDICT_PATIENCE: Duration = Duration::from_secs(3);
/// With no worker running, the job fails after this many starts in a row have.
const MAX_FAILED_STARTS: u32 = 6;
const BACKLOG_PERIOD: Duration = Duration::from_millis(50);

/// The size of the job's workers.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shape {
    pub task: Resource,
    pub slots: u32,
    pub max_vcores: u32,
    pub node_label: Option<String>,
}

/// What one task needs. Any slot may run a map or a reduce, so it has room for either.
pub(super) fn task_size(plan: &Plan) -> Result<Resource, Failure> {
    let mut size = Resource::default();
    for phase in ["map"].into_iter().chain(plan.reduce.as_ref().map(|_| "reduce")) {
        let memory_mb: i64 = plan.conf.get_int(&format!("mapreduce.{phase}.memory.mb"), -1)?;
        let vcores = plan.conf.get_int(&format!("mapreduce.{phase}.cpu.vcores"), 1)?;
        size.memory_mb = size.memory_mb.max(if memory_mb > 0 { memory_mb as u64 } else { 1024 });
        size.vcores = size.vcores.max(vcores).max(1);
    }
    Ok(size)
}

impl Shape {
    /// A job too small to fill the cluster gets small workers, to reach more of its splits' hosts.
    /// None takes over half the largest container, which may be a whole node.
    pub fn choose(job: &Job, nodes: usize, largest: Resource) -> Result<Shape, Failure> {
        let (task, conf) = (task_size(&job.plan)?, &job.plan.conf);
        if task.memory_mb > largest.memory_mb || task.vcores > largest.vcores {
            return Err(Failure::bad_job(format!(
                "a task needs {} MB and {} vcores, but the queue's largest container has {} MB and \
                 {}; lower mapreduce.{{map,reduce}}.memory.mb or .cpu.vcores",
                task.memory_mb, task.vcores, largest.memory_mb, largest.vcores
            )));
        }
        let tasks = job.splits.len().max(job.plan.reducers() as usize);
        let fitting = (largest.memory_mb / task.memory_mb) as u32;
        let suited = (tasks.div_ceil(nodes.max(1)) as u32)
            .min(MOST_SLOTS)
            .min(fitting / 2)
            .min(largest.vcores / task.vcores);
        let slots = conf.get_int("stampede.worker.slots", suited)?.clamp(1, fitting);
        let node_label = conf.get_trimmed("mapreduce.job.node-label-expression");
        Ok(Shape { task, slots, max_vcores: largest.vcores, node_label })
    }

    fn resource(&self) -> Resource {
        let vcores = (self.task.vcores * self.slots).min(self.max_vcores);
        Resource { memory_mb: self.task.memory_mb * u64::from(self.slots), vcores }
    }
}

struct Held {
    /// `None` for the worker inside the ApplicationMaster.
    container: Option<ContainerId>,
    host: String,
    share: Share,
    state: State,
}

enum State {
    Starting(Instant),
    /// Dropping the sender closes the connection, which ends the worker.
    Working(UnboundedSender<Order>),
    Disconnected(Instant),
}

pub(super) struct Pool {
    /// `None` while no containers are to be asked for.
    shape: Option<Shape>,
    nodes: usize,
    post: Sender<Input>,
    held: BTreeMap<WorkerId, Held>,
    held_slots: u32,
    wanted_slots: u32,
    /// Each host for which maps wait, its rack, and how many do.
    backlog: Vec<(String, Option<String>, u32)>,
    backlog_read: Option<Instant>,
    /// The hosts on which tasks fail, and those on which workers fail to start.
    shunned: BTreeSet<String>,
    unstartable: BTreeSet<String>,
    failed_starts: u32,
    /// What the ResourceManager has been told.
    asked: BTreeMap<String, u32>,
    blacklist: BTreeSet<String>,
    next_update: Update,
    /// The last time that gave reason to expect news from the ResourceManager.
    pub eventful: Instant,
}

impl Pool {
    pub fn new(post: Sender<Input>) -> Pool {
        Pool {
            shape: None,
            nodes: 0,
            post,
            held: BTreeMap::new(),
            held_slots: 0,
            wanted_slots: 0,
            backlog: Vec::new(),
            backlog_read: None,
            shunned: BTreeSet::new(),
            unstartable: BTreeSet::new(),
            failed_starts: 0,
            asked: BTreeMap::new(),
            blacklist: BTreeSet::new(),
            next_update: Update::default(),
            eventful: Instant::now(),
        }
    }

    pub fn ask_for(&mut self, shape: Shape) {
        self.shape = Some(shape);
    }

    pub fn tell(&self, event: Event) {
        let _ = self.post.send(Input::Event(event));
    }

    /// Reads what the scheduler wants.
    pub fn follow(&mut self, scheduler: &Scheduler) {
        let was_content = self.missing() == 0;
        self.wanted_slots = scheduler.slots_wanted();
        let stale = self.backlog_read.is_none_or(|read| read.elapsed() > BACKLOG_PERIOD);
        if self.missing() > 0 && (stale || was_content) {
            let owned = |b: crate::schedule::Backlog| {
                (b.host.to_owned(), b.rack.map(str::to_owned), b.maps)
            };
            self.backlog = scheduler.backlog().map(owned).collect();
            self.shunned = scheduler.shunned_hosts().map(str::to_owned).collect();
            self.backlog_read = Some(Instant::now());
        }
        if self.missing() > 0 && was_content {
            self.eventful = Instant::now();
        }
    }

    pub fn set_progress(&mut self, fraction: f32) {
        self.next_update.progress = fraction;
    }

    /// How many more workers are wanted.
    fn missing(&self) -> u32 {
        let slots = self.wanted_slots.saturating_sub(self.held_slots);
        self.shape.as_ref().map_or(0, |shape| slots.div_ceil(shape.slots))
    }

    /// Whether a grant or a verdict is due from the ResourceManager.
    pub fn expects_news(&self) -> bool {
        self.missing() > 0 || self.held.values().any(|h| matches!(h.state, State::Disconnected(_)))
    }

    /// What the next heartbeat is to say.
    pub fn update(&mut self) -> Update {
        self.expire();
        let waited = self.held.is_empty() && self.eventful.elapsed() > FIRST_WORKER_PATIENCE;
        if waited && self.missing() > 0 && self.shape.as_ref().is_some_and(|s| s.slots > 1) {
            info!("no container of several slots has come, so workers will have one");
            self.ask(BTreeMap::new());
            self.shape = self.shape.take().map(|shape| Shape { slots: 1, ..shape });
        }
        if waited {
            self.unstartable.clear();
        }
        self.ask(self.rows());
        let mut blacklist = self.shunned.clone();
        if self.unstartable.len() * 2 < self.nodes {
            blacklist.extend(self.unstartable.iter().cloned());
        }
        let progress = self.next_update.progress;
        let update = Update {
            blacklist_additions: blacklist.difference(&self.blacklist).cloned().collect(),
            blacklist_removals: self.blacklist.difference(&blacklist).cloned().collect(),
            ..std::mem::replace(&mut self.next_update, Update { progress, ..Update::default() })
        };
        self.blacklist = blacklist;
        update
    }

    /// How many containers we want on each host, in each rack and in all.
    fn rows(&self) -> BTreeMap<String, u32> {
        let missing = self.missing();
        let Some(shape) = self.shape.as_ref().filter(|_| missing > 0) else {
            return BTreeMap::new();
        };
        let mut starting = BTreeMap::<&str, u32>::new();
        for held in self.held.values().filter(|held| matches!(held.state, State::Starting(_))) {
            *starting.entry(&held.host).or_default() += held.share.slots;
        }
        let mut rows = BTreeMap::from([(ANY_HOST.to_owned(), missing)]);
        for (host, rack, maps) in &self.backlog {
            let unserved = maps.saturating_sub(starting.get(&**host).copied().unwrap_or(0));
            for place in [host].into_iter().chain(rack).filter(|_| unserved > 0) {
                let count = rows.entry(place.clone()).or_default();
                *count = (*count + unserved.div_ceil(shape.slots)).min(missing);
            }
        }
        rows
    }

    /// Queues the rows that differ from those last sent. Each size has a table of its own.
    fn ask(&mut self, rows: BTreeMap<String, u32>) {
        let Some(shape) = &self.shape else { return };
        let cancelled =
            self.asked.keys().filter(|place| !rows.contains_key(*place)).map(|p| (p, &0));
        let changed = rows.iter().filter(|&(place, count)| self.asked.get(place) != Some(count));
        self.next_update.asks.extend(cancelled.chain(changed).map(|(place, &count)| Ask {
            priority: 10,
            request_id: shape.slots.into(),
            place: place.clone(),
            resource: shape.resource(),
            count,
            relax_locality: true,
            node_label: shape.node_label.clone(),
        }));
        self.asked = rows;
    }

    /// Takes in the answer to a heartbeat, and returns the containers that are to be started.
    pub fn absorb(&mut self, allocation: Allocation) -> Vec<Container> {
        self.nodes = allocation.cluster_nodes as usize;
        allocation.completed.into_iter().for_each(|status| self.completed(status));
        for node in allocation.updated_nodes.into_iter().filter(|node| node.state.is_unusable()) {
            warn!("{} is no longer usable: {}", node.node, node.health_report);
            self.tell(Event::HostLost(node.node.host));
        }
        let mut granted = allocation.granted;
        if !granted.is_empty() {
            // The ResourceManager has lowered some counts, and we cannot tell which.
            self.asked.values_mut().for_each(|count| *count = u32::MAX);
            self.eventful = Instant::now();
        }
        granted.retain(|container| {
            let Some(shape) = self.shape.as_ref().filter(|_| self.missing() > 0) else {
                self.next_update.release.push(container.id);
                return false;
            };
            let memory_mb = container.resource.memory_mb;
            let share =
                Share { memory_mb, slots: (memory_mb / shape.task.memory_mb).max(1) as u32 };
            self.expect(WorkerId(container.id.id), Some(container.id), &container.node.host, share);
            true
        });
        for worker in allocation.preempted.into_iter().map(|id| WorkerId(id.id)) {
            // YARN asks only once, and the scheduler does not know a worker until it has joined.
            match self.held.get(&worker) {
                Some(Held { state: State::Starting(_), .. }) => drop(self.remove(worker)),
                _ => self.tell(Event::WorkerRecalled(worker)),
            }
        }
        granted.retain(|container| self.held.contains_key(&WorkerId(container.id.id)));
        if self.held.values().any(|held| matches!(held.state, State::Starting(_))) {
            self.tell(Event::WorkersDelayed);
        }
        granted
    }

    /// Notes a worker that is about to be started.
    pub fn expect(
        &mut self,
        id: WorkerId,
        container: Option<ContainerId>,
        host: &str,
        share: Share,
    ) {
        self.held_slots += share.slots;
        let state = State::Starting(Instant::now());
        self.held.insert(id, Held { container, host: host.to_owned(), share, state });
    }

    /// `None` for a worker that is not expected.
    pub fn share_of(&self, id: WorkerId) -> Option<Share> {
        self.held.get(&id).filter(|h| matches!(h.state, State::Starting(_))).map(|held| held.share)
    }

    pub fn joined(&mut self, worker: WorkerId, slots: u32, orders: UnboundedSender<Order>) {
        let Some(held) = self.held.get_mut(&worker) else { return };
        self.held_slots = self.held_slots - held.share.slots + slots;
        (held.share.slots, held.state) = (slots, State::Working(orders));
        let host = held.host.clone();
        info!("worker {} on {host} has joined with {slots} slots", worker.0);
        self.failed_starts = 0;
        self.tell(Event::WorkerJoined { worker, host, slots });
    }

    pub fn order(&self, worker: WorkerId, order: Order) {
        if let Some(Held { state: State::Working(orders), .. }) = self.held.get(&worker) {
            let _ = orders.send(order);
        }
    }

    pub fn disconnected(&mut self, worker: WorkerId, silent: bool) {
        match self.held.get_mut(&worker) {
            Some(_) if silent => self.lose(worker, Loss::Died, "stopped answering"),
            Some(Held { state: state @ State::Working(_), .. }) => {
                *state = State::Disconnected(Instant::now());
                self.eventful = Instant::now();
                self.tell(Event::WorkerRecalled(worker));
            }
            _ => {}
        }
    }

    fn completed(&mut self, status: ContainerStatus) {
        use exit_status::*;
        let (loss, what) = match status.exit_status {
            ABORTED | DISKS_FAILED | KILLED_BY_APPMASTER | KILLED_BY_RESOURCEMANAGER => {
                (Loss::Taken, "was taken by YARN".to_owned())
            }
            PREEMPTED | KILLED_BY_CONTAINER_SCHEDULER => (Loss::Taken, "was preempted".to_owned()),
            KILLED_EXCEEDED_PMEM | KILLED_EXCEEDED_VMEM => {
                let what = "passed its memory limit (mapreduce.{map,reduce}.memory.mb)";
                (Loss::Died, what.to_owned())
            }
            code => (Loss::Died, format!("ended with exit status {code}")),
        };
        let worker = WorkerId(status.id.id);
        // A later ApplicationMaster hears of its forerunner's containers, whose numbers it reuses.
        if let Some(held) = self.held.get_mut(&worker).filter(|h| h.container == Some(status.id)) {
            held.container = None;
            self.lose(worker, loss, &format!("{what}: {}", gist(&status.diagnostics)));
        }
    }

    fn expire(&mut self) {
        let overdue = |(&id, held): (&WorkerId, &Held)| match held.state {
            State::Starting(since) if since.elapsed() > START_LIMIT => Some((id, "never started")),
            State::Disconnected(since) if since.elapsed() > VERDICT_PATIENCE => {
                Some((id, "lost its connection"))
            }
            _ => None,
        };
        for (id, what) in self.held.iter().filter_map(overdue).collect::<Vec<_>>() {
            self.lose(id, Loss::Died, what);
        }
    }

    /// Gives a worker up. `what` is what it did.
    pub fn lose(&mut self, worker: WorkerId, loss: Loss, what: &str) {
        let Some(held) = self.remove(worker) else { return };
        let reason = format!("the worker on {} {what}", held.host);
        warn!("{reason}");
        if matches!(held.state, State::Starting(_)) && loss == Loss::Died {
            self.failed_starts += 1;
            self.unstartable.insert(held.host);
        }
        let none_works = || !self.held.values().any(|h| matches!(h.state, State::Working(_)));
        if self.shape.is_none() || (self.failed_starts >= MAX_FAILED_STARTS && none_works()) {
            self.tell(Event::Abort(Failure::node(&reason)));
        }
        self.tell(Event::WorkerLost { worker, loss, reason });
    }

    pub fn release(&mut self, worker: WorkerId) {
        if self.remove(worker).is_some() && self.shape.is_none() {
            self.tell(Event::Abort(Failure::node("an attempt hangs in the ApplicationMaster")));
        }
    }

    /// Releases every worker, and asks for no more.
    pub fn close(&mut self) {
        self.wanted_slots = 0;
        for worker in self.held.keys().copied().collect::<Vec<_>>() {
            self.remove(worker);
        }
    }

    fn remove(&mut self, worker: WorkerId) -> Option<Held> {
        let held = self.held.remove(&worker)?;
        self.held_slots -= held.share.slots;
        self.next_update.release.extend(held.container);
        self.eventful = Instant::now();
        Some(held)
    }
}

/// A container's diagnostics on one line, without Java's stack frames and not too long.
fn gist(diagnostics: &str) -> String {
    let lines = diagnostics.lines().map(str::trim).filter(|line| !line.starts_with("at "));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    words.join(" ").chars().take(1000).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_that_is_wanted_back_before_its_worker_has_joined_is_released() {
        let mut pool = Pool::new(crossbeam_channel::unbounded().0);
        let id: ContainerId = "container_1_0001_01_000002".parse().unwrap();
        pool.expect(WorkerId(id.id), Some(id), "host", Share { memory_mb: 1024, slots: 1 });
        pool.absorb(Allocation { preempted: vec![id], ..Default::default() });
        assert_eq!(pool.update().release, [id]);
    }
}
