//! Hadoop's standard Writables: their encoding, text and hash.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::{invalid_data, java, typed_bytes, vint};

/// The class of a key or a value, which says what its payload means.
///
/// A payload is the serialised form, less the length prefix of `Text`, `Bytes`, `TypedBytes` and
/// `Utf8`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WritableType {
    Text,
    Bytes,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
    Md5Hash,
    /// The forerunner of `Text`, in Java's modified UTF-8.
    Utf8,
    /// Streaming's `TypedBytesWritable`: `Bytes` that hold one typed value.
    TypedBytes,
    /// Any other class, by name. Its payload is opaque.
    Other(String),
}

/// The classes of a stream's keys and values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordTypes {
    pub key: WritableType,
    pub value: WritableType,
}

impl RecordTypes {
    /// `Text` on both sides, as in Streaming.
    pub const TEXT: Self = Self::new(WritableType::Text, WritableType::Text);

    pub const fn new(key: WritableType, value: WritableType) -> Self {
        Self { key, value }
    }
}

impl WritableType {
    /// Every type but [`Other`](Self::Other).
    pub const STANDARD: [Self; 15] = [
        Self::Text,
        Self::Bytes,
        Self::Null,
        Self::Boolean,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
        Self::VInt,
        Self::VLong,
        Self::Float,
        Self::Double,
        Self::Md5Hash,
        Self::Utf8,
        Self::TypedBytes,
    ];

    /// The type of a full class name, or of one of the aliases that old SequenceFiles hold.
    pub fn from_class(class: &str) -> Self {
        match class {
            "null" => Self::Null,
            "long" => Self::Long,
            "UTF8" => Self::Utf8,
            "MD5Hash" => Self::Md5Hash,
            _ => (Self::STANDARD.into_iter().find(|standard| standard.class_name() == class))
                .unwrap_or_else(|| Self::Other(class.to_owned())),
        }
    }

    pub fn class_name(&self) -> &str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Short => "org.apache.hadoop.io.ShortWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::VInt => "org.apache.hadoop.io.VIntWritable",
            Self::VLong => "org.apache.hadoop.io.VLongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
            Self::Md5Hash => "org.apache.hadoop.io.MD5Hash",
            Self::Utf8 => "org.apache.hadoop.io.UTF8",
            Self::TypedBytes => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Other(class) => class,
        }
    }

    /// Whether we know the type's text, hash and order.
    pub fn is_standard(&self) -> bool {
        !matches!(self, Self::Other(_))
    }

    /// The length of every payload, if they are all of one length.
    #[inline]
    pub fn fixed_len(&self) -> Option<usize> {
        match self {
            Self::Null => Some(0),
            Self::Boolean | Self::Byte => Some(1),
            Self::Short => Some(2),
            Self::Int | Self::Float => Some(4),
            Self::Long | Self::Double => Some(8),
            Self::Md5Hash => Some(16),
            _ => None,
        }
    }

    /// The payload of one serialised value, which is always a suffix of it. Fails unless
    /// `serialized` is exactly one value of this type.
    #[inline]
    pub fn payload<'a>(&self, serialized: &'a [u8]) -> io::Result<&'a [u8]> {
        let mut rest = serialized;
        self.take(&mut rest).filter(|_| rest.is_empty()).ok_or_else(|| self.malformed(serialized))
    }

    /// Takes one serialised value off the front of `bytes`, and returns its payload. A value of
    /// [`Other`](Self::Other) takes all.
    #[inline]
    pub fn take<'a>(&self, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (len, prefix) = match self {
            Self::Text => vint::decode(bytes)?,
            Self::Bytes | Self::TypedBytes => (i32::from_be_bytes(*bytes.first_chunk()?).into(), 4),
            Self::Utf8 => (u16::from_be_bytes(*bytes.first_chunk()?).into(), 2),
            Self::VInt | Self::VLong => {
                let len = vint::decode(bytes)?.1;
                self.integer(&bytes[..len]).map(|_| (len as i64, 0))?
            }
            _ => (self.fixed_len().unwrap_or(bytes.len()) as i64, 0),
        };
        let payload;
        (payload, *bytes) = bytes[prefix..].split_at_checked(len.try_into().ok()?)?;
        Some(payload)
    }

    /// Appends the serialised form of `payload`.
    #[inline]
    pub fn serialize(&self, payload: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Text => vint::write(payload.len() as i64, out),
            Self::Bytes | Self::TypedBytes => {
                out.extend_from_slice(&(payload.len() as u32).to_be_bytes())
            }
            Self::Utf8 => out.extend_from_slice(&(payload.len() as u16).to_be_bytes()),
            _ => {}
        }
        out.extend_from_slice(payload);
    }

    /// The number of bytes that [`serialize`](Self::serialize) appends for a payload of this length.
    #[inline]
    pub fn serialized_len(&self, payload_len: usize) -> usize {
        payload_len
            + match self {
                Self::Text => vint::encoded_len(payload_len as i64),
                Self::Bytes | Self::TypedBytes => 4,
                Self::Utf8 => 2,
                _ => 0,
            }
    }

    /// The value of a payload, if this is an integer type and the payload is well formed.
    #[inline]
    pub fn integer(&self, payload: &[u8]) -> Option<i64> {
        let whole_vint = || vint::decode(payload).filter(|&(_, len)| len == payload.len());
        Some(match self {
            Self::Byte => i8::from_be_bytes(payload.try_into().ok()?).into(),
            Self::Short => i16::from_be_bytes(payload.try_into().ok()?).into(),
            Self::Int => i32::from_be_bytes(payload.try_into().ok()?).into(),
            Self::Long => i64::from_be_bytes(payload.try_into().ok()?),
            Self::VInt => i32::try_from(whole_vint()?.0).ok()?.into(),
            Self::VLong => whole_vint()?.0,
            _ => return None,
        })
    }

    /// Appends the value's `toString()` in UTF-8. Fails for [`Other`](Self::Other) and for a
    /// malformed payload.
    #[inline]
    pub fn write_text(&self, payload: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let malformed = || self.malformed(payload);
        match self {
            Self::Text if payload.is_ascii() => out.extend_from_slice(payload),
            Self::Text => out.extend_from_slice(java::lossy_utf8(payload).as_bytes()),
            Self::Bytes => write_spaced_hex(payload, out),
            Self::Null => out.extend_from_slice(b"(null)"),
            Self::Boolean => match payload {
                [0] => out.extend_from_slice(b"false"),
                [_] => out.extend_from_slice(b"true"),
                _ => return Err(malformed()),
            },
            Self::Byte | Self::Short | Self::Int | Self::Long | Self::VInt | Self::VLong => {
                java::write_long(self.integer(payload).ok_or_else(malformed)?, out);
            }
            Self::Float => {
                let bits = payload.try_into().map_err(|_| malformed())?;
                java::write_float(f32::from_be_bytes(bits), out);
            }
            Self::Double => {
                let bits = payload.try_into().map_err(|_| malformed())?;
                java::write_double(f64::from_be_bytes(bits), out);
            }
            Self::Md5Hash => out.extend(payload.iter().flat_map(|&byte| hex_digits(byte))),
            Self::Utf8 => write_modified_utf8(payload, out).ok_or_else(malformed)?,
            Self::TypedBytes => typed_bytes::write_text(payload, out)?,
            Self::Other(class) => {
                return Err(io::Error::new(
                    io::ErrorKind::Unsupported,
                    format!("only the Java class {class} can show its values as text"),
                ));
            }
        }
        Ok(())
    }

    /// The value's `hashCode()`. That of [`Other`](Self::Other) is unknown, so its bytes are hashed.
    #[inline]
    pub fn hash(&self, payload: &[u8]) -> i32 {
        let word = |bytes: Option<&[u8; 4]>| bytes.map_or(0, |&bytes| i32::from_be_bytes(bytes));
        match self {
            Self::Text | Self::Bytes | Self::TypedBytes | Self::Utf8 | Self::Other(_) => {
                java::hash_bytes(payload)
            }
            Self::Null => 0,
            Self::Boolean => (payload == [0]).into(),
            Self::Int | Self::Long | Self::Float | Self::Double => word(payload.last_chunk()),
            Self::Md5Hash => word(payload.first_chunk()),
            Self::Byte | Self::Short | Self::VInt | Self::VLong => {
                self.integer(payload).unwrap_or(0) as i32
            }
        }
    }

    #[cold]
    fn malformed(&self, bytes: &[u8]) -> io::Error {
        invalid_data(format!("a field of {} bytes is not a valid {self}", bytes.len()))
    }
}

impl fmt::Display for WritableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.class_name())
    }
}

#[inline]
fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[digit as usize])
}

fn write_spaced_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len() * 3, b' ');
    for (cell, &byte) in out[start..].as_chunks_mut::<3>().0.iter_mut().zip(bytes) {
        [cell[0], cell[1]] = hex_digits(byte);
    }
    if !bytes.is_empty() {
        out.pop();
    }
}

/// Recodes the UTF-8 of the `UTF8` class, in which surrogates are encoded one by one.
fn write_modified_utf8(mut bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut units = Vec::with_capacity(bytes.len());
    while let [first, rest @ ..] = bytes {
        let (high_bits, following) = match first.leading_ones() {
            0 => (*first, 0),
            ones @ 2..=4 => (first & (0x7f >> ones), ones as usize - 1),
            _ => return None,
        };
        let (tail, rest) = rest.split_at_checked(following)?;
        let code = tail.iter().fold(high_bits as u32, |code, byte| code << 6 | (byte & 63) as u32);
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
        bytes = rest;
    }
    let text: String = char::decode_utf16(units).map(|unit| unit.unwrap_or('?')).collect();
    out.extend_from_slice(text.as_bytes());
    Some(())
}

#[cfg(test)]
mod tests {
    use super::WritableType::*;
    use super::*;

    #[test]
    fn text_and_hash_are_javas() {
        for (class, serialized, text, hash) in [
            (Text, "0261ff", "a\u{fffd}", 3967),
            (Bytes, "00000002ab01", "ab 01", -1673),
            (Bytes, "00000000", "", 1),
            (Null, "", "(null)", 0),
            (Boolean, "01", "true", 0),
            (Boolean, "00", "false", 1),
            (Byte, "ff", "-1", -1),
            (Short, "8000", "-32768", -32768),
            (Int, "0000002a", "42", 42),
            (Long, "0000000100000002", "4294967298", 2),
            (VInt, "8770", "-113", -113),
            (VLong, "8b0100000002", "4294967298", 2),
            (Float, "3f8ccccd", "1.1", 0x3f8ccccd),
            (Double, "4004000000000000", "2.5", 0),
            (Utf8, "0002c080", "\0", -1151),
        ] {
            let serialized = hex::decode(serialized).unwrap();
            let payload = class.payload(&serialized).unwrap();
            let (mut shown, mut again) = (Vec::new(), Vec::new());
            class.write_text(payload, &mut shown).unwrap();
            class.serialize(payload, &mut again);
            assert_eq!(str::from_utf8(&shown).unwrap(), text);
            assert_eq!(class.hash(payload), hash, "{class}");
            assert_eq!(again, serialized);
            assert_eq!(class.serialized_len(payload.len()), serialized.len());
            assert!(class.payload(&[&serialized[..], &[0]].concat()).is_err());
            assert_eq!(WritableType::from_class(class.class_name()), class);
        }
    }

    #[test]
    fn arbitrary_bytes_never_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..rng.usize(..10)).map(|_| rng.u8(..)).collect();
            for class in WritableType::STANDARD {
                let mut text = Vec::new();
                _ = (
                    class.payload(&bytes),
                    class.hash(&bytes),
                    class.write_text(&bytes, &mut text),
                );
                assert!(str::from_utf8(&text).is_ok());
            }
        }
    }
}
