//! Generates the sort benchmark's records of 100 bytes.

use anyhow::anyhow;

use super::{Driver, Error, TERA_OUTPUT, usage};
use crate::format::{RecordTypes, WritableType};
use crate::job::Failure;
use crate::task::{Emitter, Mapper, Registry, TaskContext};

const MAPPER: &str = "org.apache.hadoop.examples.terasort.TeraGen$SortGenMapper";
const ROW_INPUT: &str = "org.apache.hadoop.examples.terasort.TeraGen$RangeInputFormat";
const COUNTERS: &str = "org.apache.hadoop.examples.terasort.TeraGen$Counters";

/// The benchmark's linear congruential generator, modulo 2^128.
const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;

pub fn register(registry: &mut Registry) {
    registry
        .add_mapper(MAPPER, |task| Ok(Generator { task: task.clone(), state: None, checksum: 0 }));
}

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let [rows, output] = args else { return usage("teragen <rows> <out>") };
    let rows = parse_rows(rows)
        .ok_or_else(|| anyhow!("{rows:?} is not a number of rows, such as 1000, 10k, 5m or 1b"))?;
    let job = (driver.job("TeraGen").set("mapreduce.terasort.num-rows", rows).output(output))
        .input_format(ROW_INPUT)
        .mapper(MAPPER)
        .reducers(0)
        .output_format(TERA_OUTPUT)
        .output_types(&RecordTypes::TEXT);
    driver.run(job)
}

fn parse_rows(text: &str) -> Option<u64> {
    let Some(suffix) = "kmbt".find(text.chars().last()?) else { return text.parse().ok() };
    text[..text.len() - 1].parse::<u64>().ok()?.checked_mul(1000u64.pow(suffix as u32 + 1))
}

/// Maps consecutive row numbers to their records.
struct Generator {
    task: TaskContext,
    /// The random number of the last row.
    state: Option<u128>,
    checksum: u64,
}

impl Mapper for Generator {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        RecordTypes::TEXT
    }

    #[inline]
    fn map(&mut self, row: &[u8], _value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let row = WritableType::Long.integer(row);
        let row = row.ok_or_else(|| Failure::bad_job("teragen's input is not row numbers"))? as u64;
        let previous = self.state.unwrap_or_else(|| state_after(row));
        let random = *self.state.insert(previous.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT));
        let record = record(row, random);
        self.checksum = self.checksum.wrapping_add(crc_fast::crc32_iso_hdlc(&record).into());
        out.emit(&record[..10], &record[10..])
    }

    fn finish(&mut self, _out: &mut Emitter) -> Result<(), Failure> {
        if self.state.is_some() {
            let sum = self.checksum as i64;
            self.task
                .reporter
                .update(|report| report.counters.add_named(COUNTERS, "CHECKSUM", sum));
        }
        Ok(())
    }
}

/// The generator's state after this many steps from 0, by repeated squaring of the step.
fn state_after(steps: u64) -> u128 {
    let (mut state, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            state = state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(multiplier).wrapping_add(increment);
        multiplier = multiplier.wrapping_mul(multiplier);
    }
    state
}

#[inline]
fn record(row: u64, random: u128) -> [u8; 100] {
    let hex_digit =
        |number: u64, place: usize| b"0123456789ABCDEF"[(number >> (4 * place)) as usize & 15];
    let mut record = [b'0'; 100];
    record[..10].copy_from_slice(&random.to_be_bytes()[..10]);
    record[10..12].copy_from_slice(&[0x00, 0x11]);
    for place in 0..16 {
        record[43 - place] = hex_digit(row, place);
    }
    record[44..48].copy_from_slice(&[0x88, 0x99, 0xaa, 0xbb]);
    for place in 0..12 {
        record[92 - 4 * place..][..4].fill(hex_digit(random as u64, place));
    }
    record[96..].copy_from_slice(&[0xcc, 0xdd, 0xee, 0xff]);
    record
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_rows_have_hadoops_checksum() {
        let checksum =
            |row| u64::from(crc_fast::crc32_iso_hdlc(&record(row, state_after(row + 1))));
        assert_eq!((0..parse_rows("1k").unwrap()).map(checksum).sum::<u64>(), 0x1f9ffe645ec);
    }
}
