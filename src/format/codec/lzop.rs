//! The container of the `lzop` command: a header, then checksummed blocks of LZO1X.

use std::io::BufRead;

use super::blocks::MAX_EXPANSION;
use super::decode::{Fault, read_bytes, read_u32, room};

const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";

const ADLER_OF_CONTENT: u32 = 0x1;
const ADLER_OF_COMPRESSED: u32 = 0x2;
const EXTRA_FIELD: u32 = 0x40;
const CRC_OF_CONTENT: u32 = 0x100;
const CRC_OF_COMPRESSED: u32 = 0x200;
const MULTIPART: u32 = 0x400;
const FILTER: u32 = 0x800;
const CRC_OF_HEADER: u32 = 0x1000;

#[derive(Default)]
pub(super) struct LzopReader {
    /// The header's flags, from there until the member's end.
    flags: Option<u32>,
    buffer: Vec<u8>,
}

impl LzopReader {
    pub(super) fn next_chunk(
        &mut self,
        input: &mut dyn BufRead,
        chunk: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        let (flags, len) = loop {
            let flags = match self.flags.take() {
                Some(flags) => flags,
                None if input.fill_buf()?.is_empty() => return Ok(0),
                None => self.read_header(input)?,
            };
            match read_u32(input)? as usize {
                0 => continue,
                len => break (flags, len),
            }
        };
        self.flags = Some(flags);
        let compressed_len = read_u32(input)? as usize;
        if compressed_len > len || len > compressed_len * MAX_EXPANSION {
            return Err(Fault::damaged("a block's lengths are impossible"));
        }
        let is_stored = compressed_len == len;
        let of_content = Checksums::read(input, flags, ADLER_OF_CONTENT, CRC_OF_CONTENT)?;
        let flags = if is_stored { 0 } else { flags };
        let of_compressed = Checksums::read(input, flags, ADLER_OF_COMPRESSED, CRC_OF_COMPRESSED)?;
        read_bytes(input, compressed_len, &mut self.buffer)?;
        of_compressed.verify(&self.buffer)?;
        let chunk = room(chunk, len);
        if is_stored {
            chunk.copy_from_slice(&self.buffer);
        } else if lzokay::decompress::decompress(&self.buffer, chunk) != Ok(len) {
            return Err(Fault::damaged("a block does not decompress to its length"));
        }
        of_content.verify(chunk)?;
        Ok(len)
    }

    /// Returns the flags.
    fn read_header(&mut self, input: &mut dyn BufRead) -> Result<u32, Fault> {
        read_bytes(input, MAGIC.len(), &mut self.buffer)?;
        if self.buffer != MAGIC {
            return Err(Fault::damaged("the lzop signature is missing"));
        }
        let mut header = Vec::new();
        let mut field = |len| -> Result<u32, Fault> {
            read_bytes(input, len, &mut self.buffer)?;
            header.extend_from_slice(&self.buffer);
            Ok(self.buffer.iter().fold(0, |value, &byte| value << 8 | byte as u32))
        };
        // Version 0.94 added the version needed, the level and the high half of the time.
        let added = usize::from(field(2)? >= 0x0940);
        let _versions = field(2 + 2 * added)?;
        let (method, _level, flags) = (field(1)?, field(added)?, field(4)?);
        let _mode_and_time = field(8 + 4 * added)?;
        if !(1..=3).contains(&method) || flags & (FILTER | MULTIPART | EXTRA_FIELD) != 0 {
            return Err(Fault::damaged("the header asks for a method or option beyond Hadoop's"));
        }
        let name_len = field(1)?;
        field(name_len as usize)?;
        let (adler, crc) = (CRC_OF_HEADER << 1, CRC_OF_HEADER);
        let kind = if flags & CRC_OF_HEADER == 0 { adler } else { crc };
        Checksums::read(input, kind, adler, crc)?.verify(&header)?;
        Ok(flags)
    }
}

struct Checksums {
    adler: Option<u32>,
    crc: Option<u32>,
}

impl Checksums {
    /// Reads those of the two whose bits are set in `flags`.
    fn read(input: &mut dyn BufRead, flags: u32, adler: u32, crc: u32) -> Result<Self, Fault> {
        let mut read_if = |bit| (flags & bit != 0).then(|| read_u32(input)).transpose();
        Ok(Self { adler: read_if(adler)?, crc: read_if(crc)? })
    }

    fn verify(&self, bytes: &[u8]) -> Result<(), Fault> {
        let is_intact = self.adler.is_none_or(|sum| sum == adler2::adler32_slice(bytes))
            && self.crc.is_none_or(|sum| sum == crc_fast::crc32_iso_hdlc(bytes));
        if is_intact { Ok(()) } else { Err(Fault::damaged("a checksum does not match")) }
    }
}
