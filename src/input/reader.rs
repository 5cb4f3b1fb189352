//! Reading a split: its files one after another, each in its format.

use std::io;

use super::file::{ByteCount, CountedFile, read_failure};
use super::fixed::{FixedLength, TERA_KEY_LEN, TERA_RECORD_LEN};
use super::generated::{self, Rows};
use super::lines::Lines;
use super::sequence::{self, SequenceRecords};
use super::settings::{Framing, Layout, SequenceView};
use super::window::Window;
use super::xml::Elements;
use crate::conf::Conf;
use crate::format::{Batch, Codec, RecordTypes};
use crate::fs::{self, FileSystems, Path};
use crate::job::{Failure, FileRange, InputFormat, Split, SplitSource};

/// The records of one split.
pub trait RecordReader: Send {
    fn types(&self) -> RecordTypes;

    /// The next records, which may be none; `None` once the split is read.
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, Failure>;

    /// How much of the split has been read, from 0 to 1.
    fn progress(&self) -> f32;

    /// The bytes taken from files so far, as they are stored.
    fn bytes_read(&self) -> u64;
}

/// Opens a split that [`plan_splits`](super::plan_splits) made for the same format and settings.
pub fn open(
    format: &InputFormat,
    split: &Split,
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Box<dyn RecordReader>, Failure> {
    match &split.source {
        _ if *format == InputFormat::Unread => Ok(Box::new(Rows::new(0..0))),
        SplitSource::Rows(rows) => Ok(Box::new(Rows::new(rows.clone()))),
        SplitSource::Custom(_) => Err(Failure::bad_job("only its own job can read this split")),
        SplitSource::Files(ranges) => {
            open_files(&Layout::new(*format, conf)?, ranges, file_systems)
        }
    }
}

/// The distinct types of the records in `splits`. Files are opened only if their headers matter.
pub fn record_types(
    format: InputFormat,
    splits: &[Split],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<RecordTypes>, Failure> {
    if let InputFormat::Generated { .. } | InputFormat::Unread = format {
        return Ok(vec![generated::TYPES]);
    }
    let layout = Layout::new(format, conf)?;
    if let Layout::Flat(framing) = &layout {
        return Ok(vec![framing.types()]);
    }
    let firsts: Vec<_> = splits.iter().flat_map(Split::files).filter(|r| r.start == 0).collect();
    let all = fs::in_parallel(&firsts, |&range| {
        // A short range keeps the file system from reading ahead.
        let start = FileRange { len: range.len.min(4096), ..range.clone() };
        open_files(&layout, &[start], file_systems).map(|reader| reader.types())
    })?;
    let mut distinct = Vec::new();
    for types in all {
        if !distinct.contains(&types) {
            distinct.push(types);
        }
    }
    Ok(distinct)
}

fn open_files(
    layout: &Layout,
    ranges: &[FileRange],
    file_systems: &FileSystems,
) -> Result<Box<dyn RecordReader>, Failure> {
    let (first, rest) =
        ranges.split_first().ok_or_else(|| Failure::bad_job("a split has no file"))?;
    let failure = |error| read_failure(&first.path, error);
    let bytes_read = ByteCount::default();
    let mut file = CountedFile::open(first, file_systems, bytes_read.clone())?;
    let as_sequence = |file, view| -> Result<Box<dyn RecordReader>, Failure> {
        Ok(Box::new(SequenceRecords::new(file, first, view).map_err(failure)?))
    };
    let framing = match layout {
        Layout::Flat(framing) => framing.clone(),
        Layout::Sequence(view) => return as_sequence(file, *view),
        Layout::Auto(_) if sequence::has_magic(&mut file, first.start).map_err(failure)? => {
            return as_sequence(file, SequenceView::Typed);
        }
        Layout::Auto(lines) => Framing::Lines(lines.clone()),
    };
    Ok(Box::new(FlatFiles {
        records: start(&framing, file, first).map_err(failure)?,
        path: first.path.clone(),
        unopened: Vec::from(rest).into_iter(),
        len: ranges.iter().map(|range| range.len).sum(),
        file_systems: file_systems.clone(),
        framing,
        bytes_read,
    }))
}

/// The records of one range of a file that has no header.
pub(super) trait FileRecords: Send {
    /// Replaces the batch with the next, and says whether there was one.
    fn advance(&mut self) -> io::Result<bool>;

    fn batch(&self) -> Batch<'_>;
}

fn start(
    framing: &Framing,
    file: CountedFile,
    range: &FileRange,
) -> io::Result<Box<dyn FileRecords>> {
    let codec = Codec::from_file_name(range.path.name());
    Ok(match framing {
        Framing::Lines(options) => Box::new(Lines::new(file, codec, range, options)?),
        Framing::FixedLength(len) => Box::new(FixedLength::new(file, codec, range, *len, None)?),
        Framing::Tera => {
            Box::new(FixedLength::new(file, None, range, TERA_RECORD_LEN, Some(TERA_KEY_LEN))?)
        }
        Framing::Xml { begin, end } => {
            Box::new(Elements::new(Window::new(file, codec, range.start..range.end())?, begin, end))
        }
    })
}

struct FlatFiles {
    framing: Framing,
    records: Box<dyn FileRecords>,
    /// The file of `records`.
    path: Path,
    unopened: std::vec::IntoIter<FileRange>,
    len: u64,
    file_systems: FileSystems,
    bytes_read: ByteCount,
}

impl RecordReader for FlatFiles {
    fn types(&self) -> RecordTypes {
        self.framing.types()
    }

    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, Failure> {
        while !self.records.advance().map_err(|error| read_failure(&self.path, error))? {
            let Some(range) = self.unopened.next() else { return Ok(None) };
            let file = CountedFile::open(&range, &self.file_systems, self.bytes_read.clone())?;
            self.records = start(&self.framing, file, &range)
                .map_err(|error| read_failure(&range.path, error))?;
            self.path = range.path;
        }
        Ok(Some(self.records.batch()))
    }

    fn progress(&self) -> f32 {
        super::fraction(self.bytes_read(), self.len)
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read.get()
    }
}
