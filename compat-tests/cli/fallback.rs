//! What is not native goes to the stock `hadoop`, or is refused by name.

use std::os::unix::fs::symlink;

use super::{CAT, beside_hadoop, small_job};
use crate::harness::{Case, Run, RunExt, examples_jar};

const FOREIGN: &str = "-outputformat org.apache.hadoop.mapred.lib.MultipleTextOutputFormat";

/// Prints its arguments, so that a test sees what was handed over.
const RECORDER: &str = "#!/bin/sh\nprintf '[%s]' \"$@\"\nexit 42\n";

fn with_path(case: &Case, dirs: &[&str], args: &str) -> Run {
    let path = std::env::join_paths(dirs.iter().map(|dir| case.path(dir))).unwrap();
    case.stampede_command(args).env("PATH", path).run()
}

#[test]
fn a_job_that_needs_java_runs_after_one_line() {
    let case = small_job();
    let run = beside_hadoop(&case, format!("streaming {CAT} {FOREIGN}")).run().ok();
    let reasons: Vec<_> =
        run.stderr.lines().filter(|line| line.contains("does not implement")).collect();
    assert!(matches!(reasons[..], [line] if line.contains("MultipleTextOutputFormat")), "{run}");
    assert_eq!(case.read("out/part-00000"), b"a\t1\nb\t2\nc\t3\n");
}

#[test]
fn without_hadoop_each_missing_feature_is_refused_by_name() {
    let case = small_job().input("packed/a.lzo", "x");
    for (line, name) in [
        (format!("{CAT} {FOREIGN}"), "MultipleTextOutputFormat"),
        (format!("{CAT} -inputformat com.example.In"), "com.example.In"),
        (format!("{CAT} -partitioner com.example.Part -numReduceTasks 2"), "com.example.Part"),
        (format!("{CAT} -combiner com.example.Sum"), "com.example.Sum"),
        (format!("{CAT} -inputreader com.example.Reader"), "com.example.Reader"),
        (format!("-D mapred.output.key.comparator.class=x.Order {CAT}"), "x.Order"),
        (
            format!("-D mapred.output.compress=true -D mapred.output.compression.codec=x.Z {CAT}"),
            "x.Z",
        ),
        (format!("-D mapred.input.pathFilter.class=x.F {CAT}"), "mapreduce.input.pathFilter.class"),
        (format!("-D mapreduce.framework.name=yarn-tez {CAT}"), "yarn-tez"),
        (format!("-files abfs://c@a/m.py {CAT}"), "abfs"),
        ("-input in -output s3a://bucket/out".to_owned(), "s3a"),
        ("-input s3a://bucket/in -output out".to_owned(), "s3a"),
    ] {
        let run = case.stampede(format!("streaming {line}"));
        run.fails(1, name).fails(1, "no stock hadoop command");
        assert!(!case.exists("out"));
    }
}

#[test]
fn arguments_and_the_exit_code_pass_untouched() {
    let case = small_job().script("bin/hadoop", RECORDER).file("my.jar", "");
    for (line, passed) in [
        (
            "--config in jar my.jar Main '' 'a b' --help",
            "[--config][in][jar][my.jar][Main][][a b][--help]",
        ),
        ("--daemon status kms", "[--daemon][status][kms]"),
        ("distcp -update a b", "[distcp][-update][a][b]"),
        ("fs -setfacl -m x y", "[fs][-setfacl][-m][x][y]"),
        (
            "jar hadoop-streaming.jar -input s3a://b/i -output o",
            "[jar][hadoop-streaming.jar][-input][s3a://b/i][-output][o]",
        ),
    ] {
        let run = with_path(&case, &["bin"], line);
        assert_eq!((run.code, run.text().as_str()), (42, passed), "{run}");
    }
}

#[test]
fn the_fallback_can_be_forbidden() {
    let case = small_job().script("bin/hadoop", RECORDER);
    for line in [
        format!("streaming -D stampede.fallback=false {CAT} {FOREIGN}"),
        format!("streaming {CAT} {FOREIGN} -jobconf stampede.fallback=false"),
        "jar my.jar Main -D stampede.fallback=false".to_owned(),
    ] {
        with_path(&case, &["bin"], &line).fails(1, "stampede.fallback is false");
    }
}

#[test]
fn a_hadoop_that_is_really_stampede_never_loops() {
    let ours = env!("CARGO_BIN_EXE_stampede");
    let case = Case::local()
        .script("wrapper/hadoop", format!("#!/bin/sh\n'{ours}' --loglevel INFO \"$@\"\n"))
        .script("plain/hadoop", format!("#!/bin/sh\nexec '{ours}' \"$@\"\n"))
        .script("real/hadoop", RECORDER)
        .file("link/README", "");
    symlink(ours, case.path("link/hadoop")).unwrap();
    for alias in ["link", "plain", "wrapper"] {
        with_path(&case, &[alias], "jar my.jar").fails(1, "no stock hadoop command");
        let run = with_path(&case, &[alias, "real"], "jar my.jar");
        assert!(run.code == 42 && run.text().ends_with("[jar][my.jar]"), "{run}");
        assert_eq!(run.stderr.lines().count(), 1, "{run}");
    }
}

#[test]
fn only_the_stock_examples_jar_runs_natively() {
    let mut rebuilt = std::fs::read(examples_jar()).unwrap();
    rebuilt.push(0);
    let case = small_job().file("hadoop-mapreduce-examples-3.4.2.jar", rebuilt);
    case.stampede("jar hadoop-mapreduce-examples-3.4.2.jar wordcount in out")
        .fails(1, "nor the stock");
    case.compare("jar {examples.jar} wordcount in out");
}
