//! A job's own classes, with each sorter.

use super::{assert_levels, job, local, on_yarn, visits, words};
use crate::harness::{Case, RunExt, hadoop_home_of};

const DECLARED: &str = "-D 'stampede.java.key=text, long desc'";

fn secondary_sort(case: Case, options: &str, level: &str) {
    let case = case.input("in/a", visits(1, 30_000)).input("in/b", visits(2, 99)).input("in/c", "");
    let options = format!(
        "-D mapreduce.job.reduces=3 -D mapreduce.task.io.sort.mb=1 \
         -D mapreduce.map.output.compress=true {options}"
    );
    let both = case.compare(job("Visits", &format!("{options} {{data}}/in {{data}}/out")));
    assert_levels(&both.stampede.run, &[level]);
    assert_eq!(both.stampede.run.text(), "users 15\nlines 30099\n");
    assert_eq!(both.hadoop.run.text(), both.stampede.run.text());
}

#[test]
fn a_custom_key_is_sorted_by_the_jvm() {
    secondary_sort(local(), "", "jvm-sort");
}

#[test]
fn a_custom_key_is_sorted_by_the_jvm_on_yarn() {
    secondary_sort(on_yarn(), "", "jvm-sort");
}

#[test]
fn a_declared_key_is_sorted_natively() {
    secondary_sort(local(), DECLARED, "native-sort");
}

#[test]
#[ignore = "long suite"]
fn a_declared_key_is_sorted_natively_on_yarn() {
    secondary_sort(on_yarn(), DECLARED, "native-sort");
}

#[test]
fn a_wrong_declaration_fails_the_job_even_if_the_reducer_stops_early() {
    let case = local().input("in", "a\t1\tfirst\nb\t1\tsecond\nb\t2\tthird\n");
    let wrong = "-D stampede.java.key=text,long -D visits.users=0 in out";
    case.stampede(job("Visits", wrong)).fails(1, "puts keys of Visits$Key in another order");
    assert_eq!(case.path("out").read_dir().unwrap().count(), 0);
    let malformed = "-D stampede.java.key=text,date in other";
    case.stampede(job("Visits", malformed)).fails(1, "field 2 is not one of");
}

fn old_api_with_a_combiner(case: Case, options: &str, level: &str) {
    let huge_word = "x".repeat(3 << 20);
    let case = case.input("in/a", words(1, 30_000)).input("in/b", huge_word + " w1\n");
    let options = format!("-D mapreduce.job.reduces=3 -D mapreduce.task.io.sort.mb=1 {options}");
    let both = case.compare(job("OldWords", &format!("{options} {{data}}/in {{data}}/out")));
    let run = &both.stampede.run;
    assert_levels(run, &[level]);
    assert_eq!(both.hadoop.run.text(), run.text());
    assert!(run.counter("Reduce input records") < run.counter("Map output records") / 2, "{run}");
}

#[test]
fn a_combiner_runs_on_each_native_spill() {
    old_api_with_a_combiner(local(), "", "native-sort");
}

#[test]
#[ignore = "long suite"]
fn a_combiner_runs_on_yarn_with_either_sorter_and_in_an_uber_job() {
    old_api_with_a_combiner(on_yarn(), "", "native-sort");
    old_api_with_a_combiner(on_yarn(), "-D stampede.java.level=jvm-sort", "jvm-sort");
    let uber = "-D mapreduce.job.ubertask.enable=true -D mapreduce.job.reduces=1";
    old_api_with_a_combiner(on_yarn(), uber, "native-sort");
}

#[test]
#[ignore = "long suite"]
fn the_bridge_drives_the_classes_of_hadoop_3_3() {
    let (case, home) = (local().input("in", visits(1, 500)), hadoop_home_of("3.3.6"));
    let line = |options: &str| job("Visits", &format!("{options} in out"));
    let theirs =
        case.outcome("hadoop", || case.command(home.join("bin/hadoop"), line("")).run().ok());
    for (options, level) in [("", "jvm-sort"), (DECLARED, "native-sort")] {
        let mut command = case.stampede_command(line(options));
        let ours = case.outcome("stampede", || command.env("HADOOP_HOME", &home).run().ok());
        assert_levels(&ours.run, &[level]);
        assert_eq!((ours.run.text(), ours.files), (theirs.run.text(), theirs.files.clone()));
    }
}

fn stock(case: Case) {
    let case = case.input("in", words(1, 10));
    let args = "-D mapreduce.job.classloader=true {data}/in {data}/out";
    let run = case.compare(job("OldWords", args)).stampede.run;
    assert_levels(&run, &["stock"]);
    assert!(run.stderr.contains("the setting mapreduce.job.classloader"), "{run}");
    let strict = job("OldWords", &format!("-D stampede.fallback=false {args}"));
    case.stampede(strict).fails(1, "stampede.fallback is false");
    assert!(!case.exists("out"));
}

#[test]
fn what_is_not_implemented_runs_on_stock_hadoop() {
    stock(local());
}

#[test]
#[ignore = "long suite"]
fn what_is_not_implemented_runs_on_stock_hadoop_on_yarn() {
    stock(on_yarn());
}
