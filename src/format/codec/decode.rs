//! Decompression, of streams and of whole buffers.

use std::io::{self, BufRead, Read};

use zstd::stream::raw::Operation;

use super::{Codec, blocks::BlockReader, lzop::LzopReader};
use crate::format::invalid_data;

/// What one step of zlib, gzip, bzip2 or zstd may produce: it stays in the cache.
const CHUNK_BYTES: usize = 128 << 10;

/// Decompresses whole buffers, keeping its state's memory from one to the next.
pub struct Decompressor {
    codec: Codec,
    framing: Framing,
    /// Holds the latest chunk at its start, and only ever grows.
    chunk: Vec<u8>,
}

enum Framing {
    Members(MemberReader),
    Blocks(BlockReader),
    Lzop(LzopReader),
}

impl Decompressor {
    pub fn new(codec: Codec) -> Self {
        let members = |state| Framing::Members(MemberReader { state, position: Position::Start });
        let framing = match codec {
            Codec::Zlib => members(MemberState::Zlib(flate2::Decompress::new(true))),
            Codec::Gzip => members(MemberState::Gzip(flate2::Decompress::new_gzip(15))),
            Codec::Bzip2 => members(MemberState::Bzip2(bzip2::Decompress::new(false))),
            Codec::Zstd => members(MemberState::Zstd(
                zstd::stream::raw::Decoder::new().expect("a decoder without a dictionary"),
            )),
            Codec::Snappy | Codec::Lz4 | Codec::Lzo => Framing::Blocks(BlockReader::new(codec)),
            Codec::Lzop => Framing::Lzop(LzopReader::default()),
        };
        Self { codec, framing, chunk: Vec::new() }
    }

    /// Appends to `out` the content of `input`, a complete stream, unless it is longer than
    /// `limit`. Memory grows with the content, never with a length that `input` merely claims.
    pub fn decompress(
        &mut self,
        mut input: &[u8],
        out: &mut Vec<u8>,
        limit: usize,
    ) -> io::Result<()> {
        let start = out.len();
        let result = loop {
            match self.next_chunk(&mut input) {
                Ok(0) => break Ok(()),
                Ok(len) if out.len() - start + len > limit => {
                    break Err(invalid_data(format!(
                        "{} data expands past {limit} bytes",
                        self.codec
                    )));
                }
                Ok(len) => out.extend_from_slice(&self.chunk[..len]),
                Err(error) => break Err(error),
            }
        };
        if result.is_err() {
            *self = Self::new(self.codec);
        }
        result
    }

    /// Fills the start of `self.chunk` and returns how much of it: 0 at the end of `input`.
    fn next_chunk(&mut self, input: &mut dyn BufRead) -> io::Result<usize> {
        let result = match &mut self.framing {
            Framing::Members(reader) => reader.next_chunk(input, &mut self.chunk),
            Framing::Blocks(reader) => reader.next_chunk(input, &mut self.chunk),
            Framing::Lzop(reader) => reader.next_chunk(input, &mut self.chunk),
        };
        result.map_err(|fault| match fault {
            Fault::Read(error) => error,
            Fault::Cut => invalid_data(format!("{} data is cut short", self.codec)),
            Fault::Damaged(why) => invalid_data(format!("{} data is damaged: {why}", self.codec)),
        })
    }
}

/// Decompresses a file. Concatenated streams read as one; a cut one is an error.
pub struct Decoder<R> {
    input: R,
    decompressor: Decompressor,
    unread: std::ops::Range<usize>,
    is_done: bool,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(codec: Codec, input: R) -> Self {
        Self { input, decompressor: Decompressor::new(codec), unread: 0..0, is_done: false }
    }

    pub fn get_ref(&self) -> &R {
        &self.input
    }
}

impl<R: BufRead> BufRead for Decoder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.is_done {
            self.unread = 0..self.decompressor.next_chunk(&mut self.input)?;
            self.is_done = self.unread.is_empty();
        }
        Ok(&self.decompressor.chunk[self.unread.clone()])
    }

    fn consume(&mut self, amount: usize) {
        self.unread.start += amount;
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(buffer)?;
        self.consume(len);
        Ok(len)
    }
}

/// Why a framing could not go on.
pub(super) enum Fault {
    Read(io::Error),
    Cut,
    Damaged(String),
}

impl Fault {
    pub(super) fn damaged(why: impl ToString) -> Self {
        Self::Damaged(why.to_string())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}

/// Replaces the content of `buffer` with the next `len` bytes, allocating only as they arrive.
pub(super) fn read_bytes(
    input: &mut dyn BufRead,
    len: usize,
    buffer: &mut Vec<u8>,
) -> Result<(), Fault> {
    buffer.clear();
    while buffer.len() < len {
        let available = input.fill_buf()?;
        let taken = available.len().min(len - buffer.len());
        if taken == 0 {
            return Err(Fault::Cut);
        }
        buffer.extend_from_slice(&available[..taken]);
        input.consume(taken);
    }
    Ok(())
}

pub(super) fn read_u32(input: &mut dyn BufRead) -> Result<u32, Fault> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Fault::Cut,
        _ => Fault::Read(error),
    })?;
    Ok(u32::from_be_bytes(bytes))
}

/// The first `len` bytes of `chunk`, whose content is dropped if it has to grow.
pub(super) fn room(chunk: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if chunk.len() < len {
        *chunk = vec![0; len.next_power_of_two()];
    }
    &mut chunk[..len]
}

/// Reads the formats that are a run of self-delimiting members.
struct MemberReader {
    state: MemberState,
    position: Position,
}

#[derive(PartialEq)]
enum Position {
    Start,
    InMember,
    AfterMember,
    /// At the end of one input, with the state left over from its last member.
    AfterInput,
}

enum MemberState {
    Zlib(flate2::Decompress),
    Gzip(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
}

impl MemberReader {
    fn next_chunk(&mut self, input: &mut dyn BufRead, chunk: &mut Vec<u8>) -> Result<usize, Fault> {
        let chunk = room(chunk, CHUNK_BYTES);
        loop {
            let available = input.fill_buf()?;
            let is_at_end = available.is_empty();
            if self.position == Position::AfterMember && is_at_end {
                self.position = Position::AfterInput;
                return Ok(0);
            }
            if matches!(self.position, Position::AfterMember | Position::AfterInput) {
                self.state.reset()?;
            }
            let (consumed, produced, has_ended) = self.state.step(available, chunk)?;
            input.consume(consumed);
            self.position = if has_ended { Position::AfterMember } else { Position::InMember };
            if produced > 0 {
                return Ok(produced);
            }
            if consumed == 0 && !has_ended {
                return Err(if is_at_end { Fault::Cut } else { Fault::damaged("no progress") });
            }
        }
    }
}

impl MemberState {
    fn reset(&mut self) -> io::Result<()> {
        match self {
            Self::Zlib(state) => state.reset(true),
            // `reset` would forget that the header is gzip's.
            Self::Gzip(state) => *state = flate2::Decompress::new_gzip(15),
            Self::Bzip2(state) => *state = bzip2::Decompress::new(false),
            Self::Zstd(state) => state.reinit()?,
        }
        Ok(())
    }

    /// Returns the bytes consumed, the bytes produced, and whether the member has ended.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize, bool), Fault> {
        match self {
            Self::Zlib(state) | Self::Gzip(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.decompress(input, output, flate2::FlushDecompress::None);
                let has_ended = status.map_err(Fault::damaged)? == flate2::Status::StreamEnd;
                let counts = (state.total_in() - before.0, state.total_out() - before.1);
                Ok((counts.0 as usize, counts.1 as usize, has_ended))
            }
            Self::Bzip2(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.decompress(input, output).map_err(Fault::damaged)?;
                let counts = (state.total_in() - before.0, state.total_out() - before.1);
                Ok((counts.0 as usize, counts.1 as usize, status == bzip2::Status::StreamEnd))
            }
            Self::Zstd(state) => {
                let status = state.run_on_buffers(input, output).map_err(Fault::damaged)?;
                Ok((status.bytes_read, status.bytes_written, status.remaining == 0))
            }
        }
    }
}
