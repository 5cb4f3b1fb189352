//! Every program of the examples jar, run as Java: no class is replaced by its native twin.

use super::{local, on_yarn, words};
use crate::harness::{Case, Compared, Order};

const AS_JAVA: &str = "-D stampede.java.level=native-sort -D stampede.fallback=false";

fn compare(case: &Case, name: &str, args: &str) -> Compared {
    ran_as_java(case.compare(format!("jar {{examples.jar}} {name} {AS_JAVA} {args}")))
}

#[track_caller]
fn ran_as_java(both: Compared) -> Compared {
    let run = &both.stampede.run;
    let mut levels = run.stderr.split(" runs at level ").skip(1).peekable();
    let is_hosted = |level: &str| level.starts_with("native-sort") || level.starts_with("jvm-sort");
    assert!(levels.peek().is_some() && levels.all(is_hosted), "{run}");
    both
}

fn text_programs(case: Case) {
    let case = case.input("in/a", words(1, 2000)).input("in/b", words(2, 30));
    for name in ["wordcount", "wordmean", "wordmedian", "wordstandarddeviation", "multifilewc"] {
        let both = compare(&case, name, "{data}/in {data}/out");
        assert_eq!(both.stampede.run.text(), both.hadoop.run.text());
    }
    for name in ["aggregatewordcount", "aggregatewordhist"] {
        compare(&case, name, "{data}/in {data}/out 2 textinputformat");
    }
    compare(&case.order(Order::KeyFields(1)), "grep", "{data}/in {data}/out w1.");
}

fn sorting_programs(case: Case) {
    let pairs: String = (0..999).map(|n| format!("{} {}\n", n * 7 % 13 - 6, 500 - n)).collect();
    let case = (case.input("pairs", pairs))
        .input("left/a", "a\t1\nb\t2\nd\t3\n")
        .input("right/a", "b\tx\nc\ty\nd\tz\n");
    compare(&case, "secondarysort", "{data}/pairs {data}/out");
    let text = "org.apache.hadoop.io.Text";
    let formats = format!(
        "-inFormat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat -outKey {text} \
         -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"
    );
    let joined = compare(
        &case,
        "join",
        &format!("-r 1 {formats} {{data}}/left {{data}}/right {{data}}/out"),
    );
    assert_eq!(joined.stampede.text(), "b\t[2,x]\nd\t[3,z]\n");

    let size = "-D mapreduce.randomwriter.totalbytes=300000 -D mapreduce.randomwriter.bytespermap=150000 \
        -D mapreduce.randomwriter.maxvalue=100";
    case.stampede(format!("examples randomwriter {AS_JAVA} {size} {{data}}/random")).ok();
    compare(&case, "sort", "-r 2 {data}/random {data}/out");

    let case = case.output("rows");
    compare(&case, "teragen", "30001 {data}/rows");
    let case = case.output("sorted").order(Order::SampledParts);
    compare(&case, "terasort", "-D mapreduce.job.reduces=2 {data}/rows.stampede {data}/sorted");
    let case = case.output("report").order(Order::Exact);
    let report = compare(&case, "teravalidate", "{data}/sorted.stampede {data}/report");
    assert!(report.stampede.text().starts_with("checksum"));
}

fn computing_programs(case: Case) {
    let pi = ran_as_java(case.agree(format!("examples pi {AS_JAVA} 3 1000")));
    let estimate =
        |outcome: &crate::harness::Outcome| outcome.run.text().lines().last().map(str::to_owned);
    assert_eq!(estimate(&pi.stampede), estimate(&pi.hadoop));
    assert!(estimate(&pi.stampede).unwrap().contains("Pi is 3.1"));

    let digits = compare(&case, "bbp", "1 40 2 {data}/out").stampede;
    assert!(String::from_utf8_lossy(&digits.files["pi.txt"]).contains("243F"));

    let case = case.order(Order::Any);
    let two_sided = "-D mapreduce.pentomino.class=org.apache.hadoop.examples.dancing.Pentomino";
    let board = format!("{two_sided} {{data}}/out -depth 1 -height 3 -width 20");
    assert_eq!(compare(&case, "pentomino", &board).stampede.run.counter("Map output records"), 4);
}

#[test]
#[ignore = "long suite"]
fn text_programs_locally() {
    text_programs(local());
}

#[test]
#[ignore = "long suite"]
fn text_programs_on_yarn() {
    text_programs(on_yarn());
}

#[test]
#[ignore = "long suite"]
fn sorting_programs_locally() {
    sorting_programs(local());
}

#[test]
#[ignore = "long suite"]
fn sorting_programs_on_yarn() {
    sorting_programs(on_yarn());
}

#[test]
#[ignore = "long suite"]
fn computing_programs_locally() {
    computing_programs(local());
}

#[test]
#[ignore = "long suite"]
fn computing_programs_on_yarn() {
    computing_programs(on_yarn());
}
