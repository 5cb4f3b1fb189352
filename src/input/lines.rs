//! Lines of text, exact at the edges of a split.
//!
//! A line belongs to the split in which the terminator before it starts, and the first line to the
//! first split. For a CRLF, the LF counts. So a reader skips up to its first terminator, and reads
//! on past its end to finish its last line.

use std::io::{self, Read, Seek, SeekFrom};

use memchr::memmem::Finder;

use super::file::{CountedFile, read_failure};
use super::reader::FileRecords;
use super::settings::LineOptions;
use super::window::Window;
use super::{BATCH_RECORDS, splits};
use crate::format::scan::{BLOCK, LONG_LINE, find_in_buffer};
use crate::format::{Batch, Codec, Span};
use crate::fs::{FileSystems, Path};
use crate::job::{Failure, FileRange};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Lines {
    window: Window,
    delimiter: Option<Finder<'static>>,
    cursor: Cursor,
}

struct Cursor {
    options: LineOptions,
    /// Where the line that we are in starts.
    line_start: u64,
    /// No terminator starts between `line_start` and here.
    searched: u64,
    /// Lines that start before this are an earlier split's.
    first_owned: u64,
    is_done: bool,
    /// The keys, unless there is a separator.
    offsets: Vec<[u8; 8]>,
    spans: Vec<Span>,
}

impl Lines {
    /// `file` stands at the start of `range`.
    pub(super) fn new(
        mut file: CountedFile,
        codec: Option<Codec>,
        range: &FileRange,
        options: &LineOptions,
    ) -> io::Result<Self> {
        let delimiter = options.delimiter.as_deref();
        let mut start = range.start;
        if let Some(delimiter) = delimiter
            && codec.is_none()
            && options.delimiter_overlaps_itself()
        {
            start = seek_before_matches(&mut file, start, delimiter)?;
        }
        let mut window = Window::new(file, codec, start..range.end())?;
        let mut first_owned = match range.start {
            0 => 0,
            start => start + delimiter.map_or(1, <[u8]>::len) as u64,
        };
        if options.is_one_per_split && range.start == 0 && range.len > 0 && codec.is_none() {
            // After a first line of one byte, the second split starts at 0 as well.
            window.slide(0)?;
            let bytes = window.bytes();
            first_owned = (bytes.starts_with(b"\n")
                || (bytes.starts_with(b"\r") && !bytes.starts_with(b"\r\n")))
            .into();
        }
        let cursor = Cursor {
            options: options.clone(),
            line_start: start,
            searched: start,
            first_owned,
            is_done: false,
            offsets: Vec::new(),
            spans: Vec::new(),
        };
        Ok(Self {
            window,
            delimiter: delimiter.map(|bytes| Finder::new(bytes).into_owned()),
            cursor,
        })
    }
}

impl FileRecords for Lines {
    fn advance(&mut self) -> io::Result<bool> {
        let Self { window, delimiter, cursor } = self;
        cursor.offsets.clear();
        cursor.spans.clear();
        while !cursor.is_done {
            match delimiter {
                None => {
                    let mut ends =
                        LineEnds::new(window, (cursor.searched - window.offset()) as usize);
                    cursor.scan(window, 1, |from| ends.find(from))?;
                }
                Some(finder) => {
                    let (bytes, len) = (window.bytes(), finder.needle().len());
                    cursor.scan(window, len as u64, |from| match finder.find(&bytes[from..]) {
                        Some(at) => Search::Found { at: from + at, len },
                        None => Search::NotBefore(from.max(bytes.len().saturating_sub(len - 1))),
                    })?;
                }
            }
            if !cursor.spans.is_empty() {
                return Ok(true);
            }
            if !cursor.is_done {
                window.slide(cursor.keep_from())?;
            }
        }
        Ok(false)
    }

    fn batch(&self) -> Batch<'_> {
        let values = self.window.bytes();
        let has_offsets = self.cursor.options.separator.is_none();
        let keys = if has_offsets { self.cursor.offsets.as_flattened() } else { values };
        Batch { keys, values, spans: &self.cursor.spans }
    }
}

/// The result of looking for a terminator, as an index into the bytes in view.
enum Search {
    Found {
        at: usize,
        len: usize,
    },
    /// One may yet start here, once more bytes are in view.
    NotBefore(usize),
}

/// Finds LF, CRLF and CR, a block of bytes at a time.
struct LineEnds<'a> {
    bytes: &'a [u8],
    is_at_end: bool,
    next_block: usize,
    /// The CRs and LFs of the block before `next_block` that have not been passed.
    mask: u64,
}

impl<'a> LineEnds<'a> {
    fn new(window: &'a Window, from: usize) -> Self {
        Self { bytes: window.bytes(), is_at_end: window.is_at_end(), next_block: from, mask: 0 }
    }

    /// `from` is the end of the terminator that was found last.
    #[inline(always)]
    fn find(&mut self, from: usize) -> Search {
        loop {
            while self.mask == 0 {
                if self.next_block >= from + LONG_LINE
                    && let Some(rest) = self.bytes.get(self.next_block..)
                {
                    self.next_block += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
                if self.next_block >= self.bytes.len() {
                    return Search::NotBefore(self.bytes.len());
                }
                self.mask = find_in_buffer(self.bytes, self.next_block, *b"\n\r");
                self.next_block += BLOCK;
            }
            let at = self.next_block - BLOCK + self.mask.trailing_zeros() as usize;
            self.mask &= self.mask - 1;
            return match self.bytes[at..] {
                // The LF of a CRLF.
                _ if at < from => continue,
                [b'\r', b'\n', ..] => Search::Found { at, len: 2 },
                [b'\r'] if !self.is_at_end => Search::NotBefore(at),
                _ => Search::Found { at, len: 1 },
            };
        }
    }
}

impl Cursor {
    /// Adds the lines in view to the batch, until it is full. `edge_len` is the length of the
    /// terminator for the purpose of ownership.
    #[inline]
    fn scan(
        &mut self,
        window: &Window,
        edge_len: u64,
        mut find: impl FnMut(usize) -> Search,
    ) -> io::Result<()> {
        let (offset, limit) = (window.offset(), window.limit());
        let last_owned = limit.saturating_add(edge_len - 1);
        while self.spans.len() < BATCH_RECORDS {
            if self.line_start > last_owned {
                self.is_done = true;
                break;
            }
            match find((self.searched - offset) as usize) {
                Search::Found { at, len } => {
                    let end = offset + at as u64;
                    self.add_line(window, end, end + len as u64)?;
                }
                Search::NotBefore(_) if window.is_at_end() => {
                    self.add_line(window, window.end(), window.end())?;
                    self.is_done = true;
                    break;
                }
                Search::NotBefore(at) => {
                    self.searched = offset + at as u64;
                    // A split that lies within one line has none of its own.
                    self.is_done = self.line_start < self.first_owned && self.searched >= limit;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes the current line, whose content ends at `end` and whose terminator ends at `next`.
    #[inline(always)]
    fn add_line(&mut self, window: &Window, end: u64, next: u64) -> io::Result<()> {
        let offset = std::mem::replace(&mut self.line_start, next);
        self.searched = next;
        if offset < self.first_owned {
            return Ok(());
        }
        let mut start = offset;
        if offset == 0 && window.offset() == 0 && window.bytes().starts_with(BYTE_ORDER_MARK) {
            start = end.min(BYTE_ORDER_MARK.len() as u64);
        }
        if start == next {
            return Ok(());
        }
        if self.options.max_len.is_some_and(|max| next - start >= max) {
            log_skipped(offset, next - start);
            return Ok(());
        }
        window.check_record_len(end - start)?;
        let (start, end) = ((start - window.offset()) as u32, (end - window.offset()) as u32);
        self.spans.push(match self.options.separator {
            None => {
                let key_start = size_of_val(&self.offsets[..]) as u32;
                self.offsets.push(offset.to_be_bytes());
                Span { key_start, key_end: key_start + 8, value_start: start, value_end: end }
            }
            Some(separator) => {
                let line = &window.bytes()[start as usize..end as usize];
                let key_end = memchr::memchr(separator, line).map_or(end, |at| start + at as u32);
                Span {
                    key_start: start,
                    key_end,
                    value_start: end.min(key_end + 1),
                    value_end: end,
                }
            }
        });
        Ok(())
    }

    /// The offset of the first byte that is still needed. A line to be skipped is not kept.
    fn keep_from(&self) -> u64 {
        let len = (self.searched - self.line_start).saturating_sub(BYTE_ORDER_MARK.len() as u64);
        let is_too_long = self.options.max_len.is_some_and(|max| len > max);
        if is_too_long || self.line_start < self.first_owned {
            self.searched
        } else {
            self.line_start
        }
    }
}

#[cold]
fn log_skipped(offset: u64, len: u64) {
    tracing::info!(target: "mapred.LineRecordReader", "Skipped line of size {len} at pos {offset}");
}

/// Moves back from `start` to an offset that is within no match of `delimiter`, and returns it.
/// From there, matches fall as they do when the file is read from its beginning.
fn seek_before_matches(
    file: &mut CountedFile,
    mut start: u64,
    delimiter: &[u8],
) -> io::Result<u64> {
    let reach = delimiter.len() - 1;
    let mut bytes = Vec::new();
    while start > 0 {
        let from = start.saturating_sub(4096 + reach as u64);
        let mut at = (start - from) as usize;
        bytes.clear();
        file.seek(SeekFrom::Start(from))?;
        file.by_ref().take((at + reach) as u64).read_to_end(&mut bytes)?;
        while at >= reach || from == 0 {
            let is_match =
                |&i: &usize| bytes.get(i..).is_some_and(|rest| rest.starts_with(delimiter));
            match (at.saturating_sub(reach)..at).find(is_match) {
                Some(match_start) => at = match_start,
                None => return file.seek(SeekFrom::Start(from + at as u64)),
            }
        }
        start = from + at as u64;
    }
    Ok(start)
}

/// The offsets of lines 0, `n`, `2n` and so on, in the file's bytes as they are stored.
pub(super) fn every_nth_start(
    path: &Path,
    n: u64,
    file_systems: &FileSystems,
) -> Result<Vec<u64>, Failure> {
    let range = FileRange { path: path.clone(), start: 0, len: u64::MAX };
    let file = CountedFile::open(&range, file_systems, Default::default())?;
    let failure = |error| read_failure(path, error);
    let mut lines = Lines::new(file, None, &range, &LineOptions::default()).map_err(failure)?;
    let (mut starts, mut count) = (vec![0], 0);
    while lines.advance().map_err(failure)? {
        for &offset in &lines.cursor.offsets {
            if count > 0 && count % n == 0 {
                starts.push(u64::from_be_bytes(offset));
            }
            count += 1;
        }
        splits::check_count(starts.len())?;
    }
    Ok(starts)
}
