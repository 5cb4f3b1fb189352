//! Records from CSV and TSV.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::ByteRecord;

use super::columns::{self, SIDES};
use super::text;
use crate::format::{BatchBuffer, WritableType};
use crate::seq::annotation::Schema;
use crate::seq::field;
use crate::seq::options::{Format, Options, Spelling};
use crate::seq::source::Stream;

pub(super) struct Reader {
    rows: Rows,
    /// Whether `rows` stands on a row of data that is yet to be taken.
    has_row: bool,
    width: usize,
    columns: [Option<usize>; 2],
    classes: [WritableType; 2],
    spelling: Spelling,
    is_verbatim: bool,
}

impl Reader {
    pub fn new(input: Stream, format: Format, options: &Options) -> Result<(Schema, Self)> {
        let mut rows = Rows::new(input, format, options)?;
        let mut has_row = rows.advance()?;
        let (mut columns, mut width) = ([Some(0), Some(1)], rows.row.len());
        if has_row && options.style.no_header {
            let numbers: Vec<_> = (1..=width).map(|number| number.to_string()).collect();
            columns = columns::choose(&numbers, &options.input)?;
        } else if has_row {
            let mut names: Vec<_> =
                rows.row.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
            // Spreadsheets pad rows to the widest that was ever used.
            while names.pop_if(|name| name.is_empty()).is_some() {}
            ensure!(
                is_header(&names, options)?,
                "line {}: cannot tell whether {} names the columns; use --header or --no-header, \
                 or --skip-lines for a title, or --delimiter if the row is not cut rightly",
                rows.line,
                columns::list(&names)
            );
            (columns, width) = (columns::choose(&names, &options.input)?, names.len());
            has_row = rows.advance()?;
        }
        let given = [&options.input.key_class, &options.input.value_class];
        let classes = [0, 1].map(|side| {
            let usual = columns[side].map_or(WritableType::Null, |_| WritableType::Text);
            given[side].clone().unwrap_or(usual)
        });
        let schema = Schema::imported(classes.clone(), None);
        let (spelling, is_verbatim) =
            (options.style.bytes.unwrap_or_default(), options.style.verbatim);
        Ok((schema, Self { rows, has_row, width, columns, classes, spelling, is_verbatim }))
    }

    pub fn next_records(&mut self) -> Result<Option<BatchBuffer>> {
        let (mut records, mut payloads) = (BatchBuffer::default(), [Vec::new(), Vec::new()]);
        while self.has_row && !records.is_full() {
            self.read(&mut payloads).with_context(|| format!("line {}", self.rows.line))?;
            records.push(&payloads[0], &payloads[1]);
            self.has_row = self.rows.advance()?;
        }
        Ok((!records.is_empty()).then_some(records))
    }

    fn read(&self, payloads: &mut [Vec<u8>; 2]) -> Result<()> {
        let row = &self.rows.row;
        ensure!(
            row.len() >= self.width && row.iter().skip(self.width).all(<[u8]>::is_empty),
            "the first row has {} columns and this one has {}",
            self.width,
            row.len()
        );
        for (side, payload) in payloads.iter_mut().enumerate() {
            let (class, mut cell) =
                (&self.classes[side], self.columns[side].map_or(&[][..], |at| &row[at]));
            if !self.is_verbatim && field::is_formula(cell) {
                cell = cell.strip_prefix(b"'").unwrap_or(cell);
            }
            payload.clear();
            field::parse(class, cell, self.spelling, payload)?;
        }
        Ok(())
    }
}

/// Taking a row of data for the header would lose it, so there must be some sign.
fn is_header(names: &[String], options: &Options) -> Result<bool> {
    let chosen = [&options.input.key, &options.input.value];
    let is_named = chosen.into_iter().flatten().any(|name| name.parse::<usize>().is_err());
    let [key, value] = SIDES.map(|side| columns::find(names, side));
    let own_names = key?.into_iter().chain(value?).count();
    Ok(options.input.header || is_named || own_names >= names.len().clamp(1, 2))
}

/// The rows that are not empty.
struct Rows {
    parser: csv::Reader<Recorder>,
    row: ByteRecord,
    /// Where `row` begins.
    line: u64,
    lines_before_parser: u64,
    is_quoting: bool,
    is_raw: bool,
}

impl Rows {
    fn new(input: Stream, format: Format, options: &Options) -> Result<Self> {
        let (mut input, mut lines_before_parser) =
            (BufReader::new(input), options.input.skip_lines);
        for _ in 0..lines_before_parser {
            ensure!(input.skip_until(b'\n')? > 0, "it has fewer lines than --skip-lines skips");
        }
        let mut start = Vec::new();
        text::read_piece(&mut input, &mut start)?;
        let mut delimiter = options.style.delimiter;
        if let [b's', b'e', b'p', b'=', named, b'\r' | b'\n', ..] = start[..] {
            // Excel's way to name the delimiter.
            delimiter = delimiter.or(Some(named));
            lines_before_parser += start.drain(..6).filter(|&byte| byte == b'\n').count() as u64;
        }
        let delimiter = match (delimiter, format) {
            (Some(delimiter), _) => delimiter,
            (None, Format::Tsv) => b'\t',
            (None, _) => find_delimiter(&start)?,
        };
        let input = Box::new(io::Cursor::new(start).chain(input));
        let is_quoting = !options.input.no_quoting;
        let parser = (csv::ReaderBuilder::new().has_headers(false).flexible(true))
            .delimiter(delimiter)
            .quoting(is_quoting)
            .buffer_capacity(super::PIECE_BYTES)
            .from_reader(Recorder { input, bytes: Vec::new(), start: 0 });
        let is_raw = text::is_raw(options);
        Ok(Self {
            parser,
            row: ByteRecord::new(),
            line: 1,
            lines_before_parser,
            is_quoting,
            is_raw,
        })
    }

    fn advance(&mut self) -> Result<bool> {
        loop {
            let before = self.parser.position().clone();
            self.line = self.lines_before_parser + before.line();
            match self.parser.read_byte_record(&mut self.row) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => return Err(anyhow!(error).context(format!("line {}", self.line))),
            }
            let len = self.parser.position().byte() - before.byte();
            let raw = self.parser.get_mut().take_row(len as usize);
            let (ends, raw) = raw.split_at(raw.iter().take_while(|b| b"\r\n".contains(b)).count());
            self.line += ends.iter().filter(|&&byte| byte == b'\n').count() as u64;
            let (line, has_quotes) = (self.line, memchr::memchr(b'"', raw).is_some());
            ensure!(self.is_raw || str::from_utf8(raw).is_ok(), "line {line}: {}", text::NOT_UTF8);
            ensure!(
                !has_quotes || !self.is_quoting || is_well_quoted(raw, &self.row),
                "line {line}: a quote is never closed, or text follows it; if quotes are ordinary \
                 characters here, use --no-quoting"
            );
            // We write a record of two empty texts as `"",""`.
            if has_quotes || !self.row.as_slice().trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }
}

/// The parser accepts anything, and would silently drop the quotes of `"a" b` or read an unclosed
/// one to the end of the file.
fn is_well_quoted(mut raw: &[u8], row: &ByteRecord) -> bool {
    row.iter().all(|cell| {
        let mut len = cell.len();
        if raw.starts_with(b"\"") {
            len += memchr::memchr_iter(b'"', cell).count() + 2;
            let inside = raw.get(1..len).and_then(|rest| rest.strip_suffix(b"\""));
            if inside.is_none_or(|inside| inside.len() == cell.len() && inside != cell) {
                return false;
            }
        }
        raw = raw.get(len + 1..).unwrap_or_default();
        true
    })
}

/// The comma, semicolon or tab that stands outside quotes in the first row.
fn find_delimiter(start: &[u8]) -> Result<u8> {
    let (mut found, mut is_quoted) = (None, false);
    for &byte in start.trim_ascii_start() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'\r' | b'\n' => break,
            b',' | b';' | b'\t' if *found.get_or_insert(byte) != byte => {
                let [first, second] = [found.unwrap_or(byte), byte].map(char::from);
                bail!("the first row has both {first:?} and {second:?}; choose with --delimiter");
            }
            _ => {}
        }
    }
    Ok(found.unwrap_or(b','))
}

/// Keeps what the parser has read, until the row that it belongs to is taken.
struct Recorder {
    input: Stream,
    bytes: Vec<u8>,
    start: usize,
}

impl Recorder {
    fn take_row(&mut self, len: usize) -> &[u8] {
        self.start += len;
        &self.bytes[self.start - len..self.start]
    }
}

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        if self.bytes.len() > text::MAX_ROW_BYTES {
            return Err(io::Error::other("the row is longer than 1 GiB; is a quote never closed?"));
        }
        let len = self.input.read(buffer)?;
        self.bytes.extend_from_slice(&buffer[..len]);
        Ok(len)
    }
}
