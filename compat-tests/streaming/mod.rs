//! Streaming jobs and the built-in examples, each run on stampede and on Hadoop.

use crate::harness::{Case, Compared};

/// Declares tests of the form `name: input, "options", order;`, in which both engines must
/// succeed with the same output. Without an order, the bytes must be the same.
macro_rules! same_output {
    ($($name:ident: $input:expr, $options:expr $(, $order:expr)?;)*) => {$(
        #[test]
        fn $name() {
            super::compare(&super::with_input($input)$(.order($order))?, $options);
        }
    )*};
}

/// Declares tests of the form `name: input, "options" => "cause";`, in which both engines must
/// fail and stampede must name the cause.
macro_rules! same_failure {
    ($($name:ident: $input:expr, $options:expr => $cause:expr;)*) => {$(
        #[test]
        fn $name() {
            super::compare_failure(&super::with_input($input), $options, $cause);
        }
    )*};
}

mod aggregate;
mod binary;
mod child;
mod cleanup;
mod environment;
mod examples;
mod key_fields;
mod library;
mod regex;
mod text;
mod yarn;

const FRUIT: &str = "pear\t3\napple\t10\nfig\t-2\nquince\t7\tripe\nplum\n";
const PROSE: &str = "the quick brown fox\njumps over the lazy dog\n\nthe dog\tsleeps  on\n";

const KEY_FIELD_COMPARATOR: &str = "-D mapreduce.job.output.key.comparator.class=\
    org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
const KEY_FIELD_PARTITIONER: &str =
    "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";

fn with_input(input: impl AsRef<[u8]>) -> Case<'static> {
    Case::local().input("in/a", input)
}

/// A Streaming command line that reads `in` and writes `out`.
fn job(options: impl AsRef<str>) -> String {
    format!("streaming {} -input {{data}}/in -output {{data}}/out", options.as_ref())
}

#[track_caller]
fn compare(case: &Case, options: impl AsRef<str>) -> Compared {
    case.compare(job(options))
}

#[track_caller]
fn compare_failure(case: &Case, options: impl AsRef<str>, cause: &str) -> Compared {
    let both = case.compare_failure(job(options));
    assert!(both.stampede.run.stderr.contains(cause), "no {cause:?} in {}", both.stampede.run);
    both
}

/// Distinct lines of 12 bytes, in no order.
fn numbered_lines(count: usize) -> String {
    (0..count).map(|line| format!("{:07}\t{:03}\n", line * 7919 % 1_000_003, line % 997)).collect()
}
