//! A job's story as the events of a `.jhist` file.
//!
//! The file starts with its schema, `events.avsc`, which readers resolve against their own by
//! name. So it holds only what we write, and the code below follows its order of fields.

use std::collections::HashMap;
use std::io::{self, Write};

use super::avro::Datum;
use crate::job::{
    CounterLimits, Counters, JobId, TaskId, TaskKind, internal_counter, internal_group,
};
use crate::runtime::Outcome;
use crate::runtime::chronicle::{Entry, Fate, Millis, Place, Story};
use crate::schedule::Locality;
use crate::yarn::{ApplicationAttemptId, ApplicationId, ContainerId, NodeId};

const SCHEMA: &str = include_str!("events.avsc");

/// The schema's symbols, in its order.
#[derive(Clone, Copy)]
enum Event {
    JobSubmitted,
    JobInited,
    JobFinished,
    JobFailed,
    JobKilled,
    MasterStarted,
    TaskStarted,
    TaskFinished,
    TaskFailed,
    TaskUpdated,
    MapStarted,
    MapFinished,
    MapFailed,
    MapKilled,
    ReduceStarted,
    ReduceFinished,
    ReduceFailed,
    ReduceKilled,
}

impl Event {
    /// A datum that is ready for this event's own fields.
    fn begin(self) -> Datum {
        use Event::*;
        let record_in_union = match self {
            JobFinished => 0,
            JobFailed | JobKilled => 1,
            JobSubmitted => 2,
            JobInited => 3,
            MasterStarted => 4,
            TaskStarted => 5,
            TaskFinished => 6,
            TaskFailed => 7,
            TaskUpdated => 8,
            MapStarted | ReduceStarted => 9,
            MapFinished => 10,
            ReduceFinished => 11,
            MapFailed | MapKilled | ReduceFailed | ReduceKilled => 12,
        };
        let mut datum = Datum::default();
        datum.number(self as i64).number(record_in_union);
        datum
    }
}

/// The tasks of one kind, by how they ended.
#[derive(Default)]
pub(super) struct Tally {
    pub succeeded: i64,
    failed: i64,
    killed: i64,
    counters: Counters,
}

pub(super) struct EventWriter<'a, W> {
    pub story: &'a Story,
    /// By host.
    pub racks: &'a HashMap<String, String>,
    /// The most counters and groups that a reader takes.
    pub counter_limits: CounterLimits,
    pub out: W,
}

impl<W: Write> EventWriter<'_, W> {
    /// Returns the tallies of maps and of reduces.
    pub fn write_job(&mut self, conf_path: &str, outcome: &Outcome) -> io::Result<[Tally; 2]> {
        let story = self.story;
        writeln!(self.out, "Avro-Binary\n{}", SCHEMA.split_whitespace().collect::<String>())?;
        self.write_start(conf_path)?;
        let mut attempts: Vec<&Entry> = story.ended.iter().collect();
        // The sort is stable, so each task's attempts stay in the order in which they ended.
        attempts.sort_by_key(|entry| entry.attempt.task);
        let mut rest = &attempts[..];
        let mut tallies = [Tally::default(), Tally::default()];
        let phases =
            [(TaskKind::Map, story.progress.maps), (TaskKind::Reduce, story.progress.reduces)];
        for ((kind, phase), tally) in phases.into_iter().zip(&mut tallies) {
            for task in (0..phase.total).map(|index| story.id.task(kind, index)) {
                let count = rest.iter().take_while(|entry| entry.attempt.task == task).count();
                let (own, later) = rest.split_at(count);
                self.write_task(task, own, tally)?;
                rest = later;
            }
            if *outcome == Outcome::Succeeded {
                // They ended under an ApplicationMaster that died before it had noted them.
                tally.succeeded += std::mem::take(&mut tally.killed);
            }
        }
        self.write_end(outcome, &tallies)?;
        self.out.flush()?;
        Ok(tallies)
    }

    fn write_start(&mut self, conf_path: &str) -> io::Result<()> {
        let Story { id, name, user, queue, conf, progress, .. } = self.story;
        let (submitted, launched) = (self.story.submitted as i64, self.story.launched as i64);
        let mut event = Event::JobSubmitted.begin();
        event.string(id).string(name).string(user).number(submitted).string(conf_path);
        event.array(&["mapreduce.job.acl-view-job", "mapreduce.job.acl-modify-job"], |map, key| {
            map.string(key).string(conf.get_or(key, " "));
        });
        event.string(queue).string(conf.get_or("mapreduce.workflow.tags", ""));
        self.out.write_all(&event.0)?;

        // The server cannot show a job that has no ApplicationMaster.
        let master = self.story.master.clone().unwrap_or_else(|| nowhere(*id));
        let mut event = Event::MasterStarted.begin();
        event.string(master.container.attempt).number(launched).string(master.container);
        event.string(&master.node.host).number(master.node.port.into());
        self.out.write_all(&event.number(master.http_port.into()).0)?;

        let mut event = Event::JobInited.begin();
        event.string(id).number(launched);
        event.number(progress.maps.total.into()).number(progress.reduces.total.into());
        self.out.write_all(&event.string("INITED").boolean(self.story.uber).0)
    }

    fn write_task(&mut self, task: TaskId, tries: &[&Entry], tally: &mut Tally) -> io::Result<()> {
        let (launched, end) = (self.story.launched, self.story.now());
        let started = tries.iter().map(|entry| entry.stay.started).min().unwrap_or(launched);
        let mut event = Event::TaskStarted.begin();
        event.string(task).string(type_name(task)).number(started as i64);
        self.out.write_all(&event.string(tries.last().map_or("", |last| &last.input_hosts)).0)?;

        let winner = tries.iter().rfind(|entry| entry.succeeded());
        for entry in tries {
            let superseded =
                entry.succeeded() && winner.is_some_and(|w| w.attempt != entry.attempt);
            self.write_attempt(entry, superseded)?;
        }
        let ended_by = |event: Event, entry: &Entry, status: &str| {
            let mut event = event.begin();
            event.string(task).string(type_name(task)).number(entry.until(end) as i64);
            event.string(status).string(entry.attempt);
            event
        };
        let mut event;
        if let Some(winner) = winner {
            let counters = winner.counters();
            event = ended_by(Event::TaskFinished, winner, "SUCCEEDED");
            self.put_counters(&mut event, "COUNTERS", &counters);
            tally.succeeded += 1;
            tally.counters.merge(&counters);
        } else if let Some(last @ Entry { fate: Fate::Failed(failure), .. }) = tries.last() {
            event = ended_by(Event::TaskFailed, last, "FAILED");
            event.string(&failure.message);
            tally.failed += 1;
        } else {
            // Readers take a task with no verdict as killed, and any `TaskFailed` as failed.
            event = Event::TaskUpdated.begin();
            event.string(task).number(end as i64);
            tally.killed += 1;
        }
        self.out.write_all(&event.0)
    }

    fn write_attempt(&mut self, entry: &Entry, superseded: bool) -> io::Result<()> {
        use Event::*;
        // Readers insist on a container.
        let Some(place) = &entry.stay.place else { return Ok(()) };
        let begin = |of_map: Event, of_reduce: Event| {
            let mut event = if entry.is_map() { of_map } else { of_reduce }.begin();
            let task = entry.attempt.task;
            event.string(task).string(type_name(task)).string(entry.attempt);
            event
        };
        let mut event = begin(MapStarted, ReduceStarted);
        event.number(entry.stay.started as i64).string(&place.node.host);
        event.number(place.http_port.into()).number(-1).string(place.container);
        event.string(match entry.stay.locality {
            Some(Locality::Node) => "NODE_LOCAL",
            Some(Locality::Rack) => "RACK_LOCAL",
            Some(Locality::Other) | None => "OFF_SWITCH",
        });
        self.out.write_all(&event.0)?;

        let killed = |reason: &str| (begin(MapKilled, ReduceKilled), "KILLED", Some(reason.into()));
        let (mut event, status, error) = match &entry.fate {
            Fate::Succeeded if superseded => killed("its output was lost"),
            Fate::Succeeded => (begin(MapFinished, ReduceFinished), "SUCCEEDED", None),
            Fate::Failed(cause) => {
                (begin(MapFailed, ReduceFailed), "FAILED", Some(cause.in_full("\n")))
            }
            Fate::Killed(reason) => killed(reason),
            Fate::Running(_) => unreachable!("it has ended"),
        };
        let finished: Millis = entry.until(self.story.now());
        let rack = self.racks.get(&place.node.host).map_or("/default-rack", String::as_str);
        event.string(status).number(finished as i64);
        event.string(&place.node.host).number(place.node.port.into()).string(rack);
        self.put_counters(&mut event, "COUNTERS", &entry.counters());
        // Four empty arrays of samples of time, CPU and memory.
        event.number(0).number(0).number(0).number(0);
        let state = if entry.status.is_empty() { &entry.input } else { &entry.status };
        let fetched = entry.stay.fetched as i64;
        match error {
            Some(error) => event.string(error),
            None if entry.is_map() => event.string(state).number(finished as i64),
            // Merging overlaps reducing, so it takes no time of its own.
            None => event.string(state).number(fetched).number(fetched),
        };
        self.out.write_all(&event.0)
    }

    fn write_end(&mut self, outcome: &Outcome, tallies: &[Tally; 2]) -> io::Result<()> {
        let story = self.story;
        let begin = |event: Event| {
            let mut event = event.begin();
            event.string(story.id).number(story.now() as i64);
            for tally in tallies {
                event.number(tally.succeeded).number(tally.failed).number(tally.killed);
            }
            event
        };
        // Only this event can carry the job's counters. For a job that did not succeed, the
        // event after it has the last word.
        let mut event = begin(Event::JobFinished);
        self.put_counters(&mut event, "TOTAL_COUNTERS", &story.counters);
        self.put_counters(&mut event, "MAP_COUNTERS", &tallies[0].counters);
        self.put_counters(&mut event, "REDUCE_COUNTERS", &tallies[1].counters);
        self.out.write_all(&event.0)?;
        let (event, cause) = match outcome {
            Outcome::Succeeded | Outcome::Submitted => return Ok(()),
            Outcome::Failed(failure) => (Event::JobFailed, failure.in_full("\n")),
            Outcome::Killed => (Event::JobKilled, "The job was killed".to_owned()),
        };
        self.out.write_all(&begin(event).string(status_name(outcome)).string(cause).0)
    }

    fn put_counters(&self, event: &mut Datum, title: &str, counters: &Counters) {
        // One set with too many would make the whole file unreadable.
        let fits = counters.check_limits(self.counter_limits).is_ok();
        event.string(title).array(if fits { counters.groups() } else { &[] }, |event, group| {
            event.string(internal_group(&group.name)).string(&group.name);
            event.array(&group.counters, |event, (name, value)| {
                event.string(internal_counter(&group.name, name)).string(name).number(*value);
            });
        });
    }
}

/// Container 0, which YARN never grants, on no node.
fn nowhere(job: JobId) -> Place {
    let application = ApplicationId { cluster_timestamp: job.stamp, id: job.number };
    let container =
        ContainerId { attempt: ApplicationAttemptId { application, attempt: 1 }, id: 0 };
    Place { container, node: NodeId { host: "unknown".to_owned(), port: 0 }, http_port: 0 }
}

fn type_name(task: TaskId) -> &'static str {
    if task.kind == TaskKind::Map { "MAP" } else { "REDUCE" }
}

pub(super) fn status_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded | Outcome::Submitted => "SUCCEEDED",
        Outcome::Failed(_) => "FAILED",
        Outcome::Killed => "KILLED",
    }
}
