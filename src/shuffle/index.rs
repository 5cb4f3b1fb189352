//! Hadoop's `file.out.index`: per partition an offset, a raw length and a length, then a CRC-32.
//!
//! All are big-endian and 64 bits wide. The ShuffleHandler only echoes the raw length, so it carries
//! the segment's footprint, by which a reducer plans its merge.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::sort::{self, Extent, Run};

pub(super) const DATA_FILE: &str = "file.out";
const INDEX_FILE: &str = "file.out.index";
const ENTRY_BYTES: usize = 24;

/// Writes the index beside the run's file, and returns their directory.
pub(super) fn write(run: &Run, partitions: u32) -> Result<PathBuf, sort::Error> {
    let mut bytes = Vec::with_capacity(partitions as usize * ENTRY_BYTES + 8);
    for partition in 0..partitions {
        // Hadoop's own segments are never empty, so its handler is never asked to send nothing.
        let nothing = Extent { offset: 0, len: 1, footprint: 0 };
        let extent = run.segment(partition).map_or(nothing, |segment| segment.extent);
        bytes.extend(
            [extent.offset, extent.footprint, extent.len].map(u64::to_be_bytes).as_flattened(),
        );
    }
    bytes.extend(checksum(&bytes));
    let path = run.store().path().with_file_name(INDEX_FILE);
    match sort::create_shared_with_group(&path).and_then(|mut file| file.write_all(&bytes)) {
        Ok(()) => Ok(path.parent().map(Path::to_owned).unwrap_or_default()),
        Err(source) => Err(sort::Error::Write { path, source }),
    }
}

/// One partition's extent. A footprint of 0 means that it has no records.
pub(super) fn read(dir: &Path, partition: u32) -> io::Result<Extent> {
    let bytes = std::fs::read(dir.join(INDEX_FILE))?;
    let entry = entries(&bytes).and_then(|mut all| all.nth(partition as usize));
    let [offset, footprint, len] = entry.ok_or_else(|| io::Error::other("damaged index"))?;
    // A file that this process cannot open may still be one that the handler can.
    File::open(dir.join(DATA_FILE))?;
    Ok(Extent { offset, len, footprint })
}

/// Each partition's three numbers, unless the index is damaged.
pub fn entries(index: &[u8]) -> Option<impl ExactSizeIterator<Item = [u64; 3]>> {
    let (entries, _) =
        index.split_last_chunk().filter(|(all, stored)| checksum(all) == **stored)?;
    let numbers = |entry: &[u8; _]| [0, 1, 2].map(|at| u64::from_be_bytes(entry.as_chunks().0[at]));
    Some(entries.as_chunks::<ENTRY_BYTES>().0.iter().map(numbers))
}

fn checksum(entries: &[u8]) -> [u8; 8] {
    u64::from(crc_fast::crc32_iso_hdlc(entries)).to_be_bytes()
}
