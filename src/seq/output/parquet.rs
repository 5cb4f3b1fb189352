//! Records to a Parquet file with the columns `key` and `value`.
//!
//! Each worker encodes whole row groups. The schema is written last, in the footer, so a column of
//! text is marked as a string only once all of it has proved to be UTF-8. Otherwise it is binary,
//! and no byte is lost.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::{Encoder, Joiner, Output, Part};
use crate::format::{Batch, Codec, RecordTypes, WritableType};
use crate::seq::annotation::{self, Annotation, Schema};
use crate::seq::field;
use crate::seq::options::{Options, Spelling};
use crate::seq::pipeline::Pool;

const MAGIC: &[u8] = b"PAR1";
const NAMES: [&str; 2] = ["key", "value"];
const UNIT_BYTES: usize = 32 << 20;
/// Ends a row group whose unit expands to more than this.
const MAX_GROUP_BYTES: usize = 128 << 20;
/// A dictionary that outgrows this is given up. Smaller than usual, since each row group tries anew.
const DICTIONARY_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Parquet {
    classes: [WritableType; 2],
    /// Which columns are strings if they can be.
    is_text: [bool; 2],
    annotation: String,
    properties: Arc<WriterProperties>,
    buffers: Pool<Vec<u8>>,
}

/// The columns of a row group, each with positions that count from its own start.
pub struct RowGroup {
    columns: Vec<(Vec<u8>, ColumnChunkMetaData)>,
    is_text: [bool; 2],
}

impl Parquet {
    pub fn new(schema: &Schema, options: &Options) -> Result<Self> {
        let compression = match options.codec.map_or(Some(Codec::Snappy), |choice| choice.0) {
            None => Compression::UNCOMPRESSED,
            Some(Codec::Snappy) => Compression::SNAPPY,
            Some(Codec::Gzip) => Compression::GZIP(Default::default()),
            Some(Codec::Lz4) => Compression::LZ4_RAW,
            Some(Codec::Zstd) => Compression::ZSTD(Default::default()),
            Some(other) => bail!("Parquet has no {other}; choose snappy, gzip, lz4, zstd or none"),
        };
        let properties = (WriterProperties::builder().set_compression(compression))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .build();
        let classes = [schema.types.key.clone(), schema.types.value.clone()];
        let has_text_bytes = options.style.bytes == Some(Spelling::Text);
        Ok(Self {
            is_text: (classes.each_ref())
                .map(|class| field::is_string(class) || has_text_bytes && field::is_opaque(class)),
            classes,
            annotation: Annotation::new(schema, None).to_json(),
            properties: Arc::new(properties),
            buffers: Pool::new(),
        })
    }

    fn schema(&self) -> Result<Arc<SchemaDescriptor>> {
        use WritableType::*;
        let mut fields = Vec::new();
        for ((name, class), is_text) in NAMES.into_iter().zip(&self.classes).zip(self.is_text) {
            let (physical, logical) = match class {
                Boolean => (Physical::BOOLEAN, None),
                Byte => (Physical::INT32, Some(LogicalType::integer(8, true))),
                Short => (Physical::INT32, Some(LogicalType::integer(16, true))),
                Int | VInt | Null => (Physical::INT32, None),
                Long | VLong => (Physical::INT64, None),
                Float => (Physical::FLOAT, None),
                Double => (Physical::DOUBLE, None),
                _ => (Physical::BYTE_ARRAY, is_text.then_some(LogicalType::String)),
            };
            let repetition =
                if *class == Null { Repetition::OPTIONAL } else { Repetition::REQUIRED };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            fields.push(Arc::new(field.with_repetition(repetition).build()?));
        }
        let root = Type::group_type_builder("record").with_fields(fields).build()?;
        Ok(Arc::new(SchemaDescriptor::new(Arc::new(root))))
    }
}

impl Output for Parquet {
    fn unit_bytes(&self) -> usize {
        UNIT_BYTES
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(GroupEncoder { file: self.clone(), columns: Vec::new(), bytes: 0 }))
    }

    fn joiner(&self) -> Result<Box<dyn Joiner>> {
        let wanted_text = self.is_text;
        Ok(Box::new(GroupJoiner {
            file: self.clone(),
            wanted_text,
            groups: Vec::new(),
            position: 0,
        }))
    }
}

struct GroupEncoder {
    file: Parquet,
    /// Empty between row groups.
    columns: Vec<Column>,
    bytes: usize,
}

struct Column {
    writer: ColumnWriter<'static>,
    pages: Pages,
    is_text: bool,
}

impl Encoder for GroupEncoder {
    fn push(&mut self, _: &RecordTypes, batch: Batch<'_>, part: &mut Part) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        if self.columns.is_empty() {
            for (column, is_text) in self.file.schema()?.columns().iter().zip(self.file.is_text) {
                let pages =
                    Pages(Arc::new(Mutex::new(TrackedWrite::new(self.file.buffers.take()))));
                let properties = self.file.properties.clone();
                let writer = get_column_writer(column.clone(), properties, Box::new(pages.clone()));
                self.columns.push(Column { writer, pages, is_text });
            }
        }
        for (side, (column, class)) in self.columns.iter_mut().zip(&self.file.classes).enumerate() {
            let payloads: Vec<_> = batch.iter().map(|(key, value)| [key, value][side]).collect();
            let bytes: usize = payloads.iter().map(|payload| payload.len()).sum();
            column.write(class, &payloads, bytes)?;
            self.bytes += bytes + payloads.len();
        }
        if self.bytes >= MAX_GROUP_BYTES { self.end_unit(part) } else { Ok(()) }
    }

    fn end_unit(&mut self, part: &mut Part) -> Result<()> {
        let mut group = RowGroup { columns: Vec::new(), is_text: [false; 2] };
        for (side, Column { writer, pages, is_text }) in self.columns.drain(..).enumerate() {
            let metadata = writer.close()?.metadata;
            let sink = std::mem::replace(&mut *pages.sink(), TrackedWrite::new(Vec::new()));
            group.columns.push((sink.into_inner()?, metadata));
            group.is_text[side] = is_text;
        }
        self.bytes = 0;
        part.row_group = (!group.columns.is_empty()).then_some(group);
        Ok(())
    }
}

impl Column {
    /// `bytes` is the total length of `payloads`.
    fn write(&mut self, class: &WritableType, payloads: &[&[u8]], bytes: usize) -> Result<()> {
        fn each<T>(
            payloads: &[&[u8]],
            class: &WritableType,
            convert: impl Fn(&[u8]) -> Option<T>,
        ) -> Result<Vec<T>> {
            let values: Option<_> = payloads.iter().map(|payload| convert(payload)).collect();
            values.with_context(|| format!("a field is not a {class} that Parquet can hold"))
        }

        match &mut self.writer {
            ColumnWriter::Int32ColumnWriter(writer) if *class == WritableType::Null => {
                writer.write_batch(&[], Some(&vec![0; payloads.len()]), None)
            }
            ColumnWriter::Int32ColumnWriter(writer) => {
                let values = each(payloads, class, |payload| Some(class.integer(payload)? as i32))?;
                writer.write_batch(&values, None, None)
            }
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(
                &each(payloads, class, |payload| class.integer(payload))?,
                None,
                None,
            ),
            ColumnWriter::BoolColumnWriter(writer) => {
                let values =
                    each(payloads, class, |payload| (payload[0] <= 1).then(|| payload == [1]))?;
                writer.write_batch(&values, None, None)
            }
            ColumnWriter::FloatColumnWriter(writer) => {
                let values =
                    each(payloads, class, |bits| bits.try_into().ok().map(f32::from_be_bytes))?;
                writer.write_batch(&values, None, None)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                let values =
                    each(payloads, class, |bits| bits.try_into().ok().map(f64::from_be_bytes))?;
                writer.write_batch(&values, None, None)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                // One allocation for the batch, of which every value is a view.
                let mut joined = Vec::with_capacity(bytes);
                payloads.iter().for_each(|payload| joined.extend_from_slice(payload));
                self.is_text = self.is_text
                    && (joined.is_ascii() || payloads.iter().all(|it| str::from_utf8(it).is_ok()));
                let mut joined = Bytes::from(joined);
                let values: Vec<ByteArray> =
                    payloads.iter().map(|payload| joined.split_to(payload.len()).into()).collect();
                writer.write_batch(&values, None, None)
            }
            _ => unreachable!("the schema has no other types"),
        }?;
        Ok(())
    }
}

/// The pages of one column, shared with the writer that makes them.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl Pages {
    fn sink(&self) -> MutexGuard<'_, TrackedWrite<Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> parquet::errors::Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.sink()).write_page(page)
    }

    fn close(&mut self) -> parquet::errors::Result<()> {
        Ok(())
    }
}

struct GroupJoiner {
    /// Its `is_text` is what has held so far.
    file: Parquet,
    wanted_text: [bool; 2],
    groups: Vec<Vec<ColumnChunkMetaData>>,
    position: i64,
}

impl GroupJoiner {
    fn begin(&mut self, out: &mut dyn Write) -> Result<()> {
        if self.position == 0 {
            out.write_all(MAGIC)?;
            self.position = MAGIC.len() as i64;
        }
        Ok(())
    }
}

impl Joiner for GroupJoiner {
    fn write(&mut self, part: &mut Part, out: &mut dyn Write) -> Result<()> {
        let Some(group) = part.row_group.take() else { return Ok(()) };
        self.begin(out)?;
        let mut chunks = Vec::new();
        for (side, (mut bytes, chunk)) in group.columns.into_iter().enumerate() {
            ensure!(bytes.len() as i64 == chunk.compressed_size(), "a column's size is wrong");
            out.write_all(&bytes)?;
            let dictionary = chunk.dictionary_page_offset().map(|offset| self.position + offset);
            let data = self.position + chunk.data_page_offset();
            let moved = chunk.into_builder().set_dictionary_page_offset(dictionary);
            chunks.push(moved.set_data_page_offset(data).build()?);
            self.position += bytes.len() as i64;
            bytes.clear();
            self.file.buffers.give(bytes);
            self.file.is_text[side] &= group.is_text[side];
        }
        self.groups.push(chunks);
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<Vec<String>> {
        self.begin(out)?;
        let schema = self.file.schema()?;
        let mut groups = Vec::new();
        for chunks in std::mem::take(&mut self.groups) {
            let first = &chunks[0];
            let group = RowGroupMetaData::builder(schema.clone())
                .set_num_rows(first.num_values())
                .set_file_offset(first.byte_range().0 as i64)
                .set_total_byte_size(chunks.iter().map(|chunk| chunk.uncompressed_size()).sum());
            groups.push(group.set_column_metadata(chunks).build()?);
        }
        let file = FileMetaData::new(
            self.file.properties.writer_version().as_num(),
            groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(self.file.properties.created_by().to_owned()),
            Some(vec![KeyValue::new(annotation::NAME.to_owned(), self.file.annotation.clone())]),
            schema,
            None,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, groups)).finish()?;
        out.write_all(&footer)?;
        let demoted = (0..2).filter(|&side| self.wanted_text[side] && !self.file.is_text[side]);
        let note =
            |side: usize| format!("some {}s are not UTF-8, so that column is binary", NAMES[side]);
        Ok(demoted.map(note).collect())
    }
}
