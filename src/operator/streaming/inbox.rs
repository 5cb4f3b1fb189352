//! A buffer between a child's pipe and whatever parses it.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::time::{Duration, Instant};

use crate::format::MAX_FIELD_BYTES;

/// The size of our reads and writes. With the pipe's pages, it stays in the cache.
pub const CHUNK_BYTES: usize = 64 << 10;

/// A script that flushes every line would wake us for each, which costs both sides more than the
/// line does. So after a few short reads in a row, its pipe is left to fill for a moment.
const SHORT_READ_BYTES: usize = 2 << 10;
const SHORT_READS_BEFORE_REST: u32 = 4;
const REST: Duration = Duration::from_millis(1);

/// Bytes that have been read and not yet parsed.
#[derive(Default)]
pub struct Inbox {
    buffer: Vec<u8>,
    filled: usize,
    /// A long unfinished record is parsed again only when it has doubled, to keep the time linear.
    parse_at: usize,
    short_reads: u32,
    rests_until: Option<Instant>,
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
                self.short_reads = if count < SHORT_READ_BYTES { self.short_reads + 1 } else { 0 };
                if self.short_reads == SHORT_READS_BEFORE_REST {
                    (self.short_reads, self.rests_until) = (0, Some(Instant::now() + REST));
                }
                Ok(if count == CHUNK_BYTES { Arrival::Plenty } else { Arrival::Drained })
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Arrival::Drained),
            Err(error) => Err(error),
        }
    }

    /// How much longer the pipe is best left alone, if at all.
    pub fn rest(&mut self) -> Option<Duration> {
        let left = self.rests_until?.checked_duration_since(Instant::now());
        self.rests_until = left.and(self.rests_until);
        left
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
