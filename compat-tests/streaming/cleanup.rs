//! No script outlives its attempt.

use std::fs;
use std::process::Stdio;

use super::{FRUIT, job, with_input};
use crate::harness::{Case, wait_until};

/// A mapper that hangs with a descendant, once it has written both their ids.
fn with_hanging_mapper() -> Case<'static> {
    let case = with_input(FRUIT);
    let ids = case.path("ids");
    case.script("hang", format!("#!/bin/sh\nsleep 600 &\necho $$ $! > {}\nwait\n", ids.display()))
}

fn ids(case: &Case) -> Option<Vec<String>> {
    let text = fs::read_to_string(case.path("ids")).ok().filter(|text| text.ends_with('\n'))?;
    Some(text.split_whitespace().map(str::to_owned).collect())
}

fn wait_for_death(ids: &[String]) {
    let is_alive = |id: &String| {
        fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    wait_until("the script and its child are dead", || (!ids.iter().any(is_alive)).then_some(()));
}

#[test]
fn a_timed_out_script_dies_with_its_descendants() {
    let case = with_hanging_mapper();
    case.stampede(job("-D mapreduce.task.timeout=2000 -mapper hang"))
        .fails(1, "mapreduce.task.timeout");
    wait_for_death(&ids(&case).unwrap());
}

#[test]
fn scripts_die_when_stampede_is_killed_outright() {
    let case = with_hanging_mapper();
    let mut command = case.stampede_command(job("-mapper hang"));
    let mut stampede = command.env("TMPDIR", case.path("")).stderr(Stdio::null()).spawn().unwrap();
    let ids = wait_until("the mapper has started", || ids(&case));
    stampede.kill().unwrap();
    stampede.wait().unwrap();
    wait_for_death(&ids);
}

#[test]
fn a_line_on_stderr_is_progress() {
    let script = "#!/bin/sh\nfor step in $(seq 25); do echo $step >&2; sleep 0.1; done\n";
    with_input("")
        .script("slow", script)
        .stampede(job("-D mapreduce.task.timeout=1500 -mapper slow"))
        .ok();
}
