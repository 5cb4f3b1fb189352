//! Seeded random Streaming jobs, each built so that all valid runs give one answer.

use std::collections::HashMap;
use std::io::Write;

use fastrand::Rng;

use super::gzip;
use crate::harness::{Case, Order};

const LIB: &str = "org.apache.hadoop.mapred.lib";

/// What fields are made of: ASCII, UTF-8 of each length, bytes that are not UTF-8, and NUL.
const PIECES: [&[u8]; 16] = [
    b"a",
    b"b",
    b"B",
    b"z",
    b"0",
    b"7",
    b"~",
    b"\0",
    b"\x7f",
    b"\xc3\xa9",
    b"\xef\xbd\x9e",
    b"\xf0\x9f\x98\x80",
    b"\xff",
    b"\xc3",
    b"\xed\xa0\x80",
    b"a-long-shared-prefix",
];

#[test]
fn a_few_random_jobs_agree() {
    run_jobs(0, 30);
}

#[test]
#[ignore = "long: runs 1,000 jobs on both engines"]
fn many_random_jobs_agree() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    run_jobs(number("STAMPEDE_RANDOM_SEED", 1000), number("STAMPEDE_RANDOM_JOBS", 1000));
}

fn run_jobs(first: u64, count: u64) {
    let differs = |&seed: &u64| std::panic::catch_unwind(|| Job::random(seed).compare()).is_err();
    let seeds: Vec<u64> = (first..first + count).filter(differs).take(10).collect();
    assert!(
        seeds.is_empty(),
        "rerun with STAMPEDE_RANDOM_JOBS=1 and STAMPEDE_RANDOM_SEED in {seeds:?}"
    );
}

struct Job {
    rng: Rng,
    settings: Vec<String>,
    options: Vec<String>,
    /// Input files are drawn from these lines.
    lines: Vec<Vec<u8>>,
    order: Order,
}

impl Job {
    fn random(seed: u64) -> Job {
        let rng = Rng::with_seed(seed);
        let mut job =
            Job { rng, settings: vec![], options: vec![], lines: vec![], order: Order::Exact };
        match job.rng.u8(..10) {
            0 => job.aggregate(),
            1..=4 => job.sort_by_key_fields(),
            _ => job.sort_awkward_lines(),
        }
        job.choose_output();
        job
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.rng.u8(..n) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn set(&mut self, key: &str, value: impl std::fmt::Display) {
        self.settings.push(format!("-D{key}={value}"));
    }

    fn option(&mut self, name: &str, value: impl ToString) {
        self.options.extend([name.into(), value.to_string()]);
    }

    /// Sets `key` to some separator half of the time, and returns the one in force.
    fn separator(&mut self, key: &str, choices: &[&'static str]) -> &'static str {
        if self.rng.bool() {
            return "\t";
        }
        let separator = self.pick(choices);
        self.set(key, separator);
        separator
    }

    fn any_separator(&mut self, key: &str) -> &'static str {
        self.separator(key, &[",", " ", "|", "::", "é", ", "])
    }

    fn text(&mut self, pieces: std::ops::Range<usize>) -> Vec<u8> {
        (0..self.rng.usize(pieces)).flat_map(|_| self.pick(&PIECES)).copied().collect()
    }

    /// Written so that Hadoop's numeric comparison is a valid order.
    fn number(&mut self) -> Vec<u8> {
        let (sign, zeros) =
            (self.pick(&["", "", "-"]), self.pick(&["", "", "0", "00000000000000000000"]));
        let fraction = self.pick(&["", "", ".5", ".50", ".05"]);
        format!("{sign}{}{zeros}{fraction}", self.rng.u8(1..13)).into()
    }

    /// Lines with empty and missing fields, through any separators and input format.
    fn sort_awkward_lines(&mut self) {
        let separator = self.any_separator("stream.map.output.field.separator");
        for _ in 0..self.rng.usize(1..60) {
            let fields: Vec<_> = (0..self.rng.usize(..6)).map(|_| self.text(0..3)).collect();
            let joint = self.pick(&[separator, separator, separator, "\t"]);
            self.lines.push(fields.join(joint.as_bytes()));
        }
        let key_fields = self.rng.usize(1..4);
        match self.rng.u8(..8) {
            0 => {
                self.option("-inputformat", "KeyValueTextInputFormat");
                self.separator(
                    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
                    &[",", "a"],
                );
                self.any_separator("stream.map.input.field.separator");
                self.order = Order::Any;
            }
            1 => {
                self.option("-inputformat", format!("{LIB}.NLineInputFormat"));
                let lines = self.rng.u8(30..100);
                self.set("mapreduce.input.lineinputformat.linespermap", lines);
                self.order = Order::Any;
            }
            2 => self.order = Order::Any,
            _ => {}
        }
        self.shuffle_by(separator, key_fields);
    }

    /// Lines in which every key field is present, since Hadoop's order of the others is not valid.
    fn sort_by_key_fields(&mut self) {
        let separator = self.separator("stream.map.output.field.separator", &[",", " ", "|"]);
        let numeric: Vec<bool> = (0..self.rng.usize(1..5)).map(|_| self.rng.bool()).collect();
        for _ in 0..self.rng.usize(1..80) {
            let field = |&numeric: &bool| if numeric { self.number() } else { self.text(2..4) };
            let mut fields: Vec<_> = numeric.iter().map(field).collect();
            fields.push(self.text(0..4));
            self.lines.push(fields.join(separator.as_bytes()));
        }
        let mut specs = String::from(self.pick(&["", "", "", "-r "]));
        for _ in 0..self.rng.usize(1..4) {
            let field = self.rng.usize(1..=numeric.len());
            let last = self.rng.usize(field..=numeric.len());
            let reverse = self.pick(&["", "r"]);
            specs += &match self.rng.u8(..4) {
                0 => format!("-k{field},{last}{reverse} "),
                1 => format!("-k{field}{reverse} "),
                _ if numeric[field - 1] => format!("-k{field},{field}n{reverse} "),
                _ => format!("-k{field}.2,{field}.{}{reverse} ", self.pick(&[0, 2, 3, 9])),
            };
        }
        // The whole key comes last, so that no two different keys tie.
        self.set("mapreduce.partition.keycomparator.options", specs + "-k1");
        self.set(
            "mapreduce.job.output.key.comparator.class",
            format!("{LIB}.KeyFieldBasedComparator"),
        );
        self.shuffle_by(separator, numeric.len());
    }

    /// Chooses the mapper, the partitioner and the reducer.
    fn shuffle_by(&mut self, separator: &str, key_fields: usize) {
        self.set("stream.num.map.output.key.fields", key_fields);
        self.set("mapreduce.map.output.key.field.separator", separator);
        // What `sed 1d` and `tac` print depends on where the splits fall.
        let mapper = self.pick(&["cat", "cat", "sed p", "sed 1d", "tac"]);
        self.option("-mapper", mapper);
        if self.rng.bool() {
            let (field, start) = (self.rng.u8(1..4), self.pick(&["", "", ".2"]));
            let end = [String::new(), format!(",{field}"), format!(",{}.2", field + 1)];
            let (end, more) = (&end[self.rng.usize(..3)], self.pick(&["", " -k1,1"]));
            self.set(
                "mapreduce.partition.keypartitioner.options",
                format!("-k{field}{start}{end}{more}"),
            );
            self.option("-partitioner", format!("{LIB}.KeyFieldBasedPartitioner"));
        }

        let mut reducers =
            vec!["cat", "cut -b 1-6", "wc -l", "org.apache.hadoop.mapred.lib.IdentityReducer"];
        if matches!(self.order, Order::Exact) {
            self.keep_one_value_per_key(separator, key_fields);
            reducers.extend(["uniq -c", "tac"]);
        }
        let (reducer, count) = (self.pick(&reducers), self.pick(&[0, 1, 1, 2, 3, 5]));
        self.option("-reducer", reducer);
        self.option("-numReduceTasks", count);
        self.any_separator("stream.reduce.input.field.separator");
        self.any_separator("stream.reduce.output.field.separator");
        let output_key_fields = self.rng.u8(1..4);
        self.set("stream.num.reduce.output.key.fields", output_key_fields);
    }

    /// Then the order of a key's values, which is free, cannot show.
    fn keep_one_value_per_key(&mut self, separator: &str, key_fields: usize) {
        let mut first = HashMap::new();
        for line in &mut self.lines {
            let end = memchr::memmem::find_iter(line, separator).nth(key_fields - 1);
            let key = line[..end.unwrap_or(line.len())].to_vec();
            *line = first.entry(key).or_insert_with(|| line.clone()).clone();
        }
    }

    fn aggregate(&mut self) {
        for _ in 0..self.rng.usize(1..60) {
            let kind = self.pick(&[
                "LongValueSum",
                "LongValueMax",
                "LongValueMin",
                "DoubleValueSum",
                "StringValueMax",
                "StringValueMin",
                "UniqValueCount",
                "ValueHistogram",
            ]);
            let value = match &kind[..4] {
                "Long" => (self.rng.i64(..) >> self.rng.u8(..64)).to_string(),
                // Quarters add up exactly, in any order.
                "Doub" => (f64::from(self.rng.i32(..)) / 4.0).to_string(),
                _ => self.pick(&["a", "b", "ab", "é", "～", "😀"]).into(),
            };
            let id = self.pick(&["x", "y", "x:y", "é"]);
            self.lines.push(format!("{kind}:{id}\t{value}").into());
        }
        let count = self.rng.u8(1..4);
        self.option("-mapper", "cat");
        self.option("-reducer", "aggregate");
        self.option("-numReduceTasks", count);
    }

    fn choose_output(&mut self) {
        self.any_separator("mapreduce.output.textoutputformat.separator");
        if self.one_in(4) {
            let codec = self.pick(&["Gzip", "Default", "BZip2", "Snappy", "Lz4"]);
            self.set("mapreduce.output.fileoutputformat.compress", true);
            let codec = format!("org.apache.hadoop.io.compress.{codec}Codec");
            self.set("mapreduce.output.fileoutputformat.compress.codec", codec);
        }
        if self.one_in(4) {
            self.set("mapreduce.map.output.compress", true);
        }
        if self.one_in(8) {
            self.options.push("-lazyOutput".into());
        }
    }

    /// A file's name and bytes.
    fn file(&mut self, number: usize) -> (String, Vec<u8>) {
        let mut text = if self.one_in(8) { b"\xef\xbb\xbf".to_vec() } else { Vec::new() };
        let ends = self.pick(&[&["\n"][..], &["\n"], &["\r\n"], &["\n", "\r\n", "\r"]]);
        for line in 0..self.rng.usize(1..120) {
            if line > 0 {
                text.extend(self.pick(ends).bytes());
            }
            text.extend(&self.lines[self.rng.usize(..self.lines.len())]);
        }
        text.extend(self.pick(&["\n", "\n", ""]).bytes());
        // NLineInputFormat counts the lines of the compressed bytes.
        let plain = self.options.iter().any(|option| option.ends_with("NLineInputFormat"));
        match if plain { 2 } else { self.rng.u8(..8) } {
            0 => (format!("in/{number}.gz"), gzip(text)),
            1 => {
                let mut encoder =
                    bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
                encoder.write_all(&text).unwrap();
                (format!("in/{number}.bz2"), encoder.finish().unwrap())
            }
            _ => (format!("in/{number}"), text),
        }
    }

    fn compare(mut self) {
        let files: Vec<_> = (0..self.rng.usize(1..4)).map(|number| self.file(number)).collect();
        let bytes: usize = files.iter().map(|(_, bytes)| bytes.len()).sum();
        let split_size = bytes / self.rng.usize(1..6) + 1;
        self.set("fs.local.block.size", split_size);

        // Listed one by one, since a local directory lists in no fixed order.
        let inputs: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
        self.option("-input", inputs.join(","));
        self.option("-output", "out");
        let case = files.iter().fold(Case::local(), |case, (name, bytes)| case.file(name, bytes));
        let args = [vec!["streaming".into()], self.settings, self.options].concat();
        case.order(self.order).compare(&args[..]);
    }
}
