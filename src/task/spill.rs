//! Writing an attempt's runs: from a sort buffer, or through the combiner.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use super::attempt::mismatch;
use super::emitter::Sink;
use super::reduce_input::Role;
use super::{Emitter, ReduceInput, ReduceOperator, TaskContext};
use crate::job::{Counter, Failure, ReducePhase};
use crate::sort::{Run, RunWriter, SortBuffer, SortedBuffer};

/// A run, and the buffer that it came from, for reuse.
pub(super) type Spilled = (Run, Option<SortBuffer>);

#[derive(Clone)]
pub(super) struct Spiller {
    task: TaskContext,
    runs_started: Arc<AtomicU32>,
    /// Whether spills pass through the combiner, which a fold ahead of the sort makes needless.
    pub combines: bool,
}

impl Spiller {
    pub fn new(task: TaskContext) -> Spiller {
        let combines = task.plan().reduce.as_ref().is_some_and(|phase| phase.combiner.is_some());
        Spiller { task, runs_started: Arc::default(), combines }
    }

    pub fn task(&self) -> &TaskContext {
        &self.task
    }

    pub fn phase(&self) -> &ReducePhase {
        self.task.plan().reduce.as_ref().expect("only a job with reducers sorts")
    }

    pub fn combiner(&self) -> Result<Option<Box<dyn ReduceOperator>>, Failure> {
        let name = self.phase().combiner.as_deref();
        name.map(|name| self.task.job.registry.reducer(name, &self.task)).transpose()
    }

    pub fn new_buffer(&self, bytes: usize) -> Result<SortBuffer, Failure> {
        let new = || SortBuffer::new(bytes, self.phase().reducers, self.phase().order.clone());
        Ok(self.task.job.spare_buffers.take(bytes).map_or_else(new, Ok)?)
    }

    pub fn start_run(&self, expected_bytes: usize) -> RunWriter {
        let number = self.runs_started.fetch_add(1, Relaxed);
        let store = self.task.job.shuffle.create_store(self.task.attempt, number, expected_bytes);
        RunWriter::new(store, self.phase().compress)
    }

    pub fn finish_run(&self, run: RunWriter) -> Result<Run, Failure> {
        let run = run.finish()?;
        let spilled = if run.store().is_in_memory() { 0 } else { run.records() };
        self.task.reporter.count(Counter::SpilledRecords, spilled);
        self.task.reporter.tick()?;
        Ok(run)
    }

    pub fn spill(&self, buffer: SortBuffer) -> Result<Spilled, Failure> {
        self.spill_through(
            buffer,
            self.combines.then_some(|sorted: &_, run| self.combine(sorted, run)),
        )
    }

    /// `combine`, if there is one, writes what is to stand for the sorted records.
    pub fn spill_through(
        &self,
        buffer: SortBuffer,
        combine: Option<impl FnOnce(&SortedBuffer, RunWriter) -> Result<RunWriter, Failure>>,
    ) -> Result<Spilled, Failure> {
        let started = Instant::now();
        let sorted = buffer.sort();
        let mut run = self.start_run(sorted.run_bytes());
        match combine {
            Some(combine) => run = combine(&sorted, run)?,
            None => sorted.write_to(&mut run)?,
        }
        let run = self.finish_run(run)?;
        self.task.reporter.update(|report| report.times.sort += started.elapsed());
        Ok((run, sorted.recycle()))
    }

    /// As in Hadoop, what the combiner emits is neither sorted nor partitioned again.
    fn combine(&self, sorted: &SortedBuffer, run: RunWriter) -> Result<RunWriter, Failure> {
        let reporter = self.task.reporter.clone();
        let mut out = Emitter::new(Sink::Run(run), Counter::CombineOutputRecords, reporter);
        for (partition, records) in sorted.partitions() {
            let (Some(mut combiner), Sink::Run(run)) = (self.combiner()?, out.sink()) else {
                unreachable!("there is a combiner, and it writes a run");
            };
            run.start_partition(partition)?;
            let types = &self.phase().types;
            if let Some((role, emitted, mapped)) = mismatch(&combiner.output_types(types), types) {
                return Err(Failure::bad_job(format!(
                    "wrong {role} class: the combiner emits {emitted}, but the mapper {mapped}"
                )));
            }
            let mut input = ReduceInput::new(records, Role::Combiner, &self.task, self.phase());
            combiner.run(&mut input, &mut out)?;
            input.finish()?;
        }
        let Sink::Run(run) = out.into_sink()? else { unreachable!("the sink is a run") };
        Ok(run)
    }

    /// A record that is larger than the sort buffer is a run by itself.
    pub fn spill_alone(&self, partition: u32, key: &[u8], value: &[u8]) -> Result<Run, Failure> {
        let mut run = self.start_run(key.len() + value.len() + 64);
        run.start_partition(partition)?;
        run.push(key, value)?;
        self.finish_run(run)
    }
}
