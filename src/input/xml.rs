//! Streaming's `StreamXmlRecordReader`: the bytes from a begin mark through the next end mark.
//! A record belongs to the split in which its begin mark starts.

use std::io;

use memchr::memmem::Finder;

use super::BATCH_RECORDS;
use super::reader::FileRecords;
use super::window::Window;
use crate::format::{Batch, Span};

pub(super) struct Elements {
    window: Window,
    begin: Finder<'static>,
    end: Finder<'static>,
    /// Where the record that we are in starts.
    record_start: Option<u64>,
    /// The mark that we are looking for does not start before this.
    searched: u64,
    spans: Vec<Span>,
}

impl Elements {
    /// Neither mark may be empty.
    pub(super) fn new(window: Window, begin: &[u8], end: &[u8]) -> Self {
        let [begin, end] = [begin, end].map(|mark| Finder::new(mark).into_owned());
        Self {
            searched: window.offset(),
            window,
            begin,
            end,
            record_start: None,
            spans: Vec::new(),
        }
    }
}

impl FileRecords for Elements {
    fn advance(&mut self) -> io::Result<bool> {
        let window = &mut self.window;
        self.spans.clear();
        while self.spans.len() < BATCH_RECORDS
            && self.record_start.unwrap_or(self.searched) < window.limit()
        {
            let mark = if self.record_start.is_some() { &self.end } else { &self.begin };
            let mark_len = mark.needle().len() as u64;
            let Some(at) = mark.find(&window.bytes()[(self.searched - window.offset()) as usize..])
            else {
                self.searched = self.searched.max(window.end().saturating_sub(mark_len - 1));
                if !self.spans.is_empty() {
                    break;
                }
                if window.is_at_end() {
                    if let Some(start) = self.record_start.take() {
                        tracing::warn!(
                            target: "streaming.StreamXmlRecordReader",
                            "Dropped the record at byte {start}, which has no end mark"
                        );
                    }
                    break;
                }
                window.slide(self.record_start.unwrap_or(self.searched))?;
                continue;
            };
            let mark_start = self.searched + at as u64;
            self.searched = mark_start + mark_len;
            match self.record_start.take() {
                None => self.record_start = Some(mark_start),
                Some(start) => {
                    window.check_record_len(self.searched - start)?;
                    let [key_start, key_end] =
                        [start, self.searched].map(|offset| (offset - window.offset()) as u32);
                    self.spans.push(Span { key_start, key_end, ..Span::default() });
                }
            }
        }
        Ok(!self.spans.is_empty())
    }

    fn batch(&self) -> Batch<'_> {
        Batch { keys: self.window.bytes(), values: &[], spans: &self.spans }
    }
}
