//! Copying what is intact of a damaged SequenceFile.

use std::io::{self, Read};
use std::ops::Range;

use anyhow::Result;

use super::annotation::Schema;
use super::source::Stream;
use super::{Options, Session, Source, Target, output};
use crate::format::sequence::{
    Compression, DEFAULT_BLOCK_BYTES, Header, Loss, Salvaged, Salvager, Writer,
};
use crate::format::{Batch, Codec};

/// Writes the intact records to `target` and returns their number, passing each loss to `report`.
///
/// `sibling` is a file with the same header but for its marker, to stand in for a damaged one.
pub fn recover(
    source: &Source,
    sibling: Option<&Source>,
    target: &Target,
    session: &Session,
    report: &mut dyn FnMut(&Loss) -> Result<()>,
) -> Result<u64> {
    let damaged = Damaged::open(source, sibling, session)?;
    let Header { types, metadata, compression, .. } = damaged.header.clone();
    let schema = Schema { types, metadata, compression: Some(compression) };
    let header = output::header(&schema, &Options::default())?;
    let (mut damaged, mut records) = (Some(damaged), 0);
    target.write_file(session, &mut |out| {
        let mut writer = Writer::new(out, &header, DEFAULT_BLOCK_BYTES)?;
        let damaged = damaged.take().expect("the output is written once");
        records = damaged.salvage(session, &mut |batch| Ok(writer.write(batch)?), report)?;
        writer.finish()?;
        Ok(())
    })?;
    Ok(records)
}

/// A SequenceFile that is open at its first frame, to be read past any faults.
pub(super) struct Damaged<'a> {
    source: &'a Source,
    header: Header,
    input: Stream,
    /// What fails the file system's checksums, in order.
    bad_chunks: Vec<Range<u64>>,
}

impl<'a> Damaged<'a> {
    pub fn open(source: &'a Source, sibling: Option<&Source>, session: &Session) -> Result<Self> {
        let (mut input, mut bad_chunks) = source.open_damaged(session)?;
        let header = match sibling {
            Some(sibling) => skip_header(sibling.header(session)?, &mut input),
            None => Header::read(&mut input),
        };
        let header = header.map_err(|error| source.blame(error))?;
        // These blocks have checksums of their own, which tell more exactly.
        if let Compression::Block(Codec::Zlib | Codec::Gzip | Codec::Bzip2) = header.compression {
            bad_chunks.clear();
        }
        Ok(Self { source, header, input, bad_chunks })
    }

    /// Passes on the intact records and the losses, and returns the number of records.
    pub fn salvage(
        self,
        session: &Session,
        keep: &mut dyn FnMut(Batch<'_>) -> Result<()>,
        report: &mut dyn FnMut(&Loss) -> Result<()>,
    ) -> Result<u64> {
        let mut salvager = Salvager::new(&self.header, self.input);
        // Held back in case the next loss continues it.
        let (mut held, mut records): (Option<Loss>, _) = (None, 0);
        while let Some(step) = salvager.advance().map_err(|error| self.source.blame(error))? {
            session.check_cancelled()?;
            let loss = match step {
                Salvaged::Lost(loss) => loss,
                Salvaged::Records(_, range) if overlaps(&self.bad_chunks, &range) => {
                    Loss { range, problem: "the checksums in the .crc file do not match".into() }
                }
                Salvaged::Records(batch, _) => {
                    records += batch.len() as u64;
                    keep(batch)?;
                    continue;
                }
            };
            match held.as_mut().filter(|held| held.range.end >= loss.range.start) {
                Some(held) => held.range.end = held.range.end.max(loss.range.end),
                None => held.replace(loss).iter().try_for_each(&mut *report)?,
            }
        }
        held.iter().try_for_each(report)?;
        Ok(records)
    }
}

/// Skips as much of `input` as `header` takes, keeping only the marker at the end of that.
fn skip_header(mut header: Header, input: &mut Stream) -> io::Result<Header> {
    let mut own = vec![0; header.end as usize];
    input.read_exact(&mut own)?;
    header.marker = header.marker.and(own.last_chunk().copied());
    Ok(header)
}

fn overlaps(sorted: &[Range<u64>], range: &Range<u64>) -> bool {
    let next = sorted.partition_point(|earlier| earlier.end <= range.start);
    sorted.get(next).is_some_and(|next| next.start < range.end)
}
