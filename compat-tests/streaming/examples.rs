//! The programs of the examples jar.

use super::{PROSE, with_input};
use crate::harness::{Case, Order};

const NEW_LIB: &str = "org.apache.hadoop.mapreduce.lib";
const SMALL_RECORDS: &str = "-D mapreduce.randomwriter.totalbytes=60000 \
    -D mapreduce.randomwriter.bytespermap=20000 -D mapreduce.randomwriter.maxkey=20 \
    -D mapreduce.randomwriter.maxvalue=50";

/// Has Hadoop generate records in `in`.
fn with_tera_rows() -> Case<'static> {
    let case = Case::local();
    case.hadoop("examples teragen 3000 in").ok();
    case
}

#[test]
fn wordcount_decodes_as_java_does() {
    let case = with_input(b"a\x0cb\x0bc \xc2\xa0 d\xff \xed\xa0\x80 \xfe\r\nd\xfd a")
        .input("more", PROSE.repeat(40));
    case.compare("examples wordcount -D mapreduce.job.reduces=3 in more out");
}

#[test]
fn teragen_writes_the_same_rows_and_checksum() {
    let both = Case::local().compare("examples teragen 2k out");
    assert_ne!(both.stampede.run.counter("CHECKSUM"), 0);
}

#[test]
fn terasort_samples_the_same_split_points() {
    let both = with_tera_rows().compare("examples terasort -D mapreduce.job.reduces=3 in out");
    assert_eq!(both.stampede.files["_partition.lst"].len(), 22);
}

#[test]
fn terasort_can_partition_by_prefix() {
    with_tera_rows().compare(
        "examples terasort -D mapreduce.job.reduces=3 -D mapreduce.terasort.simplepartitioner=true in out",
    );
}

#[test]
fn teravalidate_accepts_our_sort_with_hadoops_checksum() {
    let case = Case::local();
    case.stampede("examples teragen 1000 in").ok();
    case.stampede("examples terasort -D mapreduce.job.reduces=2 in sorted").ok();
    assert_eq!(
        case.compare("examples teravalidate sorted out").stampede.text(),
        "checksum\t1f9ffe645ec\n"
    );
}

#[test]
fn teravalidate_reports_disorder_and_still_succeeds() {
    let rows = |keys: &[u8]| keys.iter().flat_map(|&key| [key; 100]).collect::<Vec<_>>();
    let case = with_input(rows(b"amc")).input("in/b", rows(b"bd")).input("in/c", "");
    let report = case.compare("examples teravalidate in out").stampede.text();
    assert!(
        report.contains("misorder in a") && report.contains("bad key partitioning"),
        "{report}"
    );
}

#[test]
fn grep_lists_matches_by_falling_count_and_cleans_up() {
    let case = with_input(PROSE).order(Order::KeyFields(1));
    assert!(case.compare(r"examples grep in out '(\w)o' 1").stampede.text().starts_with("2\td\n"));
    let mut names =
        std::fs::read_dir(case.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("grep-temp")));
}

#[test]
fn sort_orders_what_randomwriter_wrote() {
    let case = Case::local();
    let run = case.stampede(format!("examples randomwriter {SMALL_RECORDS} in")).ok();
    assert!((20_000..20_070).contains(&run.counter("BYTES_WRITTEN")));
    let theirs = case.hadoop(format!("examples randomwriter {SMALL_RECORDS} theirs")).ok();
    assert!((20_000..20_070).contains(&theirs.counter("BYTES_WRITTEN")), "locally one map runs");
    let sorted = case.compare("examples sort -r 2 in out").hadoop;
    assert_eq!(sorted.run.counter("Reduce input groups"), run.counter("RECORDS_WRITTEN"));
}

#[test]
fn sort_takes_other_formats_and_locally_defaults_to_no_reducers() {
    with_input(PROSE).compare(format!(
        "examples sort -inFormat {NEW_LIB}.input.KeyValueTextInputFormat \
         -outFormat {NEW_LIB}.output.TextOutputFormat \
         -outKey org.apache.hadoop.io.Text -outValue org.apache.hadoop.io.Text in out"
    ));
}

#[test]
fn sort_in_total_order() {
    let case = Case::local().order(Order::SampledParts);
    case.hadoop(format!("examples randomwriter {SMALL_RECORDS} in")).ok();
    let both = case.compare(
        "examples sort -D mapreduce.totalorderpartitioner.path=in/_sortPartitioning \
         -r 3 -totalOrder 0.5 300 2 in out",
    );
    assert!(both.stampede.files["part-r-00002"].len() > both.stampede.text().len() / 6);
}

#[test]
fn randomtextwriter_writes_sentences_of_hadoops_shape() {
    let case = Case::local();
    let args = format!(
        "examples randomtextwriter -D mapreduce.randomtextwriter.totalbytes=50000 \
         -outFormat {NEW_LIB}.output.TextOutputFormat out"
    );
    let hadoop = case.outcome("hadoop", || case.hadoop(&args).ok());
    let stampede = case.outcome("stampede", || case.stampede(&args).ok());
    assert!(hadoop.files.keys().eq(stampede.files.keys()));
    for outcome in [hadoop, stampede] {
        let text = outcome.text();
        let records = outcome.run.counter("RECORDS_WRITTEN");
        assert_eq!(text.len() as i64, outcome.run.counter("BYTES_WRITTEN") + 2 * records);
        for (key, value) in text.lines().map(|line| line.split_once('\t').unwrap()) {
            assert!((5..10).contains(&key.matches(' ').count()) && key.ends_with(' '));
            assert!((10..100).contains(&value.matches(' ').count()));
        }
    }
}

#[test]
fn mistakes_have_hadoops_exit_codes() {
    let case = with_input(PROSE).file("empty", "");
    for (args, code) in [
        ("wordcount in", 2),
        ("teragen 10", 2),
        ("terasort in", 2),
        ("teravalidate in", 1),
        ("grep in out", 2),
        ("sort -r x in out", 2),
        ("randomwriter", 2),
        ("randomtextwriter", 2),
        ("randomwriter -D mapreduce.randomwriter.bytespermap=0 out", 254),
        ("nonesuch", 255),
        ("wordcount missing out", 255),
        ("wordcount in in", 255),
        ("teragen many out", 255),
        ("terasort empty out", 255),
        ("teravalidate in out", 1),
    ] {
        assert_eq!(
            case.compare_failure(format!("examples {args}")).stampede.run.code,
            code,
            "{args}"
        );
    }
}
