//! The part of a job's input that one map reads.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::fs::Path;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub source: SplitSource,
    /// The names of the hosts that hold the bytes, best first. Empty if it does not matter.
    pub hosts: Vec<String>,
    /// The racks of those hosts, such as `/default-rack`, each once.
    pub racks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SplitSource {
    /// One range, except with `CombineText` or where the planner has packed tiny files.
    Files(Vec<FileRange>),
    /// The numbers of generated rows.
    Rows(Range<u64>),
    Custom(CustomSplit),
}

/// A split that only the job's own code can read, in Rust or in Java.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CustomSplit {
    /// The number of its map as a Rust job's code sees it, which packing does not change.
    pub number: u32,
    /// Which of the job's inputs it belongs to.
    pub input: u32,
    /// How messages name it.
    pub label: String,
    pub len: u64,
    pub files: Vec<FileRange>,
    /// What the job's own input format has to say to its reader.
    pub data: Vec<u8>,
    /// The tiny splits that the same task maps after this one.
    pub packed: Vec<CustomSplit>,
}

/// Bytes of a file. The format says which records belong to them; the last may end beyond.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRange {
    pub path: Path,
    pub start: u64,
    pub len: u64,
}

impl Split {
    /// A split that is equally near to every host.
    pub fn anywhere(source: SplitSource) -> Self {
        Self { source, hosts: Vec::new(), racks: Vec::new() }
    }

    /// The number of bytes, or of generated rows.
    pub fn len(&self) -> u64 {
        match &self.source {
            SplitSource::Files(ranges) => ranges.iter().map(|range| range.len).sum(),
            SplitSource::Rows(rows) => rows.end - rows.start,
            SplitSource::Custom(custom) => custom.in_turn().map(|split| split.len).sum(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ranges of files that are read, in order.
    pub fn files(&self) -> &[FileRange] {
        match &self.source {
            SplitSource::Files(ranges) => ranges,
            SplitSource::Rows(_) => &[],
            SplitSource::Custom(custom) => &custom.files,
        }
    }
}

impl CustomSplit {
    /// This split, then those that are packed with it.
    pub fn in_turn(&self) -> impl Iterator<Item = &CustomSplit> {
        std::iter::once(self).chain(&self.packed)
    }
}

impl FileRange {
    pub fn end(&self) -> u64 {
        self.start + self.len
    }
}

/// `path:start+length`, as Hadoop prints a `FileSplit`.
impl fmt::Display for FileRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}+{}", self.path, self.start, self.len)
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            SplitSource::Rows(rows) => write!(f, "rows {}+{}", rows.start, self.len()),
            SplitSource::Custom(custom) => match custom.packed.len() {
                0 => f.write_str(&custom.label),
                more => write!(f, "{} and {more} more", custom.label),
            },
            SplitSource::Files(ranges) => match &ranges[..] {
                [] => f.write_str("no files"),
                [only] => only.fmt(f),
                [first, rest @ ..] => write!(f, "{first} and {} more", rest.len()),
            },
        }
    }
}
