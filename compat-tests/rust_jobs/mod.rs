//! The programs of examples/, which are written on the Rust API, locally and on YARN.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Case, Run, RunExt, Words, checkout};
use crate::watching::status_in_history;

const SMALL: &str = "-D yarn.app.mapreduce.am.resource.mb=256 -D mapreduce.map.memory.mb=256 \
    -D mapreduce.reduce.memory.mb=256";

/// Runs an example. `cargo test` has built it already, unless it was asked for one test alone.
fn example(case: &Case, name: &str, args: impl Words) -> Run {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let dir = PathBuf::from(env!("CARGO_BIN_EXE_stampede")).with_file_name("examples");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--locked", "--examples"]).current_dir(checkout(""));
        cargo.args((!cfg!(debug_assertions)).then_some("--release"));
        // Build scripts watch variables that cargo has set for this test, and would run again.
        let inherited = std::env::vars().map(|(name, _)| name);
        for name in inherited.filter(|name| {
            ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|start| name.starts_with(start))
        }) {
            cargo.env_remove(name);
        }
        cargo.run().ok();
        dir
    });
    case.command(BUILT.join(name), args).run()
}

fn text(case: &Case, name: &str) -> String {
    String::from_utf8(case.read(name)).unwrap()
}

#[test]
fn the_word_count_agrees_with_hadoops() {
    let licence = std::fs::read(checkout("LICENSE")).unwrap();
    let case =
        Case::local().input("in/a", &licence).input("in/b", "é a\x0cb\r\n\n a\t").input("in/c", "");
    let args =
        "-D mapreduce.job.reduces=3 -D mapreduce.input.fileinputformat.split.maxsize=4000 in out";
    let theirs = case.outcome("hadoop", || case.hadoop(format!("examples wordcount {args}")).ok());
    let ours = case.outcome("stampede", || example(&case, "wordcount", args).ok());
    assert_eq!((ours.files.len(), &ours.files), (4, &theirs.files));
    for counter in ["Map input records", "Map output records", "Reduce input groups"] {
        assert_eq!(ours.run.counter(counter), theirs.run.counter(counter), "{counter}");
    }
}

#[test]
fn a_programs_mistakes_are_named() {
    let case = Case::local().input("in", "a\n").input("taken/x", "");
    let usage = "Usage: wordcount [generic options] IN OUT";
    for args in ["", "--help", "in out more", "in -Da=b"] {
        example(&case, "wordcount", args).fails(2, usage);
    }
    example(&case, "wordcount", "missing out").fails(1, "missing");
    example(&case, "wordcount", "in taken").fails(1, "already exists");
    example(&case, "wordcount", "-D mapreduce.task.profile=true in out")
        .fails(1, "mapreduce.task.profile");
    example(&case, "jobs", "table missing.db out").fails(1, "missing.db");
    assert!(!case.exists("out"));
}

fn inverted_index(case: Case) {
    let case =
        case.file("stop, words", "The\nof").input("in/one", "The Zoo of apples\nzoo, zoo!\n");
    let case = case.input("in/two", "the apples\n2 Mangoes\n");
    let args =
        format!("{SMALL} -D mapreduce.job.reduces=2 index 'stop, words' {{data}}/in {{data}}/out");
    assert_eq!(example(&case, "jobs", args).ok().counter("Stop words"), 3);
    assert_eq!(text(&case, "out/part-r-00000"), "2\ttwo:1\napples\tone:1 two:1\nmangoes\ttwo:1\n");
    assert_eq!(text(&case, "out/part-r-00001"), "zoo\tone:3\n");
}

fn join(case: Case) {
    let case = case.input("customers", "10\tAda\n-3\tBo\n7\tCy\n");
    let case = case.input("orders/1", "a,10,1.5\nb,99,2\n").input("orders/2", "c,-3,30\n");
    let join =
        |output| format!("{SMALL} join {{data}}/customers {{data}}/orders {{data}}/{output}");
    example(&case, "jobs", join("out")).ok();
    assert_eq!(text(&case, "out/part-r-00000"), "Bo\tc\t30.0\nAda\ta\t1.5\n");
    assert_eq!(text(&case, "out/orphans-r-00000"), "99\tb\t2.0\n");

    let case = case.input("orders/3", "d,7,1\ne,7,dear\n");
    let cause = "the mapper failed: the order's amount: invalid float literal (in record 2 of ";
    example(&case, "jobs", join("bad")).fails(1, cause).fails(1, "/orders/3:0+15, at byte 6)");
    assert!(!case.exists("bad/_SUCCESS"));
}

fn sessions(case: Case) {
    let mut rng = fastrand::Rng::with_seed(1);
    let visits: Vec<_> =
        (0..20_000).map(|_| (format!("u{}", rng.u8(..50)), rng.i64(..40_000))).collect();
    let log = |visits: &[(String, i64)]| -> String {
        visits.iter().map(|(user, time)| format!("{time} {user} /page\n")).collect()
    };
    let case = case.input("logs/1", log(&visits[..9000])).input("logs/2", log(&visits[9000..]));
    let case = case.input("logs/3", b"\xff\n\n");
    let options = "-D sessions.gap=120 -D sessions.top=500 -D mapreduce.job.reduces=3";
    let run =
        example(&case, "jobs", format!("{SMALL} {options} sessions {{data}}/logs {{data}}/out"))
            .ok();
    assert_eq!(run.text(), "2 lines were malformed\n");

    let mut sorted = visits.clone();
    sorted.sort();
    let sessions = sorted.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= 120);
    let mut ranked: Vec<_> =
        sessions.map(|s| (s[0].1 - s[s.len() - 1].1, -(s.len() as i64), &s[0])).collect();
    ranked.sort();
    let line = |(seconds, pages, (user, start)): &(i64, i64, &(String, i64))| {
        format!("{user}\t{start}\t{}\t{}\n", -seconds, -pages)
    };
    assert_eq!(text(&case, "out/part-r-00000"), ranked[..500].iter().map(line).collect::<String>());
    case.hadoop("fs -ls stampede-temp-*").fails(1, "No such file");
}

fn table(case: Case, options: &str) -> Run {
    let mut database = rusqlite::Connection::open(case.path("sales.db")).unwrap();
    let filling = database.transaction().unwrap();
    filling
        .execute("CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, cents INT)", [])
        .unwrap();
    let mut totals = BTreeMap::new();
    for row in 0..30_000i64 {
        let region = format!("r{}", row % 7);
        filling
            .execute("INSERT INTO sales VALUES (?, ?, ?)", (row * row - 5, &region, row))
            .unwrap();
        *totals.entry(region).or_insert(0) += row;
    }
    filling.commit().unwrap();
    let args = |output| {
        format!("{SMALL} {options} -D table.maps=3 table {{dir}}/sales.db {{data}}/{output}")
    };
    let run = example(&case, "jobs", args("out")).ok();
    let expected: String =
        totals.iter().map(|(region, sum)| format!("{region}\t{sum}\n")).collect();
    assert_eq!(text(&case, "out/part-r-00000"), expected);
    assert_eq!((run.counter("Launched map tasks"), run.counter("Map input records")), (3, 30_000));

    database.execute("UPDATE sales SET region = NULL WHERE cents = 2", []).unwrap();
    let position = "(after 2 records of -5..=99979996)";
    example(&case, "jobs", args("bad")).fails(1, "the input format failed").fails(1, position);
    run
}

#[test]
fn the_examples_run_locally() {
    [inverted_index, join, sessions].into_iter().for_each(|job: fn(Case)| job(Case::local()));
    table(Case::local(), "");
}

#[test]
fn the_examples_ship_themselves_to_yarn() {
    [inverted_index, join, sessions].into_iter().for_each(|job: fn(Case)| job(Case::on_yarn()));
    let run = table(
        Case::on_yarn(),
        "-D table.hosts=127.0.0.2,127.0.0.3,127.0.0.4 -D mapreduce.map.speculative=false",
    );
    assert_eq!(run.counter("Data-local map tasks"), 3);
    assert!(run.stderr.contains("Submitted application"), "{run}");
    assert_eq!(status_in_history(&run.stderr, "m_000000_0"), "the ids -5..=99979996");
}

#[test]
fn the_manual_shows_the_word_count_as_it_is() {
    let read = |path| std::fs::read_to_string(checkout(path)).unwrap();
    let example = read("examples/wordcount.rs");
    assert!(read("docs/rust-jobs.md").contains(example.split_once("\n\n").unwrap().1));
}
