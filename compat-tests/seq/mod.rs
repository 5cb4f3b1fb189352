//! `stampede seq`, judged by Hadoop's own reader and writer, and by DuckDB.

mod damage;
mod exchange;
mod import;
mod paths;

use std::fs;

use stampede::format::sequence::{Compression, DEFAULT_BLOCK_BYTES, Header, Reader, Writer};
use stampede::format::{Codec, RecordTypes, WritableType};

use crate::harness::{Case, DUCKDB, Run, RunExt, python};

const JAVA: &str = "compat-tests/seq/Sequence.java";

/// The payloads of a key and a value.
type Record = (Vec<u8>, Vec<u8>);

/// Records and their classes.
#[derive(Debug, PartialEq)]
struct Data {
    types: RecordTypes,
    records: Vec<Record>,
}

impl Data {
    fn text(records: &[(&str, &str)]) -> Self {
        let records = records.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Self { types: RecordTypes::TEXT, records }
    }

    /// Numbered lines of up to `max_len` letters.
    fn numbered(count: u64, max_len: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(count);
        let letters: Vec<u8> = (0..max_len + 100_000).map(|_| rng.lowercase() as u8).collect();
        let mut line = || letters[rng.usize(..100_000)..][..rng.usize(..max_len)].to_vec();
        Self {
            types: RecordTypes::new(WritableType::Long, WritableType::Text),
            records: (0..count).map(|number| (number.to_be_bytes().to_vec(), line())).collect(),
        }
    }

    /// Reads local files with our own reader.
    fn read(case: &Case, names: &[&str]) -> Self {
        let (mut types, mut records) = (None, Vec::new());
        for name in names {
            let mut reader = Reader::new(fs::File::open(case.path(name)).unwrap()).unwrap();
            while let Some(batch) = reader.next_batch().unwrap() {
                records.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
            }
            types = Some(reader.header().types.clone());
        }
        Self { types: types.unwrap(), records }
    }

    /// A file from our own writer.
    fn file(&self, compression: Compression) -> Vec<u8> {
        let header = Header::new(self.types.clone(), compression);
        let mut writer = Writer::new(Vec::new(), &header, DEFAULT_BLOCK_BYTES / 20).unwrap();
        self.records.iter().for_each(|(key, value)| writer.append(key, value).unwrap());
        writer.finish().unwrap()
    }

    /// As `Sequence.java` takes and prints records.
    fn hex(&self) -> String {
        let serialized = |class: &WritableType, payload| {
            let mut bytes = Vec::new();
            class.serialize(payload, &mut bytes);
            hex::encode(bytes)
        };
        let RecordTypes { key, value } = &self.types;
        (self.records.iter())
            .map(|record| serialized(key, &record.0) + ":" + &serialized(value, &record.1) + "\n")
            .collect()
    }

    fn write_with_hadoop(&self, case: &Case, name: &str, compression: Compression) {
        fs::write(case.path("records.hex"), self.hex()).unwrap();
        let (key, value) = (self.types.key.class_name(), self.types.value.class_name());
        let codec = compression.codec().unwrap_or(Codec::Zlib).class_name();
        let (records, file) = ("{dir}/records.hex", format!("{{data}}/{name}"));
        case.java(JAVA, ["write", records, &file, key, value, compression.name(), codec]).ok();
    }
}

fn read_with_hadoop(case: &Case, name: &str) -> Run {
    case.java(JAVA, ["read", &format!("{{data}}/{name}")]).ok()
}

/// Runs statements and prints the rows of the last, as Python shows them.
fn duckdb(case: &Case, sql: &str) -> String {
    const SCRIPT: &str =
        "import duckdb, sys\nfor row in duckdb.execute(sys.argv[1]).fetchall(): print(row)";
    case.command(python(DUCKDB), ["-c", SCRIPT, sql]).run().ok().text()
}

/// The names in the case's directory, hidden ones included.
fn listing(case: &Case, dir: &str) -> Vec<String> {
    let entries = fs::read_dir(case.path(dir)).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
