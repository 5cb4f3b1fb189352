//! The output formats over SequenceFiles: plain, as binary, and MapFile.

use std::io;

use super::writer::{PartFile, RecordWriter, write_failure};
use crate::format::sequence::{self, Header};
use crate::format::{Batch, invalid_data, map_file};
use crate::fs::{FileSystems, Path};
use crate::job::Failure;
use crate::sort::KeyOrder;

pub(super) struct SequenceWriter {
    path: Path,
    writer: sequence::Writer<PartFile>,
}

impl SequenceWriter {
    pub(super) fn new(
        file: PartFile,
        header: &Header,
        block_bytes: usize,
    ) -> Result<Self, Failure> {
        let path = file.path.clone();
        let writer = sequence::Writer::new(file, header, block_bytes);
        Ok(Self { writer: writer.map_err(|error| write_failure(&path, error))?, path })
    }
}

impl RecordWriter for SequenceWriter {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        self.writer.write(batch).map_err(|error| write_failure(&self.path, error))
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        self.writer.finish().map_err(|error| write_failure(&self.path, error))?.close()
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
