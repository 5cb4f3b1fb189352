//! The commands beside a job: help, version, dumptb, loadtb and explain.

use super::{CAT, beside_hadoop, small_job};
use crate::harness::{Case, RunExt};

/// The records ("a", 1) and ([true], "xy").
const RECORDS: &[u8] = b"\x07\0\0\0\x01a\x03\0\0\0\x01\x08\0\0\0\x01\x02\x01\x07\0\0\0\x02xy";

#[test]
fn every_commands_help_has_an_example() {
    let case = Case::local();
    let overview = case.stampede("--help").ok().text();
    let list = overview.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands: Vec<_> = list.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() > 10, "{overview}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let help = case.stampede([command, "--help"]).ok().text();
        assert!(
            help.contains("Example") && help.contains(&format!("  stampede {command}")),
            "{help}"
        );
    }
    for flag in ["-help", "-info"] {
        assert_eq!(case.stampede(["streaming", flag]).code, case.hadoop(["streaming", flag]).code);
    }
}

#[test]
fn version_prints_what_the_installed_hadoop_prints() {
    let case = Case::local();
    assert_eq!(
        beside_hadoop(&case, "version").run().ok().text(),
        case.hadoop("version").ok().text()
    );
    assert!(case.stampede("version").ok().text().starts_with("Hadoop 3.5.0\n"));
}

#[test]
fn each_engine_dumps_what_the_other_loaded() {
    let records = RECORDS.repeat(20_000);
    let case = Case::local().stdin(records.clone());
    case.stampede("loadtb ours").ok();
    case.hadoop("streaming loadtb theirs").ok();
    assert!(case.hadoop("streaming dumptb ours").ok().stdout == records);
    assert!(case.stampede("jar {streaming.jar} DumpTB theirs").ok().stdout == records);
    assert_eq!(case.stampede("loadtb ours").code, case.hadoop("streaming loadtb ours").code);
}

#[test]
fn dumptb_reads_text_and_directories_as_hadoop_does() {
    let case = small_job().file("dir/_SUCCESS", "").file("dir/part", b"x\r\n\xff\n");
    for path in ["in/a", "dir", "gone", "x*"] {
        let (ours, theirs) =
            (case.stampede(["dumptb", path]), case.hadoop(["streaming", "dumptb", path]));
        assert_eq!((ours.code, &ours.stdout), (theirs.code, &theirs.stdout), "{ours}\n{theirs}");
    }
    // Hadoop stops after a glob's first match.
    let each = ["in/a", "in/b"].map(|path| case.stampede(["dumptb", path]).ok().stdout);
    assert_eq!(case.stampede("dumptb in/*").ok().stdout, each.concat());
}

#[test]
fn loadtb_leaves_no_file_after_bad_input() {
    for (input, cause) in
        [(&RECORDS[..20], "record that starts at byte 11"), (b"\x30", "at byte 0")]
    {
        let case = Case::local().stdin(input);
        case.stampede("loadtb file").fails(1, cause);
        assert!(!case.exists("file"));
    }
}

#[test]
fn explain_shows_the_plan_and_runs_nothing() {
    let case = small_job();
    let line = "explain streaming -D io.sort.factor=9 -input in -output out -mapper 'touch ran' -reducer aggregate";
    let text = case.stampede(line).ok().text();
    let split = format!("m_000001  file:{}/in/b:0+4", case.data());
    for expected in ["Native       yes", "the command touch ran", "ValueAggregatorCombiner", &split]
    {
        assert!(text.contains(expected), "{text}");
    }
    assert!(text.contains("No effect    mapreduce.task.io.sort.factor"), "{text}");
    assert!(
        case.stampede("explain examples wordcount in out").ok().text().contains("Maps         2")
    );
    case.stampede("explain examples teragen 100 out").ok();
    assert!(!case.exists("out") && !case.exists("ran"));

    case.stampede("examples teragen 100 rows").ok();
    case.stampede("explain examples terasort -D mapreduce.job.reduces=2 rows out").ok();
    assert!(!case.exists("out"));

    let run = case.stampede(format!("explain streaming {CAT} -inputformat com.example.In"));
    assert!(run.code == 1 && run.text().contains("no: stampede does not implement"), "{run}");
}

#[test]
fn explain_names_the_hosts_of_each_split() {
    let case = Case::on_yarn().input_with("-D dfs.blocksize=1024", "in", "line\n".repeat(600));
    let text = case.stampede("explain streaming -input {data}/in -output {data}/out").ok().text();
    let splits = text.lines().filter(|line| line.contains("m_0000"));
    assert_eq!(splits.filter(|line| line.contains("  127.0.0.")).count(), 3, "{text}");
    assert!(text.contains("on YARN at"), "{text}");
}
