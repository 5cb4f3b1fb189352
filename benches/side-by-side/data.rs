//! Seeded inputs.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use stampede::format::{Codec, Encoder};

use crate::install::{examples_jar, hadoop_command};
use crate::run::RunExt;

const SEED: u64 = 2004;
const VOCABULARY: usize = 1_000_000;
const IN_BLOCKS: &str = "-D mapreduce.output.fileoutputformat.compress=true \
                         -D mapreduce.output.fileoutputformat.compress.type=BLOCK";

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Twelve words a line, Zipf-distributed over a million words.
    Words,
    /// Lines of 100 bytes: a random key of ten, a tab and a random value.
    Lines,
    /// The same with values of 100 KB.
    LongLines,
    /// The same with values of 1 MB.
    HugeLines,
    /// Lines of 10 bytes, whose value follows from the key.
    ShortLines,
    /// Lines of 100 bytes with keys of this kind, whose value follows from the key.
    Keyed(Keys),
    /// A random key of ten, a tab and `Words`; then that as one compressed file.
    Prose,
    Packed(Codec),
    /// `Prose` as SequenceFiles with zlib blocks, written by Hadoop.
    Blocks,
    /// `Lines`, in files of 1 KB.
    TinyFiles,
    /// `Lines`, in 200 files.
    SmallFiles,
    /// A user, a time that no other line has, and a value.
    Events,
    /// The output of Hadoop's TeraGen.
    Tera,
    /// `Lines` and `LongLines` as uncompressed SequenceFiles of Text, written by Hadoop.
    SmallRecords,
    LargeRecords,
}

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Three sites with deep paths, so that neighbours share 50 bytes and all share 12.
    Urls,
    Timestamps,
    Sorted,
    Reversed,
    Equal,
    /// Half of the records have one key.
    Hot,
    /// Cyrillic and Chinese.
    Foreign,
    /// Signed decimals, all different.
    Numbers,
}

/// The directory under `root` that holds so many bytes of `shape`, generated if it is missing.
pub fn generate(root: &Path, shape: Shape, bytes: u64) -> Result<PathBuf> {
    let dir = root.join(format!("{shape:?}-{bytes}").to_lowercase().replace(['(', ')'], "-"));
    if dir.exists() {
        return Ok(dir);
    }
    eprintln!("generating {}", dir.display());
    let scratch = tempfile::tempdir_in(root)?;
    let out = scratch.path().join("out");
    match shape {
        Shape::Words => write_lines(&out, bytes, zipf_words())?,
        Shape::Lines => write_lines(&out, bytes, keyed_value(88))?,
        Shape::LongLines => write_lines(&out, bytes, keyed_value(100_000))?,
        Shape::HugeLines => write_lines(&out, bytes, keyed_value(1_000_000))?,
        Shape::ShortLines => {
            write_lines(&out, bytes, with_value(9, |rng, key| random_text(rng, 6, key)))?
        }
        Shape::Keyed(keys) => write_lines(&out, bytes, with_value(99, keys_of(keys)))?,
        Shape::Prose => write_lines(&out, bytes, prose())?,
        Shape::Packed(codec) => pack(&generate(root, Shape::Prose, bytes)?, codec, &out)?,
        Shape::Blocks => to_records(&generate(root, Shape::Prose, bytes)?, IN_BLOCKS, &out),
        Shape::TinyFiles => write_files(&out, (bytes / 1000) as u32, 1000, keyed_value(88))?,
        Shape::SmallFiles => write_files(&out, 200, bytes / 200, keyed_value(88))?,
        Shape::Events => write_lines(&out, bytes, events())?,
        Shape::Tera => {
            let mut teragen = hadoop_command("hadoop");
            teragen.arg("jar").arg(examples_jar()).arg("teragen");
            teragen.arg((bytes / 100).to_string()).arg(&out).run().ok();
        }
        Shape::SmallRecords => {
            to_records(&generate(scratch.path(), Shape::Lines, bytes)?, "", &out)
        }
        Shape::LargeRecords => {
            to_records(&generate(scratch.path(), Shape::LongLines, bytes)?, "", &out)
        }
    }
    // Without Hadoop's checksum files, which only Hadoop would spend time on.
    let clean = scratch.path().join("clean");
    fs::create_dir(&clean)?;
    for file in files(&out)? {
        fs::rename(&file, clean.join(file.strip_prefix(&out)?))?;
    }
    fs::rename(clean, &dir)?;
    Ok(dir)
}

/// The files in `dir` that are not hidden, by name.
pub fn files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with(['.', '_']) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

fn write_lines(dir: &Path, bytes: u64, fill: impl FnMut(&mut Rng, &mut Vec<u8>)) -> Result<()> {
    write_files(dir, 1, bytes, fill)
}

fn write_files(
    dir: &Path,
    files: u32,
    bytes_each: u64,
    mut fill: impl FnMut(&mut Rng, &mut Vec<u8>),
) -> Result<()> {
    fs::create_dir(dir)?;
    let (mut rng, mut line) = (Rng::with_seed(SEED), Vec::new());
    for number in 0..files {
        let file = File::create(dir.join(format!("part-{number:05}")))?;
        let (mut file, mut written) = (BufWriter::with_capacity(1 << 20, file), 0);
        while written < bytes_each {
            line.clear();
            fill(&mut rng, &mut line);
            line.push(b'\n');
            file.write_all(&line)?;
            written += line.len() as u64;
        }
        file.flush()?;
    }
    Ok(())
}

fn zipf_words() -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    let mut rng = Rng::with_seed(SEED);
    let (mut words, mut seen) = (Vec::new(), HashSet::new());
    while words.len() < VOCABULARY {
        // As in prose, rarer words are longer, and a few are much longer.
        let extra = if rng.u8(..16) == 0 { rng.u32(..16) } else { rng.u32(..4) };
        let length = 2 + (words.len() + 1).ilog10() + extra;
        let word: String = (0..length).map(|_| rng.lowercase()).collect();
        if seen.insert(word.clone()) {
            words.push(word);
        }
    }
    move |rng, line| {
        for _ in 0..12 {
            line.extend(words[zipf_rank(rng) - 1].as_bytes());
            line.push(b' ');
        }
        line.pop();
    }
}

/// Draws k with a probability in proportion to 1/k, by rejection from a log-uniform draw.
fn zipf_rank(rng: &mut Rng) -> usize {
    loop {
        let rank = (rng.f64() * (VOCABULARY as f64 + 1.0).ln()).exp().floor();
        if rng.f64() * rank * rank.recip().ln_1p() <= std::f64::consts::LN_2 {
            return (rank as usize).min(VOCABULARY);
        }
    }
}

fn random_text(rng: &mut Rng, length: usize, line: &mut Vec<u8>) {
    line.extend((0..length).map(|_| rng.alphanumeric() as u8));
}

fn keyed_value(length: usize) -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    move |rng, line| {
        random_text(rng, 10, line);
        line.push(b'\t');
        random_text(rng, length, line);
    }
}

fn events() -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    let mut time = 0u32;
    move |rng, line| {
        // An odd step visits every number once.
        time = time.wrapping_add(2_654_435_761);
        line.extend(format!("user{}\t{time}\t", rng.u32(..100_000)).bytes());
        random_text(rng, 30, line);
    }
}

fn prose() -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    let mut words = zipf_words();
    move |rng, line| {
        keyed_value(0)(rng, line);
        words(rng, line);
    }
}

/// Fills a line up to `length` after its key. Equal keys get equal values, since engines may put
/// those in any order.
fn with_value(
    length: usize,
    mut key: impl FnMut(&mut Rng, &mut Vec<u8>),
) -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    move |rng, line| {
        key(rng, line);
        let seed = foldhash::quality::FixedState::default().hash_one(&line);
        line.push(b'\t');
        random_text(&mut Rng::with_seed(seed), length - line.len(), line);
    }
}

fn keys_of(keys: Keys) -> impl FnMut(&mut Rng, &mut Vec<u8>) {
    let mut count = 0u32;
    move |rng, line| {
        count += 1;
        let key = match keys {
            Keys::Urls => format!(
                "https://www.{}.example/catalogue/department-{:02}/aisle-{:02}/item-{}.html",
                ["books", "garden-supplies", "toys"][rng.usize(..3)],
                rng.u8(..20),
                rng.u8(..50),
                rng.u32(..),
            ),
            Keys::Timestamps => {
                let millisecond = 1_700_000_000_000 + rng.i64(..).rem_euclid(90 * 86_400_000);
                format!("{:.3}", jiff::Timestamp::from_millisecond(millisecond).expect("in range"))
            }
            Keys::Sorted => format!("row-{count:012}"),
            Keys::Reversed => format!("row-{:012}", u32::MAX - count),
            Keys::Hot if rng.bool() => format!("{:016x}", rng.u64(..)),
            Keys::Equal | Keys::Hot => "the-same-key-again".to_owned(),
            Keys::Foreign => {
                let letters = if rng.bool() { 'а'..='я' } else { '一'..='亿' };
                (0..8).map(|_| rng.char(letters.clone())).collect()
            }
            // An odd factor visits every number once.
            Keys::Numbers => format!("{}.5", count.wrapping_mul(2_654_435_761) as i32),
        };
        line.extend(key.bytes());
    }
}

fn pack(lines: &Path, codec: Codec, out: &Path) -> Result<()> {
    fs::create_dir(out)?;
    let file = File::create(out.join(format!("part-00000{}", codec.suffix())))?;
    let mut encoder = Encoder::new(codec, file)?;
    std::io::copy(&mut File::open(lines.join("part-00000"))?, &mut encoder)?;
    Ok(encoder.finish().map(drop)?)
}

fn to_records(lines: &Path, settings: &str, out: &Path) {
    let options = format!(
        "streaming -D fs.local.block.size=134217728 {settings} -mapper cat -numReduceTasks 0 \
         -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
    );
    let mut job = hadoop_command("hadoop");
    job.args(options.split_whitespace()).arg("-input").arg(lines).arg("-output").arg(out);
    job.run().ok();
}
