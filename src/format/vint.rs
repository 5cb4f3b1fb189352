//! Hadoop's variable-length integers (`WritableUtils`), which are not LEB128.
//!
//! A value in -112..=127 is one byte. Any other is a marker that gives the sign and the length,
//! then the magnitude, big-endian, complemented if the value is negative.

use std::io::{self, Read};

/// The most bytes that a value takes.
pub const MAX_LEN: usize = 9;

/// Appends `value`.
#[inline]
pub fn write(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        out.push(value as u8);
        return;
    }
    let (magnitude, base) = if value < 0 { (!value, 0x88) } else { (value, 0x90) };
    let skipped = magnitude.leading_zeros() as usize / 8;
    out.push(base - (8 - skipped) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[skipped..]);
}

/// The number of bytes that [`write()`] appends for `value`.
#[inline]
pub fn encoded_len(value: i64) -> usize {
    if (-112..=127).contains(&value) {
        return 1;
    }
    MAX_LEN - value.max(!value).leading_zeros() as usize / 8
}

/// The length of the value that begins with `first`, that byte included.
#[inline]
pub fn len_from_first_byte(first: u8) -> usize {
    match first {
        0x80..=0x87 => 0x89 - first as usize,
        0x88..=0x8f => 0x91 - first as usize,
        _ => 1,
    }
}

/// The value at the start of `bytes` and its length, or `None` if `bytes` ends first.
#[inline]
pub fn decode(bytes: &[u8]) -> Option<(i64, usize)> {
    let first = *bytes.first()?;
    if first as i8 >= -112 {
        return Some((first as i8 as i64, 1));
    }
    let len = len_from_first_byte(first);
    let magnitude = bytes.get(1..len)?.iter().fold(0, |sum, &byte| sum << 8 | byte as i64);
    Some((if first < 0x88 { !magnitude } else { magnitude }, len))
}

/// Reads one value.
pub fn read(input: &mut impl Read) -> io::Result<i64> {
    let mut bytes = [0; MAX_LEN];
    input.read_exact(&mut bytes[..1])?;
    let len = len_from_first_byte(bytes[0]);
    input.read_exact(&mut bytes[1..len])?;
    Ok(decode(&bytes).expect("the buffer holds the longest value").0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_writable_utils() {
        for (value, expected) in [
            (127, "7f"),
            (-112, "90"),
            (128, "8f80"),
            (256, "8e0100"),
            (-113, "8770"),
            (-257, "860100"),
            (i64::MAX, "887fffffffffffffff"),
            (i64::MIN, "807fffffffffffffff"),
        ] {
            let mut bytes = Vec::new();
            write(value, &mut bytes);
            assert_eq!(hex::encode(&bytes), expected);
            assert_eq!(encoded_len(value), bytes.len());
            assert_eq!(decode(&bytes), Some((value, bytes.len())));
            assert_eq!(decode(&bytes[..bytes.len() - 1]), None);
            assert_eq!(read(&mut &bytes[..]).unwrap(), value);
        }
    }
}
