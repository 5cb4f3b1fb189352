//! `stampede compare`: one job on both engines, judged by what two valid Hadoop runs agree on.

mod counters;
mod outputs;

use std::env;
use std::fmt;
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::command::JobCommand;
use super::stock::Hadoop;
use super::summary::seconds;
use super::{Site, log};
use crate::fs::{FileSystems, Path};
use crate::job::Plan;
use crate::{conf, planner};

/// How many lines of a failed run's log are shown.
const LOG_TAIL: usize = 8;

/// The result of comparing one aspect, with the words that describe it.
enum Verdict {
    Agree(String),
    Differ(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Agree(how) => write!(f, "agree: {how}"),
            Verdict::Differ(how) => write!(f, "DIFFER: {how}"),
        }
    }
}

pub fn run(site: &Site, command: &JobCommand) -> Result<u8> {
    let hadoop = Hadoop::find().context("there is nothing to compare with")?;
    let name = format!("stampede-compare-{:016x}", fastrand::u64(..));
    let local_scratch = Path::local(env::temp_dir().join(&name));
    let plan = plan(site, command, &local_scratch).context("the job cannot run on stampede")?;
    if super::streaming::is_background(command) {
        bail!("a job that is left running with -background cannot be compared");
    }
    // A cluster's tasks cannot write to this machine's disk.
    let file_systems = FileSystems::new(&plan.conf, &conf::user_name());
    let is_local = file_systems.default_root()?.is_local();
    let scratch = if is_local { local_scratch } else { file_systems.qualify(&name)? };
    let file_system = file_systems.get(&scratch)?;
    let dirs = ["stampede", "hadoop"].map(|engine| scratch.join(engine));
    let mut ours = Command::new(env::current_exe()?);
    ours.args(&site.options).args(command.with_output(&dirs[0].to_string())?.words());
    let theirs = hadoop.command_for(site, &command.with_output(&dirs[1].to_string())?)?;

    say(&format!(
        "The job's code will run twice, on stampede and on Hadoop, writing to {scratch}"
    ))?;
    file_system.mkdirs_with_permission(&scratch, 0o700)?;
    let runs = [Run::of("stampede", ours)?, Run::of("hadoop", theirs)?];
    let code = judge(&runs, &dirs, &plan, &file_systems)?;
    if code == 1 {
        say(&format!("Both outputs are kept in {scratch}"))?;
    } else {
        file_system.delete(&scratch, true)?;
    }
    Ok(code)
}

/// The first job's, which says what two runs may differ in.
fn plan(site: &Site, command: &JobCommand, scratch: &Path) -> Result<Plan> {
    match command.plan_into(site, scratch) {
        Err(error) if matches!(error.downcast_ref(), Some(planner::Error::Unsupported(_))) => {
            let verdict = command.judge(site)?;
            Ok(verdict.job.context(verdict.reason)?.plan)
        }
        job => Ok(job?.plan),
    }
}

fn judge(runs: &[Run; 2], dirs: &[Path; 2], plan: &Plan, file_systems: &FileSystems) -> Result<u8> {
    let [ours, theirs] = runs;
    if !ours.output.status.success() || !theirs.output.status.success() {
        let alike = ours.output.status == theirs.output.status;
        say(if alike { "The job fails on both engines." } else { "The exit codes DIFFER." })?;
        return Ok(if alike { 2 } else { 1 });
    }
    if !file_systems.get(&dirs[1])?.exists(&dirs[1])? {
        say("The job wrote nothing there. Does {out} stand for its output?")?;
        return Ok(2);
    }
    let ratio = theirs.elapsed.as_secs_f64() / ours.elapsed.as_secs_f64();
    say(&format!("Time      Hadoop took {ratio:.1} times as long"))?;
    let outputs = outputs::compare(dirs, plan, file_systems)?;
    say(&format!("Outputs   {outputs}"))?;
    let counters = counters::compare([&ours.log(), &theirs.log()], plan);
    say(&format!("Counters  {counters}"))?;
    Ok(u8::from(!matches!((outputs, counters), (Verdict::Agree(_), Verdict::Agree(_)))))
}

struct Run {
    output: Output,
    elapsed: Duration,
}

impl Run {
    fn of(engine: &str, mut command: Command) -> Result<Run> {
        // The counters are read from the log.
        command.env("HADOOP_ROOT_LOGGER", "INFO,console").stdout(Stdio::null());
        let start = Instant::now();
        let output = command.output().with_context(|| format!("cannot run {engine}"))?;
        let run = Run { output, elapsed: start.elapsed() };
        say(&format!("{engine:<10}{}, {}", seconds(run.elapsed), run.output.status))?;
        if !run.output.status.success() {
            let log = run.log();
            let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with('\t')).collect();
            for line in &lines[lines.len().saturating_sub(LOG_TAIL)..] {
                say(&format!("{:10}{line}", ""))?;
            }
        }
        Ok(run)
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into_owned()
    }
}

fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", log::printable(line))
}
