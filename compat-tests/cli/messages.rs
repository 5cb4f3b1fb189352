//! What a user is told: log lines, the failure report and its rerun, the summary, and Ctrl-C.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::{CAT, small_job};
use crate::harness::{Case, Run, RunExt, python, wait_until};

/// Fails on the word `poison`, and leaves the name of each task that ran.
const PICKY: &str = "#!/bin/sh\necho $mapreduce_task_id >>\"${TRACE:-/dev/null}\"\n\
    if grep poison; then echo \"choked in $mapreduce_task_partition\" >&2; exit 3; fi\n";

/// Runs the command that a failure report offers.
fn rerun(case: &Case, failed: &Run) -> Run {
    let line = failed.stderr.lines().find_map(|line| line.strip_prefix("  rerun: stampede "));
    let mut command = case.stampede_command(line.unwrap_or_else(|| panic!("{failed}")));
    command.env("TRACE", case.path("trace")).env("TMPDIR", case.path("")).run()
}

fn traced_tasks(case: &Case) -> Vec<String> {
    let trace = std::fs::read_to_string(case.path("trace")).unwrap();
    trace.lines().map(|id| id[id.len() - 8..].to_owned()).collect()
}

#[test]
fn a_failed_map_is_reported_with_a_command_that_reruns_only_it() {
    for case in [Case::local(), Case::on_yarn()] {
        let case = case.input("in/big", "a long healthy line\n").input("in/small", "poison\n");
        let case = case.script("my picky.sh", PICKY);
        let job = "streaming -D mapreduce.map.maxattempts=2 -D db.password=hunter2 -D mapreduce.job.maps=1 \
            -files my%20picky.sh#p -input {data}/in -output {data}/out -mapper 'sh p'";
        let failed = case.stampede(job).fails(1, "Job not successful!");
        let report = failed.stderr.split("Job not successful!").nth(1).unwrap();
        for expected in ["code 3", "choked in 1", "/in/small:0+7", "rerun m_000001 streaming"] {
            assert!(report.contains(expected), "{failed}");
        }
        assert!(!failed.stderr.contains("hunter2") && !case.exists("out/_SUCCESS"), "{failed}");
        rerun(&case, &failed).fails(1, "choked in 1");
        assert_eq!(traced_tasks(&case), ["m_000001"]);
    }
}

#[test]
fn a_mended_reducer_can_be_tried_alone() {
    let case = small_job().input("in/c", "b\tpoison\n").script("picky.sh", PICKY);
    let job = "streaming -input in -output out -mapper cat -reducer picky.sh -numReduceTasks 2";
    let failed = case.stampede(job).fails(1, "input: partition 1");
    rerun(&case, &failed).fails(1, "choked in 1");
    assert_eq!(traced_tasks(&case), ["r_000001"]);

    let case = case.script("picky.sh", "#!/bin/sh\ncat\n");
    let mended = rerun(&case, &failed).ok();
    let dir = mended.stderr.trim_end().rsplit("its output is in ").next().unwrap();
    assert_eq!(std::fs::read(format!("{dir}/part-00001")).unwrap(), b"b\tpoison\nb\t2\n");
    case.stampede(format!("rerun r_000002 {job}")).fails(1, "no task r_000002");
}

#[test]
fn the_summary_names_a_hot_key_only_when_there_is_one() {
    let spread: String = (0..120_000).map(|key| format!("{key}\n")).collect();
    let case =
        Case::local().input("in/spread", spread).input("in/hot", "\x1b[2Jhot\n".repeat(300_000));
    let job = |input| {
        format!(
            "streaming -input {input} -output out-{} -mapper cat -numReduceTasks 4",
            str::len(input)
        )
    };
    let even = case.stampede(job("in/spread")).ok();
    assert!(even.stderr.contains("scripts' CPU") && !even.stderr.contains("Reducer "), "{even}");
    let skewed = case.stampede(job("in")).ok();
    assert!(skewed.stderr.contains("Hot keys: \"\\u{1b}[2Jhot\" (300000 records)"), "{skewed}");
}

#[test]
fn mrjob_reads_the_log_with_and_without_the_progress_line() {
    let python = python(&["mrjob==0.7.4", "setuptools==75.8.0"]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/compat-tests/cli/read_log.py");
    let counter = "#!/bin/sh\nsleep 0.3; cat; echo reporter:counter:mine,maps,1 >&2\n";
    for (columns, draws) in [("0", false), ("100", true)] {
        let case = small_job().script("m.sh", counter);
        let job = "streaming -input in -output file://{dir}/out -mapper m.sh".split(' ');
        let args: Vec<_> =
            [script, columns, env!("CARGO_BIN_EXE_stampede")].into_iter().chain(job).collect();
        let run = case.command(&python, &args[..]).env("TERM", "xterm").run().ok();
        let found: serde_json::Value = serde_json::from_slice(&run.stdout).unwrap();
        assert_eq!(found["drew"], draws, "{found}");
        assert_eq!(found["counters"]["mine"]["maps"], 2, "{found}");
        assert_eq!(found["progress"]["reduce"], 100, "{found}");
        assert_eq!(found["output_dir"], format!("file://{}/out", case.data()), "{found}");
    }
}

#[test]
fn a_signal_kills_the_job_and_its_scripts_and_leaves_nothing() {
    for (disposition, signals, code) in [
        ("--default-signal", &[Signal::INT][..], 130),
        ("--default-signal", &[Signal::HUP], 129),
        ("--ignore-signal=HUP", &[Signal::HUP, Signal::TERM], 143),
    ] {
        let case = small_job().script("m.sh", "#!/bin/sh\necho $$ >\"$1\"\nexec sleep 600\n");
        let tmp = tempfile::tempdir().unwrap();
        let line = format!(
            "{disposition} '{}' streaming -input in/a -output out -mapper 'm.sh {{dir}}/pid'",
            env!("CARGO_BIN_EXE_stampede")
        );
        let mut command = case.command("env", line);
        let client = command.env("TMPDIR", tmp.path()).stderr(Stdio::piped()).spawn().unwrap();
        let script = wait_until("the script to start", || {
            Pid::from_raw(std::fs::read_to_string(case.path("pid")).ok()?.trim().parse().ok()?)
        });
        for &signal in signals {
            kill_process(Pid::from_child(&client), signal).unwrap();
        }
        let output = client.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(test_kill_process(script).is_err(), "the script outlived its job");
        assert!(!case.exists("out/_SUCCESS") && !case.exists("out/_temporary"));
        assert_eq!(tmp.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn secrets_stay_out_of_the_verbose_listing() {
    let job =
        format!("streaming -D fs.s3a.secret.key=hunter2 {CAT} -cmdenv API_KEY=hunter2 -verbose");
    let run = small_job().stampede(job).ok();
    assert!(run.text().contains("STREAM: mapreduce.job.reduces=1\n"), "{run}");
    assert!(!run.text().contains("hunter2") && !run.stderr.contains("hunter2"), "{run}");
}

#[test]
fn the_log_level_is_hadoops() {
    let case = small_job();
    let run = case
        .stampede_command(format!("streaming {CAT}"))
        .env("HADOOP_ROOT_LOGGER", "WARN,console")
        .run();
    assert_eq!(run.ok().stderr, "");
}
