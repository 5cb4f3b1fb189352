//! The settings of the output formats, under Hadoop's keys, and the checks before a job starts.

use crate::conf::Conf;
use crate::format::sequence::{Compression, DEFAULT_BLOCK_BYTES};
use crate::format::{Codec, RecordTypes, WritableType, map_file};
use crate::fs::{FileSystems, Path};
use crate::job::{Api, Failure, Output, OutputFormat, TaskId};

const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
const COMPRESSION_TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
const BLOCK_BYTES: &str = "io.seqfile.compress.blocksize";
const INDEX_INTERVAL: &str = "io.map.index.interval";
const KEY_CLASS: &str = "mapreduce.job.output.key.class";
const VALUE_CLASS: &str = "mapreduce.job.output.value.class";
const BINARY_KEY_CLASS: &str = "mapreduce.output.seqbinaryoutputformat.key.class";
const BINARY_VALUE_CLASS: &str = "mapreduce.output.seqbinaryoutputformat.value.class";
const BASE_NAME: &str = "mapreduce.output.basename";
pub(super) const SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
pub(super) const FINAL_SYNC: &str = "mapreduce.terasort.final.sync";
pub(super) const MARK_SUCCESS: &str = "mapreduce.fileoutputcommitter.marksuccessfuljobs";

/// Settings that go into a SequenceFile's metadata. A Rust job lists its tuples' classes in them.
pub const FIELD_CLASSES: [&str; 2] = ["stampede.key.fields", "stampede.value.fields"];

/// The keys that the output formats and the committer honour.
pub const SETTINGS: &[&str] = &[
    COMPRESS,
    CODEC,
    COMPRESSION_TYPE,
    BLOCK_BYTES,
    INDEX_INTERVAL,
    BINARY_KEY_CLASS,
    BINARY_VALUE_CLASS,
    BASE_NAME,
    SEPARATOR,
    FINAL_SYNC,
    MARK_SUCCESS,
];

/// Fails on settings that no task could write with, or that only Hadoop's could.
pub fn check(output: &Output, conf: &Conf) -> Result<(), Failure> {
    match output.format {
        OutputFormat::Text => codec(conf).map(drop),
        OutputFormat::SequenceFile | OutputFormat::SequenceFileAsBinary | OutputFormat::MapFile => {
            SequenceOptions::new(output.format, conf).map(drop)
        }
        OutputFormat::Tera | OutputFormat::Null => Ok(()),
    }
}

/// Fails if there is anything at `dir`: a job never overwrites.
pub fn check_absent(dir: &Path, file_systems: &FileSystems) -> Result<(), Failure> {
    if file_systems.get(dir)?.exists(dir)? {
        return Err(Failure::bad_job(format!("Output directory {dir} already exists")));
    }
    Ok(())
}

pub(super) fn codec(conf: &Conf) -> Result<Option<Codec>, Failure> {
    if !conf.get_bool(COMPRESS, false) {
        return Ok(None);
    }
    let Some(class) = conf.get_trimmed(CODEC) else { return Ok(Some(Codec::Zlib)) };
    let codec = Codec::from_class(&class).filter(|codec| codec.is_writable());
    codec.map(Some).ok_or_else(|| {
        Failure::unsupported(format!("writing with the codec {class} is not implemented"))
    })
}

pub(super) struct SequenceOptions {
    pub compression: Compression,
    pub block_bytes: usize,
    pub index_interval: u64,
}

impl SequenceOptions {
    pub(super) fn new(format: OutputFormat, conf: &Conf) -> Result<Self, Failure> {
        let compression = match (codec(conf)?, &*conf.get_or(COMPRESSION_TYPE, "RECORD")) {
            (None, _) | (_, "NONE") => Compression::None,
            (_, "RECORD") if format == OutputFormat::SequenceFileAsBinary => {
                return Err(Failure::bad_job(
                    "SequenceFileAsBinaryOutputFormat doesn't support Record Compression",
                ));
            }
            (Some(codec), "RECORD") => Compression::Record(codec),
            (Some(codec), "BLOCK") => Compression::Block(codec),
            (_, other) => {
                return Err(Failure::bad_job(format!(
                    "{COMPRESSION_TYPE} is {other:?}, which is not NONE, RECORD or BLOCK"
                )));
            }
        };
        Ok(Self {
            compression,
            block_bytes: conf.get_int(BLOCK_BYTES, DEFAULT_BLOCK_BYTES)?,
            index_interval: conf.get_int(INDEX_INTERVAL, map_file::DEFAULT_INDEX_INTERVAL)?,
        })
    }
}

/// The classes that the job says it writes. A Streaming job that says nothing has Hadoop's
/// defaults; a job written in Rust has those of its `records`.
pub(super) fn declared_types(api: Api, records: &RecordTypes, conf: &Conf) -> RecordTypes {
    let defaults = match api {
        Api::Old => RecordTypes::new(WritableType::Long, WritableType::Text),
        Api::New => records.clone(),
    };
    let class = |key, default| {
        conf.get_trimmed(key).map_or(default, |name| WritableType::from_class(&name))
    };
    RecordTypes::new(class(KEY_CLASS, defaults.key), class(VALUE_CLASS, defaults.value))
}

/// Why a SequenceFile of the `declared` classes cannot take `records`, if it cannot.
pub(super) fn mismatch(
    format: OutputFormat,
    records: &RecordTypes,
    declared: &RecordTypes,
) -> Option<Failure> {
    let sides = [
        ("key", &records.key, &declared.key, KEY_CLASS),
        ("value", &records.value, &declared.value, VALUE_CLASS),
    ];
    sides.into_iter().find_map(|(side, given, declared, setting)| {
        let advice = match (format, given) {
            (
                OutputFormat::SequenceFileAsBinary,
                WritableType::Bytes | WritableType::TypedBytes,
            ) => return None,
            (OutputFormat::SequenceFileAsBinary, _) => {
                "the output format takes BytesWritable".to_owned()
            }
            _ if given == declared => return None,
            _ => format!("the job declares {declared}; give -D {setting}={given}"),
        };
        Some(Failure::bad_job(format!("wrong {side} class: the output is {given}, but {advice}")))
    })
}

/// The classes that `SequenceFileAsBinary` names in its header. They are `Other`, since the records
/// come serialised.
pub(super) fn binary_header_types(declared: &RecordTypes, conf: &Conf) -> RecordTypes {
    let class = |key, declared: &WritableType| {
        WritableType::Other(conf.get_trimmed(key).unwrap_or_else(|| declared.to_string()))
    };
    RecordTypes::new(
        class(BINARY_KEY_CLASS, &declared.key),
        class(BINARY_VALUE_CLASS, &declared.value),
    )
}

/// The name of a task's file, without a codec's suffix.
pub(super) fn part_name(api: Api, task: TaskId, conf: &Conf) -> String {
    match api {
        Api::Old => format!("part-{:05}", task.index),
        Api::New => {
            format!("{}-{}-{:05}", conf.get_or(BASE_NAME, "part"), task.kind.letter(), task.index)
        }
    }
}
