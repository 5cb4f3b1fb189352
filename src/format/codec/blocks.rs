//! Hadoop's framing of raw Snappy, LZ4 and LZO.
//!
//! A block is its decompressed length, then chunks until that length is reached. A chunk is its
//! compressed length, then the data. Lengths are big-endian 32-bit integers.

use std::io::{self, BufRead};

use super::Codec;
use super::decode::{Fault, read_bytes, read_u32, room};

/// No valid Snappy, LZ4 or LZO data grows by more, so a larger length is never allocated.
pub(super) const MAX_EXPANSION: usize = 256;

pub(super) struct BlockReader {
    codec: Codec,
    compressed: Vec<u8>,
    /// Decompressed bytes of the current block that are still to come.
    remaining: usize,
}

impl BlockReader {
    pub(super) fn new(codec: Codec) -> Self {
        Self { codec, compressed: Vec::new(), remaining: 0 }
    }

    pub(super) fn next_chunk(
        &mut self,
        input: &mut dyn BufRead,
        chunk: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        // Hadoop stops at an empty block, and so loses whatever was concatenated after it.
        while self.remaining == 0 {
            if input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.remaining = match &read_u32(input)?.to_be_bytes() {
                b"\x04\x22\x4d\x18" | b"\xff\x06\0\0" => {
                    return Err(Fault::damaged(format!(
                        "this is {}'s own frame format, which Hadoop's codec does not read",
                        self.codec
                    )));
                }
                &len => u32::from_be_bytes(len) as usize,
            };
        }
        let compressed_len = read_u32(input)? as usize;
        read_bytes(input, compressed_len, &mut self.compressed)?;
        let chunk = room(chunk, self.remaining.min(compressed_len * MAX_EXPANSION));
        let data = &self.compressed;
        let len = match self.codec {
            Codec::Snappy => {
                snap::raw::Decoder::new().decompress(data, chunk).map_err(Fault::damaged)
            }
            Codec::Lz4 => lz4_flex::block::decompress_into(data, chunk).map_err(Fault::damaged),
            _ => lzokay::decompress::decompress(data, chunk).map_err(Fault::damaged),
        }?;
        if len == 0 {
            return Err(Fault::damaged("a chunk is empty"));
        }
        self.remaining -= len;
        Ok(len)
    }
}

/// Writes blocks of one chunk each.
pub(super) struct BlockWriter {
    /// `None` for LZ4.
    snappy: Option<Box<snap::raw::Encoder>>,
    /// The most that is sure to fit Hadoop's reading buffer of 256 KiB once compressed.
    block_len: usize,
    pending: Vec<u8>,
    compressed: Vec<u8>,
    has_written: bool,
}

impl BlockWriter {
    pub(super) fn new(codec: Codec) -> Self {
        let snappy = (codec == Codec::Snappy).then(|| Box::new(snap::raw::Encoder::new()));
        let block_len = if snappy.is_some() { 218_422 } else { 261_100 };
        let compressed = vec![0; snap::raw::max_compress_len(block_len)];
        Self { snappy, block_len, pending: Vec::new(), compressed, has_written: false }
    }

    /// Compresses `input`, keeping less than a block of it for later unless `is_last`.
    pub(super) fn write(
        &mut self,
        mut input: &[u8],
        is_last: bool,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        while !input.is_empty() || (is_last && !pending.is_empty()) {
            let (mut block, rest) = input.split_at(input.len().min(self.block_len - pending.len()));
            input = rest;
            let is_complete = is_last || pending.len() + block.len() == self.block_len;
            if !is_complete || !pending.is_empty() {
                pending.extend_from_slice(block);
                block = &pending;
            }
            if is_complete {
                self.write_block(block, out)?;
                pending.clear();
            }
        }
        self.pending = pending;
        if is_last && !std::mem::take(&mut self.has_written) {
            out.extend_from_slice(&[0; 4]);
        }
        Ok(())
    }

    fn write_block(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let len = match &mut self.snappy {
            Some(encoder) => encoder.compress(block, &mut self.compressed)?,
            None => lz4_flex::block::compress_into(block, &mut self.compressed)
                .map_err(io::Error::other)?,
        };
        out.extend_from_slice(&(block.len() as u32).to_be_bytes());
        out.extend_from_slice(&(len as u32).to_be_bytes());
        out.extend_from_slice(&self.compressed[..len]);
        self.has_written = true;
        Ok(())
    }
}
