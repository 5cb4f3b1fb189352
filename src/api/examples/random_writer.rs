//! Writes records of random bytes, or of random words.

use std::ops::Range;

use anyhow::anyhow;
use fastrand::Rng;

use super::{Driver, Error, SEQUENCE_OUTPUT, usage};
use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::job::Failure;
use crate::task::{Emitter, Mapper, Registry, TaskContext};

const ONE_ROW_PER_MAP: &str = "org.apache.hadoop.examples.RandomWriter$RandomInputFormat";
const DEFAULT_BYTES_PER_MAP: u64 = 1 << 30;

/// What tells the two programs apart.
struct Kind {
    job_name: &'static str,
    mapper: &'static str,
    counters: &'static str,
    /// What its settings start with.
    prefix: &'static str,
    class: WritableType,
    /// The ending of the `min` and `max` settings with their defaults, for keys and for values.
    sizes: [(&'static str, Range<u32>); 2],
}

static BYTES: Kind = Kind {
    job_name: "random-writer",
    mapper: "org.apache.hadoop.examples.RandomWriter$RandomMapper",
    counters: "org.apache.hadoop.examples.RandomWriter$Counters",
    prefix: "mapreduce.randomwriter",
    class: WritableType::Bytes,
    sizes: [("key", 10..1000), ("value", 0..20_000)],
};

static TEXT: Kind = Kind {
    job_name: "random-text-writer",
    mapper: "org.apache.hadoop.examples.RandomTextWriter$RandomTextMapper",
    counters: "org.apache.hadoop.examples.RandomTextWriter$Counters",
    prefix: "mapreduce.randomtextwriter",
    class: WritableType::Text,
    sizes: [("wordskey", 5..10), ("wordsvalue", 10..100)],
};

pub fn register(registry: &mut Registry) {
    for kind in [&BYTES, &TEXT] {
        registry.add_mapper(kind.mapper, |task| Ok(RandomRecords { kind, task: task.clone() }));
    }
}

pub fn run_bytes(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let Some(output) = args.first() else { return usage("randomwriter <out>") };
    run(driver, &BYTES, SEQUENCE_OUTPUT, output)
}

pub fn run_text(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["-outFormat", format, output, ..] | [output, "-outFormat", format, ..] => {
            run(driver, &TEXT, format, output)
        }
        [output] if output != "-outFormat" => run(driver, &TEXT, SEQUENCE_OUTPUT, output),
        _ => usage("randomtextwriter [-outFormat <class>] <out>"),
    }
}

fn run(driver: &mut Driver, kind: &Kind, format: &str, output: &str) -> Result<u8, Error> {
    let conf = &driver.conf;
    kind.size_ranges(conf)?;
    let [per_map_key, total_key, per_host_key] =
        ["bytespermap", "totalbytes", "mapsperhost"].map(|name| kind.setting(name));
    let per_map = conf.get_int(&per_map_key, DEFAULT_BYTES_PER_MAP)?;
    if per_map == 0 {
        eprintln!("{per_map_key} cannot be 0");
        return Ok(254);
    }
    let total = match conf.get_trimmed(&total_key) {
        Some(_) => conf.get_int(&total_key, 0)?,
        None => per_map
            .saturating_mul(conf.get_int(&per_host_key, 10)?)
            .saturating_mul(driver.nodes()?.unwrap_or(1).into()),
    };
    let per_map = per_map.min(total.max(1));
    let maps = i32::try_from(total / per_map).map_err(|_| anyhow!("{per_map_key} is too small"))?;
    let job = (driver.job(kind.job_name).set(&per_map_key, per_map).output(output))
        .set("mapreduce.job.maps", maps)
        .input_format(ONE_ROW_PER_MAP)
        .mapper(kind.mapper)
        .reducers(0)
        .output_format(format)
        .output_types(&kind.types());
    driver.run(job)
}

impl Kind {
    fn setting(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    fn types(&self) -> RecordTypes {
        RecordTypes::new(self.class.clone(), self.class.clone())
    }

    /// The sizes of keys and of values. The maximum is left out unless it is the minimum too.
    fn size_ranges(&self, conf: &Conf) -> Result<[Range<u32>; 2], Failure> {
        const LARGEST: u32 = 100 << 20;
        let [key, value] = self.sizes.each_ref().map(|(ending, default)| {
            let [min_key, max_key] =
                ["min", "max"].map(|end| self.setting(&format!("{end}{ending}")));
            let (min, max) =
                (conf.get_int(&min_key, default.start)?, conf.get_int(&max_key, default.end)?);
            if !(min..=LARGEST).contains(&max) {
                return Err(Failure::bad_job(format!(
                    "{max_key} must be from {min_key} to {LARGEST}"
                )));
            }
            Ok(min..max.max(min + 1))
        });
        match [key?, value?] {
            [key, value] if key.end == 1 && value.end == 1 => Err(Failure::bad_job(format!(
                "the sizes under {} allow only empty records",
                self.prefix
            ))),
            ranges => Ok(ranges),
        }
    }
}

/// Answers its one input record with the map's whole share of bytes.
struct RandomRecords {
    kind: &'static Kind,
    task: TaskContext,
}

impl Mapper for RandomRecords {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        self.kind.types()
    }

    fn map(&mut self, _key: &[u8], _value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let (conf, id) = (&self.task.plan().conf, self.task.attempt.task);
        let wanted = conf.get_int(&self.kind.setting("bytespermap"), DEFAULT_BYTES_PER_MAP)?;
        let sizes = self.kind.size_ranges(conf)?;
        let words = (self.kind.class == WritableType::Text).then(vocabulary);
        // Every attempt at a task writes the same records.
        let seed =
            id.job.stamp ^ (u64::from(id.job.number) << 32 | u64::from(id.index)).reverse_bits();
        let mut rng = Rng::with_seed(seed).fork();
        let (mut fields, mut records, mut bytes) = ([Vec::new(), Vec::new()], 0, 0);
        while bytes < wanted {
            for (field, sizes) in fields.iter_mut().zip(&sizes) {
                let size = rng.u32(sizes.clone()) as usize;
                if let Some(words) = &words {
                    field.clear();
                    (0..size)
                        .for_each(|_| field.extend_from_slice(&words[rng.usize(..words.len())]));
                } else {
                    field.resize(size, 0);
                    rng.fill(field);
                }
                bytes += field.len() as u64;
            }
            out.emit(&fields[0], &fields[1])?;
            records += 1;
        }
        self.task.reporter.update(|report| {
            report.counters.add_named(self.kind.counters, "BYTES_WRITTEN", bytes as i64);
            report.counters.add_named(self.kind.counters, "RECORDS_WRITTEN", records);
        });
        Ok(())
    }
}

/// A thousand different made-up words, always the same, each followed by a space.
fn vocabulary() -> Vec<Vec<u8>> {
    const CONSONANTS: &[u8] = b"bcdfghlmnprstvwz";
    const VOWELS: &[u8] = b"aeiou";
    let mut rng = Rng::with_seed(0);
    let mut words = std::collections::BTreeSet::new();
    while words.len() < 1000 {
        let letters = [CONSONANTS, VOWELS].into_iter().cycle().take(rng.usize(4..16));
        words.insert(
            letters.map(|letters| letters[rng.usize(..letters.len())]).chain(*b" ").collect(),
        );
    }
    words.into_iter().collect()
}
