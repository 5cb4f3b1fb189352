//! A summary of an output, by which outputs too large to keep are compared.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use stampede::format::{Codec, Decoder};

use crate::data::files;

/// How a file divides into records.
#[derive(Clone, Copy)]
pub enum Records {
    Lines,
    /// TeraGen's rows of 100 bytes.
    Rows,
}

pub struct Digest {
    /// The number of records and the sum of their hashes: the same in any order.
    pub contents: (u64, u64),
    /// A hash of each file's records in order.
    pub parts: Vec<u64>,
    /// Whether the records ascend from the first file to the last.
    pub sorted: bool,
}

impl Digest {
    pub fn of(dir: &Path, records: Records) -> Result<Digest> {
        let hasher = foldhash::quality::FixedState::default();
        let mut digest = Digest { contents: (0, 0), parts: Vec::new(), sorted: true };
        let (mut record, mut previous) = (Vec::new(), Vec::new());
        for path in files(dir)? {
            let file = BufReader::with_capacity(1 << 20, File::open(&path)?);
            let mut file: Box<dyn BufRead> = match Codec::from_file_name(&path.to_string_lossy()) {
                Some(codec) => Box::new(BufReader::new(Decoder::new(codec, file))),
                None => Box::new(file),
            };
            let mut part = 0;
            while records.read(&mut file, &mut record)? {
                let hash = hasher.hash_one(&record);
                digest.contents = (digest.contents.0 + 1, digest.contents.1.wrapping_add(hash));
                digest.sorted &= previous <= record;
                part = hasher.hash_one((part, hash));
                std::mem::swap(&mut record, &mut previous);
            }
            digest.parts.push(part);
        }
        Ok(digest)
    }
}

impl Records {
    fn read(self, file: &mut impl BufRead, record: &mut Vec<u8>) -> Result<bool> {
        record.clear();
        let length = match self {
            Records::Lines => file.read_until(b'\n', record)?,
            Records::Rows => file.take(100).read_to_end(record)?,
        };
        Ok(length > 0)
    }
}
