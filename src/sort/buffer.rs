//! The sort buffer: records in the order emitted, and an entry for each that is sorted instead.
//!
//! ```text
//! | record | record | record | ->     free     <- | entry | entry | entry |
//! ```
//! Both grow in one region, so the buffer's size is exact whatever the size of the records. Unless
//! keys are their own normal form, each record is followed by that form and its length.

use std::ops::Range;
use std::sync::Arc;

use super::entry::{self, Entry};
use super::frame::{self, Frame, MAX_HEADER};
use super::memory::{Region, prefetch};
use super::merge::BlockSource;
use super::{Error, KeyOrder, MAX_PARTITIONS, Merger, RunWriter, block};

const ENTRY_BYTES: usize = size_of::<Entry>();

/// With more, the sort and the copy that follows miss the cache more than they save in merging.
const MAX_ENTRIES: usize = 3 << 19;

/// Runs of undecided entries up to this long are cheaper to compare than to give new prefixes.
const SHORT_RUN: usize = 8;

/// How many records ahead of the one being copied are asked for from memory.
const LOOK_AHEAD: usize = 24;

pub struct SortBuffer {
    region: Region,
    order: KeyOrder,
    partition_bits: u32,
    /// Records fill the region up to here.
    records_end: usize,
    /// Entries fill the region from here.
    entries_start: usize,
    scratch: Vec<u8>,
}

impl SortBuffer {
    /// # Panics
    /// If `bytes` does not fit 32 bits, or there are more than [`MAX_PARTITIONS`].
    pub fn new(bytes: usize, partitions: u32, order: KeyOrder) -> Result<SortBuffer, Error> {
        assert!(u32::try_from(bytes).is_ok() && partitions <= MAX_PARTITIONS);
        let region = Region::new(bytes.next_multiple_of(ENTRY_BYTES))?;
        Ok(SortBuffer {
            entries_start: region.len(),
            region,
            order,
            partition_bits: partitions.next_power_of_two().trailing_zeros(),
            records_end: 0,
            scratch: Vec::new(),
        })
    }

    /// Adds a record, or returns false if there is no room for it.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> bool {
        self.push_repeated(partition, key, value, 0)
    }

    /// As [`push`](Self::push), for a record that stands for `repeats` more.
    #[inline(always)]
    #[must_use]
    pub fn push_repeated(
        &mut self,
        partition: u32,
        key: &[u8],
        value: &[u8],
        repeats: usize,
    ) -> bool {
        let normal = self.order.normalize(key, &mut self.scratch);
        let extra = if self.order.is_bytes() { 0 } else { MAX_HEADER + normal.len() };
        let needed = MAX_HEADER + key.len() + value.len() + extra + ENTRY_BYTES;
        let is_crowded = self.region.len() - self.entries_start == MAX_ENTRIES * ENTRY_BYTES;
        if needed > self.entries_start - self.records_end || is_crowded {
            return false;
        }
        let (bytes, position) = (&mut self.region[..], self.records_end);
        let frame = Frame::write(bytes, position, key, value, repeats);
        let mut normal_start = frame.key;
        self.records_end = frame.end;
        if extra > 0 {
            normal_start = frame::write_length(bytes, frame.end, normal.len());
            self.records_end = normal_start + normal.len();
            bytes[normal_start..self.records_end].copy_from_slice(normal);
        }
        let partition = (u64::from(partition) << 32) << (32 - self.partition_bits);
        let entry = u128::from(partition) << 64
            | entry::prefix(&bytes[normal_start..], normal.len(), self.partition_bits)
            | position as u128;
        self.entries_start -= ENTRY_BYTES;
        bytes[self.entries_start..][..ENTRY_BYTES].copy_from_slice(&entry.to_ne_bytes());
        true
    }

    /// Whether so many records, with so many bytes of keys and values, are sure to fit in byte order.
    pub fn has_room_for(&self, records: usize, bytes: usize) -> bool {
        (self.region.len() - self.entries_start) / ENTRY_BYTES + records <= MAX_ENTRIES
            && bytes + records * (MAX_HEADER + ENTRY_BYTES) <= self.entries_start - self.records_end
    }

    /// Whether [`new`](Self::new) would make one just as large for `bytes`.
    pub fn has_size(&self, bytes: usize) -> bool {
        self.region.len() == bytes.next_multiple_of(ENTRY_BYTES)
    }

    pub fn is_empty(&self) -> bool {
        self.records_end == 0
    }

    /// Sorts by partition, then key, then the order in which records were pushed.
    pub fn sort(mut self) -> SortedBuffer {
        let (records, entries) = self.region.split_at_mut(self.entries_start);
        let entries: &mut [Entry] = bytemuck::cast_slice_mut(entries);
        let keys = NormalKeys { records, are_keys: self.order.is_bytes() };
        // What every key starts with, as URLs and timestamps do, would only waste the entries' room.
        let any_is_cut = entries.iter().any(|&entry| entry::undecided(entry, entry));
        let shared = if any_is_cut { keys.shared_len(entries, 0) } else { 0 };
        match shared {
            0 => entries.sort_unstable(),
            _ => keys.sort_from(entries, shared, self.partition_bits),
        }

        let partition_of =
            |entry: Entry| (((entry >> 96) as u64) >> (32 - self.partition_bits)) as u32;
        let mut partitions = Vec::new();
        let mut start = 0;
        while let Some(&first) = entries.get(start) {
            let partition = partition_of(first);
            let len = entries[start..].partition_point(|&entry| partition_of(entry) == partition);
            partitions.push((partition, start..start + len));
            start += len;
        }

        keys.settle_ties(entries, shared + entry::width(self.partition_bits));
        SortedBuffer { buffer: Arc::new(self), partitions }
    }

    /// Visits the records of the entries in `range` until `visit` returns false.
    #[inline]
    fn gather<E>(
        &self,
        range: &mut Range<usize>,
        mut visit: impl FnMut(&[u8]) -> Result<bool, E>,
    ) -> Result<(), E> {
        let (records, entries) = self.region.split_at(self.entries_start);
        let entries: &[Entry] = bytemuck::cast_slice(entries);
        for index in range {
            if let Some(&ahead) = entries.get(index + LOOK_AHEAD) {
                for line in 0..3 {
                    prefetch(records, entry::tie_breaker(ahead) + 56 * line);
                }
            }
            let start = entry::tie_breaker(entries[index]);
            if !visit(&records[start..Frame::read(records, start).end])? {
                break;
            }
        }
        Ok(())
    }
}

/// Finds the normal key of an entry's record.
struct NormalKeys<'a> {
    records: &'a [u8],
    are_keys: bool,
}

impl NormalKeys<'_> {
    #[inline]
    fn range(&self, entry: Entry) -> Range<usize> {
        let frame = Frame::read(self.records, entry::tie_breaker(entry));
        if self.are_keys {
            return frame.key..frame.value;
        }
        let (len, start) = frame::read_length(self.records, frame.end);
        start..start + len
    }

    #[inline]
    fn rest(&self, entry: Entry, depth: usize) -> &[u8] {
        &self.records[self.range(entry)][depth..]
    }

    /// Orders each run of sorted entries whose keys agree in their first `depth` bytes and go on.
    /// A long run skips what all its keys share and is sorted again on the bytes that follow, so
    /// keys with long common prefixes are still sorted as integers.
    fn settle_ties(&self, entries: &mut [Entry], depth: usize) {
        let mut unsettled = vec![(0..entries.len(), depth)];
        while let Some((range, depth)) = unsettled.pop() {
            let mut start = range.start;
            for run in entries[range].chunk_by_mut(|&a, &b| entry::undecided(a, b)) {
                if run.len() > SHORT_RUN {
                    let depth = depth + self.shared_len(run, depth);
                    self.sort_from(run, depth, 0);
                    unsettled.push((start..start + run.len(), depth + entry::width(0)));
                } else if run.len() > 1 {
                    run.sort_unstable_by_key(|&entry| (self.rest(entry, depth), entry));
                }
                start += run.len();
            }
        }
    }

    fn shared_len(&self, run: &[Entry], depth: usize) -> usize {
        let mut shared = self.rest(run[0], depth);
        for &entry in &run[1..] {
            let key = self.rest(entry, depth);
            if !key.starts_with(shared) {
                shared = &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()];
            }
            if shared.is_empty() {
                break;
            }
        }
        shared.len()
    }

    /// Sorts by the top `partition_bits` of each entry, then by the key's bytes from `depth` on.
    fn sort_from(&self, run: &mut [Entry], depth: usize, partition_bits: u32) {
        let kept = !(Entry::MAX >> partition_bits) | Entry::from(u32::MAX);
        for index in 0..run.len() {
            if let Some(&ahead) = run.get(index + LOOK_AHEAD) {
                prefetch(self.records, entry::tie_breaker(ahead));
            }
            let key = self.range(run[index]);
            let rest = &self.records[key.start + depth..];
            run[index] = run[index] & kept | entry::prefix(rest, key.len() - depth, partition_bits);
        }
        run.sort_unstable();
    }
}

pub struct SortedBuffer {
    buffer: Arc<SortBuffer>,
    partitions: Vec<(u32, Range<usize>)>,
}

impl SortedBuffer {
    /// At least the size of the run that [`write_to`](Self::write_to) makes.
    pub fn run_bytes(&self) -> usize {
        block::stored_bound(self.buffer.records_end, self.partitions.len())
    }

    pub fn write_to(&self, run: &mut RunWriter) -> Result<(), Error> {
        for (partition, entries) in &self.partitions {
            run.start_partition(*partition)?;
            self.buffer
                .gather(&mut entries.clone(), |record| run.push_framed(record).map(|()| true))?;
        }
        Ok(())
    }

    /// The records of each partition that has any, for a combiner.
    pub fn partitions(&self) -> impl Iterator<Item = (u32, Merger)> {
        self.partitions.iter().map(|(partition, entries)| {
            let source = Gather { buffer: self.buffer.clone(), entries: entries.clone() };
            (*partition, Merger::of_sources([Box::new(source) as _], self.buffer.order.clone()))
        })
    }

    /// The emptied buffer, unless one of its partitions is still being read.
    pub fn recycle(self) -> Option<SortBuffer> {
        let mut buffer = Arc::into_inner(self.buffer)?;
        buffer.records_end = 0;
        buffer.entries_start = buffer.region.len();
        Some(buffer)
    }
}

struct Gather {
    buffer: Arc<SortBuffer>,
    entries: Range<usize>,
}

impl BlockSource for Gather {
    fn next_block(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Range<usize>>, Error> {
        bytes.clear();
        self.buffer.gather::<Error>(&mut self.entries, |record| {
            bytes.extend_from_slice(record);
            Ok(bytes.len() < block::TARGET_BYTES)
        })?;
        Ok((!bytes.is_empty()).then_some(0..bytes.len()))
    }
}
