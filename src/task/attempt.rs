//! Running one map or one reduce from start to finish.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::collector::Collector;
use super::emitter::Sink;
use super::merge::fetch_and_merge;
use super::reduce_input::Role;
use super::{Emitter, ReduceInput, Reporter, TaskContext};
use crate::format::spare::Core;
use crate::format::{Batch, BatchBuffer, RecordTypes};
use crate::input::{self, RecordReader};
use crate::job::{Counter, Failure, Output, OutputFormat};
use crate::output;
use crate::shuffle::{CompletionLog, FetchObserver, MapOutput};
use crate::sort::{Run, Segment};

/// What a successful attempt leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    /// Set for a map of a job with reducers.
    pub map_output: Option<MapOutput>,
    /// Whether it wrote files that become the job's output once they are committed.
    pub needs_commit: bool,
}

/// # Panics
/// If the context has no split.
pub fn run_map(task: &TaskContext) -> Result<Finished, Failure> {
    let split = task.split.as_deref().expect("a map has a split");
    let (job, plan) = (&task.job, task.plan());
    run(task, || {
        let reader = input::open(&plan.input, split, &plan.conf, &job.file_systems)?;
        let mut input = MapInput { reader, reporter: &task.reporter };
        let mut mapper = job.registry.mapper(&plan.mapper, task)?;
        let types = mapper.output_types(&input.types());
        let sink = match &plan.reduce {
            Some(phase) => {
                if let Some((role, received, expected)) = mismatch(&types, &phase.types) {
                    return Err(Failure::bad_job(format!(
                        "Type mismatch in {role} from map: expected {expected}, received {received}"
                    )));
                }
                Sink::Collector(Collector::new(task, phase)?)
            }
            None => open_output(task, &types)?,
        };
        let mut out = Emitter::new(sink, Counter::MapOutputRecords, task.reporter.clone());
        task.reporter.count(Counter::MapInputRecords, 0);
        mapper.run(&mut input, &mut out)?;
        let bytes = input.bytes_read();
        task.reporter.count(Counter::BytesRead, bytes);
        if let Some(file) = split.files().first() {
            task.reporter
                .update(|report| report.counters.add_traffic(file.path.scheme(), bytes, 0));
        }
        drop((input, mapper));
        close(task, out)
    })
}

/// Fetches the reducer's partition of each map as `maps` tells of it, then reduces.
///
/// # Panics
/// If the job is map-only.
pub fn run_reduce(task: &TaskContext, maps: &CompletionLog) -> Result<Finished, Failure> {
    let phase = task.plan().reduce.as_ref().expect("a job with reduce tasks has a reduce phase");
    let (job, reporter) = (&task.job, &task.reporter);
    run(task, || {
        let mut reducer = job.registry.reducer(&phase.reducer, task)?;
        let (merger, bytes) = fetch_and_merge(task, maps, job.task_memory)?;
        let mut input = ReduceInput::new(merger, Role::Reducer { bytes }, task, phase);
        let sink = open_output(task, &reducer.output_types(&phase.types))?;
        let mut out = Emitter::new(sink, Counter::ReduceOutputRecords, reporter.clone());
        reducer.run(&mut input, &mut out)?;
        input.finish()?;
        close(task, out)
    })
}

/// The reducer's partition of every map, in map order. Up to `memory` bytes of it stay in memory.
pub fn fetch(
    task: &TaskContext,
    maps: &CompletionLog,
    memory: usize,
) -> Result<Vec<Segment>, Failure> {
    let (job, reporter, waker) = (&task.job, &task.reporter, maps.clone());
    job.spare_buffers.release();
    let _wake_when_killed = reporter.on_kill(move || waker.wake());
    let fetched = job.shuffle.fetch(task.attempt, job.maps, maps, memory, &**reporter)?;
    let bytes = Segment::total_len(&fetched.segments);
    reporter.update(|report| {
        report.times.shuffle += fetched.busy;
        report.counters.add(Counter::ReduceShuffleBytes, bytes);
        report.counters.add(Counter::ShuffledMaps, fetched.maps);
        report.counters.add(Counter::MergedMapOutputs, fetched.maps);
        report.counters.add(Counter::FailedShuffles, fetched.failures);
    });
    Ok(fetched.segments)
}

pub(super) fn publish(task: &TaskContext, runs: Vec<Run>) -> Result<Finished, Failure> {
    let bytes = runs.iter().map(|run| run.bytes()).sum();
    task.reporter.count(Counter::MapOutputMaterializedBytes, bytes);
    let output = task.job.shuffle.publish(task.attempt, runs, task.plan().reducers())?;
    Ok(Finished { map_output: Some(output), needs_commit: false })
}

/// Turns a panic into a failure, and leaves no output after either.
pub fn run(
    task: &TaskContext,
    work: impl FnOnce() -> Result<Finished, Failure>,
) -> Result<Finished, Failure> {
    let (committer, _busy) = (&task.job.committer, Core::take());
    let result = catch_unwind(AssertUnwindSafe(|| {
        task.reporter.tick()?;
        committer.setup_attempt(task.attempt)?;
        let mut finished = work()?;
        // An operator may have put files of its own there.
        finished.needs_commit = finished.needs_commit || committer.needs_commit(task.attempt)?;
        task.reporter.set_progress(1.0);
        Ok(finished)
    }));
    let result =
        result.unwrap_or_else(|panic| Err(Failure::of_panic("the task panicked", &*panic)));
    result.map_err(|failure| {
        // What this leaves is deleted with the job's temporary directory.
        if let Err(error) = committer.abort_attempt(task.attempt) {
            tracing::warn!("cannot delete the output of {}: {error}", task.attempt);
        }
        // A kill shows up as whatever it interrupted, such as a script's death.
        if task.reporter.is_killed() { Failure::killed() } else { failure }
    })
}

fn open_output(task: &TaskContext, types: &RecordTypes) -> Result<Sink, Failure> {
    let (plan, dir, id) = (task.plan(), task.output_dir(), task.attempt.task);
    let mut writer =
        output::create(&plan.output, types, &dir, id, &plan.conf, &task.job.file_systems)?;
    let writers = plan.reduce.as_ref().map_or(task.job.maps, |phase| phase.reducers);
    if task.job.cores_each(writers) > 1 {
        writer = Box::new(output::WriteBehind::start(writer)?);
    }
    Ok(Sink::Output(BatchBuffer::default(), writer))
}

fn close(task: &TaskContext, out: Emitter) -> Result<Finished, Failure> {
    let emitted_any = out.records() > 0;
    match out.into_sink()? {
        Sink::Collector(collector) => publish(task, collector.finish()?),
        Sink::Output(rest, mut writer) => {
            if !rest.is_empty() {
                writer.write(rest.batch())?;
            }
            let (bytes, Output { dir, format, lazy, .. }) = (writer.close()?, &task.plan().output);
            task.reporter.count(Counter::BytesWritten, bytes);
            task.reporter.update(|report| report.counters.add_traffic(dir.scheme(), 0, bytes));
            // Known without looking, so that a part that someone has deleted fails the commit.
            let needs_commit = *format != OutputFormat::Null && (emitted_any || !lazy);
            Ok(Finished { map_output: None, needs_commit })
        }
        Sink::Run(_) => unreachable!("only a combiner emits to a run"),
    }
}

/// A split's reader that also counts, reports progress, and stops when the attempt is killed.
struct MapInput<'a> {
    reader: Box<dyn RecordReader>,
    reporter: &'a Reporter,
}

impl RecordReader for MapInput<'_> {
    fn types(&self) -> RecordTypes {
        self.reader.types()
    }

    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, Failure> {
        self.reporter.set_progress(self.reader.progress());
        self.reporter.tick()?;
        let batch = self.reader.next_batch()?;
        self.reporter.count(Counter::MapInputRecords, batch.map_or(0, |batch| batch.len() as u64));
        Ok(batch)
    }

    fn progress(&self) -> f32 {
        self.reader.progress()
    }

    fn bytes_read(&self) -> u64 {
        self.reader.bytes_read()
    }
}

impl FetchObserver for Reporter {
    fn alive(&self) -> Result<(), Failure> {
        self.tick()
    }

    fn fetched(&self, fraction_of_maps: f32) {
        self.set_progress(fraction_of_maps / 3.0);
    }
}

/// The first class that is not the one expected: which it is, then the two names.
pub(super) fn mismatch<'a>(
    actual: &'a RecordTypes,
    expected: &'a RecordTypes,
) -> Option<(&'static str, &'a str, &'a str)> {
    [("key", &actual.key, &expected.key), ("value", &actual.value, &expected.value)]
        .into_iter()
        .find(|(_, actual, expected)| actual != expected)
        .map(|(role, actual, expected)| (role, actual.class_name(), expected.class_name()))
}
