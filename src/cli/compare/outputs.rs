//! Compares two output directories record by record, in constant memory.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;

use anyhow::Result;

use super::Verdict;
use crate::cli::typed_bytes::open_whole;
use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::fs::{FileStatus, FileSystems, Path};
use crate::input::RecordReader;
use crate::job::{InputFormat, OutputFormat, Plan};

/// How much of a differing record is shown.
const SHOWN_BYTES: usize = 120;

pub fn compare(dirs: &[Path; 2], plan: &Plan, file_systems: &FileSystems) -> Result<Verdict> {
    let [ours, theirs] = [list(&dirs[0], file_systems)?, list(&dirs[1], file_systems)?];
    let name = |file: &FileStatus, dir| file.path.strip_prefix(dir).unwrap_or_default().to_owned();
    let names = [(&ours, &dirs[0]), (&theirs, &dirs[1])]
        .map(|(files, dir)| files.iter().map(|file| name(file, dir)).collect::<Vec<_>>());
    let sets = names.each_ref().map(BTreeSet::from_iter);
    for (side, engine) in ["stampede", "Hadoop"].into_iter().enumerate() {
        if let Some(name) = sets[side].difference(&sets[1 - side]).next() {
            return Ok(Verdict::Differ(format!("only {engine} wrote {name}")));
        }
    }
    // Where sampling chose the parts' boundaries, only all the parts together must agree.
    let class = plan.conf.get_trimmed("mapreduce.job.outputformat.class").unwrap_or_default();
    let is_tera = matches!(OutputFormat::from_class(&class), Some((OutputFormat::Tera, _)));
    let format = if is_tera { InputFormat::Tera } else { InputFormat::Auto };
    let together = if is_tera { ours.len().max(1) } else { 1 };
    let ties = Ties::of(plan)?;
    let (mut records, mut reordered) = (0, false);
    for (index, (ours, theirs)) in ours.chunks(together).zip(theirs.chunks(together)).enumerate() {
        let sides = [ours, theirs].map(|files| Records::new(files, format, file_systems));
        let name = if is_tera { "the parts" } else { &names[0][index] };
        match compare_records(sides, &ties)? {
            Ok(equal) => {
                records += equal.records;
                reordered |= equal.reordered;
            }
            Err(difference) => return Ok(Verdict::Differ(format!("{name}, {difference}"))),
        }
    }
    let but = if reordered { ", but for the order among equal keys, which is free" } else { "" };
    Ok(Verdict::Agree(format!("{records} records in {} files are the same{but}", ours.len())))
}

/// The files that hold records, in name order.
fn list(dir: &Path, file_systems: &FileSystems) -> Result<Vec<FileStatus>> {
    let mut files = Vec::new();
    for entry in file_systems.get(dir)?.list(dir)? {
        match entry.path.name() {
            name if name.starts_with(['_', '.']) => {}
            // A MapFile's index holds positions in compressed bytes.
            "index" if dir.name().starts_with("part-") => {}
            _ if entry.is_dir => files.extend(list(&entry.path, file_systems)?),
            _ => files.push(entry),
        }
    }
    Ok(files)
}

struct Equal {
    records: u64,
    reordered: bool,
}

/// Records may change places only within a run of tied keys, so each run's are summed as hashes.
fn compare_records(mut sides: [Records; 2], ties: &Ties) -> Result<Result<Equal, String>> {
    let mut equal = Equal { records: 0, reordered: false };
    let (mut run_key, mut balance, mut first_difference) = (Vec::new(), 0u64, None);
    loop {
        let [ours, theirs] = [sides[0].next()?, sides[1].next()?];
        let keys = [&ours, &theirs].map(|record| record.as_ref().map(|record| ties.key(record)));
        let run_goes_on = keys[0].as_ref() == Some(&run_key) && keys[0] == keys[1];
        if !run_goes_on && balance != 0 {
            return Ok(Err(first_difference.unwrap_or_default()));
        }
        if !run_goes_on {
            first_difference = None;
        }
        equal.records += u64::from(ours.is_some() || theirs.is_some());
        let describe = || {
            let [ours, theirs] = [&ours, &theirs].map(|record| show(record.as_ref()));
            format!("record {}: stampede has {ours}, Hadoop has {theirs}", equal.records)
        };
        match (&ours, &theirs) {
            (None, None) => return Ok(Ok(equal)),
            _ if ours == theirs => {}
            (Some(ours), Some(theirs)) if ties.plan.reduce.is_some() && keys[0] == keys[1] => {
                balance = balance.wrapping_add(hash(ours)).wrapping_sub(hash(theirs));
                first_difference.get_or_insert_with(describe);
                equal.reordered = true;
            }
            _ => return Ok(Err(describe())),
        }
        let [key, _] = keys;
        run_key = key.unwrap_or_default();
    }
}

/// A line is all value, and has no classes.
#[derive(PartialEq, Hash)]
struct Record {
    types: Option<RecordTypes>,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn hash(record: &Record) -> u64 {
    let mut hasher = DefaultHasher::new();
    record.hash(&mut hasher);
    hasher.finish()
}

fn show(record: Option<&Record>) -> String {
    let Some(record) = record else { return "no more records".to_owned() };
    let mut text = Vec::new();
    match &record.types {
        Some(types) => {
            let _ = types.key.write_text(&record.key, &mut text);
            text.push(b'\t');
            let _ = types.value.write_text(&record.value, &mut text);
        }
        None => text.clone_from(&record.value),
    }
    let more = if text.len() > SHOWN_BYTES { "..." } else { "" };
    format!("\"{}{more}\"", text[..text.len().min(SHOWN_BYTES)].escape_ascii())
}

/// Which output records come from keys that the job's order does not tell apart.
struct Ties<'a> {
    plan: &'a Plan,
    separator: Vec<u8>,
    key_fields: usize,
}

impl Ties<'_> {
    fn of(plan: &Plan) -> Result<Ties<'_>> {
        let separator = plan.conf.get_or("mapreduce.output.textoutputformat.separator", "\t");
        let key_fields = plan.conf.get_int("stream.num.map.output.key.fields", 1i64)?.max(1);
        Ok(Ties { plan, separator: separator.as_bytes().to_vec(), key_fields: key_fields as usize })
    }

    /// Equal for records that tie.
    fn key(&self, record: &Record) -> Vec<u8> {
        let (class, key) = match &record.types {
            Some(types) => (&types.key, &record.key[..]),
            None => {
                let mut ends = memchr::memmem::find_iter(&record.value, &self.separator);
                let end = ends.nth(self.key_fields - 1).unwrap_or(record.value.len());
                (&WritableType::Text, &record.value[..end])
            }
        };
        match self.plan.reduce.as_ref().filter(|reduce| reduce.types.key == *class) {
            Some(reduce) => reduce.order.normalize(key, &mut Vec::new()).to_vec(),
            None => key.to_vec(),
        }
    }
}

/// The records of some files, one after another.
struct Records<'a> {
    files: std::slice::Iter<'a, FileStatus>,
    format: InputFormat,
    file_systems: &'a FileSystems,
    reader: Option<(Box<dyn RecordReader>, Option<RecordTypes>)>,
    batch: std::vec::IntoIter<Record>,
}

impl<'a> Records<'a> {
    fn new(files: &'a [FileStatus], format: InputFormat, file_systems: &'a FileSystems) -> Self {
        let batch = Vec::new().into_iter();
        Records { files: files.iter(), format, file_systems, reader: None, batch }
    }

    fn next(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some(record) = self.batch.next() {
                return Ok(Some(record));
            }
            if let Some((reader, types)) = &mut self.reader
                && let Some(batch) = reader.next_batch()?
            {
                let records = batch.iter().map(|(key, value)| Record {
                    types: types.clone(),
                    key: if types.is_some() { key.to_vec() } else { Vec::new() },
                    value: value.to_vec(),
                });
                self.batch = records.collect::<Vec<_>>().into_iter();
                continue;
            }
            let Some(file) = self.files.next() else { return Ok(None) };
            self.reader = Some(self.open(file)?);
        }
    }

    fn open(&self, file: &FileStatus) -> Result<(Box<dyn RecordReader>, Option<RecordTypes>)> {
        // Only a line feed ends an output line: a stray carriage return is a difference.
        let conf = Conf::from_iter([("textinputformat.record.delimiter", "\n")]);
        let reader = open_whole(file, self.format, &conf, self.file_systems)?;
        let mut magic = [0; 3];
        let start = self.file_systems.get(&file.path)?.open(&file.path)?.read_exact(&mut magic);
        let is_typed = self.format == InputFormat::Tera || (start.is_ok() && &magic == b"SEQ");
        let types = is_typed.then(|| reader.types());
        Ok((reader, types))
    }
}
