//! A run: sorted records, one segment per partition, in one store.

use std::ops::Range;
use std::sync::Arc;

use super::block::{self, HEADER_BYTES, TARGET_BYTES};
use super::frame::{Frame, MAX_HEADER};
use super::merge::BlockSource;
use super::{Error, Store, StoreWriter};

/// Where a segment lies in its store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub offset: u64,
    pub len: u64,
    /// The memory that reading its largest block takes.
    pub footprint: u64,
}

#[derive(Debug)]
pub struct Run {
    store: Arc<Store>,
    /// Ascending, and only those with records, so that no table is maps × reducers large.
    extents: Vec<(u32, Extent)>,
    records: u64,
}

impl Run {
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    pub fn bytes(&self) -> u64 {
        self.extents.last().map_or(0, |(_, last)| last.offset + last.len)
    }

    /// `None` if the partition has no records here.
    pub fn segment(&self, partition: u32) -> Option<Segment> {
        let at = self.extents.binary_search_by_key(&partition, |&(partition, _)| partition).ok()?;
        let (store, extent) = (self.store.clone(), self.extents[at].1);
        Some(Segment { store, extent, origin: None, read_once: true })
    }

    /// The partitions that have a segment.
    pub fn partitions(&self) -> impl Iterator<Item = u32> {
        self.extents.iter().map(|&(partition, _)| partition)
    }
}

pub struct RunWriter {
    store: StoreWriter,
    stored: u64,
    /// Sealed blocks up to `block_start`, then the open block up to `end`, then spare room.
    pending: Vec<u8>,
    block_start: usize,
    end: usize,
    partition: u32,
    extents: Vec<(u32, Extent)>,
    records: u64,
    compression_scratch: Option<Vec<u8>>,
}

impl RunWriter {
    /// Starts in partition 0.
    pub fn new(store: StoreWriter, compress: bool) -> RunWriter {
        RunWriter {
            store,
            stored: 0,
            pending: Vec::new(),
            block_start: 0,
            end: HEADER_BYTES,
            partition: 0,
            extents: Vec::new(),
            records: 0,
            compression_scratch: compress.then(Vec::new),
        }
    }

    /// Partitions must ascend.
    pub fn start_partition(&mut self, partition: u32) -> Result<(), Error> {
        assert!(partition >= self.partition);
        self.seal_block()?;
        self.partition = partition;
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        self.push_repeated(key, value, 0)
    }

    /// Adds a record that stands for `repeats` more.
    #[inline]
    pub fn push_repeated(&mut self, key: &[u8], value: &[u8], repeats: usize) -> Result<(), Error> {
        self.make_room(MAX_HEADER + key.len() + value.len())?;
        self.end = Frame::write(&mut self.pending, self.end, key, value, repeats).end;
        self.count_record()
    }

    #[inline(always)]
    pub(super) fn push_framed(&mut self, record: &[u8]) -> Result<(), Error> {
        self.make_room(record.len())?;
        self.pending[self.end..][..record.len()].copy_from_slice(record);
        self.end += record.len();
        self.count_record()
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) -> Result<(), Error> {
        if self.end + bytes > self.pending.len() { self.grow(bytes) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<(), Error> {
        if u32::try_from(self.end + bytes).is_err() {
            return Err(Error::RecordTooLarge { bytes });
        }
        let len = self.end + bytes + self.pending.len().min(TARGET_BYTES);
        self.pending.reserve_exact(len - self.pending.len());
        self.pending.resize(len, 0);
        Ok(())
    }

    #[inline]
    fn count_record(&mut self) -> Result<(), Error> {
        self.records += 1;
        if self.end - self.block_start >= HEADER_BYTES + TARGET_BYTES {
            self.seal_block()?;
        }
        Ok(())
    }

    fn seal_block(&mut self) -> Result<(), Error> {
        let raw_len = self.end - self.block_start;
        if raw_len == HEADER_BYTES {
            return Ok(());
        }
        let block = &mut self.pending[self.block_start..self.end];
        let len = block::seal(block, self.compression_scratch.as_mut());
        let footprint = (if len < raw_len { len + raw_len } else { len }) as u64;
        match self.extents.last_mut() {
            Some((partition, extent)) if *partition == self.partition => {
                extent.len += len as u64;
                extent.footprint = extent.footprint.max(footprint);
            }
            _ => {
                let offset = self.stored + self.block_start as u64;
                self.extents.push((self.partition, Extent { offset, len: len as u64, footprint }));
            }
        }
        self.block_start += len;
        if self.block_start >= 2 * TARGET_BYTES {
            self.flush()?;
        }
        self.end = self.block_start + HEADER_BYTES;
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.store.append(&self.pending[..self.block_start])?;
        self.stored += self.block_start as u64;
        self.block_start = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run, Error> {
        self.seal_block()?;
        self.flush()?;
        let store = Arc::new(self.store.finish());
        Ok(Run { store, extents: self.extents, records: self.records })
    }
}

/// One partition of one run.
#[derive(Clone, Debug)]
pub struct Segment {
    pub store: Arc<Store>,
    pub extent: Extent,
    /// The caller's name for whoever wrote this, given back in [`Error::Read`].
    pub origin: Option<u64>,
    /// Whether its memory is given back as it is read. Reading it again is then an error.
    pub read_once: bool,
}

impl Segment {
    pub fn total_len(segments: &[Segment]) -> u64 {
        segments.iter().map(|segment| segment.extent.len).sum()
    }
}

pub(super) struct SegmentReader {
    segment: Segment,
    /// How much of the segment has been read.
    position: u64,
    /// The length of the block at `position`, if its header came with the block before.
    next_len: Option<usize>,
    scratch: Vec<u8>,
}

impl SegmentReader {
    pub fn new(segment: Segment) -> SegmentReader {
        SegmentReader { segment, position: 0, next_len: None, scratch: Vec::new() }
    }

    fn read_block(&mut self, bytes: &mut Vec<u8>) -> Result<Range<usize>, String> {
        let left = (self.segment.extent.len - self.position) as usize;
        let mut read = |len: usize| {
            bytes.reserve_exact(len.saturating_sub(bytes.len()));
            bytes.resize(len, 0);
            let offset = self.segment.extent.offset + self.position;
            self.segment.store.read_at(offset, bytes).map_err(|error| error.to_string())?;
            Ok::<_, String>(bytes.last_chunk::<HEADER_BYTES>().map(|header| block::len(header)))
        };
        let len = match self.next_len {
            Some(len) => Some(len),
            None => read(HEADER_BYTES.min(left))?,
        };
        let len = len
            .filter(|&len| len <= left && len as u64 <= self.segment.extent.footprint)
            .ok_or("impossible length")?;
        let following = read((len + HEADER_BYTES).min(left))?;
        self.next_len = following.filter(|_| len + HEADER_BYTES <= left);
        let records = block::open(bytes, len, &mut self.scratch)?;
        if self.segment.read_once {
            self.segment.store.release(self.segment.extent.offset + self.position, len);
        }
        self.position += len as u64;
        Ok(records)
    }
}

impl BlockSource for SegmentReader {
    fn next_block(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Range<usize>>, Error> {
        if self.position == self.segment.extent.len {
            return Ok(None);
        }
        self.read_block(bytes).map(Some).map_err(|cause| Error::Read {
            path: self.segment.store.path().to_owned(),
            offset: self.segment.extent.offset + self.position,
            origin: self.segment.origin,
            cause,
        })
    }
}
