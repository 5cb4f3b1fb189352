//! MapFiles: a directory with a sorted SequenceFile, and another that indexes it.

use std::io::{self, Write};

use super::sequence::{self, Compression, Header};
use super::{Codec, RecordTypes, WritableType};

/// The name of the file that holds the records.
pub const DATA: &str = "data";
/// The name of the file that holds some of the keys, each with its position in [`DATA`].
pub const INDEX: &str = "index";
/// The default of `io.map.index.interval`.
pub const DEFAULT_INDEX_INTERVAL: u64 = 128;

/// Writes the two files of a MapFile. The caller, who knows the order, sees that keys never descend.
pub struct Writer<W> {
    data: sequence::Writer<W>,
    index: sequence::Writer<W>,
    interval: u64,
    /// How many more records must pass before another is indexed.
    countdown: u64,
    last_indexed_position: u64,
}

impl<W: Write> Writer<W> {
    /// `header` and `block_bytes` are as for a [`sequence::Writer`] of the data.
    pub fn new(
        data: W,
        index: W,
        header: &Header,
        block_bytes: usize,
        interval: u64,
    ) -> io::Result<Self> {
        let index_types = RecordTypes::new(header.types.key.clone(), WritableType::Long);
        let index_header = Header::new(index_types, Compression::Block(Codec::Zlib));
        Ok(Self {
            data: sequence::Writer::new(data, header, block_bytes)?,
            index: sequence::Writer::new(index, &index_header, block_bytes)?,
            interval,
            countdown: 0,
            last_indexed_position: 0,
        })
    }

    /// Appends one record, given as payloads.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        // In a BLOCK file the position moves only between blocks, where a reader can start.
        let position = self.data.position();
        if self.countdown == 0 && position > self.last_indexed_position {
            self.index.append(key, &position.to_be_bytes())?;
            (self.countdown, self.last_indexed_position) = (self.interval, position);
        }
        self.countdown = self.countdown.saturating_sub(1);
        self.data.append(key, value)
    }

    /// Completes both files and gives back the data and the index, unflushed.
    pub fn finish(self) -> io::Result<(W, W)> {
        Ok((self.data.finish()?, self.index.finish()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_the_first_record_and_then_one_per_interval() {
        let header = Header::new(
            RecordTypes::new(WritableType::Byte, WritableType::Null),
            Compression::None,
        );
        let mut writer = Writer::new(Vec::new(), Vec::new(), &header, 1000, 4).unwrap();
        (0..10).for_each(|key| writer.append(&[key], &[]).unwrap());
        let (_, index) = writer.finish().unwrap();
        let mut index = sequence::Reader::new(&index[..]).unwrap();
        let entries: Vec<_> = (index.next_batch().unwrap().unwrap().iter())
            .map(|(key, position)| (key[0], WritableType::Long.integer(position).unwrap()))
            .collect();
        let first = header.to_bytes().len() as i64;
        assert_eq!(entries, [(0, first), (4, first + 4 * 9), (8, first + 8 * 9)]);
    }
}
