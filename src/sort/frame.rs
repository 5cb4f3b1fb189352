//! One record in a sort buffer or a block. The numbers are LEB128.
//!
//! ```text
//! | key's length × 2, + 1 if it repeats | value's length | repeats, if any | key | value |
//! ```

/// The most bytes that a record's numbers take.
pub(super) const MAX_HEADER: usize = 20;

/// The positions of a record's parts in the bytes that hold it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame {
    pub key: usize,
    pub value: usize,
    pub end: usize,
    /// How many more records just like it this one stands for.
    pub repeats: usize,
}

impl Frame {
    /// Reads the lengths at `at`. The bytes are our own, and checksummed if they were stored.
    #[inline(always)]
    pub fn read(bytes: &[u8], at: usize) -> Frame {
        let (first, at) = read_length(bytes, at);
        let (value_len, at) = read_length(bytes, at);
        let (repeats, key) = if first & 1 == 0 { (0, at) } else { read_length(bytes, at) };
        let value = key + first / 2;
        Frame { key, value, end: value + value_len, repeats }
    }

    /// Writes a record at `at`, where there must be room for it and [`MAX_HEADER`].
    #[inline(always)]
    pub fn write(bytes: &mut [u8], at: usize, key: &[u8], value: &[u8], repeats: usize) -> Frame {
        let at = write_length(bytes, at, 2 * key.len() + usize::from(repeats > 0));
        let at = write_length(bytes, at, value.len());
        let at = if repeats > 0 { write_length(bytes, at, repeats) } else { at };
        let frame =
            Frame { key: at, value: at + key.len(), end: at + key.len() + value.len(), repeats };
        bytes[frame.key..frame.value].copy_from_slice(key);
        bytes[frame.value..frame.end].copy_from_slice(value);
        frame
    }
}

#[inline(always)]
pub(super) fn read_length(bytes: &[u8], mut at: usize) -> (usize, usize) {
    let (mut length, mut shift) = (0, 0);
    loop {
        let byte = bytes[at];
        at += 1;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (length, at);
        }
        shift += 7;
    }
}

#[inline(always)]
pub(super) fn write_length(bytes: &mut [u8], mut at: usize, mut length: usize) -> usize {
    while length >= 0x80 {
        bytes[at] = length as u8 | 0x80;
        at += 1;
        length >>= 7;
    }
    bytes[at] = length as u8;
    at + 1
}
