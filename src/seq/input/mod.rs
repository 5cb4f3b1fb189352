//! Sources of every format as one stream of pieces.
//!
//! A piece is cut with as little work as its format allows. The rest waits for [`Piece::decode`],
//! which any thread may call.

mod columns;
mod csv;
mod jsonl;
mod parquet;
mod parquet_guard;
mod text;

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::Session;
use super::annotation::Schema;
use super::options::{Format, Options};
use super::pipeline::Pool;
use super::source::{Source, Stream};
use crate::format::sequence::{self, Chunk, Chunks, Header};
use crate::format::{Batch, BatchBuffer, MAX_FIELD_BYTES, RecordTypes, Span, WritableType};

/// About how much input a piece holds.
const PIECE_BYTES: usize = 256 << 10;

/// Reads sources one after another.
pub(super) struct Inputs {
    sources: std::vec::IntoIter<Source>,
    options: Options,
    session: Session,
    chunks: Pool<Chunk>,
    origin: Arc<Origin>,
    reader: Reader,
    /// The classes that every source must have, if any.
    required: Option<RecordTypes>,
}

/// What the pieces of one source share.
struct Origin {
    source: Source,
    schema: Schema,
}

enum Reader {
    Sequence(Arc<Header>, Box<Chunks<Stream>>),
    Jsonl(Box<jsonl::Reader>),
    Csv(Box<csv::Reader>),
    Parquet(Box<parquet::Reader>),
    File { is_done: bool },
}

pub(super) struct Piece {
    origin: Arc<Origin>,
    content: Content,
}

enum Content {
    Frames(Arc<Header>, Chunk, Pool<Chunk>),
    Lines(jsonl::Lines),
    Records(BatchBuffer),
    /// The source as one record, not yet read.
    File(Session),
}

/// A thread's memory for decoding.
#[derive(Default)]
pub(super) struct Scratch {
    decoder: Option<sequence::Decoder>,
    records: BatchBuffer,
    file: Vec<u8>,
}

impl Inputs {
    /// Opens the first source, which gives the schema.
    pub fn open(sources: Vec<Source>, options: &Options, session: &Session) -> Result<Self> {
        if options.input.from == Some(Format::Files) {
            let mut keys = HashSet::new();
            if let Some(second) = sources.iter().find(|source| !keys.insert(source.key())) {
                bail!(
                    "{} would have the key {:?}, as another file does; name a directory above both",
                    second.name,
                    second.key()
                );
            }
        }
        let mut sources = sources.into_iter();
        let Some(first) = sources.next() else { bail!("there is nothing to read") };
        let (mut origin, mut reader) = open(first, options, session)?;
        // JSON Lines with no records cannot tell their classes.
        while matches!(&reader, Reader::Jsonl(lines) if lines.is_empty())
            && let Some(next) = sources.next()
        {
            (origin, reader) = open(next, options, session)?;
        }
        let (options, session) = (options.clone(), session.clone());
        Ok(Self { sources, options, session, chunks: Pool::new(), origin, reader, required: None })
    }

    /// That of the source being read.
    pub fn schema(&self) -> &Schema {
        &self.origin.schema
    }

    /// Makes it an error for a source to have records of other classes.
    pub fn require(&mut self, types: RecordTypes) {
        self.required = Some(types);
    }

    fn check_types(&self) -> Result<()> {
        let (name, found) = (&self.origin.source.name, &self.schema().types);
        if let Some(required) = self.required.as_ref().filter(|&required| required != found) {
            bail!(
                "{name} holds {} and {}, but the first input holds {} and {}; convert them apart",
                found.key,
                found.value,
                required.key,
                required.value
            );
        }
        Ok(())
    }

    pub fn next_piece(&mut self) -> Result<Option<Piece>> {
        loop {
            if let Some(content) = self.read().map_err(|error| self.origin.source.blame(error))? {
                self.check_types()?;
                return Ok(Some(Piece { origin: self.origin.clone(), content }));
            }
            let Some(source) = self.sources.next() else { return Ok(None) };
            (self.origin, self.reader) = open(source, &self.options, &self.session)?;
        }
    }

    fn read(&mut self) -> Result<Option<Content>> {
        Ok(match &mut self.reader {
            Reader::Sequence(header, chunks) => {
                let mut chunk = self.chunks.take();
                if !chunks.next(&mut chunk)? {
                    self.chunks.give(chunk);
                    return Ok(None);
                }
                Some(Content::Frames(header.clone(), chunk, self.chunks.clone()))
            }
            Reader::Jsonl(reader) => reader.next_lines()?.map(Content::Lines),
            Reader::Csv(reader) => reader.next_records()?.map(Content::Records),
            Reader::Parquet(reader) => reader.next_records()?.map(Content::Records),
            Reader::File { is_done } => {
                (!std::mem::replace(is_done, true)).then(|| Content::File(self.session.clone()))
            }
        })
    }
}

pub(super) fn format_of(source: &Source, options: &Options) -> Format {
    // Hadoop's tools tell a SequenceFile by its content, so one may well be named `.txt`.
    let by_name = Format::of_name(source.file_name()).filter(|&format| format != Format::Text);
    options.input.from.or(by_name).unwrap_or(Format::Seq)
}

fn open(source: Source, options: &Options, session: &Session) -> Result<(Arc<Origin>, Reader)> {
    let chosen = &options.input;
    let format = format_of(&source, options);
    let blame = |error| source.blame(error);
    let is_table = !matches!(format, Format::Seq | Format::Files);
    ensure!(
        is_table || chosen.key.is_none() && chosen.value.is_none(),
        "{}: --key and --value are for JSON Lines, CSV, TSV and Parquet",
        source.name
    );
    ensure!(
        is_table || chosen.key_class.is_none() && chosen.value_class.is_none(),
        "{}: --key-class and --value-class are for JSON Lines, CSV, TSV and Parquet",
        source.name
    );
    let (schema, reader) = match format {
        Format::Seq => {
            let (header, input) = source.open_sequence(session)?;
            let chunks = Box::new(Chunks::new(&header, input, source.split.clone()));
            let (types, metadata) = (header.types.clone(), header.metadata.clone());
            let schema = Schema { types, metadata, compression: Some(header.compression) };
            (schema, Reader::Sequence(Arc::new(header), chunks))
        }
        Format::Jsonl => {
            let input = text::open(&source, options, session)?;
            let (schema, reader) = jsonl::Reader::new(input, options).map_err(blame)?;
            (schema, Reader::Jsonl(Box::new(reader)))
        }
        Format::Csv | Format::Tsv => {
            let input = text::open(&source, options, session)?;
            let (schema, reader) = csv::Reader::new(input, format, options).map_err(blame)?;
            (schema, Reader::Csv(Box::new(reader)))
        }
        Format::Parquet => {
            let (schema, reader) =
                parquet::Reader::new(&source, options, session).map_err(blame)?;
            (schema, Reader::Parquet(Box::new(reader)))
        }
        Format::Files => {
            ensure!(source.path.is_some(), "standard input has no name to serve as a key");
            let schema = Schema::imported([WritableType::Text, WritableType::Bytes], None);
            (schema, Reader::File { is_done: false })
        }
        Format::Text => {
            bail!("text can only be written; for Hadoop's, use --from tsv --no-header --no-quoting")
        }
    };
    Ok((Arc::new(Origin { source, schema }), reader))
}

impl Piece {
    /// What it counts for towards a unit of work, in bytes.
    pub fn weight(&self) -> usize {
        // A piece of a tiny file still holds a whole buffer, or costs the opening of a file.
        const LEAST: usize = 32 << 10;
        LEAST.max(match &self.content {
            Content::Frames(_, chunk, _) => chunk.len(),
            Content::Lines(lines) => lines.weight(),
            Content::Records(records) => {
                let batch = records.batch();
                batch.keys.len() + batch.values.len() + size_of_val(batch.spans)
            }
            Content::File(_) => self.origin.source.len.unwrap_or(0) as usize,
        })
    }

    /// Passes the records to `each`. Those before a fault come first.
    pub fn decode(
        self,
        scratch: &mut Scratch,
        each: &mut dyn FnMut(&RecordTypes, Batch<'_>) -> Result<()>,
    ) -> Result<()> {
        let Origin { source, schema } = &*self.origin;
        let mut each = |batch: Batch<'_>| each(&schema.types, batch).map_err(|e| source.blame(e));
        match self.content {
            Content::Frames(header, mut chunk, pool) => {
                let decoder =
                    scratch.decoder.get_or_insert_with(|| sequence::Decoder::new(&header));
                decoder.reset(&header);
                while let Some(batch) = chunk.next_batch(decoder).map_err(|e| source.blame(e))? {
                    each(batch)?;
                }
                pool.give(chunk);
                Ok(())
            }
            Content::Lines(lines) => {
                scratch.records.clear();
                let parsed = lines.parse(&mut scratch.records);
                each(scratch.records.batch())?;
                parsed.map_err(|error| source.blame(error))
            }
            Content::Records(records) => each(records.batch()),
            Content::File(session) => {
                let key = source.key().as_bytes();
                let value = read_whole(source, &session, &mut scratch.file)?;
                let (key_end, value_end) = (key.len() as u32, value.len() as u32);
                let spans = &[Span { key_end, value_end, ..Span::default() }];
                each(Batch { keys: key, values: value, spans })
            }
        }
    }
}

fn read_whole<'a>(source: &Source, session: &Session, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    let limit = MAX_FIELD_BYTES as u64;
    let fits = |len| {
        ensure!(len < limit, "{}: a record cannot hold a file of 2 GiB or more", source.name);
        Ok(())
    };
    fits(source.len.unwrap_or(0))?;
    buffer.clear();
    let read = source.open(session)?.take(limit).read_to_end(buffer);
    fits(read.map_err(|error| source.blame(error))? as u64)?;
    Ok(buffer)
}
