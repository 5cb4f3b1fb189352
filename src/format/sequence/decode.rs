//! Frames to records.

use std::ops::Range;

use super::frame::{Frame, Framing, RECORD_PREFIX_LEN};
use super::window::STEP_BYTES;
use super::{Compression, Header};
use crate::format::{Batch, Decompressor, MAX_FIELD_BYTES, RecordTypes, Span, WritableType, vint};

/// Decompresses frames and checks each field against its class, in buffers that it reuses.
pub struct Decoder {
    framing: Framing,
    types: RecordTypes,
    compression: Compression,
    decompressor: Option<Decompressor>,
    key_lengths: Vec<u8>,
    keys: Vec<u8>,
    value_lengths: Vec<u8>,
    values: Vec<u8>,
    spans: Vec<Span>,
}

impl Decoder {
    pub fn new(header: &Header) -> Self {
        Self {
            framing: Framing::of(header),
            types: header.types.clone(),
            compression: header.compression,
            decompressor: header.compression.codec().map(Decompressor::new),
            key_lengths: Vec::new(),
            keys: Vec::new(),
            value_lengths: Vec::new(),
            values: Vec::new(),
            spans: Vec::new(),
        }
    }

    /// Turns to another file, keeping the memory.
    pub fn reset(&mut self, header: &Header) {
        if self.compression.codec() != header.compression.codec() {
            self.decompressor = header.compression.codec().map(Decompressor::new);
        }
        self.framing = Framing::of(header);
        self.types.clone_from(&header.types);
        self.compression = header.compression;
    }

    /// Decodes one or more of `frames`, which are whole, and returns the length of those. Fails
    /// only if the first is at fault.
    pub(super) fn decode(&mut self, frames: &[u8]) -> Result<usize, String> {
        self.spans.clear();
        self.values.clear();
        let mut at = 0;
        while let Ok(frame) = self.framing.parse(&frames[at..]) {
            match frame {
                Frame::Sync => {}
                Frame::Record { key_end, end } => {
                    match self.record(frames, at + RECORD_PREFIX_LEN, at + key_end, at + end) {
                        Ok(span) => self.spans.push(span),
                        Err(problem) if at == 0 => return Err(problem),
                        Err(_) => break,
                    }
                }
                Frame::Block { records, ref buffers } => {
                    self.block(records, buffers.clone().map(|buffer| &frames[buffer]))?;
                    return Ok(frame.len());
                }
            }
            at += frame.len();
            if self.values.len() >= STEP_BYTES {
                break;
            }
        }
        Ok(at)
    }

    /// The records that [`decode`](Self::decode) last found in `frames`.
    pub(super) fn batch<'a>(&'a self, frames: &'a [u8]) -> Batch<'a> {
        let (keys, values) = match self.compression {
            Compression::None => (frames, frames),
            Compression::Record(_) => (frames, &self.values[..]),
            Compression::Block(_) => (&self.keys[..], &self.values[..]),
        };
        Batch { keys, values, spans: &self.spans }
    }

    #[inline]
    fn record(
        &mut self,
        frames: &[u8],
        key_start: usize,
        key_end: usize,
        end: usize,
    ) -> Result<Span, String> {
        let key = payload(&self.types.key, "key", frames, key_start..key_end)?;
        let value = match &mut self.decompressor {
            None => payload(&self.types.value, "value", frames, key_end..end)?,
            Some(decompressor) => {
                let start = self.values.len();
                (decompressor.decompress(&frames[key_end..end], &mut self.values, MAX_FIELD_BYTES))
                    .map_err(|error| format!("in a value, {error}"))?;
                payload(&self.types.value, "value", &self.values, start..self.values.len())?
            }
        };
        Ok(span(key, value))
    }

    fn block(&mut self, records: usize, compressed: [&[u8]; 4]) -> Result<(), String> {
        let decompressor = self.decompressor.as_mut().expect("blocks are compressed");
        let buffers = [
            (&mut self.key_lengths, "key lengths"),
            (&mut self.keys, "keys"),
            (&mut self.value_lengths, "value lengths"),
            (&mut self.values, "values"),
        ];
        for ((buffer, name), compressed) in buffers.into_iter().zip(compressed) {
            buffer.clear();
            // Hadoop never opens a buffer of NullWritables, so it need not be a valid stream.
            if !compressed.is_empty() {
                (decompressor.decompress(compressed, buffer, MAX_FIELD_BYTES))
                    .map_err(|error| format!("in a block's {name}, {error}"))?;
            }
        }
        let mut keys = Column { lengths: &self.key_lengths, data: &self.keys, at: 0 };
        let mut values = Column { lengths: &self.value_lengths, data: &self.values, at: 0 };
        let mismatch = || format!("a block's buffers do not hold the {records} records it claims");
        for _ in 0..records {
            let (key, value) = keys.next().zip(values.next()).ok_or_else(mismatch)?;
            let key = payload(&self.types.key, "key", &self.keys, key)?;
            let value = payload(&self.types.value, "value", &self.values, value)?;
            self.spans.push(span(key, value));
        }
        if keys.is_spent() && values.is_spent() { Ok(()) } else { Err(mismatch()) }
    }
}

/// The keys or the values of a block.
struct Column<'a> {
    lengths: &'a [u8],
    data: &'a [u8],
    at: usize,
}

impl Column<'_> {
    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        let (len, prefix) = vint::decode(self.lengths)?;
        if len as u64 > (self.data.len() - self.at) as u64 {
            return None;
        }
        self.lengths = &self.lengths[prefix..];
        self.at += len as usize;
        Some(self.at - len as usize..self.at)
    }

    fn is_spent(&self) -> bool {
        self.lengths.is_empty() && self.at == self.data.len()
    }
}

/// Narrows a serialised field to its payload.
#[inline]
fn payload(
    class: &WritableType,
    side: &str,
    buffer: &[u8],
    field: Range<usize>,
) -> Result<Range<usize>, String> {
    match class.payload(&buffer[field.clone()]) {
        Ok(payload) => Ok(field.end - payload.len()..field.end),
        Err(_) => Err(format!("a {side} of {} bytes is not a valid {class}", field.len())),
    }
}

/// No buffer holds more than one step and one field, so positions fit.
#[inline]
fn span(key: Range<usize>, value: Range<usize>) -> Span {
    Span {
        key_start: key.start as u32,
        key_end: key.end as u32,
        value_start: value.start as u32,
        value_end: value.end as u32,
    }
}
