//! Map output on its way to sorted runs: folded if it can be, partitioned, buffered and spilled.

use std::thread::{self, JoinHandle};

use super::partition::Partition;
use super::spill::{Spilled, Spiller};
use super::{TaskContext, memory};
use crate::format::RecordTypes;
use crate::job::{Counter, Failure, ReducePhase};
use crate::sort::{Drained, Fold, FoldTable, Run, SortBuffer};

/// Past this, a sort buffer misses the cache more than it saves in merging.
pub(super) const MAX_BUFFER: usize = 160 << 20;

pub(super) struct Collector {
    table: Option<FoldTable>,
    buffers: Buffers,
    types: RecordTypes,
    payload_bytes: u64,
    /// What Hadoop's count of output bytes adds to the payloads, beyond its share per record.
    long_prefix_bytes: u64,
    records: u64,
}

/// One buffer fills while, if memory allows, the one before it is spilled on another thread.
struct Buffers {
    partition: Partition,
    filling: Option<SortBuffer>,
    spilling: Option<JoinHandle<Result<Spilled, Failure>>>,
    in_background: bool,
    bytes: usize,
    spiller: Spiller,
    runs: Vec<Run>,
}

impl Collector {
    pub fn new(task: &TaskContext, phase: &ReducePhase) -> Result<Collector, Failure> {
        let mut spiller = Spiller::new(task.clone());
        let fold = spiller.combiner()?.and_then(|combiner| combiner.fold());
        let mut memory = task.job.task_memory;
        let table = fold.map(|fold| FoldTable::new(fold, memory / 3 * 2)).transpose()?;
        let mut fixed = memory::combiner_buffer(task.plan())?;
        if table.is_some() {
            (memory, fixed, spiller.combines) = (memory / 3, None, false);
        }
        let bytes = fixed.unwrap_or(MAX_BUFFER.min(memory / 2));
        let buffers = Buffers {
            partition: Partition::new(phase)?,
            filling: None,
            spilling: None,
            in_background: 2 * bytes <= memory,
            bytes,
            spiller,
            runs: Vec::new(),
        };
        let types = phase.types.clone();
        Ok(Collector { table, buffers, types, payload_bytes: 0, long_prefix_bytes: 0, records: 0 })
    }

    #[inline(always)]
    pub fn collect(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.records += 1;
        self.payload_bytes += (key.len() + value.len()) as u64;
        if key.len() | value.len() > i8::MAX as usize {
            let beyond_empty =
                self.serialized_len(key.len(), value.len()) - self.serialized_len(0, 0);
            self.long_prefix_bytes += beyond_empty - (key.len() + value.len()) as u64;
        }
        match &mut self.table {
            Some(table) if key.len() <= FoldTable::MAX_KEY_BYTES => {
                let fold = table.fold();
                let amount = fold.decode(value).ok_or_else(|| unfoldable(fold, value))?;
                if table.add(key, amount)? { self.drain_table() } else { Ok(()) }
            }
            _ => self.buffers.push(key, value),
        }
    }

    pub fn partition(&mut self) -> &mut Partition {
        &mut self.buffers.partition
    }

    fn serialized_len(&self, key: usize, value: usize) -> u64 {
        (self.types.key.serialized_len(key) + self.types.value.serialized_len(value)) as u64
    }

    #[cold]
    fn drain_table(&mut self) -> Result<(), Failure> {
        // Keys that seldom repeat cost a probe each and save no sorting.
        if self.empty_table()?.is_some_and(|it| it.records < it.keys + it.keys / 4) {
            (self.table, self.buffers.spiller.combines) = (None, true);
        }
        Ok(())
    }

    fn empty_table(&mut self) -> Result<Option<Drained>, Failure> {
        let Some(table) = &mut self.table else { return Ok(None) };
        let drained = table.drain(|key, value| self.buffers.push(key, value))?;
        let reporter = &self.buffers.spiller.task().reporter;
        reporter.count(Counter::CombineInputRecords, drained.records);
        reporter.count(Counter::CombineOutputRecords, drained.keys);
        Ok(Some(drained))
    }

    /// The map's whole output, in the order in which equal keys must be merged.
    pub fn finish(mut self) -> Result<Vec<Run>, Failure> {
        self.empty_table()?;
        self.table = None;
        let prefix_bytes = self.records * self.serialized_len(0, 0) + self.long_prefix_bytes;
        let buffers = &mut self.buffers;
        let reporter = &buffers.spiller.task().reporter;
        reporter.count(Counter::MapOutputBytes, self.payload_bytes + prefix_bytes);
        let last = buffers.filling.take().filter(|buffer| !buffer.is_empty());
        let last = last.map(|buffer| buffers.spiller.spill(buffer));
        let earlier = buffers.await_spill()?;
        let (run, emptied) = last.transpose()?.unzip();
        buffers.runs.extend(run);
        buffers.spiller.task().job.spare_buffers.give(earlier.into_iter().chain(emptied.flatten()));
        buffers.spiller.merge_if_many(std::mem::take(&mut buffers.runs))
    }
}

impl Buffers {
    #[inline(never)]
    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        let partition = self.partition.of(key);
        if self.filling.as_mut().is_some_and(|buffer| buffer.push(partition, key, value)) {
            return Ok(());
        }
        self.push_to_next_buffer(partition, key, value)
    }

    #[cold]
    fn push_to_next_buffer(
        &mut self,
        partition: u32,
        key: &[u8],
        value: &[u8],
    ) -> Result<(), Failure> {
        let mut spare = self.await_spill()?;
        match self.filling.take() {
            Some(empty) if empty.is_empty() => spare = Some(empty),
            Some(full) if self.in_background => {
                let spiller = self.spiller.clone();
                let thread = thread::Builder::new().name("spill".into());
                let started = thread.spawn(move || spiller.spill(full));
                self.spilling = Some(started.map_err(|error| {
                    Failure::node(format!("cannot start a thread to spill map output: {error}"))
                })?);
            }
            Some(full) => {
                let (run, emptied) = self.spiller.spill(full)?;
                self.runs.push(run);
                spare = emptied;
            }
            None => {}
        }
        let buffer = spare.map_or_else(|| self.spiller.new_buffer(self.bytes), Ok)?;
        if !self.filling.insert(buffer).push(partition, key, value) {
            self.await_spill()?;
            self.runs.push(self.spiller.spill_alone(partition, key, value)?);
        }
        Ok(())
    }

    /// Returns the buffer that the spill has emptied.
    fn await_spill(&mut self) -> Result<Option<SortBuffer>, Failure> {
        let Some(spilling) = self.spilling.take() else { return Ok(None) };
        let (run, emptied) =
            spilling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.runs.push(run);
        Ok(emptied)
    }
}

impl Drop for Buffers {
    /// A failed attempt must not leave a spill behind, holding memory that the next one is given.
    fn drop(&mut self) {
        if let Some(spilling) = self.spilling.take() {
            let _ = spilling.join();
        }
    }
}

#[cold]
fn unfoldable(fold: Fold, value: &[u8]) -> Failure {
    Failure::user(format!("the combiner ({fold:?}) was given a value of {} bytes", value.len()))
}
