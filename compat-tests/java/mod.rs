//! Unmodified jars: their drivers run under Hadoop, and their jobs on stampede.

mod examples;
mod front_doors;
mod levels;
mod libraries;
mod unruly;

use std::fs;

use crate::harness::{Case, Run, jar};

/// A case on local files in which stampede finds Hadoop.
fn local() -> Case<'static> {
    Case::local().beside_hadoop()
}

fn on_yarn() -> Case<'static> {
    Case::on_yarn().beside_hadoop()
}

/// The path of a jar that holds one of the programs in `jobs/`.
fn jar_of(program: &str) -> String {
    jar(&format!("compat-tests/java/jobs/{program}.java")).display().to_string()
}

/// The command line that runs one of those programs.
fn job(program: &str, args: &str) -> String {
    format!("jar {} {program} {args}", jar_of(program))
}

/// Asserts the level of each job in a log.
#[track_caller]
fn assert_levels(run: &Run, expected: &[&str]) {
    let said = run.stderr.lines().filter_map(|line| line.split_once(" runs at level "));
    let levels: Vec<_> = said.filter_map(|(_, rest)| rest.split(':').next()).collect();
    assert_eq!(levels, expected, "{run}");
}

/// The lines of a file in the case's own directory.
fn lines(case: &Case, name: &str) -> Vec<String> {
    fs::read_to_string(case.path(name)).unwrap().lines().map(str::to_owned).collect()
}

/// Lines of eight words, of which some are common.
fn words(seed: u64, lines: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut word = || format!("w{:x}", rng.u32(..) >> rng.u32(16..32));
    (0..lines).map(|_| [(); 8].map(|()| word()).join(" ") + "\n").collect()
}

/// Lines for `Visits`. No two have the same time.
fn visits(seed: u64, lines: i64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let visit = |line| {
        let user = ["a", "a\0", "ab", "b", "é"][rng.usize(..5)];
        let time = (rng.i64(-999..999) * lines + line) * 10 + seed as i64;
        format!("{user}{}\t{time}\tpage{line}\n", "x".repeat(rng.usize(..3)))
    };
    (0..lines).map(visit).collect()
}
