//! For any split size, the splits together equal one sequential read.

use std::io::Write;
use std::os::fd::AsRawFd;

use fastrand::Rng;
use tempfile::TempDir;

use super::settings::*;
use super::*;
use crate::conf::Conf;
use crate::format::sequence::{Compression, Header, Writer};
use crate::format::{Codec, Compressor, RecordTypes, WritableType};
use crate::fs::{FileSystems, Path};
use crate::job::{Api, Failure, FailureKind, FileRange, InputFormat, Split, SplitSource};

type Record = (Vec<u8>, Vec<u8>);

struct Input {
    _dir: TempDir,
    path: Path,
    len: u64,
    format: InputFormat,
    conf: Conf,
}

impl Input {
    fn new(format: InputFormat, name: &str, bytes: &[u8]) -> Self {
        let dir = TempDir::new().unwrap();
        let path = Path::local(dir.path().join(name));
        std::fs::write(path.path(), bytes).unwrap();
        Self { _dir: dir, path, len: bytes.len() as u64, format, conf: Conf::default() }
    }

    fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.conf.set(key, value);
        self
    }

    fn file_systems(&self) -> FileSystems {
        FileSystems::new(&self.conf, "alice")
    }

    fn plan(&self) -> Result<Vec<Split>, Failure> {
        let paths = std::slice::from_ref(&self.path);
        plan_splits(self.format, Api::New, paths, &self.conf, &self.file_systems())
    }

    fn read(&self, splits: &[Split]) -> Result<Vec<Record>, Failure> {
        let mut records = Vec::new();
        for split in splits {
            let mut reader = open(&self.format, split, &self.conf, &self.file_systems())?;
            while let Some(batch) = reader.next_batch()? {
                records.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
            }
        }
        Ok(records)
    }

    fn read_in_splits_of(&self, size: u64) -> Result<Vec<Record>, Failure> {
        let splits = (0..self.len.max(1)).step_by(size as usize).map(|start| {
            let range =
                FileRange { path: self.path.clone(), start, len: size.min(self.len - start) };
            Split::anywhere(SplitSource::Files(vec![range]))
        });
        self.read(&splits.collect::<Vec<_>>())
    }

    fn read_whole(&self) -> Result<Vec<Record>, Failure> {
        self.read_in_splits_of(self.len.max(1))
    }
}

fn random_text(rng: &mut Rng, alphabet: &[u8], max_len: usize) -> Vec<u8> {
    let mut text = if rng.u8(..4) == 0 { b"\xef\xbb\xbf".to_vec() } else { Vec::new() };
    text.extend((0..rng.usize(..max_len)).map(|_| *rng.choice(alphabet).unwrap()));
    text
}

/// `text` as many short streams, so that a reader gets it a few bytes at a time.
fn in_members(codec: Codec, mut text: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut compressor, mut file) = (Compressor::new(codec).unwrap(), Vec::new());
    while file.is_empty() || !text.is_empty() {
        let member = text.split_off(..rng.usize(..6).min(text.len())).unwrap();
        compressor.compress(member, &mut file).unwrap();
    }
    file
}

/// The plain statement of what a line is.
fn lines_of(text: &[u8], delimiter: &str, max_len: usize) -> Vec<Record> {
    let terminators = if delimiter.is_empty() { vec!["\r\n", "\r", "\n"] } else { vec![delimiter] };
    let (mut lines, mut offset) = (Vec::new(), 0);
    let mut start = if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    while start < text.len() {
        let terminator_at = |at: usize| {
            let found = terminators.iter().find(|end| text[at..].starts_with(end.as_bytes()))?;
            Some((at, at + found.len()))
        };
        let (end, next) =
            (start..text.len()).find_map(terminator_at).unwrap_or((text.len(), text.len()));
        if next - start < max_len {
            lines.push(((offset as u64).to_be_bytes().to_vec(), text[start..end].to_vec()));
        }
        (offset, start) = (next, next);
    }
    lines
}

fn values(records: Vec<Record>) -> Vec<Vec<u8>> {
    records.into_iter().map(|(_, value)| value).collect()
}

#[test]
fn lines_are_the_same_for_any_split_size_and_any_read_size() {
    let mut rng = Rng::with_seed(1);
    for round in 0..400 {
        let text = random_text(&mut rng, b"aab\r\n\n", if round % 5 == 0 { 200 } else { 40 });
        let delimiter = ["", "", "b", "ab", "\r\n", "\n\n", "aba", "aaa"][round % 8];
        let max_len = if rng.bool() { i32::MAX as usize } else { rng.usize(1..8) };
        let expected = lines_of(&text, delimiter, max_len);
        let input = |name, bytes: &[u8]| {
            Input::new(InputFormat::Text, name, bytes)
                .with(DELIMITER, delimiter)
                .with(MAX_LINE, max_len)
        };
        let context = format!("{} {delimiter:?} {max_len}", text.escape_ascii());
        let plain = input("a", &text);
        for size in 1..=12 {
            assert_eq!(plain.read_in_splits_of(size).unwrap(), expected, "{context} by {size}");
        }
        let gzip = input("a.GZ", &in_members(Codec::Gzip, &text, &mut rng));
        assert_eq!(gzip.read_whole().unwrap(), expected, "{context}");
        if round < 80 {
            let bzip2 = input("a.bz2", &in_members(Codec::Bzip2, &text, &mut rng));
            let bzip2 = bzip2.with(MAX_SPLIT, rng.u64(3..100));
            let mut splits = bzip2.plan().unwrap();
            splits.sort_by_key(|split| split.files()[0].start);
            assert_eq!(values(bzip2.read(&splits).unwrap()), values(expected), "{context}");
        }
    }
}

#[test]
fn a_run_of_delimiters_longer_than_one_look_back_keeps_its_phase() {
    let text = [&b"x"[..], &[b'+'; 20_000], b"y"].concat();
    let input = Input::new(InputFormat::Text, "a", &text).with(DELIMITER, "+++");
    assert!(input.read_in_splits_of(9_001).unwrap() == lines_of(&text, "+++", usize::MAX));
}

#[test]
fn a_line_may_span_many_reads_and_splits() {
    let long = vec![b'x'; 20 << 20];
    let text = [b"a\n", &long[..], b"\r\nb"].concat();
    let input = Input::new(InputFormat::Text, "a", &text);
    assert!(values(input.read_in_splits_of(1 << 20).unwrap()) == [&b"a"[..], &long, b"b"]);
    assert_eq!(values(input.with(MAX_LINE, 100).read_whole().unwrap()), [b"a", b"b"]);
}

#[test]
fn key_and_value_part_at_the_first_separator() {
    let input =
        Input::new(InputFormat::KeyValueText, "a", b"k,v,w\n,v\nk,\nk\n\n").with(SEPARATOR, ",;");
    let expected = [("k", "v,w"), ("", "v"), ("k", ""), ("k", ""), ("", "")];
    assert_eq!(input.read_whole().unwrap(), expected.map(|(k, v)| (k.into(), v.into())));
}

#[test]
fn each_nline_split_has_its_lines() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        let (text, n) = (random_text(&mut rng, b"a\r\n", 12), rng.usize(1..4));
        let input = Input::new(InputFormat::NLine, "a", &text).with(LINES_PER_MAP, n);
        let mut splits = input.plan().unwrap();
        splits.sort_by_key(|split| (split.files()[0].start, split.len()));
        let mut groups: Vec<_> = splits.chunks(1).map(|split| input.read(split).unwrap()).collect();
        groups.retain(|group| !group.is_empty());
        let expected = lines_of(&text, "", usize::MAX);
        assert_eq!(groups, expected.chunks(n).collect::<Vec<_>>(), "{} {n}", text.escape_ascii());
    }
}

/// Lines, and a stream of them in several blocks.
fn bzip2_of_several_blocks() -> (Vec<u8>, Vec<u8>) {
    let text: String = (0..70_000u64).map(|n| format!("{}\n", n * n % 99_991)).collect();
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::new(1));
    encoder.write_all(text.as_bytes()).unwrap();
    (text.into(), encoder.finish().unwrap())
}

#[test]
fn bzip2_blocks_are_found_at_any_bit() {
    let (text, file) = bzip2_of_several_blocks();
    let expected = values(lines_of(&text, "", usize::MAX));
    let input = Input::new(InputFormat::Text, "a.bz2", &[&file[..], b"\0\0 padding"].concat());
    for size in [20_011, 50_000, input.len] {
        assert!(values(input.read_in_splits_of(size).unwrap()) == expected, "{size}");
    }
}

#[test]
fn damaged_bzip2_never_reads_as_shorter() {
    let mut rng = Rng::with_seed(3);
    let text = b"one\ntwo\nthree\nfour\n";
    let mut file = Vec::new();
    for part in text.chunks(10) {
        Compressor::new(Codec::Bzip2).unwrap().compress(part, &mut file).unwrap();
    }
    let second = memchr::memmem::rfind(&file, b"BZh").unwrap();
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= rng.u8(1..);
        match Input::new(InputFormat::Text, "a.bz2", &changed).read_in_splits_of(rng.u64(5..100)) {
            Ok(records) => assert_eq!(values(records), values(lines_of(text, "", 99)), "{at}"),
            Err(failure) => assert_eq!(failure.kind, FailureKind::BadInput),
        }
        let cut = Input::new(InputFormat::Text, "a.bz2", &file[..at]).read_in_splits_of(30);
        assert_eq!(cut.is_ok(), at == 0 || at == second, "cut at {at}");
    }
    let failure = Input::new(InputFormat::Text, "a.bz2", text).read_whole().unwrap_err();
    assert!(failure.message.ends_with("a.bz2: no bzip2 stream starts at byte 0"), "{failure}");
}

#[test]
fn fixed_length_records_belong_where_they_start() {
    let bytes: Vec<u8> = (0..=255).cycle().take(700).collect();
    let with_offsets =
        |(i, record): (usize, &[u8])| ((7 * i as u64).to_be_bytes().into(), record.into());
    let expected: Vec<Record> = bytes.chunks(7).enumerate().map(with_offsets).collect();
    let fixed =
        |name, bytes| Input::new(InputFormat::FixedLength, name, bytes).with(RECORD_LENGTH, 7);
    let tera: Vec<Record> =
        bytes.chunks(100).map(|row| (row[..10].into(), row[10..].into())).collect();
    for size in [1, 6, 7, 8, 99, 100, 250, 700] {
        assert_eq!(fixed("a", &bytes).read_in_splits_of(size).unwrap(), expected);
        assert_eq!(
            Input::new(InputFormat::Tera, "a", &bytes).read_in_splits_of(size).unwrap(),
            tera
        );
        let failure = fixed("a", &bytes[..699]).read_in_splits_of(size).unwrap_err();
        assert!(failure.message.contains("Partial record of 6 bytes at byte 693"), "{failure}");
    }
    let zlib = in_members(Codec::Zlib, &bytes, &mut Rng::with_seed(4));
    assert_eq!(fixed("a.deflate", &zlib).read_whole().unwrap(), expected);
}

#[test]
fn xml_elements_belong_where_they_begin() {
    let text = b"<all><<p>1\n<</p> </p><p></p><p>three</p><p>unended";
    let expected = ["<p>1\n<</p>", "<p></p>", "<p>three</p>"].map(|key| (key.into(), Vec::new()));
    let input = |name, bytes| {
        Input::new(InputFormat::Xml, name, bytes).with(XML_BEGIN, "<p>").with(XML_END, "</p>")
    };
    let bzip2 = in_members(Codec::Bzip2, text, &mut Rng::with_seed(5));
    for size in 1..=text.len() as u64 {
        assert_eq!(input("a", text).read_in_splits_of(size).unwrap(), expected, "{size}");
        assert_eq!(input("a.bz2", &bzip2).read_in_splits_of(size * 9).unwrap(), expected, "{size}");
    }
}

fn sequence_file(types: RecordTypes, compression: Compression, records: &[Record]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &Header::new(types, compression), 20_000).unwrap();
    records.iter().for_each(|(key, value)| writer.append(key, value).unwrap());
    writer.finish().unwrap()
}

#[test]
fn sequence_files_are_the_same_for_any_split_size() {
    let mut rng = Rng::with_seed(6);
    let record = |n: i32| (n.to_be_bytes().into(), random_text(&mut rng, b"abcdefgh", 400));
    let records: Vec<Record> = (0..2000).map(record).collect();
    let types = RecordTypes::new(WritableType::Int, WritableType::Text);
    for compression in
        [Compression::None, Compression::Record(Codec::Lz4), Compression::Block(Codec::Snappy)]
    {
        let file = sequence_file(types.clone(), compression, &records);
        for format in [InputFormat::SequenceFile, InputFormat::Auto] {
            for size in [30_001, 102_400, 1 << 20] {
                assert!(Input::new(format, "a", &file).read_in_splits_of(size).unwrap() == records);
            }
        }
    }
}

#[test]
fn the_preflight_learns_what_only_java_could_read() {
    let types = RecordTypes::new(WritableType::Text, WritableType::Other("a.Point".into()));
    let file = sequence_file(types.clone(), Compression::None, &[]);
    let types_as = |format| {
        let input = Input::new(format, "a", &file);
        record_types(format, &input.plan()?, &input.conf, &input.file_systems())
    };
    assert_eq!(types_as(InputFormat::Auto).unwrap(), [types]);
    assert_eq!(
        types_as(InputFormat::SequenceFileAsText).unwrap_err().kind,
        FailureKind::Unsupported
    );

    let plan = |name| {
        Input::new(InputFormat::Text, name, b"").with("io.compression.codecs", "a.XzCodec").plan()
    };
    assert_eq!(plan("a.xz").unwrap_err().kind, FailureKind::Unsupported);
    assert!(plan("a.txt").is_ok() && plan("a.gz").is_ok() && plan("part-0").is_ok());
}

#[test]
fn generated_rows_are_cut_as_teragen_cuts_them() {
    let input = Input::new(InputFormat::Generated { rows: 10_000, maps: 3 }, "unused", b"");
    let splits = input.plan().unwrap();
    assert_eq!(splits.iter().map(Split::len).collect::<Vec<_>>(), [3334, 3333, 3333]);
    let rows = input.read(&splits).unwrap().into_iter().map(|(key, _)| key);
    assert!(rows.eq((0..10_000u64).map(u64::to_be_bytes)));
}

#[test]
fn a_pipe_is_refused_and_dev_null_is_empty() {
    let (pipe, _writer) = std::io::pipe().unwrap();
    let at = |path: String| Input {
        path: Path::local(path),
        ..Input::new(InputFormat::Text, "unused", b"")
    };
    let failure = at(format!("/dev/fd/{}", pipe.as_raw_fd())).plan().unwrap_err();
    assert!(failure.message.contains("is a pipe"), "{failure}");
    let null = at("/dev/null".into());
    assert_eq!(null.read(&null.plan().unwrap()).unwrap(), []);
}
