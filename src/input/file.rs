//! An input file, and its failures.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::listing::not_a_file;
use crate::fs::{self, FileReader, FileSystems, Path};
use crate::job::{Failure, FileRange};

/// Tells a fault of the file system from one of the file's content.
pub(super) fn read_failure(path: &Path, error: io::Error) -> Failure {
    match (fs::Error::inside(&error), error.kind()) {
        (Some(error), _) => error.clone().into(),
        (None, io::ErrorKind::Unsupported) => Failure::unsupported(format!("{path}: {error}")),
        (None, _) => Failure::bad_input(format!("{path}: {error}")),
    }
}

/// A count that stays within reach however deep in decoders its file ends up.
#[derive(Clone, Default)]
pub(super) struct ByteCount(Arc<AtomicU64>);

impl ByteCount {
    pub(super) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// A file that counts the bytes read from it.
pub(super) struct CountedFile {
    file: Box<dyn FileReader>,
    pub bytes_read: ByteCount,
}

impl CountedFile {
    /// Opens the file at the start of `range`.
    pub(super) fn open(
        range: &FileRange,
        file_systems: &FileSystems,
        bytes_read: ByteCount,
    ) -> Result<Self, Failure> {
        let path = &range.path;
        match file_systems.get(path)?.open_range(path, range.start..range.end()) {
            Ok(file) => Ok(Self { file, bytes_read }),
            Err(error) if error.kind() == fs::ErrorKind::IsADirectory => Err(not_a_file(path)),
            Err(error) => Err(error.into()),
        }
    }
}

impl Read for CountedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.bytes_read.0.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

impl Seek for CountedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
