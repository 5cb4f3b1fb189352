//! Reading a file or one split of it, stopping at the first fault.

use std::io::{self, Read};
use std::ops::Range;

use super::frame::{Frame, Framing, SYNC_LEN};
use super::window::{STEP_BYTES, Window};
use super::{Decoder, Fault, Header};
use crate::format::Batch;

/// Some whole frames, still encoded.
#[derive(Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    /// What is yet to be decoded.
    rest: Range<usize>,
    /// The position of `rest` in the file.
    offset: u64,
    records: u64,
}

impl Chunk {
    /// How many records its frames claim.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// How many bytes are yet to be decoded.
    pub fn len(&self) -> usize {
        self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Decodes the next records. Those before a fault come first, then the fault.
    pub fn next_batch<'a>(&'a mut self, decoder: &'a mut Decoder) -> io::Result<Option<Batch<'a>>> {
        if self.is_empty() {
            return Ok(None);
        }
        let frames = &self.buffer[self.rest.clone()];
        let len = decoder.decode(frames).map_err(|problem| Fault::new(self.offset, problem))?;
        self.rest.start += len;
        self.offset += len as u64;
        Ok(Some(decoder.batch(frames)))
    }
}

/// Cuts a file into [`Chunk`]s without decompressing anything.
pub struct Chunks<R> {
    window: Window<R>,
    /// The first sync at or after this position ends the split.
    end: u64,
    state: State,
}

#[derive(PartialEq)]
enum State {
    BeforeSync,
    AtFrame,
    Done,
}

impl<R: Read> Chunks<R> {
    /// `input` stands at `split.start`, or at the header's end if that comes later.
    ///
    /// A split owns the records that follow each sync that begins in it. The header's end counts as
    /// a sync.
    pub fn new(header: &Header, input: R, split: Range<u64>) -> Self {
        let start = split.start.max(header.end);
        let state = match start {
            _ if start >= split.end => State::Done,
            _ if start == header.end => State::AtFrame,
            _ => State::BeforeSync,
        };
        Self { window: Window::new(input, Framing::of(header), start), end: split.end, state }
    }

    /// Where in the file the next chunk begins.
    pub fn position(&self) -> u64 {
        self.window.offset()
    }

    pub fn get_ref(&self) -> &R {
        &self.window.input
    }

    /// Refills `chunk`, reusing its memory. `false` at the end of the split.
    pub fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        if self.state == State::BeforeSync {
            self.state = self.seek_sync()?;
        }
        if self.state == State::Done {
            return Ok(false);
        }
        self.window.fill(STEP_BYTES)?;
        let (offset, framing) = (self.window.offset(), self.window.framing);
        let (mut len, mut records) = (0, 0);
        while len < STEP_BYTES {
            let frame = match framing.parse(&self.window.bytes()[len..]) {
                Ok(frame) => frame,
                Err(_) if self.is_past_split(len)? => break,
                Err(_) => match self.window.frame(len) {
                    Ok(Some(frame)) => frame,
                    Ok(None) => break,
                    // The next call meets the fault again, with nothing before it.
                    Err(error) if len > 0 && Fault::within(&error).is_some() => break,
                    Err(error) => return Err(error),
                },
            };
            if !matches!(frame, Frame::Record { .. }) && self.is_past_split(len)? {
                break;
            }
            len += frame.len();
            records += frame.records() as u64;
        }
        let start = self.window.hand_over(len, &mut chunk.buffer);
        (chunk.rest, chunk.offset, chunk.records) = (start..start + len, offset, records);
        if len == 0 {
            self.state = State::Done;
        }
        Ok(len > 0)
    }

    /// Whether a later split's sync begins `at` bytes into the window.
    fn is_past_split(&mut self, at: usize) -> io::Result<bool> {
        Ok(self.window.offset() + at as u64 >= self.end
            && self.window.fill(at + SYNC_LEN)?
            && self.window.framing.find_sync(&self.window.bytes()[at..at + SYNC_LEN]).is_some())
    }

    fn seek_sync(&mut self) -> io::Result<State> {
        while self.window.offset() < self.end {
            let has_more = self.window.fill(STEP_BYTES)?;
            if let Some(at) = self.window.framing.find_sync(self.window.bytes()) {
                self.window.consume(at);
                return Ok(State::AtFrame);
            } else if !has_more {
                break;
            }
            self.window.consume(STEP_BYTES - SYNC_LEN);
        }
        Ok(State::Done)
    }
}

/// Reads records in batches. It buffers its input itself.
pub struct Reader<R> {
    header: Header,
    chunks: Chunks<R>,
    chunk: Chunk,
    decoder: Decoder,
}

impl<R: Read> Reader<R> {
    /// Reads a whole file, from its first byte.
    pub fn new(mut input: R) -> io::Result<Self> {
        let header = Header::read(&mut input)?;
        Ok(Self::for_split(header, input, 0..u64::MAX))
    }

    /// Reads one split: see [`Chunks::new`] for where `input` must stand. Giving `header` a type of
    /// [`Other`](crate::format::WritableType::Other) yields that side in its serialised form.
    pub fn for_split(header: Header, input: R, split: Range<u64>) -> Self {
        let (chunks, decoder) = (Chunks::new(&header, input, split), Decoder::new(&header));
        Self { header, chunks, chunk: Chunk::default(), decoder }
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Where in the file the next batch begins.
    pub fn position(&self) -> u64 {
        self.chunks.position() - self.chunk.len() as u64
    }

    pub fn get_ref(&self) -> &R {
        self.chunks.get_ref()
    }

    /// The next records, which may be none. Those before a fault come first, then the fault.
    pub fn next_batch(&mut self) -> io::Result<Option<Batch<'_>>> {
        if self.chunk.is_empty() && !self.chunks.next(&mut self.chunk)? {
            return Ok(None);
        }
        self.chunk.next_batch(&mut self.decoder)
    }
}
