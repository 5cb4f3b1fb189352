//! A map's sort buffers. One fills while, if memory allows, the one before is spilled on a thread.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::merge::merge_if_many;
use super::partition::Partition;
use super::spill::{Spilled, Spiller};
use super::{TaskContext, memory};
use crate::job::Failure;
use crate::sort::{Run, SortBuffer};

/// Past this, a sort buffer misses the cache more than it saves in merging.
pub(super) const MAX_BUFFER: usize = 160 << 20;

/// A table of this size or more always drains into a buffer twice as large.
const MIN_COUNTING_TABLE: usize = 1 << 20;

pub(super) struct Buffers {
    partition: Partition,
    filling: Option<SortBuffer>,
    spilling: Option<JoinHandle<Result<Spilled, Failure>>>,
    /// For all buffers together.
    memory: usize,
    /// The size of each, if a combiner's output may depend on it.
    fixed_bytes: Option<usize>,
    spiller: Spiller,
    runs: Vec<Run>,
}

impl Buffers {
    pub fn new(spiller: Spiller, partition: Partition) -> Result<Buffers, Failure> {
        Ok(Buffers {
            partition,
            filling: None,
            spilling: None,
            memory: spiller.task().job.task_memory,
            fixed_bytes: memory::combiner_buffer(spiller.task().plan())?,
            spiller,
            runs: Vec::new(),
        })
    }

    pub fn task(&self) -> &TaskContext {
        self.spiller.task()
    }

    pub fn partition(&mut self) -> &mut Partition {
        &mut self.partition
    }

    fn bytes_each(&self) -> usize {
        self.fixed_bytes.unwrap_or(MAX_BUFFER.min(self.memory / 2))
    }

    /// Before the first record: leaves the combiner's work to a table, and returns its memory.
    pub fn make_way_for_fold(&mut self) -> usize {
        (self.memory, self.fixed_bytes, self.spiller.combines) = (self.memory / 3, None, false);
        2 * self.memory
    }

    pub fn resume_combining(&mut self) {
        self.spiller.combines = true;
    }

    /// Before the first record: gives up memory for a table that counts, if there is enough.
    pub fn make_way_for_counts(&mut self) -> Option<usize> {
        let bytes = self.fixed_bytes.unwrap_or(self.memory / 2) / 3;
        (bytes >= MIN_COUNTING_TABLE).then(|| {
            self.memory -= bytes;
            self.fixed_bytes = self.fixed_bytes.map(|fixed| fixed - bytes);
            bytes
        })
    }

    #[inline(never)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.push_repeated(key, value, 0)
    }

    /// Adds a record that stands for `repeats` more.
    #[inline(always)]
    pub fn push_repeated(
        &mut self,
        key: &[u8],
        value: &[u8],
        repeats: usize,
    ) -> Result<(), Failure> {
        let partition = self.partition.of(key);
        let filling = self.filling.as_mut();
        if filling.is_some_and(|buffer| buffer.push_repeated(partition, key, value, repeats)) {
            return Ok(());
        }
        self.push_to_next_buffer(partition, key, value, repeats)
    }

    /// Spills now, if a spill might otherwise fall among so many records of so many bytes.
    pub fn keep_together(&mut self, records: usize, bytes: usize) -> Result<(), Failure> {
        if self.filling.as_ref().is_some_and(|buffer| !buffer.has_room_for(records, bytes)) {
            self.next_buffer()?;
        }
        Ok(())
    }

    #[cold]
    fn push_to_next_buffer(
        &mut self,
        partition: u32,
        key: &[u8],
        value: &[u8],
        repeats: usize,
    ) -> Result<(), Failure> {
        if !self.next_buffer()?.push_repeated(partition, key, value, repeats) {
            assert_eq!(repeats, 0, "only short records are counted");
            self.await_spill()?;
            self.runs.push(self.spiller.spill_alone(partition, key, value)?);
        }
        Ok(())
    }

    /// Spills the buffer that is filling, and puts an empty one in its place.
    fn next_buffer(&mut self) -> Result<&mut SortBuffer, Failure> {
        let mut spare = self.await_spill()?;
        match self.filling.take() {
            Some(empty) if empty.is_empty() => spare = Some(empty),
            Some(full) if 2 * self.bytes_each() <= self.memory => {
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
        let buffer = spare.map_or_else(|| self.spiller.new_buffer(self.bytes_each()), Ok)?;
        Ok(self.filling.insert(buffer))
    }

    /// Returns the buffer that the spill has emptied.
    fn await_spill(&mut self) -> Result<Option<SortBuffer>, Failure> {
        let Some(spilling) = self.spilling.take() else { return Ok(None) };
        let (run, emptied) =
            spilling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.runs.push(run);
        Ok(emptied)
    }

    /// All runs, in the order in which equal keys must be merged.
    pub fn finish(mut self) -> Result<Vec<Run>, Failure> {
        let last = self.filling.take().filter(|buffer| !buffer.is_empty());
        let last = last.map(|buffer| self.spiller.spill(buffer));
        let earlier = self.await_spill()?;
        let (run, emptied) = last.transpose()?.unzip();
        self.runs.extend(run);
        self.task().job.spare_buffers.give(earlier.into_iter().chain(emptied.flatten()));
        merge_if_many(&self.spiller, std::mem::take(&mut self.runs))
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

/// The emptied sort buffers of maps that have ended. The next map that takes one is spared the
/// kernel's clearing of its pages. They stand in the memory of those maps' slots, so whatever else
/// needs that memory releases them first.
#[derive(Default)]
pub struct SpareBuffers(Mutex<Vec<SortBuffer>>);

impl SpareBuffers {
    pub(super) fn take(&self, bytes: usize) -> Option<SortBuffer> {
        let buffer = self.all().pop()?;
        if !buffer.has_size(bytes) {
            // This map shares its memory out in another way, which leaves no room for them.
            self.release();
            return None;
        }
        Some(buffer)
    }

    pub(super) fn give(&self, buffers: impl IntoIterator<Item = SortBuffer>) {
        self.all().extend(buffers);
    }

    pub(super) fn release(&self) {
        let _dropped_outside_the_lock = std::mem::take(&mut *self.all());
    }

    fn all(&self) -> MutexGuard<'_, Vec<SortBuffer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
