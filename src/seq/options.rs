//! What the user may choose about a conversion. It is plain data, so that a job can carry it.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::format::{Codec, WritableType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Format {
    /// SequenceFile
    #[value(alias = "sequencefile")]
    Seq,
    /// What `hadoop fs -text` prints (output only)
    Text,
    /// JSON Lines
    #[value(alias = "ndjson", alias = "json")]
    Jsonl,
    /// Comma-separated values
    Csv,
    /// Tab-separated values
    Tsv,
    /// Apache Parquet
    Parquet,
    /// A directory with a file for each record, named by its key
    #[value(alias = "dir")]
    Files,
}

impl Format {
    /// The format that a file's suffix stands for. A text format may have a codec's after its own.
    pub fn of_name(name: &str) -> Option<Self> {
        let codec = Codec::from_file_name(name);
        let stem = &name[..name.len() - codec.map_or(0, |codec| codec.suffix().len())];
        let format = match stem.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "seq" | "sequencefile" => Self::Seq,
            "txt" => Self::Text,
            "jsonl" | "ndjson" | "json" => Self::Jsonl,
            "csv" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "parquet" | "pq" => Self::Parquet,
            _ => return None,
        };
        (codec.is_none() || format.is_lines()).then_some(format)
    }

    pub fn is_lines(self) -> bool {
        matches!(self, Self::Text | Self::Jsonl | Self::Csv | Self::Tsv)
    }

    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Seq => ".seq",
            Self::Text => ".txt",
            Self::Jsonl => ".jsonl",
            Self::Csv => ".csv",
            Self::Tsv => ".tsv",
            Self::Parquet => ".parquet",
            Self::Files => "",
        }
    }
}

#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
pub struct Options {
    /// How a SequenceFile is compressed [default: as the input is, else block]
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    pub compression: Option<CompressionType>,
    /// zlib, gzip, bzip2, snappy, lz4, zstd or none [default: the input's, else zlib; snappy for
    /// Parquet; by suffix for text]
    #[arg(long, value_parser = parse_codec)]
    pub codec: Option<CodecChoice>,
    /// An entry for the metadata of the output
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_entry)]
    pub metadata: Vec<(String, String)>,
    /// Leave the classes out of the first line of JSON Lines
    #[arg(long)]
    pub plain: bool,
    #[command(flatten)]
    pub style: Style,
    #[command(flatten)]
    pub input: InputOptions,
}

/// How fields look as text, read or written.
#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
pub struct Style {
    /// How BytesWritables and unknown classes are spelt [default: base64; Hadoop's hex in text]
    #[arg(long, value_name = "SPELLING")]
    pub bytes: Option<Spelling>,
    /// CSV and TSV have no row of column names
    #[arg(long)]
    pub no_header: bool,
    /// The character between columns [default: by format; found from the first row of a CSV input]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// In CSV and TSV, put no ' before text that a spreadsheet would run as a formula, and remove none
    #[arg(long)]
    pub verbatim: bool,
}

#[derive(Clone, Debug, Default, Args, Serialize, Deserialize)]
#[command(next_help_heading = "Reading other formats")]
pub struct InputOptions {
    /// The format of the input [default: by suffix, else seq]
    #[arg(long, value_name = "FORMAT")]
    pub from: Option<Format>,
    /// The column or field that holds the keys, by name or from 1
    #[arg(long, value_name = "COLUMN")]
    pub key: Option<String>,
    /// The column or field that holds the values, by name or from 1
    #[arg(long, value_name = "COLUMN")]
    pub value: Option<String>,
    /// text, bytes, int, long, float, double, boolean, null and so on, or a full class name
    #[arg(long, value_name = "CLASS", value_parser = parse_class)]
    pub key_class: Option<WritableType>,
    /// As --key-class
    #[arg(long, value_name = "CLASS", value_parser = parse_class)]
    pub value_class: Option<WritableType>,
    /// The first row of CSV or TSV names the columns, whatever it calls them
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,
    /// Pass over this many lines of CSV or TSV, such as a title
    #[arg(long, value_name = "N", default_value_t, hide_default_value = true)]
    pub skip_lines: u64,
    /// Quotes in CSV or TSV are ordinary characters
    #[arg(long)]
    pub no_quoting: bool,
    /// Such as windows-1252, or `raw` to keep any bytes [default: UTF-8, or by byte order mark]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum CompressionType {
    None,
    Record,
    Block,
}

/// A codec, or the choice of none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CodecChoice(pub Option<Codec>);

/// How arbitrary bytes are written as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spelling {
    Text,
    Hex,
    #[default]
    Base64,
}

fn parse_codec(name: &str) -> Result<CodecChoice, &'static str> {
    match Codec::from_name(name).or(Codec::from_class(name)) {
        Some(codec) if codec.is_writable() => Ok(CodecChoice(Some(codec))),
        Some(_) => Err("LZO can be read but not written"),
        None if name.eq_ignore_ascii_case("none") => Ok(CodecChoice(None)),
        None => Err("choose zlib, gzip, bzip2, snappy, lz4, zstd or none"),
    }
}

fn parse_entry(entry: &str) -> Result<(String, String), &'static str> {
    let (name, value) = entry.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character other than a quote, or `tab`"),
    }
}

fn parse_class(name: &str) -> Result<WritableType, String> {
    let simple = |class: &WritableType| {
        let name = class.class_name().rsplit('.').next().unwrap_or_default();
        name.trim_end_matches("Writable").to_ascii_lowercase()
    };
    let wanted = name.to_ascii_lowercase();
    (WritableType::STANDARD.into_iter())
        .find(|class| simple(class) == wanted.trim_end_matches("writable"))
        .or_else(|| name.contains('.').then(|| WritableType::from_class(name)))
        .ok_or_else(|| {
            let names = WritableType::STANDARD.map(|class| simple(&class)).join(", ");
            format!("expected a full class name or one of {names}")
        })
}
