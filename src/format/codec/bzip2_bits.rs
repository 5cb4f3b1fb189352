//! The frame of a bzip2 stream, whose blocks start and end at any bit.

/// With the largest block size, which allows all smaller ones.
pub(super) const HEADER: &[u8] = b"BZh9";
pub(super) const BLOCK_MARKER: u64 = 0x3141_5926_5359;
pub(super) const END_MARKER: u64 = 0x1772_4538_5090;
pub(super) const MARKER_BITS: u64 = 48;
pub(super) const CRC_BITS: u64 = 32;

/// The bits that do not yet make a byte: the lowest `len` of `word`.
#[derive(Default)]
pub(super) struct Bits {
    word: u64,
    len: u64,
}

impl Bits {
    /// Appends a `value` of `len` bits, at most 56.
    #[inline]
    pub fn put(&mut self, value: u64, len: u64, out: &mut Vec<u8>) {
        self.word = self.word << len | value;
        self.len += len;
        while self.len >= 8 {
            self.len -= 8;
            out.push((self.word >> self.len) as u8);
        }
    }

    /// Appends the end of a stream whose checksum is `crc`, padded to a byte.
    pub fn end_stream(&mut self, crc: u32, out: &mut Vec<u8>) {
        self.put(END_MARKER, MARKER_BITS, out);
        self.put(crc.into(), CRC_BITS, out);
        self.put(0, 7, out);
    }
}
