//! Looking at SequenceFiles without writing anything.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::annotation::metadata_text;
use super::input::Inputs;
use super::options::{Format, Options};
use super::output::Nowhere;
use super::recover::Damaged;
use super::{Session, Source, pipeline};
use crate::format::sequence::{Chunk, Chunks, Loss};

/// What a header says.
#[derive(Debug, Serialize)]
pub struct Info {
    path: String,
    /// `None` for a pipe.
    bytes: Option<u64>,
    header_bytes: u64,
    version: u8,
    key_class: String,
    value_class: String,
    compression: &'static str,
    codec: Option<&'static str>,
    codec_class: Option<&'static str>,
    metadata: BTreeMap<String, String>,
}

impl Info {
    pub fn read(source: &Source, session: &Session) -> Result<Self> {
        let header = source.header(session)?;
        let codec = header.compression.codec();
        Ok(Self {
            path: source.name.clone(),
            bytes: source.len,
            header_bytes: header.end,
            version: header.version,
            key_class: header.types.key.to_string(),
            value_class: header.types.value.to_string(),
            compression: header.compression.name(),
            codec: codec.map(|codec| codec.name()),
            codec_class: codec.map(|codec| codec.class_name()),
            metadata: metadata_text(&header.metadata),
        })
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path)?;
        let mut row = |name: &str, value: &dyn fmt::Display| write!(f, "\n  {name:<13}{value}");
        row("key class", &self.key_class)?;
        row("value class", &self.value_class)?;
        row("compression", &self.compression)?;
        if let Some((codec, class)) = self.codec.zip(self.codec_class) {
            row("codec", &format_args!("{codec} ({class})"))?;
        }
        row("version", &self.version)?;
        if let Some(bytes) = self.bytes {
            row("size", &format_args!("{bytes} bytes"))?;
        }
        row("header", &format_args!("{} bytes", self.header_bytes))?;
        (self.metadata.iter())
            .try_for_each(|(name, value)| row("metadata", &format_args!("{name:?} = {value:?}")))
    }
}

/// The number of records, from the lengths and counts around them. Nothing is decompressed.
pub fn count(source: &Source, session: &Session) -> Result<u64> {
    let (header, input) = source.open_sequence(session)?;
    let mut chunks = Chunks::new(&header, input, source.split.clone());
    let (mut chunk, mut records) = (Chunk::default(), 0);
    while chunks.next(&mut chunk).map_err(|error| source.blame(error))? {
        records += chunk.records();
    }
    Ok(records)
}

/// Decodes everything, passes each fault to `report`, and returns the number of intact records.
pub fn verify(
    source: &Source,
    session: &Session,
    report: &mut dyn FnMut(&Loss) -> Result<()>,
) -> Result<u64> {
    // Most files are intact, and all cores can show that. Only one can look past a fault.
    let mut failure = None;
    if source.len.is_some() {
        match read_all(source, session) {
            Ok(records) => return Ok(records),
            Err(error) => failure = Some(error),
        }
    }
    let damaged = Damaged::open(source, None, session)?;
    let records = damaged.salvage(session, &mut |_| Ok(()), &mut |loss| {
        failure = None;
        report(loss)
    })?;
    failure.map_or(Ok(records), Err)
}

fn read_all(source: &Source, session: &Session) -> Result<u64> {
    let (mut options, mut records) = (Options::default(), 0);
    options.input.from = Some(Format::Seq);
    let inputs = Inputs::open(vec![source.clone()], &options, session)?;
    pipeline::run(inputs, &Nowhere, None, session, &mut |part| {
        records += part.records;
        Ok(())
    })?;
    Ok(records)
}
