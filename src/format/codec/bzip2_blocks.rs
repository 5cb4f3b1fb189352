//! bzip2, read block by block from any offset.
//!
//! Blocks are independent but start at any bit. Each begins with one 48-bit marker, and a stream
//! ends with another. We find a block by searching for these, and give libbzip2 a stream that holds
//! just that block. Spare cores decode the blocks that seem to come next.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use super::bzip2_bits::{BLOCK_MARKER, Bits, CRC_BITS, END_MARKER, HEADER, MARKER_BITS};
use super::{Codec, Decompressor};
use crate::format::invalid_data;
use crate::format::spare::InOrder;

const HEADER_BYTES: u64 = 4;

/// 900,000 symbols of at most 20 bits, and their tables.
const MAX_BLOCK_BYTES: u64 = 2_400_000;

/// Long runs make a block of up to 46 MB, and only one such is held at a time.
const MAX_GUESS_BYTES: usize = 3 << 20;

/// About once in 20 TB, compressed data happens to hold a marker.
const MAX_FALSE_MARKERS: usize = 2;

/// The values that the byte after a marker's first can have.
const IS_SECOND_BYTE: [bool; 256] = {
    let (mut table, mut shift) = ([false; 256], 0);
    while shift < 8 {
        table[(BLOCK_MARKER >> (32 + shift)) as u8 as usize] = true;
        table[(END_MARKER >> (32 + shift)) as u8 as usize] = true;
        shift += 1;
    }
    table
};

/// Decompresses from the first block that starts in a range of a file to the file's end.
pub struct Bzip2Blocks<R> {
    input: R,
    range: Range<u64>,
    /// The file from `buffer_offset` on. Positions in bits count from the file's start.
    buffer: Vec<u8>,
    buffer_offset: u64,
    /// The marker to go on from; `None` before the first read and at the end.
    next: Option<Marker>,
    has_started: bool,
    /// The start of each block in `decoded`, and the first marker after it.
    guesses: VecDeque<(u64, Marker)>,
    decoded: InOrder<Option<Vec<u8>>>,
    content: Vec<u8>,
    content_read: usize,
    total_len: u64,
    owned_len: Option<u64>,
}

#[derive(Clone, Copy)]
struct Marker {
    bit: u64,
    is_block: bool,
}

impl<R: Read> Bzip2Blocks<R> {
    /// `input` is the file from `range.start` on.
    pub fn new(input: R, range: Range<u64>) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            buffer_offset: range.start,
            range,
            next: None,
            has_started: false,
            guesses: VecDeque::new(),
            decoded: InOrder::default(),
            content: Vec::new(),
            content_read: 0,
            total_len: 0,
            owned_len: None,
        }
    }

    /// The decompressed length of the blocks that start in the range. It is known by the time that
    /// the first byte beyond them has been read.
    pub fn owned_len(&self) -> Option<u64> {
        self.owned_len
    }

    /// Replaces `content` with the next block, or with nothing at the end of the file.
    fn read_block(&mut self) -> io::Result<()> {
        self.content.clear();
        self.content_read = 0;
        let is_first = !std::mem::replace(&mut self.has_started, true);
        if is_first {
            self.next = match self.range.start {
                0 => self.start_stream(0)?,
                start => self.find_marker(start * 8)?,
            };
        }
        // The first marker in a range may be a false one. If it is in truth a damaged block's, the
        // reader of the range before this one says so.
        let mut may_be_false = is_first && self.range.start > 0;
        while let Some(marker) = self.next.take() {
            self.buffer.drain(..(marker.bit / 8 - self.buffer_offset) as usize);
            self.buffer_offset = marker.bit / 8;
            let result = if marker.is_block {
                self.decode_block(marker.bit)
            } else {
                self.start_stream((marker.bit + MARKER_BITS + CRC_BITS).div_ceil(8))
            };
            self.next = match result {
                Err(error) if may_be_false && error.kind() == io::ErrorKind::InvalidData => {
                    self.find_marker(marker.bit + 1)?
                }
                result => result?,
            };
            may_be_false = false;
            if !self.content.is_empty() {
                if marker.bit / 8 >= self.range.end {
                    self.owned_len.get_or_insert(self.total_len);
                }
                self.total_len += self.content.len() as u64;
                break;
            }
        }
        Ok(())
    }

    /// The first marker of the stream whose header is at `offset`, or `None` if the file is over.
    fn start_stream(&mut self, offset: u64) -> io::Result<Option<Marker>> {
        let marker = self.find_marker(offset * 8)?;
        let rest = self.buffer.get((offset - self.buffer_offset) as usize..).ok_or_else(cut)?;
        let has_header = matches!(rest, [b'B', b'Z', b'h', b'1'..=b'9', ..]);
        match marker {
            Some(marker) if has_header && marker.bit == (offset + HEADER_BYTES) * 8 => {
                Ok(Some(marker))
            }
            None if rest.is_empty() => Ok(None),
            None if has_header || b"BZh".starts_with(rest) => Err(cut()),
            // Both Hadoop and the bzip2 command ignore padding after the last stream.
            None if offset > 0 => Ok(None),
            _ => Err(invalid_data(format!("no bzip2 stream starts at byte {offset}"))),
        }
    }

    /// Decompresses the block at bit `start` into `content`, and returns the marker after it.
    fn decode_block(&mut self, start: u64) -> io::Result<Option<Marker>> {
        if self.guesses.front().is_some_and(|&(bit, _)| bit != start) {
            (self.guesses, self.decoded) = Default::default();
        }
        if self.guesses.is_empty() && !self.guess(start)? {
            return Err(cut());
        }
        while self.decoded.wants_more() {
            match self.guess_next() {
                Ok(true) => {}
                Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(error),
                // Damage is reported when its turn comes.
                _ => break,
            }
        }
        let (_, end) = self.guesses.pop_front().expect("this block is among them");
        match self.decoded.pop().flatten() {
            Some(content) => self.content = content,
            None => return self.decode_awkward_block(start),
        }
        Ok(Some(end))
    }

    /// For a block that is very large, holds a false marker, or is damaged.
    fn decode_awkward_block(&mut self, start: u64) -> io::Result<Option<Marker>> {
        let mut from = start + MARKER_BITS + CRC_BITS;
        for _ in 0..=MAX_FALSE_MARKERS {
            let Some(end) = self.find_marker(from)? else { break };
            if let Some(content) = decode(&self.stream_of(start..end.bit), usize::MAX) {
                self.content = content;
                return Ok(Some(end));
            }
            from = end.bit + 1;
        }
        Err(invalid_data(format!("the bzip2 block at byte {} is damaged", start / 8)))
    }

    /// Starts decoding from bit `start` to the next marker, if there is one.
    fn guess(&mut self, start: u64) -> io::Result<bool> {
        let Some(end) = self.find_marker(start + MARKER_BITS + CRC_BITS)? else { return Ok(false) };
        let stream = self.stream_of(start..end.bit);
        self.decoded.push(move || decode(&stream, MAX_GUESS_BYTES))?;
        self.guesses.push_back((start, end));
        Ok(true)
    }

    /// Guesses at the block after the last guess, if it starts in the range.
    fn guess_next(&mut self) -> io::Result<bool> {
        let mut next = self.guesses.back().map(|&(_, end)| end);
        if let Some(end) = next.filter(|marker| !marker.is_block) {
            next = self.find_marker(end.bit + MARKER_BITS)?;
        }
        match next {
            Some(Marker { bit, is_block: true }) if bit / 8 < self.range.end => self.guess(bit),
            _ => Ok(false),
        }
    }

    /// A header, the block in `bits`, and a stream's end.
    fn stream_of(&self, bits: Range<u64>) -> Vec<u8> {
        let block = &self.buffer[(bits.start / 8 - self.buffer_offset) as usize..];
        let (shift, len) = (bits.start % 8, bits.end - bits.start);
        let aligned = block
            .windows(2)
            .map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) << shift >> 8) as u8);
        let mut stream = HEADER.to_vec();
        stream.extend(aligned.take(len as usize / 8 + 1));
        // The checksum of a stream of one block is that block's, which follows its marker.
        let crc = stream[10..14].iter().fold(0, |crc, &byte| crc << 8 | u32::from(byte));
        let (mut tail, spare_bits) = (Bits::default(), len % 8);
        let spare = u64::from(stream.pop().unwrap_or(0)) >> (8 - spare_bits);
        tail.put(spare, spare_bits, &mut stream);
        tail.end_stream(crc, &mut stream);
        stream
    }

    /// The first marker that starts at or after bit `from`, or `None` at the end of the file.
    fn find_marker(&mut self, from: u64) -> io::Result<Option<Marker>> {
        let mut offset = from / 8;
        loop {
            let unsearched =
                self.buffer.get((offset - self.buffer_offset) as usize..).unwrap_or(&[]);
            // Something follows every marker, so a whole word can always be read.
            for window in unsearched.windows(8) {
                if IS_SECOND_BYTE[window[1] as usize] {
                    let word = u64::from_be_bytes(window.try_into().expect("eight bytes"));
                    for shift in from.saturating_sub(offset * 8)..8 {
                        if let found @ (BLOCK_MARKER | END_MARKER) = word << shift >> 16 {
                            let bit = offset * 8 + shift;
                            return Ok(Some(Marker { bit, is_block: found == BLOCK_MARKER }));
                        }
                    }
                }
                offset += 1;
            }
            if offset - from / 8 > MAX_BLOCK_BYTES {
                return Err(invalid_data(format!("no bzip2 block follows byte {}", from / 8)));
            }
            if self.input.by_ref().take(128 << 10).read_to_end(&mut self.buffer)? == 0 {
                return Ok(None);
            }
        }
    }
}

fn decode(stream: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    Decompressor::new(Codec::Bzip2).decompress(stream, &mut content, limit).ok()?;
    Some(content)
}

fn cut() -> io::Error {
    invalid_data("bzip2 data is cut short")
}

impl<R: Read> Read for Bzip2Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.content_read == self.content.len() {
            self.read_block()?;
        }
        let len = (&self.content[self.content_read..]).read(buffer)?;
        self.content_read += len;
        Ok(len)
    }
}
