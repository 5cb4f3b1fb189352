//! The formats that put records end to end: `TextOutputFormat` and `TeraOutputFormat`.

use std::io::{self, Write};

use super::writer::{PartFile, RecordWriter, write_failure};
use crate::format::{Batch, Codec, Encoder, RecordTypes, WritableType};
use crate::fs::Path;
use crate::job::Failure;

/// Few enough writes that their cost vanishes, from a buffer that stays in the cache.
const BUFFER_BYTES: usize = 256 << 10;

pub(super) enum Style {
    /// Each payload as it is.
    Raw,
    /// A line for each record. `separator` is empty if either side is `Null`.
    Text { types: RecordTypes, separator: Vec<u8> },
}

impl Style {
    pub(super) fn text(types: &RecordTypes, separator: &[u8]) -> Result<Self, Failure> {
        let sides = [&types.key, &types.value];
        if let Some(class) = sides.iter().find(|side| !side.is_standard()) {
            return Err(Failure::bad_job(format!("only Java can write a {class} as text")));
        }
        let separator = if sides.contains(&&WritableType::Null) { &[] } else { separator };
        Ok(Self::Text { types: types.clone(), separator: separator.to_vec() })
    }
}

pub(super) struct FlatWriter {
    path: Path,
    style: Style,
    out: Buffered,
}

struct Buffered {
    buffer: Vec<u8>,
    sink: Sink,
}

enum Sink {
    Plain(PartFile),
    Compressed(Box<Encoder<PartFile>>),
}

impl FlatWriter {
    pub(super) fn new(file: PartFile, style: Style, codec: Option<Codec>) -> Result<Self, Failure> {
        let path = file.path.clone();
        let sink = match codec {
            None => Sink::Plain(file),
            Some(codec) => Sink::Compressed(Box::new(
                Encoder::new(codec, file).map_err(|error| write_failure(&path, error))?,
            )),
        };
        Ok(Self { path, style, out: Buffered { buffer: Vec::new(), sink } })
    }

    fn write_batch(&mut self, batch: Batch<'_>) -> io::Result<()> {
        let out = &mut self.out;
        match &self.style {
            Style::Raw => batch.iter().try_for_each(|(key, value)| {
                out.put(key)?;
                out.put(value)
            }),
            Style::Text {
                types: RecordTypes { key: WritableType::Null, value: WritableType::Null },
                ..
            } => Ok(()),
            Style::Text { types, separator } => batch.iter().try_for_each(|(key, value)| {
                out.put_as_text(&types.key, key)?;
                match separator[..] {
                    [byte] => out.buffer.push(byte),
                    _ => out.buffer.extend_from_slice(separator),
                }
                out.put_as_text(&types.value, value)?;
                out.buffer.push(b'\n');
                Ok(())
            }),
        }
    }
}

impl RecordWriter for FlatWriter {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        self.write_batch(batch).map_err(|error| write_failure(&self.path, error))
    }

    fn close(mut self: Box<Self>) -> Result<u64, Failure> {
        let failure = |error| write_failure(&self.path, error);
        self.out.drain().map_err(failure)?;
        match self.out.sink {
            Sink::Plain(file) => file.close(),
            Sink::Compressed(encoder) => encoder.finish().map_err(failure)?.close(),
        }
    }
}

impl Buffered {
    #[inline]
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > BUFFER_BYTES {
            self.drain()?;
            if bytes.len() > BUFFER_BYTES {
                return self.sink.write_all(bytes);
            }
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// `Text` goes out as it is, even if it is not UTF-8; all else goes through `toString`.
    #[inline]
    fn put_as_text(&mut self, class: &WritableType, payload: &[u8]) -> io::Result<()> {
        match class {
            WritableType::Text => self.put(payload),
            WritableType::Null => Ok(()),
            _ => {
                if self.buffer.len() >= BUFFER_BYTES {
                    self.drain()?;
                }
                class.write_text(payload, &mut self.buffer)
            }
        }
    }

    fn drain(&mut self) -> io::Result<()> {
        self.sink.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

impl Sink {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(file) => file.write_all(bytes),
            Self::Compressed(encoder) => encoder.write_all(bytes),
        }
    }
}
