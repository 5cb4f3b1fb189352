//! `stampede rerun`: one task of a job, on this machine, with the input that it had in the job.

use anyhow::{Context, Result, bail};
use tracing::{error, info};

use super::command::JobCommand;
use super::{Site, submit};
use crate::fs::Path;
use crate::job::TaskKind;
use crate::planner::Framework;
use crate::runtime::{Outcome, RunOptions};

const LOGGER: &str = "stampede.Rerun";

pub fn run(site: &Site, task: &str, command: &JobCommand) -> Result<u8> {
    let (kind, index) =
        parse_task(task).with_context(|| format!("{task} is not a task, such as m_000003"))?;
    let scratch = tempfile::Builder::new().prefix("stampede-rerun-").tempdir()?;
    let output = Path::local(scratch.path().join("out"));
    // Planned for the job's own cluster, whose splits are not those of a local run.
    let mut job = command.plan_into(site, &output)?;
    let (count, input) = match kind {
        TaskKind::Map => (job.splits.len(), job.splits.get(index as usize).map(|s| s.to_string())),
        TaskKind::Reduce => (job.plan.reducers() as usize, None),
    };
    if index as usize >= count {
        bail!("the job has no task {task}: it has {count} of that kind");
    }
    let input = input.unwrap_or_else(|| "the output of all maps, which run first".to_owned());
    info!(target: LOGGER, "Running {task} here, on {input}");
    job.plan.conf.set("mapreduce.framework.name", Framework::Local.name());
    for phase in ["map", "reduce"] {
        job.plan.conf.set(&format!("mapreduce.{phase}.maxattempts"), 1);
        job.plan.conf.set(&format!("mapreduce.{phase}.failures.maxpercent"), 0);
    }
    let has_output = kind == TaskKind::Reduce || job.plan.reduce.is_none();
    let options = RunOptions { only: Some((kind, index)), ..RunOptions::default() };
    match submit::run_job(&super::registry(), job, options)?.outcome {
        Outcome::Failed(cause) => {
            error!(target: LOGGER, "{}", cause.in_full("\n  "));
            return Ok(1);
        }
        Outcome::Killed => return Ok(1),
        _ if has_output => {
            let _kept = scratch.keep();
            info!(target: LOGGER, "{task} succeeded here; its output is in {}", output.path());
        }
        _ => info!(target: LOGGER, "{task} succeeded here"),
    }
    Ok(0)
}

/// Reads `m_000003`, alone or within a task's or an attempt's id.
fn parse_task(text: &str) -> Option<(TaskKind, u32)> {
    let mut parts = text.split('_');
    let kind = parts.find_map(|part| match part {
        "m" => Some(TaskKind::Map),
        "r" => Some(TaskKind::Reduce),
        _ => None,
    })?;
    Some((kind, parts.next()?.parse().ok()?))
}
