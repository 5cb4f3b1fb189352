//! The output formats over SequenceFiles: plain, as binary, and MapFile.

use std::io::{self, Write};

use super::writer::{PartFile, RecordWriter, write_failure};
use crate::format::sequence::{self, DEFAULT_BLOCK_BYTES, Header};
use crate::format::spare::InOrder;
use crate::format::{Batch, BatchBuffer, invalid_data, map_file};
use crate::fs::{FileSystems, Path};
use crate::job::Failure;
use crate::sort::KeyOrder;

pub(super) fn create(
    mut file: PartFile,
    header: Header,
    block_bytes: usize,
) -> Result<Box<dyn RecordWriter>, Failure> {
    let path = file.path.clone();
    let failure = |error| write_failure(&path, error);
    // Several blocks that are much larger than usual would not fit in memory at once.
    if header.compression.codec().is_none() || block_bytes > 2 * DEFAULT_BLOCK_BYTES {
        let writer = sequence::Writer::new(file, &header, block_bytes).map_err(failure)?;
        return Ok(Box::new(SequenceWriter { path, writer }));
    }
    file.write_all(&header.to_bytes()).map_err(failure)?;
    let (records, encoded) = Default::default();
    Ok(Box::new(RunsWriter { file, header, block_bytes, records, bytes: 0, encoded }))
}

struct SequenceWriter {
    path: Path,
    writer: sequence::Writer<PartFile>,
}

impl RecordWriter for SequenceWriter {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        self.writer.write(batch).map_err(|error| write_failure(&self.path, error))
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        self.writer.finish().map_err(|error| write_failure(&self.path, error))?.close()
    }
}

/// Compresses runs of records on spare cores. A run of the usual size is one block.
struct RunsWriter {
    file: PartFile,
    header: Header,
    block_bytes: usize,
    records: BatchBuffer,
    /// The serialised size of `records`.
    bytes: usize,
    encoded: InOrder<io::Result<Vec<u8>>>,
}

impl RunsWriter {
    /// Bounds the memory of a run of tiny records.
    const MAX_RECORDS: usize = 1 << 18;
    const MAX_BYTES: usize = 3 * DEFAULT_BLOCK_BYTES;

    fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let types = &self.header.types;
        self.bytes += types.key.serialized_len(key.len()) + types.value.serialized_len(value.len());
        self.records.push(key, value);
        if self.bytes >= self.block_bytes.max(DEFAULT_BLOCK_BYTES)
            || self.records.batch().len() == Self::MAX_RECORDS
        {
            // A large record is the only one in memory.
            let next = if self.bytes > Self::MAX_BYTES { InOrder::pop } else { InOrder::pop_due };
            self.end_run()?;
            while let Some(frames) = next(&mut self.encoded) {
                self.file.write_all(&frames?)?;
            }
        }
        Ok(())
    }

    fn end_run(&mut self) -> io::Result<()> {
        let mut encoder = sequence::Encoder::new(&self.header, self.block_bytes)?;
        let (records, mut frames) = (std::mem::take(&mut self.records), Vec::new());
        self.bytes = 0;
        self.encoded.push(move || {
            // This makes the run begin with a sync.
            encoder.end_run(&mut frames)?;
            records
                .batch()
                .iter()
                .try_for_each(|(key, value)| encoder.push(key, value, &mut frames))?;
            encoder.end_run(&mut frames).map(|()| frames)
        })
    }

    fn finish(&mut self) -> io::Result<()> {
        self.end_run()?;
        std::iter::from_fn(|| self.encoded.pop()).try_for_each(|it| self.file.write_all(&it?))
    }
}

impl RecordWriter for RunsWriter {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        let result = batch.iter().try_for_each(|(key, value)| self.append(key, value));
        result.map_err(|error| write_failure(&self.file.path, error))
    }

    fn close(mut self: Box<Self>) -> Result<u64, Failure> {
        self.finish().map_err(|error| write_failure(&self.file.path, error))?;
        self.file.close()
    }
}

pub(super) struct MapFileWriter {
    dir: Path,
    writer: map_file::Writer<PartFile>,
    order: KeyOrder,
    /// The normal form of the previous key. No form sorts before the empty one.
    previous: Vec<u8>,
    scratch: Vec<u8>,
}

impl MapFileWriter {
    pub(super) fn create(
        dir: &Path,
        header: &Header,
        block_bytes: usize,
        index_interval: u64,
        file_systems: &FileSystems,
    ) -> Result<Self, Failure> {
        let order = KeyOrder::natural(&header.types.key).map_err(Failure::unsupported)?;
        let data = PartFile::create(dir.join(map_file::DATA), file_systems)?;
        let index = PartFile::create(dir.join(map_file::INDEX), file_systems)?;
        let writer = map_file::Writer::new(data, index, header, block_bytes, index_interval)
            .map_err(|error| write_failure(dir, error))?;
        Ok(Self { dir: dir.clone(), writer, order, previous: Vec::new(), scratch: Vec::new() })
    }

    fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let normal = self.order.normalize(key, &mut self.scratch);
        if normal < &self.previous[..] {
            return Err(invalid_data("key out of order: a MapFile's keys must not descend"));
        }
        normal.clone_into(&mut self.previous);
        self.writer.append(key, value)
    }
}

impl RecordWriter for MapFileWriter {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        let result = batch.iter().try_for_each(|(key, value)| self.append(key, value));
        result.map_err(|error| write_failure(&self.dir, error))
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        let (data, index) =
            self.writer.finish().map_err(|error| write_failure(&self.dir, error))?;
        Ok(data.close()? + index.close()?)
    }
}
