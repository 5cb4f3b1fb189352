//! Unmodified mrjob and Luigi, with stampede as their `hadoop` command and no other in reach.

use std::collections::BTreeMap;

use super::prose;
use crate::harness::{Case, MRJOB, Run, RunExt, python, streaming_jar};

const STAMPEDE: &str = env!("CARGO_BIN_EXE_stampede");

fn mrjob(case: &Case, options: &str) -> Run {
    case.command(python(MRJOB), format!("job.py --no-conf in.txt {options}")).run()
}

fn mrjob_on_yarn(case: &Case, options: &str) -> Run {
    let runner = format!(
        "-r hadoop --hadoop-bin '{STAMPEDE}' --hadoop-streaming-jar {{streaming.jar}} \
         --hadoop-tmp-dir {{data}}/tmp --no-bootstrap-mrjob --python-bin {} {options}",
        python(MRJOB).display()
    );
    mrjob(case, &runner)
}

fn mrjob_case(text: &str) -> Case<'static> {
    Case::on_yarn()
        .file("job.py", include_str!("scripts/mrjob_frequencies.py"))
        .file("in.txt", text)
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn mrjob_runs_two_steps_with_sorted_values_and_counters() {
    let text = prose(8, 200);
    let case = mrjob_case(&text);
    let inline = mrjob(&case, "").ok();
    let run = mrjob_on_yarn(&case, "-D mapreduce.job.reduces=2").ok();
    assert!(inline.text().lines().count() > 5);
    assert_eq!(sorted_lines(&run.text()), sorted_lines(&inline.text()));
    let seen = format!("Seen={}", text.split_whitespace().count());
    assert!(run.stderr.contains(&seen) && run.stderr.contains("Running step 2 of 2"), "{run}");
}

#[test]
fn mrjob_reports_a_failing_step() {
    let run = mrjob_on_yarn(&mrjob_case("a POISON b\n"), "-D mapreduce.reduce.maxattempts=1");
    run.fails(1, "Step 1 of 2 failed").fails(1, "this word is poisoned");
}

#[test]
fn luigi_runs_a_task_once() {
    let text = prose(9, 200);
    let settings = format!(
        "[hadoop]\ncommand={STAMPEDE}\nstreaming-jar={}\npython-executable={}\n\
         [hdfs]\nclient=hadoopcli\n[retcode]\ntask_failed=1\nmissing_data=1\nnot_run=1\n",
        streaming_jar().display(),
        python(MRJOB).display()
    );
    let case = Case::on_yarn()
        .input("in/a", &text)
        .file("counting.py", include_str!("scripts/luigi_word_count.py"))
        .file("luigi.cfg", settings);
    let task = "-m luigi --module counting WordCount --local-scheduler --source {data}/in --target {data}/out";
    let luigi = || case.command(python(MRJOB), task).run().ok();

    let first = luigi();
    assert!(first.stderr.contains("1 ran successfully"), "{first}");
    let mut counts = BTreeMap::new();
    text.split_whitespace().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let expected: Vec<_> = counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect();
    assert_eq!(sorted_lines(&String::from_utf8(case.read("out/part-*")).unwrap()), expected);

    let second = luigi();
    assert!(second.stderr.contains("Did not run any tasks"), "{second}");
}
