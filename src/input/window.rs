//! A sliding view of a file's content, from which records are lent without copying.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use super::ahead::ReadAhead;
use super::file::CountedFile;
use crate::format::{Bzip2Blocks, Codec, Decoder, MAX_FIELD_BYTES, invalid_data};

/// What one read asks for. It is still in the cache when the mapper gets to it.
pub(super) const READ_BYTES: usize = 128 << 10;

/// A compressed file of this size is worth a thread.
const READ_AHEAD_FROM: u64 = 4 << 20;

/// Offsets count decompressed bytes, from the range's start in the file.
pub(super) struct Window {
    source: Source,
    range: Range<u64>,
    /// `buffer[..len]` is the content from `offset` on.
    buffer: Vec<u8>,
    len: usize,
    /// What the next read asks for. To clear a whole buffer takes longer than to read a tiny file.
    step: usize,
    offset: u64,
    is_at_end: bool,
}

enum Source {
    Plain(CountedFile),
    Whole(Box<dyn Read + Send>),
    Bzip2(Box<Bzip2Blocks<CountedFile>>),
}

impl Window {
    /// `file` stands at `range.start`.
    pub(super) fn new(
        file: CountedFile,
        codec: Option<Codec>,
        range: Range<u64>,
    ) -> io::Result<Self> {
        let source = match codec {
            None => Source::Plain(file),
            Some(Codec::Bzip2) => Source::Bzip2(Box::new(Bzip2Blocks::new(file, range.clone()))),
            Some(codec) if range.start > 0 => {
                return Err(invalid_data(format!("a {codec} file cannot be read from its middle")));
            }
            Some(codec) => {
                let decoder = Decoder::new(codec, BufReader::with_capacity(READ_BYTES, file));
                Source::Whole(match range.end {
                    ..READ_AHEAD_FROM => Box::new(decoder),
                    _ => Box::new(ReadAhead::start(decoder)?),
                })
            }
        };
        Ok(Self {
            source,
            offset: range.start,
            step: range.end.saturating_sub(range.start).clamp(4 << 10, READ_BYTES as u64) as usize,
            range,
            buffer: Vec::new(),
            len: 0,
            is_at_end: false,
        })
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The offset of the first byte in view.
    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// The offset after the last byte in view.
    pub(super) fn end(&self) -> u64 {
        self.offset + self.len as u64
    }

    /// Whether nothing follows what is in view.
    pub(super) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// The offset at which the split ends. It may be too large until that offset is in view.
    pub(super) fn limit(&self) -> u64 {
        match &self.source {
            Source::Plain(_) => self.range.end,
            Source::Whole(_) => u64::MAX,
            Source::Bzip2(blocks) => {
                blocks.owned_len().map_or(u64::MAX, |len| self.range.start + len)
            }
        }
    }

    /// Lets go of everything before the offset `keep_from`, and reads on.
    pub(super) fn slide(&mut self, keep_from: u64) -> io::Result<()> {
        let dropped = (keep_from - self.offset) as usize;
        if dropped > 0 {
            self.buffer.copy_within(dropped..self.len, 0);
            (self.len, self.offset) = (self.len - dropped, keep_from);
        }
        self.check_record_len(self.len as u64)?;
        let wanted = self.len + self.step;
        if self.buffer.len() < wanted {
            self.buffer.resize(wanted, 0);
        } else if self.buffer.len() > 8 * wanted {
            // One long record must not keep its memory for the rest of the task.
            self.buffer.truncate(wanted);
            self.buffer.shrink_to_fit();
        }
        let room = &mut self.buffer[self.len..wanted];
        let added = match &mut self.source {
            Source::Plain(file) => file.read(room),
            Source::Whole(decoder) => decoder.read(room),
            Source::Bzip2(blocks) => blocks.read(room),
        }?;
        if added == self.step {
            self.step = READ_BYTES;
        }
        self.len += added;
        self.is_at_end = added == 0;
        Ok(())
    }

    pub(super) fn check_record_len(&self, len: u64) -> io::Result<()> {
        if len <= MAX_FIELD_BYTES as u64 {
            return Ok(());
        }
        let offset = self.offset;
        Err(invalid_data(format!("the record at byte {offset} is over Hadoop's limit of 2 GiB")))
    }
}
