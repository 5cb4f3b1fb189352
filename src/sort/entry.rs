//! The integer that stands for a record while it is sorted or merged.
//!
//! ```text
//!  127                                              35     32 31          0
//! | partition | start of the normal key, zero-padded | length | tie-breaker |
//! ```
//! The length is that of the key, or [`CUT`] if the key goes on. So two entries order as their
//! records do, unless they agree above the tie-breaker and are cut. The tie-breaker is a position
//! in a buffer or the rank of a segment, which makes both the sort and the merge stable.

pub(super) type Entry = u128;

const CUT: u128 = 12;

/// Above the entry of every record.
pub(super) const END: Entry = u128::MAX;

/// How many bytes of key an entry holds beside a partition number of `partition_bits` bits.
pub(super) const fn width(partition_bits: u32) -> usize {
    (92 - partition_bits as usize) / 8
}

/// The key and length fields for the key that is the first `len` bytes of `bytes`. Whatever
/// follows the key there lets it be read by one load.
#[inline(always)]
pub(super) fn prefix(bytes: &[u8], len: usize, partition_bits: u32) -> Entry {
    const MASKS: [u128; 12] = {
        let mut masks = [0; 12];
        let mut kept = 0;
        while kept < 12 {
            masks[kept] = !(u128::MAX >> (8 * kept));
            kept += 1;
        }
        masks
    };
    let start = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    let width = width(partition_bits);
    let length = if len > width { CUT } else { len as u128 };
    (u128::from_be_bytes(start) & MASKS[len.min(width)]) >> (partition_bits % 64) | length << 32
}

#[inline]
pub(super) fn tie_breaker(entry: Entry) -> usize {
    entry as u32 as usize
}

/// Whether only the rest of their keys can order these two.
#[inline]
pub(super) fn undecided(a: Entry, b: Entry) -> bool {
    (a ^ b) >> 32 == 0 && (a >> 32) & 0xf == CUT
}
