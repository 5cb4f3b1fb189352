//! The text of a `MapWritable`, for showing it.
//!
//! Its entries may be of any class, so a job cannot count on this and treats it as unknown.

use std::io;

use super::{WritableType, invalid_data};

pub const CLASS: &str = "org.apache.hadoop.io.MapWritable";

const MAX_DEPTH: usize = 64;

/// The classes with the ids from -127 upwards, in `org.apache.hadoop.io`.
const PREDEFINED: [&str; 15] = [
    "ArrayWritable",
    "BooleanWritable",
    "BytesWritable",
    "FloatWritable",
    "IntWritable",
    "LongWritable",
    "MapWritable",
    "MD5Hash",
    "NullWritable",
    "ObjectWritable",
    "SortedMapWritable",
    "Text",
    "TwoDArrayWritable",
    "VIntWritable",
    "VLongWritable",
];

/// Appends `toString()` of the map serialised in `bytes`, such as `{k=1.0}`. Fails, appending
/// nothing, if it is malformed or has an entry that is neither a standard Writable nor such a map.
pub fn write_text(mut bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let (text, _) = read_map(&mut bytes, MAX_DEPTH)?;
    if !bytes.is_empty() {
        return Err(malformed());
    }
    out.extend_from_slice(&text);
    Ok(())
}

/// Returns the text and the hash.
fn read_map(bytes: &mut &[u8], depth: usize) -> io::Result<(Vec<u8>, i32)> {
    let depth =
        depth.checked_sub(1).ok_or_else(|| invalid_data("a MapWritable nests too deeply"))?;
    let mut classes = Vec::new();
    for _ in 0..take::<1>(bytes)?[0] {
        let ([id], len) = (take(bytes)?, u16::from_be_bytes(take(bytes)?));
        let name = bytes.split_off(..len as usize).ok_or_else(malformed)?;
        classes.push((id, WritableType::from_class(&String::from_utf8_lossy(name))));
    }
    let (mut entries, mut map_hash) = (Vec::new(), 1i32);
    for _ in 0..u32::from_be_bytes(take(bytes)?) {
        let (key, key_hash) = read_tagged(bytes, &mut classes, depth)?;
        let (value, value_hash) = read_tagged(bytes, &mut classes, depth)?;
        map_hash = map_hash.wrapping_add(key_hash ^ value_hash);
        entries.push((key_hash as u32, [key, value].join(&b'=')));
    }
    // The order of a new HashMap, whose table doubles when it is over three quarters full.
    let buckets = (entries.len() * 4).div_ceil(3).next_power_of_two().max(16);
    entries.sort_by_key(|&(hash, _)| (hash ^ hash >> 16) as usize % buckets);
    let entries: Vec<_> = entries.into_iter().map(|(_, text)| text).collect();
    Ok(([b"{", &entries.join(&b", "[..])[..], b"}"].concat(), map_hash))
}

/// Reads a class's id and a value of that class, and returns its text and its hash.
fn read_tagged(
    bytes: &mut &[u8],
    classes: &mut Vec<(u8, WritableType)>,
    depth: usize,
) -> io::Result<(Vec<u8>, i32)> {
    let [id] = take(bytes)?;
    let index = match classes.iter().position(|&(known, _)| known == id) {
        Some(index) => index,
        None => {
            let name = PREDEFINED.get(id.wrapping_add(127) as usize).ok_or_else(malformed)?;
            classes.push((id, WritableType::from_class(&format!("org.apache.hadoop.io.{name}"))));
            classes.len() - 1
        }
    };
    let class = &classes[index].1;
    let payload = match class {
        WritableType::Other(name) if name == CLASS => return read_map(bytes, depth),
        _ => class.take(bytes).ok_or_else(malformed)?,
    };
    let mut text = Vec::new();
    class.write_text(payload, &mut text)?;
    Ok((text, class.hash(payload)))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> io::Result<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk().ok_or_else(malformed)?;
    *bytes = rest;
    Ok(*taken)
}

fn malformed() -> io::Error {
    invalid_data(format!("a field is not a valid {CLASS}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_and_endless_nesting_are_errors() {
        // {k={}}
        let map = b"\0\0\0\0\x01\x8c\x01k\x87\0\0\0\0\0";
        let mut text = Vec::new();
        write_text(map, &mut text).unwrap();
        assert_eq!(text, b"{k={}}");
        for at in 0..map.len() {
            assert!(write_text(&map[..at], &mut text).is_err());
            for byte in 0..=255 {
                _ = write_text(&[&map[..at], &[byte], &map[at + 1..]].concat(), &mut text);
            }
        }
        assert!(write_text(&map[..9].repeat(100_000), &mut text).is_err());
    }
}
