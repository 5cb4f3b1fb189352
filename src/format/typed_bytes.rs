//! Streaming's typed bytes: a type code, then a big-endian value.

use std::cmp::Ordering;
use std::io;

use super::{WritableType, invalid_data, java};

const BYTES: u8 = 0;
const BYTE: u8 = 1;
const BOOL: u8 = 2;
const INT: u8 = 3;
const LONG: u8 = 4;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// The first of the codes that applications may use, and the one for any other Writable.
const WRITABLE: u8 = 50;
const LAST_APPLICATION_CODE: u8 = 200;
const END_OF_LIST: u8 = 255;

/// Python's own limit on recursion keeps real data below this.
const MAX_DEPTH: usize = 1000;

/// The length of the value that starts `bytes`, or `None` if only part of it is there.
#[inline]
pub fn value_len(bytes: &[u8]) -> io::Result<Option<usize>> {
    let mut cursor = Cursor { rest: bytes };
    match cursor.skip(0) {
        Ok(()) => Ok(Some(bytes.len() - cursor.rest.len())),
        Err(Problem::Incomplete) => Ok(None),
        Err(problem) => Err(problem.into()),
    }
}

/// Appends a Writable's payload as typed bytes.
#[inline]
pub fn write_writable(class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let integer = || class.integer(payload).ok_or_else(|| invalid_data("a malformed vint"));
    let length = |length: usize| (length as u32).to_be_bytes();
    let mut push = |code, parts: &[&[u8]]| {
        out.push(code);
        parts.iter().for_each(|part| out.extend_from_slice(part));
    };
    match class {
        WritableType::TypedBytes => out.extend_from_slice(payload),
        WritableType::Bytes => push(BYTES, &[&length(payload.len()), payload]),
        // Scripts decode strings strictly, so they rely on the replacement of malformed bytes.
        WritableType::Text => {
            let text = java::lossy_utf8(payload);
            push(STRING, &[&length(text.len()), text.as_bytes()]);
        }
        WritableType::Byte => push(BYTE, &[payload]),
        WritableType::Boolean => push(BOOL, &[&[u8::from(payload != [0])]]),
        WritableType::Int => push(INT, &[payload]),
        WritableType::VInt => push(INT, &[&(integer()? as i32).to_be_bytes()]),
        WritableType::Long => push(LONG, &[payload]),
        WritableType::VLong => push(LONG, &[&integer()?.to_be_bytes()]),
        WritableType::Float => push(FLOAT, &[payload]),
        WritableType::Double => push(DOUBLE, &[payload]),
        WritableType::Other(class) => {
            let message =
                format!("only the Java class {class} can write its values as typed bytes");
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        _ => {
            let name = class.class_name().as_bytes();
            let total = 4 + name.len() + class.serialized_len(payload.len());
            push(WRITABLE, &[&length(total), &length(name.len()), name]);
            class.serialize(payload, out);
        }
    }
    Ok(())
}

/// Appends `TypedBytesWritable.toString()` of one value.
pub fn write_text(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    Ok(Cursor { rest: bytes }.write_text(0, out)?)
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("a typed bytes value is cut short")]
    Incomplete,
    #[error("{0} is not a typed bytes code that can start a value")]
    UnknownCode(u8),
    #[error("a typed bytes value has a negative length")]
    NegativeLength,
    #[error("typed bytes are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("a typed bytes map has no text form unless its keys are of one simple type")]
    UnorderedKeys,
}

impl From<Problem> for io::Error {
    fn from(problem: Problem) -> io::Error {
        invalid_data(problem.to_string())
    }
}

/// The start of a value. The items of a container follow it.
#[derive(Clone, Copy)]
enum Token<'a> {
    Bytes(&'a [u8]),
    String(&'a [u8]),
    Bool(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    /// A vector of this many items, or a list, which marks its own end.
    Sequence(Option<usize>),
    Map(usize),
}

struct Cursor<'a> {
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Problem> {
        let (&array, rest) = self.rest.split_first_chunk().ok_or(Problem::Incomplete)?;
        self.rest = rest;
        Ok(array)
    }

    #[inline]
    fn length(&mut self) -> Result<usize, Problem> {
        i32::from_be_bytes(self.array()?).try_into().map_err(|_| Problem::NegativeLength)
    }

    #[inline]
    fn sized(&mut self) -> Result<&'a [u8], Problem> {
        let length = self.length()?;
        self.rest.split_off(..length).ok_or(Problem::Incomplete)
    }

    #[inline]
    fn token(&mut self, depth: usize) -> Result<Token<'a>, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        let [code] = self.array()?;
        Ok(match code {
            BYTES | WRITABLE..=LAST_APPLICATION_CODE => Token::Bytes(self.sized()?),
            BYTE => Token::Integer(i8::from_be_bytes(self.array()?).into()),
            BOOL => Token::Bool(self.array()? != [0]),
            INT => Token::Integer(i32::from_be_bytes(self.array()?).into()),
            LONG => Token::Integer(i64::from_be_bytes(self.array()?)),
            FLOAT => Token::Float(f32::from_be_bytes(self.array()?)),
            DOUBLE => Token::Double(f64::from_be_bytes(self.array()?)),
            STRING => Token::String(self.sized()?),
            VECTOR => Token::Sequence(Some(self.length()?)),
            LIST => Token::Sequence(None),
            MAP => Token::Map(self.length()?),
            _ => return Err(Problem::UnknownCode(code)),
        })
    }

    /// Whether a sequence goes on after `index` items. Consumes a list's end marker.
    fn has_item(&mut self, length: Option<usize>, index: usize) -> bool {
        match (length, self.rest) {
            (Some(length), _) => index < length,
            (None, [END_OF_LIST, rest @ ..]) => {
                self.rest = rest;
                false
            }
            (None, _) => true,
        }
    }

    fn skip(&mut self, depth: usize) -> Result<(), Problem> {
        let length = match self.token(depth)? {
            Token::Sequence(length) => length,
            Token::Map(entries) => Some(2 * entries),
            _ => return Ok(()),
        };
        let mut index = 0;
        while self.has_item(length, index) {
            self.skip(depth + 1)?;
            index += 1;
        }
        Ok(())
    }

    fn write_text(&mut self, depth: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
        match self.token(depth)? {
            Token::Bytes(bytes) => out.extend_from_slice(hex::encode(bytes).as_bytes()),
            Token::String(bytes) => out.extend_from_slice(java::lossy_utf8(bytes).as_bytes()),
            Token::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Token::Integer(value) => java::write_long(value, out),
            Token::Float(value) => java::write_float(value, out),
            Token::Double(value) => java::write_double(value, out),
            Token::Sequence(length) => {
                out.push(b'[');
                let mut index = 0;
                while self.has_item(length, index) {
                    out.extend_from_slice(if index > 0 { b", " } else { b"" });
                    self.write_text(depth + 1, out)?;
                    index += 1;
                }
                out.push(b']');
            }
            Token::Map(entries) => self.write_map(entries, depth + 1, out)?,
        }
        Ok(())
    }

    /// Java shows a map as a `TreeMap`: in key order, with the last value of a repeated key.
    fn write_map(&mut self, count: usize, depth: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
        let mut entries: Vec<(MapKey, Vec<u8>)> = Vec::new();
        for _ in 0..count {
            let key = MapKey::of(Cursor { rest: self.rest }.token(depth)?)?;
            let mut text = Vec::new();
            self.write_text(depth, &mut text)?;
            text.push(b'=');
            self.write_text(depth, &mut text)?;
            if entries.first().is_some_and(|(first, _)| !first.is_like(&key)) {
                return Err(Problem::UnorderedKeys);
            }
            entries.push((key, text));
        }
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0.cmp(&b.0) == Ordering::Equal);
        let texts: Vec<_> = entries.into_iter().map(|(_, text)| text).collect();
        out.push(b'{');
        out.extend(texts.join(&b", "[..]));
        out.push(b'}');
        Ok(())
    }
}

/// A value in the order of its Java class.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum MapKey<'a> {
    Bytes(&'a [u8]),
    Utf16(Vec<u16>),
    Integer(i64),
    /// The bits, rearranged to ascend with the number.
    Real(u64),
}

impl<'a> MapKey<'a> {
    fn of(token: Token<'a>) -> Result<MapKey<'a>, Problem> {
        Ok(match token {
            Token::Bytes(bytes) => MapKey::Bytes(bytes),
            Token::String(bytes) => MapKey::Utf16(java::lossy_utf8(bytes).encode_utf16().collect()),
            Token::Bool(value) => MapKey::Integer(value.into()),
            Token::Integer(value) => MapKey::Integer(value),
            Token::Float(value) => MapKey::Real(ordered_bits(value.into())),
            Token::Double(value) => MapKey::Real(ordered_bits(value)),
            Token::Sequence(_) | Token::Map(_) => return Err(Problem::UnorderedKeys),
        })
    }

    fn is_like(&self, other: &MapKey) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

/// Bits that ascend as `Double.compare` does: -0.0 before 0.0, and every NaN last.
#[inline]
pub fn ordered_bits(value: f64) -> u64 {
    match value.to_bits() {
        _ if value.is_nan() => u64::MAX,
        bits if value.is_sign_negative() => !bits,
        bits => bits | 1 << 63,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_framed_and_shown_as_in_java() {
        for (encoded, text) in [
            ("0000000002ab01", "ab01"),
            ("01ff", "-1"),
            ("053f8ccccd", "1.1"),
            ("080000000203000000050201", "[5, true]"),
            ("0909ff070000000161ff", "[[], a]"),
            ("0a0000000301020200010102010102 0201", "{1=true, 2=true}"),
        ] {
            let bytes = hex::decode(encoded.replace(' ', "")).unwrap();
            let mut shown = Vec::new();
            write_text(&bytes, &mut shown).unwrap();
            assert_eq!(str::from_utf8(&shown).unwrap(), text);
            assert_eq!(value_len(&[&bytes[..], b"more"].concat()).unwrap(), Some(bytes.len()));
            assert!((0..bytes.len()).all(|end| value_len(&bytes[..end]).unwrap().is_none()));
        }
    }

    #[test]
    fn malformed_values_are_errors() {
        for bytes in [&[END_OF_LIST][..], &[11], &[STRING, 255, 0, 0, 0], &[LIST; 5000]] {
            assert!(value_len(bytes).is_err());
            assert!(write_text(bytes, &mut Vec::new()).is_err());
        }
    }
}
