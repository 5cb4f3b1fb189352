//! Records to lines: Hadoop's text, JSON Lines, CSV and TSV.

use anyhow::Result;

use super::{Concatenation, Encoder, Joiner, Output, Part};
use crate::format::{Batch, Codec, Compressor, RecordTypes, WritableType, map_writable};
use crate::seq::annotation::{self, Annotation, Schema};
use crate::seq::field;
use crate::seq::options::{Format, Options, Spelling};

/// How much text is written at once, and compressed as one stream. Every codec reads streams end to
/// end as one.
const UNIT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Lines {
    format: Format,
    codec: Option<Codec>,
    spelling: Option<Spelling>,
    delimiter: u8,
    has_header: bool,
    guards_formulas: bool,
    /// For the first line of JSON Lines.
    annotation: Option<String>,
}

impl Lines {
    pub fn new(format: Format, codec: Option<Codec>, schema: &Schema, options: &Options) -> Self {
        use WritableType::{Boolean, Long, Null, Text};
        let RecordTypes { key, value } = &schema.types;
        let is_evident = schema.metadata.is_empty()
            && [key, value].iter().all(|class| matches!(class, Text | Long | Boolean | Null));
        let has_bytes = field::is_opaque(key) || field::is_opaque(value);
        let annotation = (format == Format::Jsonl && !options.plain && !is_evident).then(|| {
            Annotation::new(schema, has_bytes.then(|| options.style.bytes.unwrap_or_default()))
        });
        Self {
            format,
            codec,
            spelling: options.style.bytes,
            delimiter: options.style.delimiter.unwrap_or(if format == Format::Csv {
                b','
            } else {
                b'\t'
            }),
            has_header: matches!(format, Format::Csv | Format::Tsv) && !options.style.no_header,
            guards_formulas: !options.style.verbatim,
            annotation: annotation.as_ref().map(Annotation::to_json),
        }
    }

    fn write_text(&self, class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match (class, self.spelling) {
            (_, Some(spelling)) if field::is_opaque(class) => {
                field::spell(payload, spelling, out);
            }
            (WritableType::Other(name), None) => {
                if !(name == map_writable::CLASS && map_writable::write_text(payload, out).is_ok())
                {
                    WritableType::Bytes.write_text(payload, out)?;
                }
            }
            _ => class.write_text(payload, out)?,
        }
        Ok(())
    }

    /// A payload that its natural JSON would not give back is written as `{"base64": ...}`.
    fn write_json(&self, class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        use WritableType::*;
        let quoted = |spelling, out: &mut Vec<u8>| {
            out.push(b'"');
            field::spell(payload, spelling, out);
            out.push(b'"');
        };
        let holds_bytes = field::is_string(class) || field::is_opaque(class);
        let spelling = if field::is_opaque(class) {
            self.spelling.unwrap_or_default()
        } else {
            Spelling::Text
        };
        match class {
            _ if holds_bytes && spelling != Spelling::Text => quoted(spelling, out),
            _ if holds_bytes && is_plain_ascii(payload) => quoted(Spelling::Text, out),
            _ if holds_bytes && let Ok(text) = str::from_utf8(payload) => {
                serde_json::to_writer(out, text)?;
            }
            Null => out.extend_from_slice(b"null"),
            Md5Hash => quoted(Spelling::Hex, out),
            Byte | Short | Int | Long | VInt | VLong => class.write_text(payload, out)?,
            Boolean if payload[0] <= 1 => class.write_text(payload, out)?,
            Float
                if let Ok(bits) = payload.try_into()
                    && f32::from_be_bytes(bits).is_finite() =>
            {
                out.extend_from_slice(
                    ryu::Buffer::new().format(f32::from_be_bytes(bits)).as_bytes(),
                );
            }
            Double
                if let Ok(bits) = payload.try_into()
                    && f64::from_be_bytes(bits).is_finite() =>
            {
                out.extend_from_slice(
                    ryu::Buffer::new().format(f64::from_be_bytes(bits)).as_bytes(),
                );
            }
            Float | Double if let Some(name) = name_of_non_finite(class, payload) => {
                serde_json::to_writer(out, name)?;
            }
            _ => {
                out.extend_from_slice(b"{\"base64\":");
                quoted(Spelling::Base64, out);
                out.push(b'}');
            }
        }
        Ok(())
    }

    /// Returns whether the cell had to be guarded.
    fn write_cell(&self, class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let start = out.len();
        match class {
            WritableType::Null => return Ok(false),
            WritableType::Text => out.extend_from_slice(payload),
            _ if field::is_opaque(class) => {
                field::spell(payload, self.spelling.unwrap_or_default(), out)
            }
            _ => class.write_text(payload, out)?,
        }
        let is_users = field::is_string(class) || field::is_opaque(class);
        let is_guarded = self.guards_formulas && is_users && field::is_formula(&out[start..]);
        if is_guarded {
            out.insert(start, b'\'');
        }
        // A spreadsheet may split at `;` whatever we chose, and would then find a new cell.
        let special = [b'"', b'\n', b'\r', b';', self.delimiter];
        let cell = &out[start..];
        if cell
            .iter()
            .fold(cell.trim_ascii().is_empty(), |found, byte| found | special.contains(byte))
        {
            let cell = out.split_off(start);
            for stretch in cell.split(|&byte| byte == b'"') {
                out.push(b'"');
                out.extend_from_slice(stretch);
                out.push(b'"');
            }
        }
        Ok(is_guarded)
    }
}

/// Whether JSON takes these bytes as they are. With no early exit, the loop is vectorised.
fn is_plain_ascii(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .fold(true, |plain, &byte| plain & (byte as i8 >= 0x20) & (byte != b'"') & (byte != b'\\'))
}

/// `None` for a NaN other than Java's own.
fn name_of_non_finite(class: &WritableType, payload: &[u8]) -> Option<&'static str> {
    ["NaN", "Infinity", "-Infinity"].into_iter().find(|name| {
        let mut parsed = Vec::new();
        field::parse(class, name.as_bytes(), Spelling::Text, &mut parsed).is_ok()
            && parsed == payload
    })
}

impl Output for Lines {
    fn unit_bytes(&self) -> usize {
        UNIT_BYTES
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let compressor = self.codec.map(Compressor::new).transpose()?;
        Ok(Box::new(LineEncoder {
            lines: self.clone(),
            is_first: false,
            compressor,
            text: Vec::new(),
        }))
    }

    fn joiner(&self) -> Result<Box<dyn Joiner>> {
        let header = [&b"key"[..], &[self.delimiter], b"value\n"].concat();
        let mut start = if self.has_header { header } else { Vec::new() };
        let mut if_empty = Vec::new();
        if let Some(codec) = self.codec {
            // An empty stream must stand alone: in Snappy and LZ4 it ends the file.
            let text = std::mem::take(&mut start);
            let out = if text.is_empty() { &mut if_empty } else { &mut start };
            Compressor::new(codec)?.compress(&text, out)?;
        }
        Ok(Box::new(LineJoiner { parts: Concatenation(start), if_empty }))
    }
}

struct LineEncoder {
    lines: Lines,
    /// Whether the next record is the first of all.
    is_first: bool,
    compressor: Option<Compressor>,
    /// Lines that wait for the compressor.
    text: Vec<u8>,
}

impl Encoder for LineEncoder {
    fn begin_output(&mut self) {
        self.is_first = true;
    }

    fn push(&mut self, types: &RecordTypes, batch: Batch<'_>, part: &mut Part) -> Result<()> {
        let lines = &self.lines;
        let out = if self.compressor.is_some() { &mut self.text } else { &mut part.bytes };
        for (key, value) in batch.iter() {
            match lines.format {
                Format::Text => {
                    lines.write_text(&types.key, key, out)?;
                    out.push(lines.delimiter);
                    lines.write_text(&types.value, value, out)?;
                }
                Format::Jsonl => {
                    out.extend_from_slice(b"{\"key\":");
                    lines.write_json(&types.key, key, out)?;
                    out.extend_from_slice(b",\"value\":");
                    lines.write_json(&types.value, value, out)?;
                    if std::mem::take(&mut self.is_first)
                        && let Some(json) = &lines.annotation
                    {
                        out.extend(format!(",\"{}\":{json}", annotation::NAME).bytes());
                    }
                    out.push(b'}');
                }
                _ => {
                    part.guarded_cells += u64::from(lines.write_cell(&types.key, key, out)?);
                    out.push(lines.delimiter);
                    part.guarded_cells += u64::from(lines.write_cell(&types.value, value, out)?);
                }
            }
            out.push(b'\n');
        }
        if self.text.len() >= 2 * UNIT_BYTES { self.end_unit(part) } else { Ok(()) }
    }

    fn end_unit(&mut self, part: &mut Part) -> Result<()> {
        if let Some(compressor) = self.compressor.as_mut().filter(|_| !self.text.is_empty()) {
            compressor.compress(&self.text, &mut part.bytes)?;
            self.text.clear();
        }
        Ok(())
    }
}

struct LineJoiner {
    parts: Concatenation,
    /// What the file must hold if no part has any bytes.
    if_empty: Vec<u8>,
}

impl Joiner for LineJoiner {
    fn write(&mut self, part: &mut Part, out: &mut dyn std::io::Write) -> Result<()> {
        if !part.bytes.is_empty() {
            self.if_empty.clear();
        }
        self.parts.write(part, out)
    }

    fn finish(&mut self, out: &mut dyn std::io::Write) -> Result<Vec<String>> {
        out.write_all(&self.if_empty)?;
        self.parts.finish(out)
    }
}
