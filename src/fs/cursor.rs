//! Makes a [`FileReader`] of anything that can read at a position.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::{FileReader, Result};

/// What is fetched past the caller's range at first: enough for most last lines.
const MIN_OVERRUN_BYTES: u64 = 16 << 10;

/// A file whose length is fixed.
pub(super) trait Source: Send {
    fn len(&self) -> u64;

    /// Reads at least one byte at `wanted.start`, and may fetch up to `wanted.end` for later calls.
    /// Neither `wanted` nor `buf` is empty, or reaches past the file's end.
    fn read_at(&mut self, wanted: Range<u64>, buf: &mut [u8]) -> Result<usize>;
}

/// Opens `source` as [`FileSystem::open_range`](super::FileSystem::open_range) does.
pub(super) fn open(source: impl Source + 'static, range: Range<u64>) -> Box<dyn FileReader> {
    Box::new(Cursor { source, position: range.start, expected_end: range.end })
}

struct Cursor<S> {
    source: S,
    position: u64,
    /// Where the caller expects to stop.
    expected_end: u64,
}

impl<S: Source> Read for Cursor<S> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let room = self.file_len().saturating_sub(self.position).min(buf.len() as u64) as usize;
        if room == 0 {
            return Ok(0);
        }
        // Past the expected end, each fetch doubles the overrun.
        let overrun = self.position.saturating_sub(self.expected_end).max(MIN_OVERRUN_BYTES);
        let end = self.position.max(self.expected_end).saturating_add(overrun).min(self.file_len());
        let len = self.source.read_at(self.position..end, &mut buf[..room])?;
        self.position += len as u64;
        Ok(len)
    }
}

impl<S: Source> Seek for Cursor<S> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
            SeekFrom::End(delta) => self.file_len().checked_add_signed(delta),
        };
        let invalid =
            || io::Error::new(io::ErrorKind::InvalidInput, "seek before the file's start");
        self.position = position.ok_or_else(invalid)?;
        Ok(self.position)
    }
}

impl<S: Source> FileReader for Cursor<S> {
    fn file_len(&self) -> u64 {
        self.source.len()
    }
}

/// Copies as much of `from` as fits, and returns how much that was.
pub(super) fn copy_prefix(from: &[u8], to: &mut [u8]) -> usize {
    let len = from.len().min(to.len());
    to[..len].copy_from_slice(&from[..len]);
    len
}
