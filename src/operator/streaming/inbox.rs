//! A buffer between a child's pipe and whatever parses it.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::time::Instant;

use super::pace::Pace;
use crate::format::MAX_FIELD_BYTES;

/// The size of our reads and writes. With the pipe's pages, it stays in the cache.
pub const CHUNK_BYTES: usize = 64 << 10;

/// Bytes that have been read and not yet parsed.
#[derive(Default)]
pub struct Inbox {
    buffer: Vec<u8>,
    filled: usize,
    /// A long unfinished record is parsed again only when it has doubled, to keep the time linear.
    parse_at: usize,
    pub pace: Pace,
}

/// What one read from a pipe gave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// A whole chunk, so more is probably waiting.
    Plenty,
    /// All that there is for now.
    Drained,
    End,
}

impl Inbox {
    /// Reads once without blocking, and closes the pipe at its end.
    pub fn fill(&mut self, pipe: &mut Option<PipeReader>) -> io::Result<Arrival> {
        let Some(reader) = pipe else { return Ok(Arrival::End) };
        if self.filled > MAX_FIELD_BYTES {
            return Err(io::Error::other("it holds a record of more than 2 GiB"));
        }
        let end = self.filled + CHUNK_BYTES;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        match reader.read(&mut self.buffer[self.filled..end]) {
            Ok(0) => {
                *pipe = None;
                Ok(Arrival::End)
            }
            Ok(count) => {
                self.filled += count;
                self.pace.moved(count, Instant::now());
                Ok(if count == CHUNK_BYTES { Arrival::Plenty } else { Arrival::Drained })
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Arrival::Drained),
            Err(error) => Err(error),
        }
    }

    /// Lends the bytes to `parse`, which returns how many it has used.
    pub fn consume<E>(
        &mut self,
        at_end: bool,
        parse: impl FnOnce(&[u8]) -> Result<usize, E>,
    ) -> Result<(), E> {
        if self.filled < self.parse_at && !at_end {
            return Ok(());
        }
        let used = parse(&self.buffer[..self.filled])?;
        if used > 0 {
            self.buffer.copy_within(used..self.filled, 0);
            self.filled -= used;
        }
        // The step is bounded, since the short records that follow a long one wait here too.
        let step = if self.filled > CHUNK_BYTES { self.filled.min(32 << 20) } else { 0 };
        self.parse_at = (self.filled + step).min(MAX_FIELD_BYTES);
        Ok(())
    }
}
