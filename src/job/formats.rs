//! Which formats a job reads and writes. Each format takes its settings from the job's `Conf`,
//! under Hadoop's own keys.

use serde::{Deserialize, Serialize};

use crate::fs::Path;

/// Hadoop has each format twice. The two cut splits and name parts differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Api {
    /// `org.apache.hadoop.mapred`, which every Streaming job uses.
    Old,
    /// `org.apache.hadoop.mapreduce`, which the examples use.
    New,
}

/// How input is cut into splits and records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputFormat {
    /// A line's offset (`Long`) and the line (`Text`).
    Text,
    /// A line, cut at its first separator into two `Text`s.
    KeyValueText,
    /// As `Text`, with a fixed number of lines in each split.
    NLine,
    /// As `Text`, with many files in each split.
    CombineText,
    /// A record's offset (`Long`) and the record (`Bytes`).
    FixedLength,
    /// The classes that each file's header names.
    SequenceFile,
    /// A SequenceFile's records as `Text`, by `toString`.
    SequenceFileAsText,
    /// A SequenceFile's serialised records as `Bytes`.
    SequenceFileAsBinary,
    /// `SequenceFile` or `Text`, as each file's first bytes say.
    Auto,
    /// `StreamXmlRecordReader`: an element (`Text`) and an empty `Text`.
    Xml,
    /// Records of 100 bytes, as `Text`s of 10 and 90.
    Tera,
    /// No files: each row's number (`Long`) and `Null`, consecutive within each of `maps` splits.
    Generated { rows: u64, maps: u32 },
    /// No records: the mapper opens the files of its split itself, and its job cuts the splits.
    Unread,
}

/// How records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputFormat {
    Text,
    SequenceFile,
    /// Takes `Bytes` that hold serialised keys and values.
    SequenceFileAsBinary,
    MapFile,
    /// The bytes of each key and value, with nothing between.
    Tera,
    /// Writes no parts.
    Null,
}

/// Where and how a job writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub dir: Path,
    pub format: OutputFormat,
    /// Decides between `part-00000` and `part-r-00000`.
    pub api: Api,
    /// Whether a task with no records leaves no part.
    pub lazy: bool,
}

impl InputFormat {
    /// The format of one of Hadoop's classes, by its full name, and the API that it belongs to.
    pub fn from_class(class: &str) -> Option<(Self, Api)> {
        use Api::{New, Old};
        let (package, name) = class.strip_prefix("org.apache.hadoop.")?.rsplit_once('.')?;
        let (format, old_package) = match name {
            "TextInputFormat" => (Self::Text, "mapred"),
            "KeyValueTextInputFormat" => (Self::KeyValueText, "mapred"),
            "NLineInputFormat" => (Self::NLine, "mapred.lib"),
            "CombineTextInputFormat" => (Self::CombineText, "mapred.lib"),
            "FixedLengthInputFormat" => (Self::FixedLength, "mapred"),
            "SequenceFileInputFormat" => (Self::SequenceFile, "mapred"),
            "SequenceFileAsTextInputFormat" => (Self::SequenceFileAsText, "mapred"),
            "SequenceFileAsBinaryInputFormat" => (Self::SequenceFileAsBinary, "mapred"),
            "AutoInputFormat" => return (package == "streaming").then_some((Self::Auto, Old)),
            "TeraInputFormat" => return (package == TERASORT).then_some((Self::Tera, New)),
            _ => return None,
        };
        Some((format, api_of(package, old_package, "mapreduce.lib.input")?))
    }
}

impl OutputFormat {
    /// The format of one of Hadoop's classes, by its full name, and the API that it belongs to.
    pub fn from_class(class: &str) -> Option<(Self, Api)> {
        let (package, name) = class.strip_prefix("org.apache.hadoop.")?.rsplit_once('.')?;
        let (format, old_package) = match name {
            "TextOutputFormat" => (Self::Text, "mapred"),
            "SequenceFileOutputFormat" => (Self::SequenceFile, "mapred"),
            "SequenceFileAsBinaryOutputFormat" => (Self::SequenceFileAsBinary, "mapred"),
            "MapFileOutputFormat" => (Self::MapFile, "mapred"),
            "NullOutputFormat" => (Self::Null, "mapred.lib"),
            "TeraOutputFormat" => return (package == TERASORT).then_some((Self::Tera, Api::New)),
            _ => return None,
        };
        Some((format, api_of(package, old_package, "mapreduce.lib.output")?))
    }
}

const TERASORT: &str = "examples.terasort";

fn api_of(package: &str, old: &str, new: &str) -> Option<Api> {
    (package == old).then_some(Api::Old).or((package == new).then_some(Api::New))
}
