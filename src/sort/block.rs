//! A block: whole records, checksummed and perhaps compressed. A segment is a series of them.
//!
//! ```text
//! | CRC-32C of the rest | stored length | raw length | stored bytes |
//! ```
//! The three are 32 bits, little-endian. The bytes are one LZ4 block if the lengths differ.

/// A block ends with the record that takes it to this size.
pub(super) const TARGET_BYTES: usize = 128 << 10;

pub(super) const HEADER_BYTES: usize = 12;

/// At least the stored size of `record_bytes` of records in `partitions` segments.
pub(super) fn stored_bound(record_bytes: usize, partitions: usize) -> usize {
    record_bytes + HEADER_BYTES * (partitions + record_bytes / TARGET_BYTES)
}

/// Turns room for a header followed by records into a block, in place, and returns its length.
/// With a `scratch` buffer it compresses, if that saves anything.
pub(super) fn seal(block: &mut [u8], scratch: Option<&mut Vec<u8>>) -> usize {
    let raw_len = block.len() - HEADER_BYTES;
    let mut stored_len = raw_len;
    if let Some(scratch) = scratch {
        scratch.resize(lz4_flex::block::get_maximum_output_size(raw_len), 0);
        match lz4_flex::block::compress_into(&block[HEADER_BYTES..], scratch) {
            Ok(len) if len < raw_len => {
                block[HEADER_BYTES..][..len].copy_from_slice(&scratch[..len]);
                stored_len = len;
            }
            _ => {}
        }
    }
    block[4..8].copy_from_slice(&(stored_len as u32).to_le_bytes());
    block[8..12].copy_from_slice(&(raw_len as u32).to_le_bytes());
    let len = HEADER_BYTES + stored_len;
    let checksum = crc_fast::crc32_iscsi(&block[4..len]);
    block[..4].copy_from_slice(&checksum.to_le_bytes());
    len
}

/// The length of the block that starts with `header`, which nothing has checked yet.
pub(super) fn len(header: &[u8]) -> usize {
    HEADER_BYTES + field(header, 4) as usize
}

/// Checks the block that is the first `len` of `bytes`, and says where in `bytes` its records then
/// are. Decompressing swaps `bytes` with `scratch`.
pub(super) fn open(
    bytes: &mut Vec<u8>,
    len: usize,
    scratch: &mut Vec<u8>,
) -> Result<std::ops::Range<usize>, &'static str> {
    if crc_fast::crc32_iscsi(&bytes[4..len]) != field(bytes, 0) {
        return Err("checksum mismatch");
    }
    let raw_len = field(bytes, 8) as usize;
    if raw_len == len - HEADER_BYTES {
        return Ok(HEADER_BYTES..len);
    }
    scratch.resize(raw_len, 0);
    match lz4_flex::block::decompress_into(&bytes[HEADER_BYTES..len], scratch) {
        Ok(len) if len == raw_len => {
            std::mem::swap(bytes, scratch);
            Ok(0..raw_len)
        }
        _ => Err("bad LZ4 data"),
    }
}

fn field(header: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]])
}
