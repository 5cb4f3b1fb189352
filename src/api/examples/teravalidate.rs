//! Checks the order of terasort's output, and sums its records' checksums.

use super::{Driver, Error, TERA_INPUT, usage};
use crate::format::{RecordTypes, WritableType};
use crate::job::Failure;
use crate::task::{Emitter, Mapper, Reducer, Registry, Values};

const MAPPER: &str = "org.apache.hadoop.examples.terasort.TeraValidate$ValidateMapper";
const REDUCER: &str = "org.apache.hadoop.examples.terasort.TeraValidate$ValidateReducer";
const ERROR: &[u8] = b"error";
const CHECKSUM: &[u8] = b"checksum";

pub fn register(registry: &mut Registry) {
    registry.add_mapper(MAPPER, |task| {
        let range = task.split.as_ref().and_then(|split| split.files().first());
        let file = range.map_or("", |range| range.path.name()).to_owned();
        Ok(FileChecker { file, last_key: None, record: Vec::new(), checksum: 0 })
    });
    registry.add_reducer(REDUCER, |_| Ok(BoundaryChecker { last: None }));
}

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let [input, output] = args else { return usage("teravalidate <sorted> <report>").map(|_| 1) };
    let job = (driver.job("TeraValidate").inputs([input]).output(output))
        .input_format(TERA_INPUT)
        .set("mapreduce.input.fileinputformat.split.minsize", i64::MAX)
        .mapper(MAPPER)
        .reducer(REDUCER)
        .reducers(1)
        .output_types(&RecordTypes::TEXT);
    driver.run(job)
}

/// Emits a file's first key, its last key, its checksum and every descent in it.
struct FileChecker {
    file: String,
    last_key: Option<Vec<u8>>,
    record: Vec<u8>,
    checksum: u128,
}

impl Mapper for FileChecker {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        RecordTypes::TEXT
    }

    fn map(&mut self, key: &[u8], value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let file = &self.file;
        match &self.last_key {
            None => out.emit(format!("{file}:begin").as_bytes(), key)?,
            Some(last) if key < &last[..] => {
                let message = format!("misorder in {file} between {} and {}", hex(last), hex(key));
                out.emit(ERROR, message.as_bytes())?;
            }
            Some(_) => {}
        }
        key.clone_into(self.last_key.get_or_insert_default());
        key.clone_into(&mut self.record);
        self.record.extend_from_slice(value);
        self.checksum += u128::from(crc_fast::crc32_iso_hdlc(&self.record));
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter) -> Result<(), Failure> {
        let Some(last) = &self.last_key else { return Ok(()) };
        out.emit(format!("{}:end", self.file).as_bytes(), last)?;
        out.emit(CHECKSUM, format!("{:x}", self.checksum).as_bytes())
    }
}

/// Adds the checksums, and checks that the files' first and last keys ascend in name order.
struct BoundaryChecker {
    /// The previous `file:begin` or `file:end`, and the key there.
    last: Option<(String, Vec<u8>)>,
}

impl Reducer for BoundaryChecker {
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values,
        out: &mut Emitter,
    ) -> Result<(), Failure> {
        match key {
            ERROR => {
                while let Some(message) = values.next()? {
                    out.emit(ERROR, message)?;
                }
            }
            CHECKSUM => {
                let mut sum = 0u128;
                while let Some(digits) = values.next()? {
                    let checksum = u128::from_str_radix(&String::from_utf8_lossy(digits), 16);
                    sum = sum.wrapping_add(checksum.map_err(Failure::bad_input)?);
                }
                out.emit(CHECKSUM, format!("{sum:x}").as_bytes())?;
            }
            _ => {
                let place = String::from_utf8_lossy(key).into_owned();
                let boundary = values.next()?.unwrap_or_default();
                if let Some((last_place, last)) = &self.last
                    && boundary < &last[..]
                {
                    let (last, boundary) = (hex(last), hex(boundary));
                    let message = format!(
                        "bad key partitioning:\n  file {last_place} key {last}\n  file {place} key {boundary}"
                    );
                    out.emit(ERROR, message.as_bytes())?;
                }
                self.last = Some((place, boundary.to_vec()));
            }
        }
        Ok(())
    }
}

fn hex(key: &[u8]) -> String {
    let mut text = Vec::new();
    // Any bytes are a valid `BytesWritable`.
    let _ = WritableType::Bytes.write_text(key, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}
