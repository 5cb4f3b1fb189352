//! The engine's part of an attempt whose loop runs in another process: sorting, and the shuffle.

pub use super::attempt::{fetch, run};
use super::buffers::MAX_BUFFER;
pub use super::merge::fetch_and_merge;
use super::merge::merge_if_many;
use super::spill::Spiller;
use super::{Finished, TaskContext, attempt, memory};
use crate::job::Failure;
use crate::sort::{Merger, Run, RunWriter, SortBuffer, SortedBuffer};

/// Reads one partition of a spill, and writes what is to stand for it.
pub type Combine<'a> = dyn FnMut(Merger, &mut RunWriter) -> Result<(), Failure> + 'a;

/// Map output that arrives with its partitions.
pub struct MapSorter {
    spiller: Spiller,
    buffer: Option<SortBuffer>,
    buffer_bytes: usize,
    runs: Vec<Run>,
}

impl MapSorter {
    pub fn new(task: &TaskContext, memory: usize) -> Result<MapSorter, Failure> {
        let buffer_bytes = memory::combiner_buffer(task.plan())?.unwrap_or(MAX_BUFFER).min(memory);
        let spiller = Spiller::new(task.clone());
        Ok(MapSorter { spiller, buffer: None, buffer_bytes, runs: Vec::new() })
    }

    /// Returns false if the record is not taken, and needs [`Self::spill_and_push`].
    #[inline(always)]
    #[must_use]
    pub fn try_push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> bool {
        self.buffer.as_mut().is_some_and(|buffer| buffer.push(partition, key, value))
    }

    #[cold]
    pub fn spill_and_push(
        &mut self,
        (partition, key, value): (u32, &[u8], &[u8]),
        combine: Option<&mut Combine>,
    ) -> Result<(), Failure> {
        self.spill(combine)?;
        if self.buffer.is_none() {
            self.buffer = Some(self.spiller.new_buffer(self.buffer_bytes)?);
        }
        if !self.try_push(partition, key, value) {
            self.runs.push(self.spiller.spill_alone(partition, key, value)?);
        }
        Ok(())
    }

    pub fn spill(&mut self, combine: Option<&mut Combine>) -> Result<(), Failure> {
        let Some(buffer) = self.buffer.take_if(|buffer| !buffer.is_empty()) else { return Ok(()) };
        let combine = combine.map(|combine| {
            |sorted: &SortedBuffer, mut run: RunWriter| {
                for (partition, records) in sorted.partitions() {
                    run.start_partition(partition)?;
                    combine(records, &mut run)?;
                }
                Ok(run)
            }
        });
        let (run, emptied) = self.spiller.spill_through(buffer, combine)?;
        self.runs.push(run);
        self.buffer = emptied;
        Ok(())
    }

    /// Publishes what has been spilled.
    pub fn publish(mut self) -> Result<Finished, Failure> {
        self.spiller.task().job.spare_buffers.give(self.buffer.take());
        attempt::publish(self.spiller.task(), merge_if_many(&self.spiller, self.runs)?)
    }
}

/// Publishes map output that is in order already, and that `write` copies into one run.
pub fn publish_sorted(
    task: &TaskContext,
    expected_bytes: usize,
    write: impl FnOnce(&mut RunWriter) -> Result<(), Failure>,
) -> Result<Finished, Failure> {
    let spiller = Spiller::new(task.clone());
    let mut run = spiller.start_run(expected_bytes);
    write(&mut run)?;
    let run = run.finish()?;
    let output = task.job.shuffle.publish(task.attempt, vec![run], task.plan().reducers())?;
    Ok(Finished { map_output: Some(output), needs_commit: false })
}
