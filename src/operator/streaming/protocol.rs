//! How records are written to a child's stdin and read from its stdout.

use std::io;

use super::lines::LineSplitter;
use crate::conf::Conf;
use crate::format::{RecordTypes, Span, WritableType, invalid_data, typed_bytes};

/// One of Streaming's `-io` formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Text,
    KeyOnlyText,
    RawBytes,
    TypedBytes,
}

impl Protocol {
    const NAMES: [(Protocol, &str); 4] = [
        (Protocol::Text, "Text"),
        (Protocol::KeyOnlyText, "KeyOnlyText"),
        (Protocol::RawBytes, "RawBytes"),
        (Protocol::TypedBytes, "TypedBytes"),
    ];

    /// As in Hadoop, case does not matter and an unknown id means text.
    pub fn from_id(id: &str) -> Protocol {
        let known = Self::NAMES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(id));
        known.map_or(Protocol::Text, |(protocol, _)| protocol)
    }

    /// The protocol that a setting such as `stream.map.input` names.
    pub(super) fn of_setting(key: &str, conf: &Conf) -> Protocol {
        Protocol::from_id(&conf.get_or(key, "text"))
    }

    /// The classes of the records that a child writes in this protocol.
    pub fn output_types(self) -> RecordTypes {
        let (key, value) = match self {
            Protocol::Text => (WritableType::Text, WritableType::Text),
            Protocol::KeyOnlyText => (WritableType::Text, WritableType::Null),
            Protocol::RawBytes => (WritableType::Bytes, WritableType::Bytes),
            Protocol::TypedBytes => (WritableType::TypedBytes, WritableType::TypedBytes),
        };
        RecordTypes::new(key, value)
    }
}

/// Turns records into a child's input.
pub struct Encoder {
    pub protocol: Protocol,
    pub types: RecordTypes,
    pub separator: Vec<u8>,
    /// Whether the text protocol leaves out the key and the separator.
    pub ignore_key: bool,
}

impl Encoder {
    /// Whether a record's whole encoding is its value and a line feed.
    pub fn sends_bare_lines(&self) -> bool {
        self.protocol == Protocol::Text && self.ignore_key && is_raw(&self.types.value)
    }

    #[inline]
    pub fn encode(&self, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self.protocol {
            Protocol::Text => {
                if !self.ignore_key {
                    write_text(&self.types.key, key, out)?;
                    match self.separator[..] {
                        [byte] => out.push(byte),
                        _ => out.extend_from_slice(&self.separator),
                    }
                }
                write_text(&self.types.value, value, out)?;
                out.push(b'\n');
            }
            Protocol::KeyOnlyText => {
                write_text(&self.types.key, key, out)?;
                out.push(b'\n');
            }
            Protocol::RawBytes => {
                write_raw(&self.types.key, key, out);
                write_raw(&self.types.value, value, out);
            }
            Protocol::TypedBytes => {
                typed_bytes::write_writable(&self.types.key, key, out)?;
                typed_bytes::write_writable(&self.types.value, value, out)?;
            }
        }
        Ok(())
    }
}

/// Whether the text protocol sends this class's bytes as they are.
#[inline]
fn is_raw(class: &WritableType) -> bool {
    matches!(class, WritableType::Text | WritableType::Bytes | WritableType::TypedBytes)
}

#[inline]
fn write_text(class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    if !is_raw(class) {
        return class.write_text(payload, out);
    }
    out.extend_from_slice(payload);
    Ok(())
}

#[inline]
fn write_raw(class: &WritableType, payload: &[u8], out: &mut Vec<u8>) {
    // The serialised form of bytes already is a length and a payload.
    if !matches!(class, WritableType::Bytes | WritableType::TypedBytes) {
        out.extend_from_slice(&(class.serialized_len(payload.len()) as u32).to_be_bytes());
    }
    class.serialize(payload, out);
}

/// Finds the records in a child's output.
pub enum Decoder {
    Lines(LineSplitter),
    RawBytes,
    TypedBytes,
}

impl Decoder {
    pub fn new(protocol: Protocol, separator: &[u8], key_fields: usize) -> Decoder {
        match protocol {
            Protocol::Text => Decoder::Lines(LineSplitter::keyed(separator, key_fields)),
            Protocol::KeyOnlyText => Decoder::Lines(LineSplitter::default()),
            Protocol::RawBytes => Decoder::RawBytes,
            Protocol::TypedBytes => Decoder::TypedBytes,
        }
    }

    /// Appends the spans of the whole records that start `bytes`, and returns where they end.
    /// When `at_end`, everything must be used.
    pub fn decode(
        &mut self,
        bytes: &[u8],
        at_end: bool,
        spans: &mut Vec<Span>,
    ) -> io::Result<usize> {
        let used = match self {
            Decoder::Lines(lines) => lines.split(bytes, at_end, spans),
            Decoder::RawBytes => split_frames(bytes, 4, raw_len, spans)?,
            Decoder::TypedBytes => split_frames(bytes, 0, typed_bytes::value_len, spans)?,
        };
        if at_end && used < bytes.len() {
            let left = bytes.len() - used;
            return Err(invalid_data(format!("it ends with {left} bytes of an unfinished record")));
        }
        Ok(used)
    }
}

/// The length of the length-prefixed field that starts `bytes`, if all of it is there.
fn raw_len(bytes: &[u8]) -> io::Result<Option<usize>> {
    let Some(&prefix) = bytes.first_chunk() else { return Ok(None) };
    let length = usize::try_from(i32::from_be_bytes(prefix))
        .map_err(|_| invalid_data("a rawbytes field has a negative length"))?;
    Ok(Some(4 + length).filter(|&total| total <= bytes.len()))
}

/// Cuts pairs of fields, whose payloads start after `prefix` bytes.
fn split_frames(
    bytes: &[u8],
    prefix: usize,
    field_len: impl Fn(&[u8]) -> io::Result<Option<usize>>,
    spans: &mut Vec<Span>,
) -> io::Result<usize> {
    let mut start = 0;
    while let Some(key_len) = field_len(&bytes[start..])?
        && let Some(value_len) = field_len(&bytes[start + key_len..])?
    {
        let (key_end, value_end) = (start + key_len, start + key_len + value_len);
        spans.push(Span {
            key_start: (start + prefix) as u32,
            key_end: key_end as u32,
            value_start: (key_end + prefix) as u32,
            value_end: value_end as u32,
        });
        start = value_end;
    }
    Ok(start)
}
