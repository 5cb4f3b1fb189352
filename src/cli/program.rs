//! The command line of a program whose jobs are written in Rust.

use std::env;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tracing::info;

use super::{Site, log, submit};
use crate::api::{self, Driver, Job, Usage};
use crate::conf::{self, Conf};
use crate::job::{self, Failure};
use crate::runtime::{self, Report};
use crate::task::Registry;

const GENERIC_OPTIONS: &str = "\
Generic options, which come first:
  -D KEY=VALUE       Sets a setting, such as mapreduce.job.reduces=4
  -conf FILE         Reads settings from an XML file
  -files A,B         Ships files to the tasks; -archives also unpacks them
  -fs URI            Names the default file system
  -jt local          Runs here, whatever Hadoop's configuration says";

/// The `main` of a program that runs `jobs`.
///
/// It finds Hadoop's configuration, applies the generic options (`-D`, `-files` and so on), and
/// calls `drive`, which runs any of the jobs, in any order and as often as it likes. It returns 0,
/// 1 after a failure, or 2 after a wrong command line.
///
/// On YARN the program ships itself, and this function serves as ApplicationMaster or worker in
/// place of calling `drive`. So the code before it runs on every node, without the command line:
/// it must describe the same jobs there, and should do nothing else. Pass what varies as settings.
pub fn main(jobs: &[&Job], drive: impl FnOnce(&Driver) -> Result<()>) -> ExitCode {
    let registry = api::registry_of(jobs);
    if let Some(code) = registry.as_ref().ok().and_then(runtime::container_main) {
        return code;
    }
    log::install(None, false);
    let path = std::path::PathBuf::from(env::args_os().next().unwrap_or_default());
    let program = path.file_name().unwrap_or_default().display();
    let code = match registry.and_then(driver).and_then(|driver| drive(&driver)) {
        Ok(()) => 0,
        Err(error) if error.is::<Usage>() => {
            log::print(&format!("Usage: {program} [generic options] {error}\n\n{GENERIC_OPTIONS}"));
            2
        }
        Err(error) => {
            log::print(&format!("{program}: {error:#}"));
            if error.is::<BadOption>() { 2 } else { 1 }
        }
    };
    ExitCode::from(submit::unless_interrupted(code))
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct BadOption(conf::Error);

fn driver(registry: Registry) -> Result<Driver> {
    let args = env::args_os().skip(1).map(|arg| arg.into_string());
    let args: Vec<String> =
        args.collect::<Result<_, _>>().map_err(|arg| anyhow!("{arg:?} is not UTF-8"))?;
    let site =
        Site { conf: Conf::load(conf::find_site_dir(None)?.as_deref())?, options: Vec::new() };
    let (conf, args) = site.with_options(&args).map_err(BadOption)?;
    Ok(Driver::new(conf, args.to_vec(), registry, run))
}

fn run(job: job::Job, registry: &Registry) -> Result<Report, Failure> {
    submit::announce_cluster(&job.plan.conf);
    info!(target: "mapreduce.JobSubmitter", "number of splits:{}", job.splits.len());
    submit::run_shown(registry, job, false)
}
