//! The jobs of Hadoop's examples jar.

use super::{gzip, in_both_places, prose};
use crate::harness::{Case, Order};

in_both_places!(
    word_count,
    #[ignore = "long suite"]
    tera_suite
);

fn word_count(case: Case) {
    let awkward = b"\xef\xbb\xbfbom a\tb\x0cc\x0bd\r\ne\rf \xff\xfe g\xc3 \xc2\xa0 \0\n\nlast";
    let case = case
        .input("in/a", prose(6, 5000))
        .input("in/b.gz", gzip(prose(7, 500)))
        .input("more/c", awkward);
    case.compare("examples wordcount -D mapreduce.job.reduces=2 {data}/in {data}/more {data}/out");
}

fn tera_suite(case: Case) {
    let case = case.output("rows");
    let generated = case.compare("jar {examples.jar} teragen 30001 {data}/rows");

    let case = case.output("sorted").order(Order::SampledParts);
    let sort = "examples terasort -D mapreduce.job.reduces=2 {data}/rows.hadoop {data}/sorted";
    assert_eq!(case.compare(sort).stampede.run.counter("Reduce output records"), 30001);

    let case = case.output("report").order(Order::Exact);
    let report = case.compare("examples teravalidate {data}/sorted.stampede {data}/report");
    let checksum = generated.hadoop.run.counter("CHECKSUM");
    assert_eq!(report.stampede.text(), format!("checksum\t{checksum:x}\n"));
}

#[test]
fn teravalidate_reports_disorder() {
    let case = Case::local();
    case.hadoop("examples teragen 20 rows").ok();
    // All errors have the same key.
    let report = case.order(Order::KeyFields(1)).compare("examples teravalidate rows out");
    assert!(report.stampede.text().contains("misorder"));
}

#[test]
fn failures_have_the_exit_codes_of_the_examples_jar() {
    let case = Case::local().file("in/a", "x\n").file("taken/a", "");
    for args in [
        "wordcount",
        "wordcount missing out",
        "wordcount in taken",
        "teragen 10",
        "teragen many out",
        "terasort missing out",
        "teravalidate in",
        "no-such-example",
    ] {
        case.compare_failure(format!("examples {args}"));
    }
}
