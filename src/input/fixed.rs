//! Records of one length. Each belongs to the split in which it starts.

use std::io::{self, Seek, SeekFrom};

use super::BATCH_RECORDS;
use super::file::CountedFile;
use super::reader::FileRecords;
use super::window::Window;
use crate::format::{Batch, Codec, Span, invalid_data};
use crate::job::FileRange;

pub(super) const TERA_KEY_LEN: usize = 10;
pub(super) const TERA_RECORD_LEN: usize = 100;

pub(super) struct FixedLength {
    window: Window,
    record_len: usize,
    /// How much of a record is its key. Without it, the key is the record's offset.
    key_len: Option<usize>,
    /// The offset of the next record.
    next: u64,
    offsets: Vec<[u8; 8]>,
    spans: Vec<Span>,
}

impl FixedLength {
    pub(super) fn new(
        mut file: CountedFile,
        codec: Option<Codec>,
        range: &FileRange,
        record_len: usize,
        key_len: Option<usize>,
    ) -> io::Result<Self> {
        let next = range.start.next_multiple_of(record_len as u64);
        if next > range.start && next < range.end() {
            file.seek(SeekFrom::Start(next))?;
        }
        let window = Window::new(file, codec, next..range.end())?;
        Ok(Self { window, record_len, key_len, next, offsets: Vec::new(), spans: Vec::new() })
    }
}

impl FileRecords for FixedLength {
    fn advance(&mut self) -> io::Result<bool> {
        let (window, len) = (&mut self.window, self.record_len as u64);
        self.offsets.clear();
        self.spans.clear();
        while self.next < window.limit() && self.next + len > window.end() {
            match (window.is_at_end(), window.end() - self.next) {
                (false, _) => window.slide(self.next)?,
                (true, 0) => return Ok(false),
                (true, partial) => {
                    return Err(invalid_data(format!(
                        "Partial record of {partial} bytes at byte {}, where each has {len}",
                        self.next
                    )));
                }
            }
        }
        let owned = window.limit().saturating_sub(self.next).div_ceil(len);
        let count = owned.min((window.end() - self.next) / len).min(BATCH_RECORDS as u64);
        let (first, len) = ((self.next - window.offset()) as u32, len as u32);
        let records = (0..count as u32).map(|i| (i, first + i * len, first + (i + 1) * len));
        match self.key_len {
            Some(key_len) => self.spans.extend(records.map(|(_, key_start, value_end)| {
                let key_end = key_start + key_len as u32;
                Span { key_start, key_end, value_start: key_end, value_end }
            })),
            None => self.spans.extend(records.map(|(i, value_start, value_end)| {
                self.offsets.push((window.offset() + value_start as u64).to_be_bytes());
                Span { key_start: 8 * i, key_end: 8 * i + 8, value_start, value_end }
            })),
        }
        self.next += count * len as u64;
        Ok(count > 0)
    }

    fn batch(&self) -> Batch<'_> {
        let values = self.window.bytes();
        let keys = if self.key_len.is_none() { self.offsets.as_flattened() } else { values };
        Batch { keys, values, spans: &self.spans }
    }
}
