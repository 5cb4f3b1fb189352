//! Records to a SequenceFile.

use anyhow::{Result, bail};

use super::{Concatenation, Encoder, Joiner, Output, Part};
use crate::format::sequence::{self, Compression, DEFAULT_BLOCK_BYTES, Header};
use crate::format::{Batch, Codec, RecordTypes};
use crate::seq::annotation::Schema;
use crate::seq::options::{CodecChoice, CompressionType, Options};

pub struct Sequence(pub Header);

/// The header of a new file that is like its input, except where `options` say otherwise.
pub fn header(schema: &Schema, options: &Options) -> Result<Header> {
    let kept = schema.compression.and_then(Compression::codec).filter(|codec| codec.is_writable());
    let kind = options.compression.unwrap_or(match (schema.compression, options.codec) {
        (_, Some(CodecChoice(None))) | (Some(Compression::None), None) => CompressionType::None,
        (Some(Compression::Record(_)), _) => CompressionType::Record,
        _ => CompressionType::Block,
    });
    let usual = (kind != CompressionType::None).then(|| kept.unwrap_or(Codec::Zlib));
    let compression = match (kind, options.codec.map_or(usual, |choice| choice.0)) {
        (CompressionType::None, None) => Compression::None,
        (CompressionType::Record, Some(codec)) => Compression::Record(codec),
        (CompressionType::Block, Some(codec)) => Compression::Block(codec),
        _ => bail!("--compression and --codec disagree on whether to compress"),
    };
    let header = Header::new(schema.types.clone(), compression);
    Ok(Header { metadata: schema.metadata.clone(), ..header })
}

impl Output for Sequence {
    /// Each unit ends a block early, so it should hold several.
    fn unit_bytes(&self) -> usize {
        if matches!(self.0.compression, Compression::Block(_)) { 4 << 20 } else { 1 << 20 }
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let mut encoder = sequence::Encoder::new(&self.0, DEFAULT_BLOCK_BYTES)?;
        encoder.end_run(&mut Vec::new())?;
        Ok(Box::new(encoder))
    }

    fn joiner(&self) -> Result<Box<dyn Joiner>> {
        Ok(Box::new(Concatenation(self.0.to_bytes())))
    }
}

impl Encoder for sequence::Encoder {
    fn push(&mut self, _: &RecordTypes, batch: Batch<'_>, part: &mut Part) -> Result<()> {
        Ok(batch.iter().try_for_each(|(key, value)| self.push(key, value, &mut part.bytes))?)
    }

    fn end_unit(&mut self, part: &mut Part) -> Result<()> {
        Ok(self.end_run(&mut part.bytes)?)
    }
}
