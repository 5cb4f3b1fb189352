//! Records from two columns of a Parquet file.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor};

use super::PIECE_BYTES;
use super::columns::{self, SIDES};
use super::parquet_guard::{CheckedPages, File, guarded};
use crate::format::{BatchBuffer, WritableType};
use crate::seq::annotation::{self, Annotation, Schema};
use crate::seq::{Options, Session, Source, field};

const MAX_BATCH_ROWS: usize = 8192;

pub(super) struct Reader {
    metadata: ParquetMetaData,
    columns: [Option<Column>; 2],
    next_group: usize,
    rows_left_in_group: usize,
    rows_read: u64,
    /// Follows the size of the rows, which a dictionary can hide until they are read.
    batch_rows: usize,
    session: Session,
}

struct Column {
    name: String,
    leaf: usize,
    class: WritableType,
    is_unsigned: bool,
    /// One for each column, so that each is read from front to back.
    file: Arc<File>,
    reader: Option<ColumnReader>,
    /// The payloads of the current batch, and where each ends.
    payloads: Vec<u8>,
    ends: Vec<usize>,
}

impl Reader {
    pub fn new(source: &Source, options: &Options, session: &Session) -> Result<(Schema, Self)> {
        let (Some(path), Some(_)) = (&source.path, source.len) else {
            bail!("Parquet is read from its end, which a pipe does not allow");
        };
        let open = || anyhow::Ok(File::new(session.file_systems.get(path)?.open(path)?));
        let metadata = guarded(|| Ok(ParquetMetaDataReader::new().parse_and_finish(&open()?)?))?;
        let annotation: Option<Annotation> = (metadata.file_metadata().key_value_metadata())
            .and_then(|entries| entries.iter().find(|entry| entry.key == annotation::NAME))
            .and_then(|entry| entry.value.as_deref().map(serde_json::from_str))
            .transpose()
            .context("the footer's note of the classes is damaged")?;
        let schema = metadata.file_metadata().schema_descr();
        let names: Vec<_> =
            schema.root_schema().get_fields().iter().map(|field| field.name().to_owned()).collect();
        let given = [&options.input.key_class, &options.input.value_class];
        let mut columns = [None, None];
        for (side, chosen) in columns::choose(&names, &options.input)?.into_iter().enumerate() {
            let Some(root) = chosen else {
                ensure!(given[side].is_none(), "no column is left for the {}", SIDES[side]);
                continue;
            };
            let noted = (annotation.as_ref().zip(SIDES.iter().position(|&own| own == names[root])))
                .map(|(annotation, at)| annotation.classes()[at].clone());
            let column = Column::new(schema, root, given[side].clone().or(noted), open()?);
            columns[side] = Some(column.with_context(|| format!("column {:?}", names[root]))?);
        }
        ensure!(columns.iter().any(Option::is_some), "it has no columns");
        let classes = (columns.each_ref())
            .map(|column| column.as_ref().map_or(WritableType::Null, |it| it.class.clone()));
        let reader = Self {
            metadata,
            columns,
            next_group: 0,
            rows_left_in_group: 0,
            rows_read: 0,
            batch_rows: 1,
            session: session.clone(),
        };
        Ok((Schema::imported(classes, annotation.as_ref()), reader))
    }

    pub fn next_records(&mut self) -> Result<Option<BatchBuffer>> {
        while self.rows_left_in_group == 0 {
            let Some(group) = self.metadata.row_groups().get(self.next_group) else {
                return Ok(None);
            };
            self.next_group += 1;
            self.rows_left_in_group = group.num_rows().try_into()?;
            for column in self.columns.iter_mut().flatten() {
                let chunk = group.columns().get(column.leaf).context("a column is missing")?;
                let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                ensure!(start >= 0 && chunk.compressed_size() >= 0, "its footer is damaged");
                let rows = self.rows_left_in_group;
                let pages = SerializedPageReader::new(column.file.clone(), chunk, rows, None)?;
                column.reader = Some(get_column_reader(
                    chunk.column_descr_ptr(),
                    Box::new(CheckedPages(pages)),
                ));
                self.session.observer.advance(chunk.compressed_size() as u64);
            }
        }
        let rows = self.batch_rows.min(self.rows_left_in_group);
        let mut bytes = 1;
        for column in self.columns.iter_mut().flatten() {
            guarded(|| column.read(rows)).with_context(|| {
                let row = self.rows_read + column.ends.len() as u64 + 1;
                format!("column {:?}, row {row}", column.name)
            })?;
            bytes += column.payloads.len();
        }
        ensure!(bytes <= crate::format::MAX_FIELD_BYTES, "{rows} consecutive rows hold over 2 GiB");
        let mut records = BatchBuffer::default();
        for row in 0..rows {
            let [key, value] = (self.columns.each_ref())
                .map(|column| column.as_ref().map_or(&[][..], |column| column.payload(row)));
            records.push(key, value);
        }
        self.rows_left_in_group -= rows;
        self.rows_read += rows as u64;
        self.batch_rows = (rows * PIECE_BYTES / bytes).clamp(1, MAX_BATCH_ROWS.min(2 * rows));
        Ok(Some(records))
    }
}

impl Column {
    fn new(
        schema: &SchemaDescriptor,
        root: usize,
        class: Option<WritableType>,
        file: File,
    ) -> Result<Self> {
        let leaf = (0..schema.num_columns())
            .find(|&leaf| schema.get_column_root_idx(leaf) == root)
            .filter(|&leaf| schema.get_column_root(leaf).is_primitive())
            .filter(|&leaf| schema.column(leaf).max_rep_level() == 0)
            .context("it is nested, and no Writable is; cast it to text first")?;
        let column = schema.column(leaf);
        let natural = natural_class(&column).with_context(|| {
            let kind = column.logical_type_ref().map(|logical| format!("{logical:?}"));
            let kind =
                kind.unwrap_or(format!("{} {}", column.physical_type(), column.converted_type()));
            format!("no Writable stands for {kind}; cast it to text or a number first")
        })?;
        let class = class.unwrap_or(natural.clone());
        let holds_bytes = |class| field::is_string(class) || field::is_opaque(class);
        let fits = match &natural {
            _ if class == natural || class == WritableType::Null => true,
            natural if holds_bytes(natural) => {
                holds_bytes(&class) || class == WritableType::Md5Hash
            }
            natural => is_integer(natural) && is_integer(&class),
        };
        ensure!(fits, "it holds {natural}, which cannot become {class}");
        Ok(Self {
            name: column.name().to_owned(),
            leaf,
            class,
            is_unsigned: matches!(
                column.converted_type(),
                ConvertedType::UINT_32 | ConvertedType::UINT_64
            ),
            file: Arc::new(file),
            reader: None,
            payloads: Vec::new(),
            ends: Vec::new(),
        })
    }

    fn payload(&self, row: usize) -> &[u8] {
        &self.payloads[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    /// Replaces the batch with the next `rows`. After an error it holds those before the fault.
    fn read(&mut self, rows: usize) -> Result<()> {
        let Self { class, is_unsigned, reader, payloads, ends, .. } = self;
        payloads.clear();
        ends.clear();
        let mut batch = Filling { class, rows, payloads, ends };
        let append = |payload: &[u8], out: &mut Vec<u8>| {
            out.extend_from_slice(payload);
            Ok(())
        };
        match reader.as_mut().expect("a row group is open") {
            ColumnReader::BoolColumnReader(reader) => {
                batch.fill(reader, |&value, out| append(&[value.into()], out))
            }
            ColumnReader::Int32ColumnReader(reader) => batch.fill(reader, |&value, out| {
                let value = if *is_unsigned { i64::from(value as u32) } else { value.into() };
                field::write_integer(class, value, out)
            }),
            ColumnReader::Int64ColumnReader(reader) => batch.fill(reader, |&value, out| {
                ensure!(!*is_unsigned || value >= 0, "{} is not a valid {class}", value as u64);
                field::write_integer(class, value, out)
            }),
            ColumnReader::FloatColumnReader(reader) => {
                batch.fill(reader, |value, out| append(&value.to_be_bytes(), out))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                batch.fill(reader, |value, out| append(&value.to_be_bytes(), out))
            }
            ColumnReader::ByteArrayColumnReader(reader) => batch.fill(reader, |value, out| {
                if *class == WritableType::Md5Hash {
                    class.payload(value.data())?;
                }
                append(value.data(), out)
            }),
            _ => bail!("its type in a row group differs from the schema's"),
        }
    }
}

struct Filling<'a> {
    class: &'a WritableType,
    rows: usize,
    payloads: &'a mut Vec<u8>,
    ends: &'a mut Vec<usize>,
}

impl Filling<'_> {
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        write: impl Fn(&T::T, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let (rows, ..) = reader.read_records(self.rows, Some(&mut levels), None, &mut values)?;
        ensure!(rows == self.rows, "the column ends before its row group does");
        if *self.class == WritableType::Null {
            ensure!(values.is_empty(), "a value here or soon after is not null");
            self.ends.resize(rows, 0);
            return Ok(());
        }
        let before_null = levels.iter().position(|&level| level == 0).unwrap_or(rows);
        for value in values.iter().take(before_null) {
            write(value, self.payloads)?;
            self.ends.push(self.payloads.len());
        }
        ensure!(self.ends.len() == rows, "a {} cannot be null", self.class);
        Ok(())
    }
}

fn is_integer(class: &WritableType) -> bool {
    use WritableType::{Byte, Int, Long, Short, VInt, VLong};
    matches!(class, Byte | Short | Int | Long | VInt | VLong)
}

/// `None` for dates, decimals and the like, whose numbers would lose their meaning.
fn natural_class(column: &ColumnDescriptor) -> Option<WritableType> {
    use ConvertedType::*;
    match column.logical_type_ref() {
        Some(LogicalType::Unknown) => return Some(WritableType::Null),
        Some(_) if column.converted_type() == NONE => return None,
        _ => {}
    }
    Some(match (column.physical_type(), column.converted_type()) {
        (Physical::BOOLEAN, _) => WritableType::Boolean,
        (Physical::INT32, INT_8) => WritableType::Byte,
        (Physical::INT32, INT_16 | UINT_8) => WritableType::Short,
        (Physical::INT32, NONE | INT_32 | UINT_16) => WritableType::Int,
        (Physical::INT32, UINT_32) | (Physical::INT64, NONE | INT_64 | UINT_64) => {
            WritableType::Long
        }
        (Physical::FLOAT, _) => WritableType::Float,
        (Physical::DOUBLE, _) => WritableType::Double,
        (Physical::BYTE_ARRAY, UTF8 | ENUM | JSON) => WritableType::Text,
        (Physical::BYTE_ARRAY, NONE | BSON) => WritableType::Bytes,
        _ => return None,
    })
}
