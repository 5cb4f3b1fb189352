//! The settings of the input formats, under Hadoop's keys.

use crate::conf::Conf;
use crate::format::{Codec, RecordTypes, WritableType};
use crate::fs::Path;
use crate::job::{Failure, InputFormat};

pub(super) const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
pub(super) const IGNORE_SUBDIRS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
pub(super) const MAPS: &str = "mapreduce.job.maps";
pub(super) const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
pub(super) const MAX_SPLIT: &str = "mapreduce.input.fileinputformat.split.maxsize";
pub(super) const MIN_PER_NODE: &str = "mapreduce.input.fileinputformat.split.minsize.per.node";
pub(super) const MIN_PER_RACK: &str = "mapreduce.input.fileinputformat.split.minsize.per.rack";
pub(super) const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
pub(super) const DELIMITER: &str = "textinputformat.record.delimiter";
pub(super) const MAX_LINE: &str = "mapreduce.input.linerecordreader.line.maxlength";
pub(super) const SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
pub(super) const RECORD_LENGTH: &str = "fixedlengthinputformat.record.length";
pub(super) const XML_BEGIN: &str = "stream.recordreader.begin";
pub(super) const XML_END: &str = "stream.recordreader.end";
const CODECS: &str = "io.compression.codecs";
const XML_SLOW_MATCH: &str = "stream.recordreader.slowmatch";

/// The keys that the input formats honour.
pub const SETTINGS: &[&str] = &[
    RECURSIVE,
    IGNORE_SUBDIRS,
    MAPS,
    MIN_SPLIT,
    MAX_SPLIT,
    MIN_PER_NODE,
    MIN_PER_RACK,
    LINES_PER_MAP,
    DELIMITER,
    MAX_LINE,
    SEPARATOR,
    RECORD_LENGTH,
    XML_BEGIN,
    XML_END,
    CODECS,
];

/// Fails on a file that may be meant for one of the site's own codecs, whose suffixes only their
/// classes know.
pub(super) fn check_codecs<'a>(
    mut files: impl Iterator<Item = &'a Path>,
    conf: &Conf,
) -> Result<(), Failure> {
    const PLAIN: [&str; 8] = ["txt", "csv", "tsv", "log", "json", "jsonl", "xml", "dat"];
    let classes = conf.get_list(CODECS);
    let Some(class) = classes.iter().find(|class| Codec::from_class(class).is_none()) else {
        return Ok(());
    };
    // This one exists to take over the suffix of another.
    let may_take_known = classes.iter().any(|class| class.ends_with(".PassthroughCodec"));
    let is_doubtful = |path: &&Path| match Codec::from_file_name(path.name()) {
        Some(_) => may_take_known,
        None => path.name().rsplit_once('.').is_some_and(|(_, suffix)| {
            !PLAIN.contains(&suffix) && suffix.contains(|c: char| c.is_ascii_alphabetic())
        }),
    };
    files.find(is_doubtful).map_or(Ok(()), |path| {
        Err(Failure::unsupported(format!(
            "the codec {class} is not implemented, and {path} may need it"
        )))
    })
}

/// How the records of one file are found.
#[derive(Clone, Debug)]
pub(super) enum Layout {
    Flat(Framing),
    Sequence(SequenceView),
    /// A SequenceFile if the file starts like one, and otherwise these lines.
    Auto(LineOptions),
}

/// What sets records apart in a file that has no header.
#[derive(Clone, Debug)]
pub(super) enum Framing {
    Lines(LineOptions),
    FixedLength(usize),
    Tera,
    Xml { begin: Vec<u8>, end: Vec<u8> },
}

#[derive(Clone, Debug, Default)]
pub(super) struct LineOptions {
    /// `None` for LF, CRLF or CR. Never empty.
    pub delimiter: Option<Vec<u8>>,
    /// Lines of this length or more, with their terminator, are skipped.
    pub max_len: Option<u64>,
    /// Where a line is cut into key and value. Without it, the key is the line's offset.
    pub separator: Option<u8>,
    /// Whether each split is one line, as `NLine` cuts them by default.
    pub is_one_per_split: bool,
}

/// What the records of a SequenceFile are turned into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SequenceView {
    Typed,
    Text,
    Binary,
}

impl Layout {
    pub(super) fn new(format: InputFormat, conf: &Conf) -> Result<Self, Failure> {
        let bytes = |key| Some(conf.get(key)?.as_bytes().to_vec()).filter(|text| !text.is_empty());
        let max_len = conf.get_int(MAX_LINE, i32::MAX)?;
        let lines = LineOptions {
            max_len: (max_len < i32::MAX).then_some(max_len.max(0) as u64),
            ..LineOptions::default()
        };
        let text = LineOptions { delimiter: bytes(DELIMITER), ..lines.clone() };
        Ok(Self::Flat(match format {
            InputFormat::SequenceFile => return Ok(Self::Sequence(SequenceView::Typed)),
            InputFormat::SequenceFileAsText => return Ok(Self::Sequence(SequenceView::Text)),
            InputFormat::SequenceFileAsBinary => return Ok(Self::Sequence(SequenceView::Binary)),
            InputFormat::Auto => return Ok(Self::Auto(text)),
            InputFormat::Generated { .. } | InputFormat::Unread => {
                return Err(Failure::bad_job("this input format reads no files"));
            }
            InputFormat::Text | InputFormat::CombineText => Framing::Lines(text),
            InputFormat::KeyValueText => {
                // Hadoop casts the first character to a byte.
                let first = conf.get_or(SEPARATOR, "\t").encode_utf16().next();
                Framing::Lines(LineOptions {
                    separator: Some(first.map_or(b'\t', |c| c as u8)),
                    ..lines
                })
            }
            InputFormat::NLine => {
                let is_one_per_split = conf.get_int(LINES_PER_MAP, 1)? == 1;
                Framing::Lines(LineOptions { is_one_per_split, ..lines })
            }
            InputFormat::FixedLength => match conf.get_int(RECORD_LENGTH, 0i32)? {
                len @ 1.. => Framing::FixedLength(len as usize),
                len => {
                    return Err(Failure::bad_job(format!(
                        "Fixed record length {len} is invalid: set {RECORD_LENGTH} above zero"
                    )));
                }
            },
            InputFormat::Tera => Framing::Tera,
            InputFormat::Xml if conf.get_bool(XML_SLOW_MATCH, false) => {
                return Err(Failure::unsupported(
                    "StreamXmlRecordReader's slowmatch is not implemented",
                ));
            }
            InputFormat::Xml => {
                let mark = |key| {
                    bytes(key).ok_or_else(|| {
                        Failure::bad_job(format!("StreamXmlRecordReader needs the setting {key}"))
                    })
                };
                Framing::Xml { begin: mark(XML_BEGIN)?, end: mark(XML_END)? }
            }
        }))
    }

    /// Whether the file of this name can be read in several splits.
    pub(super) fn is_splittable(&self, name: &str) -> bool {
        match (self, Codec::from_file_name(name)) {
            (Self::Flat(Framing::Tera) | Self::Sequence(_), _) | (_, None) => true,
            // Finding where such a delimiter's matches fall would take reading backwards.
            (Self::Flat(Framing::Lines(lines)) | Self::Auto(lines), Some(Codec::Bzip2)) => {
                !lines.delimiter_overlaps_itself()
            }
            (Self::Flat(Framing::Xml { .. }), Some(Codec::Bzip2)) => true,
            _ => false,
        }
    }
}

impl Framing {
    pub(super) fn types(&self) -> RecordTypes {
        match self {
            Self::Lines(LineOptions { separator: None, .. }) => {
                RecordTypes::new(WritableType::Long, WritableType::Text)
            }
            Self::FixedLength(_) => RecordTypes::new(WritableType::Long, WritableType::Bytes),
            Self::Lines(_) | Self::Tera | Self::Xml { .. } => RecordTypes::TEXT,
        }
    }
}

impl LineOptions {
    /// Whether two matches can share bytes, as those of `\n\n` do in `\n\n\n`.
    pub(super) fn delimiter_overlaps_itself(&self) -> bool {
        let delimiter = self.delimiter.as_deref().unwrap_or_default();
        (1..delimiter.len()).any(|shift| delimiter.starts_with(&delimiter[shift..]))
    }
}
