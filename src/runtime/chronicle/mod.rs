//! What a job has done so far, attempt by attempt: the source of its page and of its history.

mod redact;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use redact::Redactor;
use serde::{Deserialize, Serialize};

use super::coordinator::Achievement;
use super::{Outcome, lock};
use crate::conf::Conf;
use crate::job::{AttemptId, Counter, Counters, Failure, FailureKind, Job, JobId, Split, TaskKind};
use crate::schedule::{Ending, Event, Locality, Progress, WorkerId};
use crate::task::{AttemptReport, HotKey};
use crate::yarn::{Container, ContainerId, NodeId};

/// Milliseconds since 1970.
pub(super) type Millis = u64;

/// A reducer reports the first third of its progress while it fetches.
const FETCHING: f32 = 1.0 / 3.0;

/// A job's [`Story`], shared by the coordinator that writes it and by those who show it.
#[derive(Clone)]
pub(super) struct Chronicle(Arc<Mutex<Story>>);

/// Nothing in it but `conf` holds a secret of the job's.
pub(super) struct Story {
    pub id: JobId,
    pub name: String,
    pub user: String,
    pub queue: String,
    pub conf: Conf,
    pub uber: bool,
    pub submitted: Millis,
    pub launched: Millis,
    /// Once this is set, the story no longer changes.
    pub end: Option<(Millis, Outcome)>,
    /// The ApplicationMaster's container.
    pub master: Option<Place>,
    pub progress: Progress,
    pub counters: Counters,
    /// In the order in which they ended.
    pub ended: Vec<Entry>,
    pub running: BTreeMap<AttemptId, Entry>,

    /// The moment of `launched`, on a clock that is never set back.
    clock: Instant,
    hosts: HashMap<WorkerId, Arc<str>>,
    places: HashMap<WorkerId, Arc<Place>>,
    last_map_done: Millis,
    redactor: Option<Redactor>,
}

/// A container, and the NodeManager that has its logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub container: ContainerId,
    pub node: NodeId,
    pub http_port: u16,
}

/// When and where an attempt ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stay {
    pub started: Millis,
    /// When a reducer had all its input, to within a heartbeat. For a map, its start.
    pub fetched: Millis,
    /// When it left its slot, which is before it is committed.
    pub finished: Option<Millis>,
    pub locality: Option<Locality>,
    /// `None` in a local job.
    pub place: Option<Arc<Place>>,
}

pub(super) enum Fate {
    /// With its progress.
    Running(f32),
    Succeeded,
    Failed(Box<Failure>),
    /// It was not to blame.
    Killed(String),
}

/// One attempt.
pub(super) struct Entry {
    pub attempt: AttemptId,
    pub host: Arc<str>,
    pub stay: Stay,
    pub fate: Fate,
    /// A map's split, and the hosts that hold it.
    pub input: String,
    pub input_hosts: String,
    pub status: String,
    /// How many records a reducer was given.
    pub records: u64,
    pub hot_keys: Vec<HotKey>,
    /// Encoded, which takes a third of the memory.
    counters: Vec<u8>,
}

impl Chronicle {
    pub fn new(id: JobId, job: &Job) -> Chronicle {
        let (conf, now) = (&job.plan.conf, jiff::Timestamp::now().as_millisecond() as Millis);
        let mut progress = Progress::default();
        progress.maps.total = job.splits.len() as u32;
        progress.reduces.total = job.plan.reducers();
        Chronicle(Arc::new(Mutex::new(Story {
            id,
            name: job.plan.name.clone(),
            user: conf.get_or("mapreduce.job.user.name", "").into_owned(),
            queue: conf.get_or("mapreduce.job.queuename", "default").into_owned(),
            conf: conf.clone(),
            uber: false,
            submitted: now,
            launched: now,
            end: None,
            master: None,
            progress,
            counters: Counters::default(),
            ended: Vec::new(),
            running: BTreeMap::new(),
            clock: Instant::now(),
            hosts: HashMap::new(),
            places: HashMap::new(),
            last_map_done: 0,
            redactor: None,
        })))
    }

    pub fn story(&self) -> MutexGuard<'_, Story> {
        lock(&self.0)
    }

    fn change<T: Default>(&self, change: impl FnOnce(&mut Story) -> T) -> T {
        let mut story = self.story();
        if story.end.is_none() { change(&mut story) } else { T::default() }
    }

    pub fn granted(&self, container: &Container) {
        let http_port = crate::rpc::split_port(&container.node_http_address).1.unwrap_or(0);
        self.placed(Place { container: container.id, node: container.node.clone(), http_port });
    }

    pub fn placed(&self, place: Place) {
        self.story().places.insert(WorkerId(place.container.id), Arc::new(place));
    }

    pub fn observe(&self, event: &Event) {
        match event {
            Event::WorkerJoined { worker, host, .. } => {
                self.story().hosts.insert(*worker, host.as_str().into());
            }
            Event::Progressed { attempt, fraction } => self.change(|story| {
                let now = story.now();
                if let Some(entry) = story.running.get_mut(attempt) {
                    entry.fate = Fate::Running(*fraction);
                    if attempt.task.kind == TaskKind::Reduce && *fraction <= FETCHING {
                        entry.stay.fetched = now;
                    }
                }
            }),
            Event::Stopped { attempt, .. } => self.change(|story| {
                let now = story.now();
                story.running.entry(*attempt).and_modify(|entry| entry.stay.finished = Some(now));
            }),
            _ => {}
        }
    }

    pub fn launched(&self, attempt: AttemptId, worker: WorkerId, split: Option<&Split>) {
        self.change(|story| {
            let (now, place) = (story.now(), story.places.get(&worker).cloned());
            let stay = Stay { started: now, fetched: now, place, ..Stay::default() };
            let host = story.hosts.get(&worker).cloned().unwrap_or_default();
            let mut entry = Entry::new(attempt, host, stay, Fate::Running(0.0));
            if let Some(split) = split {
                entry.input = crate::conf::hide_secrets(&split.to_string());
                entry.input_hosts = split.hosts.join(",");
            }
            story.running.insert(attempt, entry);
        });
    }

    /// `report` is `None` if the attempt was given up before it had said its last word.
    pub fn ended(&self, ending: &Ending, report: Option<&AttemptReport>) -> Stay {
        self.change(|story| {
            let Some(mut entry) = story.running.remove(&ending.attempt) else {
                return Stay::default();
            };
            let now = story.now();
            let finished = *entry.stay.finished.get_or_insert(now);
            entry.stay.locality = ending.locality;
            entry.fate = match &ending.failure {
                None => Fate::Succeeded,
                Some(failure) if failure.kind == FailureKind::Killed => {
                    Fate::Killed(story.redactor().text(&failure.message))
                }
                Some(failure) => Fate::Failed(Box::new(story.redactor().failure(failure))),
            };
            match (ending.attempt.task.kind, &entry.fate) {
                (TaskKind::Map, Fate::Succeeded) => story.last_map_done = now,
                (TaskKind::Map, _) => {}
                (TaskKind::Reduce, _) => {
                    entry.stay.fetched = entry.stay.fetched.max(story.last_map_done).min(finished);
                }
            }
            if let Some(report) = report {
                entry.set_counters(&report.counters);
                entry.hot_keys.clone_from(&report.hot_keys);
                if !report.status.is_empty() {
                    entry.status = story.redactor().text(&report.status);
                }
            }
            let stay = entry.stay.clone();
            story.ended.push(entry);
            stay
        })
    }

    /// Takes in an attempt that ran under an earlier ApplicationMaster.
    pub fn restored(&self, Achievement { attempt, host, stay, counters, .. }: &Achievement) {
        let mut entry = Entry::new(*attempt, host.as_str().into(), stay.clone(), Fate::Succeeded);
        entry.set_counters(counters);
        self.change(|story| story.ended.push(entry));
    }

    pub fn progressed(&self, progress: Progress, counters: &Counters) {
        self.change(|story| (story.progress, story.counters) = (progress, counters.clone()));
    }

    /// Only the first call counts. If `counters` is empty, those last heard of stay.
    pub fn finish(&self, outcome: &Outcome, counters: &Counters) {
        self.change(|story| {
            let now = story.now();
            for (_, mut entry) in std::mem::take(&mut story.running) {
                entry.stay.finished = Some(now);
                entry.fate = Fate::Killed("the job has ended".to_owned());
                story.ended.push(entry);
            }
            for phase in [&mut story.progress.maps, &mut story.progress.reduces] {
                phase.running = 0;
                if *outcome == Outcome::Succeeded {
                    (phase.done, phase.fraction) = (phase.total, 1.0);
                }
            }
            if !counters.groups().is_empty() {
                story.counters.clone_from(counters);
            }
            let outcome = match outcome {
                Outcome::Failed(failure) => Outcome::Failed(story.redactor().failure(failure)),
                other => other.clone(),
            };
            story.end = Some((now, outcome));
        });
    }
}

impl Story {
    /// The present, or the job's end.
    pub fn now(&self) -> Millis {
        let running = || self.launched + self.clock.elapsed().as_millis() as Millis;
        self.end.as_ref().map_or_else(running, |&(end, _)| end)
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.ended.iter().chain(self.running.values())
    }

    fn redactor(&mut self) -> &Redactor {
        self.redactor.get_or_insert_with(|| Redactor::new(&self.conf))
    }
}

impl Entry {
    fn new(attempt: AttemptId, host: Arc<str>, stay: Stay, fate: Fate) -> Entry {
        let (input, input_hosts, status, records, hot_keys, counters) = Default::default();
        Entry { attempt, host, stay, fate, input, input_hosts, status, records, hot_keys, counters }
    }

    fn set_counters(&mut self, counters: &Counters) {
        self.records = counters.get(Counter::ReduceInputRecords);
        self.counters = postcard::to_stdvec(counters).expect("counters are plain data");
        self.counters.shrink_to_fit();
    }

    pub fn counters(&self) -> Counters {
        postcard::from_bytes(&self.counters).unwrap_or_default()
    }

    pub fn is_map(&self) -> bool {
        self.attempt.task.kind == TaskKind::Map
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.fate, Fate::Succeeded)
    }

    /// When it ended, or else `now`.
    pub fn until(&self, now: Millis) -> Millis {
        self.stay.finished.unwrap_or(now)
    }
}
