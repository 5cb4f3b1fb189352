//! One deflate or bzip2 stream, stitched from pieces that are compressed independently.
//!
//! Streams end to end would be simpler, but many readers outside Hadoop stop after the first.

use std::io::{self, Write};

use flate2::FlushCompress;

use super::Codec;
use super::bzip2_bits::{self, Bits, CRC_BITS, END_MARKER, MARKER_BITS};
use crate::format::spare::InOrder;

/// This much always fits one bzip2 block of 900,000 bytes, though runs of four grow to five.
const PIECE_BYTES: usize = 700 << 10;
/// How far back deflate can refer.
const WINDOW_BYTES: usize = 32 << 10;

const ZLIB_HEADER: &[u8] = b"\x78\x9c";
const GZIP_HEADER: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\0\xff";
/// An empty block that is marked as the last.
const DEFLATE_END: &[u8] = b"\x03\0";

pub(super) struct Pieces {
    frame: Frame,
    /// The end of the piece before, up to `start`, and then the piece that is filling.
    text: Vec<u8>,
    start: usize,
    compressed: InOrder<io::Result<Vec<u8>>>,
}

/// What a stream keeps for its trailer.
enum Frame {
    Zlib(adler2::Adler32),
    Gzip(flate2::Crc),
    Bzip2 { crc: u32, bits: Bits },
}

impl Pieces {
    /// Appends the stream's header to `out`. `None` for a codec that is quick enough on one core.
    pub(super) fn start(codec: Codec, out: &mut Vec<u8>) -> Option<Pieces> {
        let (header, frame) = match codec {
            Codec::Zlib => (ZLIB_HEADER, Frame::Zlib(adler2::Adler32::new())),
            Codec::Gzip => (GZIP_HEADER, Frame::Gzip(flate2::Crc::new())),
            Codec::Bzip2 => (bzip2_bits::HEADER, Frame::Bzip2 { crc: 0, bits: Bits::default() }),
            _ => return None,
        };
        out.extend_from_slice(header);
        Some(Pieces { frame, text: Vec::new(), start: 0, compressed: InOrder::default() })
    }

    /// Takes all of `input`, and appends to `out` what is ready. With `is_last`, ends the stream.
    pub(super) fn write(
        &mut self,
        mut input: &[u8],
        is_last: bool,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        while !input.is_empty() || (is_last && self.text.len() > self.start) {
            let room = self.start + PIECE_BYTES - self.text.len();
            let (taken, rest) = input.split_at(input.len().min(room));
            self.text.extend_from_slice(taken);
            input = rest;
            if taken.len() == room || is_last {
                self.end_piece()?;
            }
            while let Some(piece) = self.compressed.pop_due() {
                self.frame.append(&piece?, out);
            }
        }
        if is_last {
            while let Some(piece) = self.compressed.pop() {
                self.frame.append(&piece?, out);
            }
            self.frame.end(out);
        }
        Ok(())
    }

    fn end_piece(&mut self) -> io::Result<()> {
        let mut next = Vec::with_capacity(WINDOW_BYTES + PIECE_BYTES);
        next.extend_from_slice(&self.text[self.text.len().saturating_sub(WINDOW_BYTES)..]);
        let start = std::mem::replace(&mut self.start, next.len());
        let text = std::mem::replace(&mut self.text, next);
        match &mut self.frame {
            Frame::Zlib(sum) => sum.write_slice(&text[start..]),
            Frame::Gzip(sum) => sum.update(&text[start..]),
            Frame::Bzip2 { .. } => return self.compressed.push(move || bzip2(&text[start..])),
        }
        self.compressed.push(move || deflate(&text[..start], &text[start..]))
    }
}

/// Blocks that may follow those of `history`, and that end on a byte.
fn deflate(history: &[u8], text: &[u8]) -> io::Result<Vec<u8>> {
    let mut state = flate2::Compress::new(flate2::Compression::default(), false);
    state.set_dictionary(history)?;
    let mut out = Vec::new();
    // The flush is complete once it leaves room to spare.
    while out.len() == out.capacity() {
        out.reserve(text.len() + WINDOW_BYTES);
        state.compress_vec(&text[state.total_in() as usize..], &mut out, FlushCompress::Sync)?;
    }
    Ok(out)
}

/// A whole stream of one block.
fn bzip2(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::best());
    encoder.write_all(text)?;
    encoder.finish()
}

impl Frame {
    fn append(&mut self, piece: &[u8], out: &mut Vec<u8>) {
        let Frame::Bzip2 { crc, bits } = self else { return out.extend_from_slice(piece) };
        let block = &piece[bzip2_bits::HEADER.len()..];
        // The stream ends with a marker, its one block's checksum, and padding.
        let (body, &tail) = block.split_last_chunk().expect("a block and a trailer");
        let tail = u128::from_be_bytes(tail);
        let is_padding =
            |bits: &u64| (tail >> (bits + CRC_BITS)) as u64 % (1 << MARKER_BITS) == END_MARKER;
        let padding = (0..8).find(is_padding).expect("libbzip2 ends its stream");
        *crc = crc.rotate_left(1) ^ (tail >> padding) as u32;
        body.iter().for_each(|&byte| bits.put(byte.into(), 8, out));
        let trailer_bits = padding + CRC_BITS + MARKER_BITS;
        bits.put((tail >> trailer_bits) as u64, 128 - trailer_bits, out);
    }

    fn end(&mut self, out: &mut Vec<u8>) {
        match self {
            Frame::Zlib(sum) => out.extend([DEFLATE_END, &sum.checksum().to_be_bytes()].concat()),
            Frame::Gzip(sum) => out.extend(
                [DEFLATE_END, &sum.sum().to_le_bytes(), &sum.amount().to_le_bytes()].concat(),
            ),
            Frame::Bzip2 { crc, bits } => bits.end_stream(*crc, out),
        }
    }
}
