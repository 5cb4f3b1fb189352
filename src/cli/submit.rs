//! Runs a planned job in the foreground, with its progress display, Ctrl-C and closing words.

use std::sync::OnceLock;
use std::thread;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{error, info, warn};

use super::command::{JobCommand, Program};
use super::progress::Display;
use super::{Site, failure, log, stock, streaming, summary};
use crate::api::examples;
use crate::conf::{self, Conf};
use crate::fs::FileSystems;
use crate::job::{Failure, Job};
use crate::planner::Framework;
use crate::planner::java::Level;
use crate::runtime::{self, Cancel, Outcome, Report, RunOptions};
use crate::task::Registry;

const LOGGER: &str = "stampede.Client";

/// The signal that interrupted this process, if one did.
static INTERRUPTION: OnceLock<u8> = OnceLock::new();

/// Runs `command` as Hadoop's program of that name would, and returns its exit code.
pub fn run(site: &Site, command: &JobCommand) -> Result<u8> {
    let code = match command.program {
        Program::Streaming => streaming::run(site, command)?,
        Program::Examples => run_example(site, command),
        Program::OtherJar => {
            let conf = command.generic_conf(site);
            return Err(stock::fall_back(site, command, &conf, &command.foreign_jar()));
        }
    };
    Ok(unless_interrupted(code))
}

/// `code`, or the one that tells of the signal that has interrupted this process.
pub fn unless_interrupted(code: u8) -> u8 {
    INTERRUPTION.get().map_or(code, |signal| 128 + signal)
}

fn run_example(site: &Site, command: &JobCommand) -> u8 {
    const DRIVER_FAILED: u8 = 255;
    let Some((name, args)) = command.args.split_first() else {
        log::print(&format!("Name an example: {}", examples::NAMES.join(", ")));
        return DRIVER_FAILED;
    };
    let result = site.with_options(args).map_err(anyhow::Error::from).and_then(|(conf, args)| {
        announce_cluster(&conf);
        let submitter = Submitter { site, command, background: false };
        let result = Level::Native.check(&conf).map_err(examples::Error::from).and_then(|()| {
            examples::run(name, args, conf.clone(), &mut |job| {
                let finished = submitter.submit(job)?;
                finished.report_failure();
                Ok(finished.succeeded)
            })
        });
        result.map_err(|error| match error {
            examples::Error::NotNative(why) => stock::fall_back(site, command, &conf, &why),
            error => error.into(),
        })
    });
    result.unwrap_or_else(|error| {
        error!(target: LOGGER, "{error}");
        DRIVER_FAILED
    })
}

/// Says where the job will run, before anything waits on that place.
pub fn announce_cluster(conf: &Conf) {
    if let Ok(framework) = Framework::of(conf) {
        info!(target: LOGGER, "Running {}", describe_cluster(conf, framework));
    }
}

pub fn describe_cluster(conf: &Conf, framework: Framework) -> String {
    let place = match framework {
        Framework::Local => "locally".to_owned(),
        Framework::Yarn if conf.get_bool("yarn.resourcemanager.ha.enabled", false) => {
            format!("on YARN cluster {}", conf.get_or("yarn.resourcemanager.cluster-id", ""))
        }
        Framework::Yarn => {
            format!("on YARN at {}", conf.get_or("yarn.resourcemanager.address", ""))
        }
    };
    let source = conf.site_dir().map_or("no Hadoop configuration found".to_owned(), |dir| {
        format!("configuration from {}", dir.display())
    });
    format!("{place}, with files on {} ({source})", conf.get_or("fs.defaultFS", "file:///"))
}

pub struct Submitter<'a> {
    pub site: &'a Site,
    pub command: &'a JobCommand,
    pub background: bool,
}

pub struct Finished {
    pub succeeded: bool,
    failure_report: Option<String>,
}

impl Submitter<'_> {
    /// Fails only if the job could not be submitted.
    pub fn submit(&self, job: Job) -> Result<Finished, Failure> {
        info!(target: "mapreduce.JobSubmitter", "number of splits:{}", job.splits.len());
        info!(target: LOGGER, "The job runs at level {}", Level::Native);
        let report = run_shown(&super::registry(), job.clone(), self.background)?;
        let mut failure_report = None;
        match &report.outcome {
            Outcome::Submitted => info!(target: LOGGER, "Job is running in background."),
            Outcome::Succeeded | Outcome::Killed => {}
            Outcome::Failed(cause) => {
                failure_report = Some(failure::describe(self, &job, &report, cause));
            }
        }
        let succeeded = matches!(report.outcome, Outcome::Succeeded | Outcome::Submitted);
        Ok(Finished { succeeded, failure_report })
    }
}

impl Finished {
    /// Logs the cause of a failure, which belongs last, where people look.
    pub fn report_failure(&self) {
        if let Some(report) = &self.failure_report {
            error!(target: LOGGER, "{report}");
        }
    }
}

/// Runs a job with its progress on the terminal, and logs its summary if it succeeds.
pub fn run_shown(registry: &Registry, job: Job, background: bool) -> Result<Report, Failure> {
    let display = Display::start();
    let options = RunOptions { background, observer: display.observer(), ..RunOptions::default() };
    let report = run_job(registry, job, options)?;
    drop(display);
    if report.outcome == Outcome::Succeeded {
        summary::log(&report);
    }
    Ok(report)
}

pub fn run_job(registry: &Registry, job: Job, options: RunOptions) -> Result<Report, Failure> {
    let file_systems = FileSystems::new(&job.plan.conf, &conf::user_name());
    let is_local = Framework::of(&job.plan.conf) == Ok(Framework::Local);
    let options = RunOptions { cancel: cancel_on_signal(is_local)?, ..options };
    runtime::run(job, registry, &file_systems, options)
}

/// From now on the first SIGINT or SIGTERM kills the job, and a second ends this process at once.
/// A local job also cleans up when its terminal goes; one on YARN outlives that.
pub fn cancel_on_signal(is_local: bool) -> Result<Cancel, Failure> {
    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    if let Some(cancel) = CANCEL.get() {
        return Ok(cancel.clone());
    }
    let cancel = CANCEL.get_or_init(Cancel::default);
    let endings = [SIGHUP, SIGQUIT].into_iter().filter(|&signal| is_local && !is_ignored(signal));
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().chain(endings)).map_err(Failure::node)?;
    let watch = move || {
        for signal in &mut signals {
            // A closing terminal and its shell may each send a SIGHUP.
            if INTERRUPTION.set(signal as u8).is_err() && signal != SIGHUP {
                std::process::exit(128 + signal);
            }
            warn!(target: LOGGER, "Killing the job; interrupt again to leave without waiting");
            cancel.cancel();
        }
    };
    thread::Builder::new().name("signals".to_owned()).spawn(watch).map_err(Failure::node)?;
    Ok(cancel.clone())
}

/// Whether this process was started with `signal` ignored, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| mask & (1 << (signal - 1)) != 0)
}
