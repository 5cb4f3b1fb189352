//! Strings and numbers as Java prints them.

use std::borrow::Cow;

/// `bytes` as Java decodes UTF-8, with U+FFFD for whatever is malformed.
///
/// This differs from [`String::from_utf8_lossy`] in one case: an encoded surrogate, whole or cut
/// short, is one replacement and not one for each byte.
pub fn lossy_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len() + 2);
    let mut rest = bytes;
    while let Some(chunk) = rest.utf8_chunks().next() {
        text.push_str(chunk.valid());
        rest = &rest[chunk.valid().len()..];
        let malformed = match rest {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        rest = &rest[malformed..];
    }
    Cow::Owned(text)
}

/// `WritableComparator.hashBytes`: the hash of `Text` and `BytesWritable`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i32 {
    // Four bytes a step, since one at a time waits on each multiplication.
    let (quads, tail) = bytes.as_chunks::<4>();
    let hash = quads.iter().fold(1i32, |hash, quad| {
        let [a, b, c, d] = quad.map(|byte| byte as i8 as i32);
        hash.wrapping_mul(31 * 31 * 31 * 31).wrapping_add(((a * 31 + b) * 31 + c) * 31 + d)
    });
    tail.iter().fold(hash, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte as i8 as i32))
}

/// Appends `Long.toString(value)`.
#[inline]
pub fn write_long(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends `Double.toString(value)`, as Java 19 and later define it.
pub fn write_double(value: f64, out: &mut Vec<u8>) {
    write_decimal(ryu::Buffer::new().format(value), value.is_subnormal().then_some(value), out);
}

/// Appends `Float.toString(value)`, as Java 19 and later define it.
pub fn write_float(value: f32, out: &mut Vec<u8>) {
    let subnormal = value.is_subnormal().then_some(value.into());
    write_decimal(ryu::Buffer::new().format(value), subnormal, out);
}

/// Lays out Ryu's `shortest` text in Java's way.
fn write_decimal(shortest: &str, subnormal: Option<f64>, out: &mut Vec<u8>) {
    let unsigned = shortest.trim_start_matches('-');
    out.extend_from_slice(&shortest.as_bytes()[..shortest.len() - unsigned.len()]);
    match unsigned {
        "NaN" | "0.0" => return out.extend_from_slice(unsigned.as_bytes()),
        "inf" => return out.extend_from_slice(b"Infinity"),
        _ => {}
    }
    // Java picks the closest of at least two digits, which only the coarsest values can show.
    if let Some(value) = subnormal.filter(|_| !unsigned.contains('.')) {
        return out.extend_from_slice(format!("{:.1E}", value.abs()).as_bytes());
    }
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut buffer = [b'0'; 32];
    buffer[..whole.len()].copy_from_slice(whole.as_bytes());
    buffer[whole.len()..][..fraction.len()].copy_from_slice(fraction.as_bytes());
    let first = buffer.iter().position(|&digit| digit != b'0').unwrap_or(0);
    let last = buffer.iter().rposition(|&digit| digit != b'0').unwrap_or(0);
    let exponent = exponent.parse().unwrap_or(0) + whole.len() as i64 - 1 - first as i64;

    if (-3..0).contains(&exponent) {
        out.extend_from_slice(&b"0.00"[..(1 - exponent) as usize]);
        return out.extend_from_slice(&buffer[first..=last]);
    }
    let is_plain = (0..7).contains(&exponent);
    let point = first + 1 + if is_plain { exponent as usize } else { 0 };
    out.extend_from_slice(&buffer[first..point]);
    out.push(b'.');
    out.extend_from_slice(&buffer[point..=last.max(point)]);
    if !is_plain {
        out.push(b'E');
        write_long(exponent, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_and_floats_print_as_in_java() {
        for expected in [
            "0.0",
            "-0.0",
            "1.0",
            "-1.5",
            "100.0",
            "9999999.0",
            "1.0E7",
            "1.2345678E7",
            "0.001",
            "0.0123",
            "0.5",
            "1.0E-4",
            "1.25E-5",
            "1.0E16",
            "4.9E-324",
            "1.7976931348623157E308",
            "NaN",
            "Infinity",
            "-Infinity",
        ] {
            let mut text = Vec::new();
            write_double(expected.parse().unwrap(), &mut text);
            assert_eq!(str::from_utf8(&text).unwrap(), expected);
        }
        for expected in ["1.1", "1.4E-45", "3.4028235E38", "1.0E10", "-0.002"] {
            let mut text = Vec::new();
            write_float(expected.parse().unwrap(), &mut text);
            assert_eq!(str::from_utf8(&text).unwrap(), expected);
        }
    }

    #[test]
    fn an_encoded_surrogate_is_one_replacement() {
        assert_eq!(lossy_utf8(b"a\xed\xa0\x80b"), "a\u{fffd}b");
        assert_eq!(lossy_utf8(b"\xed\xa0b\xff\xfe\xe2\x82"), "\u{fffd}b\u{fffd}\u{fffd}\u{fffd}");
    }

    #[test]
    fn bytes_hash_as_signed() {
        let bytes = b"\xff\x80 some longer text \xe9";
        for len in 0..bytes.len() {
            let step = |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add(byte as i8 as i32);
            assert_eq!(hash_bytes(&bytes[..len]), bytes[..len].iter().fold(1, step));
        }
    }
}
