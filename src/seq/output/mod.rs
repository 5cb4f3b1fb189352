//! Records to each format, encoded on many threads and joined on one.

mod files;
mod lines;
mod parquet;
mod sequence;

use std::io::Write;

use anyhow::Result;

pub(super) use self::files::Files;
pub(super) use self::lines::Lines;
pub(super) use self::parquet::Parquet;
pub(super) use self::sequence::{Sequence, header};
use crate::format::{Batch, RecordTypes};

/// One output in one format.
pub(super) trait Output {
    /// How much input an encoder should be given at once.
    fn unit_bytes(&self) -> usize;

    fn encoder(&self) -> Result<Box<dyn Encoder>>;

    /// What joins the parts into a file.
    fn joiner(&self) -> Result<Box<dyn Joiner>> {
        Ok(Box::new(Concatenation(Vec::new())))
    }
}

/// Turns units of consecutive records into parts that can follow any other.
pub(super) trait Encoder: Send {
    /// Says that the coming unit is the first of all.
    fn begin_output(&mut self) {}

    fn push(&mut self, types: &RecordTypes, batch: Batch<'_>, part: &mut Part) -> Result<()>;

    /// Adds to `part` whatever has been held back.
    fn end_unit(&mut self, _part: &mut Part) -> Result<()> {
        Ok(())
    }
}

/// A stretch of the output.
#[derive(Default)]
pub(super) struct Part {
    pub bytes: Vec<u8>,
    pub records: u64,
    /// How many cells were given a `'`, so that no spreadsheet runs them.
    pub guarded_cells: u64,
    pub row_group: Option<parquet::RowGroup>,
}

pub(super) trait Joiner {
    fn write(&mut self, part: &mut Part, out: &mut dyn Write) -> Result<()>;

    /// Ends the file, and returns anything that the user should know about it.
    fn finish(&mut self, out: &mut dyn Write) -> Result<Vec<String>>;
}

/// Writes these bytes, and then each part as it is.
struct Concatenation(Vec<u8>);

impl Joiner for Concatenation {
    fn write(&mut self, part: &mut Part, out: &mut dyn Write) -> Result<()> {
        self.finish(out)?;
        Ok(out.write_all(&part.bytes)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<Vec<String>> {
        out.write_all(&std::mem::take(&mut self.0))?;
        Ok(Vec::new())
    }
}

/// For reading alone.
pub(super) struct Nowhere;

impl Output for Nowhere {
    fn unit_bytes(&self) -> usize {
        1
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Nowhere))
    }
}

impl Encoder for Nowhere {
    fn push(&mut self, _: &RecordTypes, _: Batch<'_>, _: &mut Part) -> Result<()> {
        Ok(())
    }
}
