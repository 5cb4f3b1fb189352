//! Hadoop's checksums of file data: a big-endian CRC for each chunk, usually of 512 bytes.

/// The length of one chunk's checksum.
pub(super) const SUM_LEN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Crc {
    /// CRC-32, as in zlib.
    Ieee,
    /// CRC-32C.
    Castagnoli,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ChunkSums {
    pub crc: Crc,
    /// Above zero.
    pub chunk_len: usize,
}

impl ChunkSums {
    /// The length of the checksums of `data_len` bytes.
    pub fn len_for(self, data_len: usize) -> usize {
        data_len.div_ceil(self.chunk_len) * SUM_LEN
    }

    /// Appends the checksums of `data`, which starts at a chunk's boundary.
    pub fn append(self, data: &[u8], sums: &mut Vec<u8>) {
        sums.extend(data.chunks(self.chunk_len).flat_map(|chunk| self.sum(chunk)));
    }

    /// The offset of the first chunk of `data` whose checksum is wrong or missing.
    pub fn first_mismatch(self, data: &[u8], sums: &[u8]) -> Option<usize> {
        let mut sums = sums.as_chunks::<SUM_LEN>().0.iter();
        let mut chunks = data.chunks(self.chunk_len);
        let index = chunks.position(|chunk| sums.next() != Some(&self.sum(chunk)))?;
        Some(index * self.chunk_len)
    }

    #[inline]
    fn sum(self, chunk: &[u8]) -> [u8; SUM_LEN] {
        match self.crc {
            Crc::Ieee => crc_fast::crc32_iso_hdlc(chunk),
            Crc::Castagnoli => crc_fast::crc32_iscsi(chunk),
        }
        .to_be_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_damaged_chunk() {
        let checksums = ChunkSums { crc: Crc::Castagnoli, chunk_len: 9 };
        let (mut data, mut sums) = (b"123456789123456789123".to_vec(), Vec::new());
        checksums.append(&data, &mut sums);
        assert_eq!((&sums[..4], sums.len()), (&0xe306_9283_u32.to_be_bytes()[..], 12));
        assert_eq!(checksums.first_mismatch(&data, &sums), None);
        assert_eq!(checksums.first_mismatch(&data, &sums[..8]), Some(18));
        data[10] ^= 1;
        assert_eq!(checksums.first_mismatch(&data, &sums), Some(9));
    }
}
