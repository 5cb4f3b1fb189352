//! The part of a file that is in memory.

use std::io::{self, Read};

use super::Fault;
use super::frame::{Frame, Framing, NoFrame, SYNC_LEN};

/// What is read at once: enough to hide the call, little enough to stay in the cache.
pub(super) const STEP_BYTES: usize = 256 << 10;

pub(super) struct Window<R> {
    pub(super) input: R,
    pub(super) framing: Framing,
    /// Initialised throughout, so that reads need not clear it. `start..end` is unconsumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The position in the file of `buffer[start]`.
    offset: u64,
    is_drained: bool,
}

impl<R: Read> Window<R> {
    pub(super) fn new(input: R, framing: Framing, offset: u64) -> Self {
        Self { input, framing, buffer: Vec::new(), start: 0, end: 0, offset, is_drained: false }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..self.end]
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
    }

    /// Consumes `len` bytes and returns them.
    pub(super) fn take(&mut self, len: usize) -> &[u8] {
        self.consume(len);
        &self.buffer[self.start - len..self.start]
    }

    /// Consumes `len` bytes by trading buffers with the caller, and returns where in `buffer` they
    /// begin. Only the bytes after them are copied.
    pub(super) fn hand_over(&mut self, len: usize, buffer: &mut Vec<u8>) -> usize {
        let start = self.start;
        self.consume(len);
        let rest = self.end - self.start;
        if buffer.len() < rest {
            buffer.resize(rest, 0);
        }
        buffer[..rest].copy_from_slice(self.bytes());
        std::mem::swap(buffer, &mut self.buffer);
        (self.start, self.end) = (0, rest);
        start
    }

    /// Reads until `len` bytes are unconsumed, and says whether the file had that many.
    pub(super) fn fill(&mut self, len: usize) -> io::Result<bool> {
        while self.end - self.start < len && !self.is_drained {
            if self.start >= self.end - self.start {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            // Memory follows the bytes that arrive, never a length that the file merely claims.
            let wanted = (self.start + len).min(self.end + self.end.max(STEP_BYTES / 16));
            if self.buffer.len() < wanted {
                self.buffer.resize(wanted, 0);
            }
            let room = (self.start + len).min(self.buffer.len());
            match self.input.read(&mut self.buffer[self.end..room]) {
                Ok(0) => self.is_drained = true,
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.end - self.start >= len)
    }

    /// Reads the whole of the frame that begins `at` bytes in. `None` if the file ends just there.
    pub(super) fn frame(&mut self, at: usize) -> io::Result<Option<Frame>> {
        let noun = if self.framing.has_blocks { "block" } else { "record" };
        let problem = loop {
            let held = &self.bytes()[at..];
            match self.framing.parse(held) {
                Ok(frame) => return Ok(Some(frame)),
                Err(NoFrame::Damaged(problem)) => break problem.to_owned(),
                Err(NoFrame::Needs(_)) if self.is_drained && held.is_empty() => return Ok(None),
                // Without this, one damaged length could pull 2 GiB of the file into memory.
                Err(NoFrame::Needs(_))
                    if (held.len() > STEP_BYTES || self.is_drained)
                        && self.framing.find_sync(&held[1..]).is_some() =>
                {
                    break format!("a {noun}'s length runs over the next sync marker");
                }
                Err(NoFrame::Needs(_)) if self.is_drained => {
                    break format!("the file ends {} bytes into a {noun}", held.len());
                }
                Err(NoFrame::Needs(len)) => {
                    let len = len.min(2 * held.len() + STEP_BYTES);
                    self.fill(at + len + SYNC_LEN)?;
                }
            }
        };
        Err(Fault::new(self.offset + at as u64, problem).into())
    }
}
