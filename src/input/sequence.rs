//! The three input formats over SequenceFiles.

use std::io::{self, Read, Seek, SeekFrom};

use super::file::{CountedFile, read_failure};
use super::reader::RecordReader;
use super::settings::SequenceView;
use crate::format::sequence::{Header, Reader};
use crate::format::{Batch, MAX_FIELD_BYTES, RecordTypes, Span, WritableType, invalid_data};
use crate::job::{Failure, FileRange};

/// Whether `file` starts as a SequenceFile does. It is left at `position`.
pub(super) fn has_magic(file: &mut CountedFile, position: u64) -> io::Result<bool> {
    let mut magic = Vec::new();
    file.rewind()?;
    file.by_ref().take(3).read_to_end(&mut magic)?;
    file.seek(SeekFrom::Start(position))?;
    Ok(magic == b"SEQ")
}

pub(super) struct SequenceRecords {
    reader: Reader<CountedFile>,
    range: FileRange,
    /// The classes that `reader` gives.
    stored: RecordTypes,
    view: SequenceView,
    /// The keys and values of the latest batch, as text.
    text: [Vec<u8>; 2],
    spans: Vec<Span>,
}

impl SequenceRecords {
    pub(super) fn new(
        mut file: CountedFile,
        range: &FileRange,
        view: SequenceView,
    ) -> io::Result<Self> {
        file.rewind()?;
        let mut header = Header::read(&mut file)?;
        for class in [&mut header.types.key, &mut header.types.value] {
            match view {
                SequenceView::Binary => *class = WritableType::Other(class.class_name().to_owned()),
                SequenceView::Text if !class.is_standard() => {
                    let message = format!("the Writable {class} is not implemented");
                    return Err(io::Error::new(io::ErrorKind::Unsupported, message));
                }
                _ => {}
            }
        }
        if range.start > header.end {
            file.seek(SeekFrom::Start(range.start))?;
        }
        let stored = header.types.clone();
        let reader = Reader::for_split(header, file, range.start..range.end());
        let (range, text, spans) = (range.clone(), Default::default(), Vec::new());
        Ok(Self { reader, range, stored, view, text, spans })
    }
}

impl RecordReader for SequenceRecords {
    fn types(&self) -> RecordTypes {
        match self.view {
            SequenceView::Typed => self.stored.clone(),
            SequenceView::Text => RecordTypes::TEXT,
            SequenceView::Binary => RecordTypes::new(WritableType::Bytes, WritableType::Bytes),
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, Failure> {
        let failure = |error| read_failure(&self.range.path, error);
        let batch = match self.reader.next_batch().map_err(failure)? {
            Some(batch) if self.view == SequenceView::Text => batch,
            other => return Ok(other),
        };
        let [keys, values] = &mut self.text;
        keys.clear();
        values.clear();
        self.spans.clear();
        for (key, value) in batch.iter() {
            let (key_start, key_end) = append_text(&self.stored.key, key, keys).map_err(failure)?;
            let (value_start, value_end) =
                append_text(&self.stored.value, value, values).map_err(failure)?;
            self.spans.push(Span { key_start, key_end, value_start, value_end });
        }
        Ok(Some(Batch { keys, values, spans: &self.spans }))
    }

    fn progress(&self) -> f32 {
        super::fraction(self.bytes_read(), self.range.len)
    }

    fn bytes_read(&self) -> u64 {
        self.reader.get_ref().bytes_read.get()
    }
}

/// Returns where in `out` the text starts and ends.
fn append_text(class: &WritableType, payload: &[u8], out: &mut Vec<u8>) -> io::Result<(u32, u32)> {
    let start = out.len();
    class.write_text(payload, out)?;
    if out.len() > MAX_FIELD_BYTES {
        return Err(invalid_data("a record's text is over Hadoop's limit of 2 GiB"));
    }
    Ok((start as u32, out.len() as u32))
}
