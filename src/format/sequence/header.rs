//! The header, in each of its six versions.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::Fault;
use crate::format::{Codec, RecordTypes, WritableType, invalid_data, vint};

const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
/// The JVM's own limit.
const MAX_CLASS_NAME_BYTES: u64 = u16::MAX as u64;
const MAX_METADATA_BYTES: u64 = 16 << 20;
const MAX_METADATA_ENTRIES: i32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    None,
    /// Each value on its own.
    Record(Codec),
    /// The keys and the values of many records together.
    Block(Codec),
}

impl Compression {
    /// Hadoop's name for the compression type.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Record(_) => "RECORD",
            Self::Block(_) => "BLOCK",
        }
    }

    pub fn codec(self) -> Option<Codec> {
        match self {
            Self::None => None,
            Self::Record(codec) | Self::Block(codec) => Some(codec),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u8,
    pub types: RecordTypes,
    pub compression: Compression,
    /// Names and values, as `Text` payloads.
    pub metadata: Vec<(Vec<u8>, Vec<u8>)>,
    /// `None` in version 1, which has no syncs.
    pub marker: Option<[u8; 16]>,
    /// Where the first frame begins, in a header that was read.
    pub end: u64,
}

impl Header {
    /// The header for a new file, with a random marker and no metadata.
    pub fn new(types: RecordTypes, compression: Compression) -> Self {
        // Not `fastrand`: data that held the marker by design would derail the readers of splits.
        let mut marker = [0; 16];
        getrandom::fill(&mut marker).expect("the system has a source of randomness");
        let marker = Some(marker);
        Self { version: VERSION, types, compression, metadata: Vec::new(), marker, end: 0 }
    }

    /// Reads the header and no more, in small reads. A file of another format is named as such.
    pub fn read(input: &mut dyn Read) -> io::Result<Self> {
        let mut fields = Fields { input, position: 0 };
        let version = fields.version()?;
        let key = fields.class_name(version)?;
        if key.contains("RCFile$KeyBuffer") {
            return Err(invalid_data("not a SequenceFile: it is an RCFile"));
        }
        let value = fields.class_name(version)?;
        let types =
            RecordTypes::new(WritableType::from_class(&key), WritableType::from_class(&value));
        let compression = fields.compression(version)?;
        let metadata = if version >= 6 { fields.metadata()? } else { Vec::new() };
        let marker = if version >= 2 { Some(fields.array()?) } else { None };
        Ok(Self { version, types, compression, metadata, marker, end: fields.position })
    }

    /// The header in version 6, whichever version it was read from.
    pub fn to_bytes(&self) -> Vec<u8> {
        let string = |text: &[u8], out: &mut Vec<u8>| WritableType::Text.serialize(text, out);
        let mut out = [&MAGIC[..], &[VERSION]].concat();
        string(self.types.key.class_name().as_bytes(), &mut out);
        string(self.types.value.class_name().as_bytes(), &mut out);
        out.push((self.compression != Compression::None).into());
        out.push(matches!(self.compression, Compression::Block(_)).into());
        if let Some(codec) = self.compression.codec() {
            string(codec.class_name().as_bytes(), &mut out);
        }
        let mut metadata: Vec<_> = self.metadata.iter().collect();
        metadata.sort();
        out.extend_from_slice(&(metadata.len() as u32).to_be_bytes());
        for (name, value) in metadata {
            string(name, &mut out);
            string(value, &mut out);
        }
        out.extend_from_slice(&self.marker.unwrap_or_default());
        out
    }
}

/// What a file that begins with these bytes is, such as "an Avro file", if its magic number tells.
pub fn other_format(start: &[u8]) -> Option<&'static str> {
    const MAGICS: [(&[u8], &str); 13] = [
        (b"RCF", "an RCFile"),
        (b"Obj\x01", "an Avro file"),
        (b"ORC", "an ORC file"),
        (b"PAR1", "a Parquet file"),
        (b"\x1f\x8b", "a gzip file"),
        (b"BZh", "a bzip2 file"),
        (b"\x28\xb5\x2f\xfd", "a zstd file"),
        (b"\x04\x22\x4d\x18", "an LZ4 file"),
        (b"\x89LZO", "an lzop file"),
        (b"\xfd7zXZ", "an xz file"),
        (b"PK\x03\x04", "a zip file"),
        (b"DATABLK", "an HFile"),
        (b"crc\0", "a Hadoop checksum file"),
    ];
    MAGICS.iter().find(|(magic, _)| start.starts_with(magic)).map(|&(_, name)| name)
}

struct Fields<'a> {
    input: &'a mut dyn Read,
    position: u64,
}

impl Fields<'_> {
    /// At most `len` bytes, allocated as they arrive.
    fn up_to(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.position += self.input.take(len).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }

    fn bytes(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let bytes = self.up_to(len)?;
        if (bytes.len() as u64) < len {
            return Err(Fault::new(self.position, "the file ends inside its header").into());
        }
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        Ok(self.bytes(N as u64)?.try_into().expect("N bytes were read"))
    }

    fn version(&mut self) -> io::Result<u8> {
        let mut start = self.up_to(4)?;
        let what = match start.strip_prefix(MAGIC) {
            Some(&[version @ 0..=VERSION]) => return Ok(version),
            Some(&[version]) if !version.is_ascii_graphic() => {
                let problem = format!("SequenceFile version {version} is newer than any in Hadoop");
                return Err(Fault::new(3, problem).into());
            }
            _ if start.is_empty() => "it is empty".to_owned(),
            _ if MAGIC.starts_with(&start) => {
                return Err(Fault::new(self.position, "the file ends inside its header").into());
            }
            _ => {
                start.extend(self.up_to(12)?);
                match other_format(&start) {
                    Some(format) => format!("it is {format}"),
                    None => format!("at byte 0 it has \"{}\"", start.escape_ascii()),
                }
            }
        };
        Err(invalid_data(format!("not a SequenceFile: {what}")))
    }

    fn string(&mut self, what: &str, max_len: u64) -> io::Result<Vec<u8>> {
        let start = self.position;
        let mut prefix = self.bytes(1)?;
        prefix.extend(self.bytes(vint::len_from_first_byte(prefix[0]) as u64 - 1)?);
        let (len, _) = vint::decode(&prefix).expect("the whole vint was read");
        if len as u64 > max_len {
            let problem = format!("{what} claims {len} bytes, and the limit is {max_len}");
            return Err(Fault::new(start, problem).into());
        }
        self.bytes(len as u64)
    }

    fn class_name(&mut self, version: u8) -> io::Result<String> {
        let start = self.position;
        let name = if version < 4 {
            let len = u16::from_be_bytes(self.array()?);
            self.bytes(len.into())?
        } else {
            self.string("a class name", MAX_CLASS_NAME_BYTES)?
        };
        (String::from_utf8(name).ok())
            .filter(|name| !name.is_empty() && !name.contains(char::is_control))
            .ok_or_else(|| Fault::new(start, "a class name in the header is damaged").into())
    }

    fn flag(&mut self) -> io::Result<bool> {
        Ok(self.array()? != [0])
    }

    fn compression(&mut self, version: u8) -> io::Result<Compression> {
        let start = self.position;
        let is_compressed = version >= 3 && self.flag()?;
        let is_blocks = version >= 4 && self.flag()?;
        if is_blocks && !is_compressed {
            return Err(Fault::new(start, "the header asks for blocks but no compression").into());
        } else if !is_compressed {
            return Ok(Compression::None);
        }
        let codec = if version >= 5 {
            let class = self.class_name(version)?;
            Codec::from_class(&class).ok_or_else(|| {
                let message = format!("at byte {}: the codec {class} is not supported", start + 2);
                io::Error::new(io::ErrorKind::Unsupported, message)
            })?
        } else {
            Codec::Zlib
        };
        Ok(if is_blocks { Compression::Block(codec) } else { Compression::Record(codec) })
    }

    fn metadata(&mut self) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let start = self.position;
        let count = i32::from_be_bytes(self.array()?);
        if !(0..=MAX_METADATA_ENTRIES).contains(&count) {
            let problem =
                format!("the metadata claims {count} entries, of at most {MAX_METADATA_ENTRIES}");
            return Err(Fault::new(start, problem).into());
        }
        let mut string = || {
            let room = MAX_METADATA_BYTES.saturating_sub(self.position - start);
            self.string("an entry of the metadata", room)
        };
        (0..count).map(|_| Ok((string()?, string()?))).collect()
    }
}
