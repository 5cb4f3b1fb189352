//! Hands a command to the stock `hadoop`, which must never turn out to be ourselves for ever.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow};

use super::command::{JobCommand, Program};
use super::{Site, bridge};
use crate::conf::{self, Conf};
use crate::planner::Framework;

const LOGGER: &str = "stampede.Fallback";

/// The `hadoop` commands that this process descends from, as a `PATH`-like list.
const CALLERS: &str = "STAMPEDE_CALLED";

/// A `hadoop` that leads back here may be a wrapper around us, or the real one running a script
/// that calls us. So each is given a second chance, and is then passed over.
const MAX_CALLS: usize = 2;

const NO_HADOOP: &str = "no stock hadoop command is in HADOOP_HOME or on PATH";

/// An installed `hadoop` command.
pub struct Hadoop {
    path: PathBuf,
}

impl Hadoop {
    pub fn find() -> Result<Hadoop> {
        let callers = callers();
        let is_spent =
            |path: &PathBuf| callers.iter().filter(|called| *called == path).count() >= MAX_CALLS;
        let path = conf::hadoop_commands().into_iter().find(|path| !is_spent(path));
        Ok(Hadoop { path: path.context(NO_HADOOP)? })
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.path);
        command.env(CALLERS, env::join_paths(callers().iter().chain([&self.path]))?);
        Ok(command)
    }

    /// The command that runs `job` on this Hadoop.
    pub fn command_for(&self, site: &Site, job: &JobCommand) -> Result<Command> {
        let mut command = self.command()?;
        command.args(&site.options).arg("jar").arg(jar_of(job)?).args(&job.args);
        Ok(command)
    }
}

fn callers() -> Vec<PathBuf> {
    env::var_os(CALLERS).map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

fn jar_of(job: &JobCommand) -> Result<PathBuf> {
    let name = match (&job.jar, job.program) {
        (Some(jar), _) => return Ok(jar.into()),
        (None, Program::Examples) => "hadoop-mapreduce-examples",
        (None, _) => "hadoop-streaming",
    };
    find_jar(name).with_context(|| format!("the Hadoop installation has no {name} jar"))
}

/// The jar `<name>.jar` or `<name>-<version>.jar` of the user's installation.
pub fn find_jar(name: &str) -> Option<PathBuf> {
    // Apache's layout, and then that of the packaged distributions.
    const DIRS: [&str; 7] = [
        "share/hadoop/tools/lib",
        "share/hadoop/mapreduce",
        "share/hadoop/common",
        "lib",
        "lib/hadoop",
        "lib/hadoop-mapreduce",
        "../hadoop-mapreduce",
    ];
    let is_wanted = |path: &PathBuf| {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let version = file_name.strip_prefix(name).and_then(|rest| rest.strip_suffix(".jar"));
        version.is_some_and(|version| {
            version.chars().nth(1).is_none_or(|c| c.is_ascii_digit())
                && !version.ends_with("tests")
                && !version.ends_with("sources")
        })
    };
    let home = |command: &Path| Some(command.canonicalize().ok()?.parent()?.parent()?.to_owned());
    let homes = conf::hadoop_commands().into_iter().filter_map(|command| home(&command));
    let dirs = homes.flat_map(|home| DIRS.map(|dir| home.join(dir)));
    let entries = dirs.filter_map(|dir| fs::read_dir(dir).ok()).flatten().flatten();
    entries.map(|entry| entry.path()).find(is_wanted)
}

/// Replaces this process by `hadoop` with the same arguments. Returns only why it could not.
pub fn pass_on(why: &str) -> Error {
    let command = Hadoop::find().and_then(|hadoop| hadoop.command());
    replace_with(command.map(with_our_arguments), why)
}

/// Like [`pass_on`], for one of Hadoop's programs whose jobs are to run here.
pub fn pass_on_with_bridge(why: &str) -> Error {
    let command = Hadoop::find().and_then(|hadoop| hadoop.command()).map(|mut command| {
        if let Err(error) = bridge::attach(&mut command) {
            tracing::warn!(target: LOGGER, "{error:#}; jobs run on stock Hadoop");
        }
        with_our_arguments(command)
    });
    replace_with(command, why)
}

/// Replaces this process by Hadoop running the Java driver of `job`, which `why` keeps from being
/// native. Its jobs come back to us through the bridge, if they can. Returns only why it could not.
pub fn fall_back(site: &Site, job: &JobCommand, conf: &Conf, why: &str) -> Error {
    let mut command = Hadoop::find().and_then(|hadoop| match job.jar {
        Some(_) => hadoop.command().map(with_our_arguments),
        None => hadoop.command_for(site, job),
    });
    let mut why = why.to_owned();
    if let Ok(hadoop) = &mut command
        && can_bridge(job, conf)
    {
        match bridge::attach(hadoop) {
            Ok(()) => return replace_with(command, &why),
            Err(error) => why = format!("{error:#}"),
        }
    }
    if !conf.get_bool("stampede.fallback", true) {
        return anyhow!("{why}, and stampede.fallback is false");
    }
    if let Ok(command) = &command
        && callers().is_empty()
    {
        let hadoop = command.get_program().display();
        tracing::warn!(target: LOGGER, "{why}; handing the job to {hadoop}");
    }
    replace_with(command, &why)
}

/// Whether `job` has a driver that would submit to the bridge.
pub fn can_bridge(job: &JobCommand, conf: &Conf) -> bool {
    Framework::of(conf).is_ok() && jar_of(job).is_ok_and(|jar| bridge::is_jar(&jar))
}

fn with_our_arguments(mut command: Command) -> Command {
    command.args(env::args_os().skip(1).collect::<Vec<OsString>>());
    command
}

fn replace_with(command: Result<Command>, why: &str) -> Error {
    match command {
        Ok(mut command) => {
            let error = command.exec();
            anyhow!("{why}, and {} cannot be run: {error}", command.get_program().display())
        }
        Err(error) => anyhow!("{why}, and {error}"),
    }
}
