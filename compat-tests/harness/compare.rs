//! What "the same answer" means: exit code, file names, records, key order and counters.

use std::collections::BTreeMap;

use super::case::{Compared, Outcome};
use super::run::Run;

/// The framework's counters that a job determines. The rest describe one run of one engine.
const PROMISED_COUNTERS: [&str; 4] =
    ["Map input records", "Map output records", "Reduce input groups", "Reduce output records"];

const FRAMEWORK_GROUPS: [&str; 6] = [
    "File System Counters",
    "Job Counters ",
    "Map-Reduce Framework",
    "Shuffle Errors",
    "File Input Format Counters ",
    "File Output Format Counters ",
];

type SortKey = dyn Fn(&[u8]) -> Vec<u8>;

/// What two valid runs of a job may differ in.
pub enum Order {
    /// Nothing.
    Exact,
    /// The order of neighbouring lines whose first so many tab-separated fields are equal.
    KeyFields(usize),
    /// The order of neighbouring lines that this function maps to the same bytes.
    Ties(Box<SortKey>),
    /// The order of the lines in each file.
    Any,
    /// Where one part ends and the next begins, because the boundaries were sampled.
    SampledParts,
}

impl Order {
    /// The lines of a file, with those whose order is free sorted.
    fn canonical<'a>(&self, file: &'a [u8]) -> Vec<&'a [u8]> {
        let tie = |line: &[u8]| match self {
            Order::Exact | Order::SampledParts => line.to_vec(),
            Order::KeyFields(count) => {
                let fields = line.split(|&byte| byte == b'\t').take(*count);
                fields.collect::<Vec<_>>().join(&b'\t')
            }
            Order::Ties(key) => key(line),
            Order::Any => Vec::new(),
        };
        let key = |line: &[u8]| tie(line.strip_suffix(b"\n").unwrap_or(line));
        let mut lines: Vec<_> = file.split_inclusive(|&byte| byte == b'\n').collect();
        lines.chunk_by_mut(|a, b| key(a) == key(b)).for_each(<[_]>::sort_unstable);
        lines
    }
}

/// Names the first difference between two runs.
pub fn check(both: &Compared, order: &Order, ignored_counters: &[String]) -> Result<(), String> {
    let Compared { hadoop, stampede } = both;
    same("exit code", hadoop.run.code, stampede.run.code)?;
    let names = |outcome: &Outcome| outcome.files.keys().cloned().collect::<Vec<_>>();
    if hadoop.run.code != 0 {
        return Ok(());
    }
    same("file names", names(hadoop), names(stampede))?;
    for ((name, expected), (_, actual)) in
        contents(hadoop, order).iter().zip(&contents(stampede, order))
    {
        let (expected, actual) = (order.canonical(expected), order.canonical(actual));
        if let Some(at) =
            (0..expected.len().max(actual.len())).find(|&at| expected.get(at) != actual.get(at))
        {
            let show = |lines: &[&[u8]]| {
                lines.get(at).map(|line| line[..line.len().min(300)].escape_ascii().to_string())
            };
            return Err(differ(
                &format!("{name}, line {}", at + 1),
                show(&expected),
                show(&actual),
            ));
        }
    }
    let counters = |run: &Run| {
        let mut counters = run.counters();
        counters.retain(|(group, name), _| {
            let promised = PROMISED_COUNTERS.contains(&name.as_str())
                || !FRAMEWORK_GROUPS.contains(&group.as_str());
            promised && !ignored_counters.contains(name)
        });
        counters
    };
    same("counters", counters(&hadoop.run), counters(&stampede.run))
}

/// The files as they are to be compared.
fn contents(outcome: &Outcome, order: &Order) -> BTreeMap<String, Vec<u8>> {
    let mut contents = BTreeMap::<String, Vec<u8>>::new();
    for (name, bytes) in &outcome.files {
        if matches!(order, Order::SampledParts) && name.starts_with("part-") {
            contents.entry("the joined parts".into()).or_default().extend(bytes);
        } else if matches!(order, Order::SampledParts) && name == "_partition.lst" {
            continue;
        } else if name.ends_with("/index") && name.starts_with("part-") {
            // A MapFile's index points into compressed bytes, so only its keys are fixed.
            let lines = bytes.split(|&byte| byte == b'\n');
            let keys = lines.filter_map(|line| line.rsplitn(2, |&byte| byte == b'\t').nth(1));
            contents.insert(name.clone(), keys.collect::<Vec<_>>().join(&b'\n'));
        } else {
            contents.insert(name.clone(), bytes.clone());
        }
    }
    contents
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, hadoop: T, stampede: T) -> Result<(), String> {
    if hadoop == stampede { Ok(()) } else { Err(differ(what, hadoop, stampede)) }
}

fn differ<T: std::fmt::Debug>(what: &str, hadoop: T, stampede: T) -> String {
    format!("{what}:\n    Hadoop: {hadoop:?}\n  stampede: {stampede:?}")
}

/// If the file's bytes are free to differ between runs, the part of its header that is not: a
/// SequenceFile's version, classes and compression.
pub fn encoding<'a>(name: &str, file: &'a [u8]) -> Option<&'a [u8]> {
    if file.starts_with(b"SEQ\x06") {
        // Class names are short enough for their length to take one byte.
        let after_name = |at: usize| at + 1 + usize::from(file[at]);
        let flags = after_name(after_name(4));
        return Some(&file[..if file[flags] == 1 { after_name(flags + 2) } else { flags + 2 }]);
    }
    let suffixes = [".gz", ".deflate", ".bz2", ".snappy", ".lz4"];
    suffixes.iter().any(|suffix| name.ends_with(suffix)).then_some(&[])
}

#[test]
fn only_the_order_of_ties_is_free() {
    let keys = Order::KeyFields(1);
    assert_eq!(keys.canonical(b"a\t2\na\t1\nb\t0\n"), keys.canonical(b"a\t1\na\t2\nb\t0\n"));
    assert_ne!(keys.canonical(b"a\t1\nb\t0\n"), keys.canonical(b"b\t0\na\t1\n"));
    assert_ne!(keys.canonical(b"a\t1\n"), keys.canonical(b"a\t1"));
    assert_ne!(Order::Exact.canonical(b"a\t2\na\t1\n"), Order::Exact.canonical(b"a\t1\na\t2\n"));
}
