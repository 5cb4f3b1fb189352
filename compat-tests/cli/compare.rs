//! `stampede compare`, against the real Hadoop.

use super::{beside_hadoop, small_job};
use crate::harness::{Case, Run, RunExt};

fn compare(case: &Case, job: &str) -> Run {
    beside_hadoop(case, format!("compare {job}")).env("TMPDIR", case.path("scratch")).run()
}

fn case() -> Case<'static> {
    let values: String = (0..200).map(|value| format!("k{}\t{value}\n", value % 3)).collect();
    small_job().input("in/c", values).file("out/precious", "").file("scratch/.keep", "")
}

#[test]
fn runs_agree_despite_the_order_of_values_and_the_output_is_left_alone() {
    let case = case();
    let run = compare(
        &case,
        "streaming -D mapred.output.compress=true -input in -output out -mapper cat",
    )
    .ok();
    let text = run.text();
    assert!(text.starts_with("The job's code will run twice"), "{run}");
    assert!(text.contains("203 records in 1 files are the same, but for the order"), "{run}");
    assert!(
        text.contains("Counters  agree: 4 compared") && text.contains("times as long"),
        "{run}"
    );
    for dir in ["out", "scratch"] {
        assert_eq!(case.path(dir).read_dir().unwrap().count(), 1, "{dir}");
    }
}

#[test]
fn the_first_difference_is_shown() {
    let script = "#!/bin/sh\nwho=$(basename $mapreduce_output_fileoutputformat_outputdir)\n\
        sed \"s/^k1\t100$/k1\t$who/\"\necho reporter:counter:mine,length,${#who} >&2\n";
    let case = case().script("m.sh", script);
    let run = compare(&case, "streaming -input in/c -output out -mapper m.sh");
    let text = run.text();
    assert_eq!(run.code, 1, "{run}");
    assert!(text.contains("Outputs   DIFFER: part-00000, record "), "{run}");
    assert!(text.contains("mine: length is 8 on stampede and 6 on Hadoop"), "{run}");
    assert!(text.contains("Both outputs are kept"), "{run}");
}

#[test]
fn on_yarn_the_scratch_directory_is_in_hdfs_and_is_removed() {
    let case = Case::on_yarn().input("in", "b\t1\na\t2\n").file("scratch/.keep", "");
    let job = "streaming -D mapreduce.job.ubertask.enable=true -input {data}/in -output {data}/out -mapper cat";
    let text = compare(&case, job).ok().text();
    assert!(text.contains("Outputs   agree: 2 records") && !case.exists("out"), "{text}");
    let scratch = text.lines().next().unwrap().rsplit(' ').next().unwrap();
    assert!(scratch.starts_with("hdfs://"), "{text}");
    assert_eq!(case.hadoop(["fs", "-test", "-e", scratch]).code, 1);
}

#[test]
fn examples_can_be_compared() {
    let case = case();
    case.stampede("examples teragen 1000 rows").ok();
    let run = compare(&case, "examples terasort -D mapreduce.job.reduces=3 rows out").ok();
    assert!(run.text().contains("1000 records in 3 files"), "{run}");
}

#[test]
fn a_job_that_is_not_native_is_not_compared_with_itself() {
    let job = "streaming -D mapreduce.task.profile=true -input in -output out";
    compare(&case(), job).fails(2, "cannot run on stampede").fails(2, "mapreduce.task.profile");
    case().stampede(format!("compare {job}")).fails(2, "nothing to compare with");
}
