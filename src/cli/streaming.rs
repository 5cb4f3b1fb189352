//! The Streaming program: its log lines and exit codes around the planner and the runtime.

use std::io::{self, Write};

use anyhow::Result;
use tracing::{error, info};

use super::command::JobCommand;
use super::submit::{self, Submitter};
use super::{Site, args, log, stock, typed_bytes};
use crate::api;
use crate::conf::{self, Conf, GenericOptions};
use crate::fs::FileSystems;
use crate::job::Job;
use crate::planner::java::Level;
use crate::planner::streaming::Options;
use crate::planner::{self, Error};

const LOGGER: &str = "streaming.StreamJob";

pub fn run(site: &Site, command: &JobCommand) -> Result<u8> {
    let tool = command.args.first().map(|word| word.to_ascii_lowercase());
    let mut conf = site.conf.clone();
    let result = match tool.as_deref() {
        Some("dumptb") => typed_bytes::dump(site, &command.args[1..]),
        Some("loadtb") => typed_bytes::load(site, &command.args[1..]),
        _ => run_job(site, command, &mut conf),
    };
    let code = match result.map_err(anyhow::Error::downcast::<Error>) {
        Ok(code) => code,
        Err(Ok(Error::Unsupported(why))) => {
            error!(target: LOGGER, "{}", stock::fall_back(site, command, &conf, &why));
            1
        }
        Err(Ok(error)) => report(&error),
        Err(Err(error)) => return Err(error),
    };
    if code != 0 {
        log::print("Streaming Command Failed!");
    }
    Ok(code)
}

/// Leaves in `conf` as much as was understood of the job.
fn run_job(site: &Site, command: &JobCommand, conf: &mut Conf) -> Result<u8> {
    let options = read_options(site, &command.args, conf)?;
    if options.has("help") || options.has("info") {
        io::stdout().write_all(args::STREAMING.as_bytes())?;
        return Ok(0);
    }
    submit::announce_cluster(conf);
    let job = plan_options(&options, conf)?;
    if options.has("verbose") {
        print_settings(&job.plan.conf)?;
    }
    let submitter = Submitter { site, command, background: options.has("background") };
    let finished = submitter.submit(job).map_err(|failure| Error::Launch(failure.message))?;
    if finished.succeeded {
        info!(target: LOGGER, "Output directory: {}", options.first("output").unwrap_or_default());
        return Ok(0);
    }
    error!(target: LOGGER, "Job not successful!");
    finished.report_failure();
    Ok(1)
}

/// Logs why the job did not start, and returns Hadoop's exit code for that.
fn report(error: &Error) -> u8 {
    let (code, before, after) = match error {
        Error::Usage(_) => (1, "", " (stampede streaming -help lists the options)"),
        Error::Invalid(_) | Error::Unsupported(_) => (1, "", ""),
        Error::MissingCacheFile(_) => (2, "Error launching job , bad input path : ", ""),
        Error::Launch(_) => (5, "Error Launching job : ", ""),
    };
    error!(target: LOGGER, "{before}{error}{after}");
    code
}

pub fn plan(site: &Site, args: &[String]) -> Result<Job, Error> {
    let mut conf = Conf::default();
    let options = read_options(site, args, &mut conf)?;
    plan_options(&options, &mut conf)
}

fn read_options<'a>(
    site: &Site,
    args: &'a [String],
    conf: &mut Conf,
) -> Result<Options<'a>, Error> {
    let rest;
    (*conf, rest) = site.with_options(without_tool_name(args))?;
    let options = Options::parse(rest)?;
    options.apply_generic(conf)?;
    Ok(options)
}

fn plan_options(options: &Options, conf: &mut Conf) -> Result<Job, Error> {
    let file_systems = FileSystems::new(conf, &conf::user_name());
    options.apply(conf, &file_systems)?;
    Level::Native.check(conf)?;
    planner::plan(conf, &api::registry(), &file_systems)
}

/// Where among `args` the output directory stands.
pub fn output_position(args: &[String]) -> Result<Option<usize>, Error> {
    let rest = GenericOptions::parse(without_tool_name(args))?.rest;
    Ok(Options::parse(rest)?.position("output").map(|at| args.len() - rest.len() + at))
}

pub fn is_background(command: &JobCommand) -> bool {
    let generic = GenericOptions::parse(without_tool_name(&command.args));
    generic.is_ok_and(|generic| Options::parse(generic.rest).is_ok_and(|own| own.has("background")))
}

fn without_tool_name(args: &[String]) -> &[String] {
    match args {
        [first, rest @ ..] if first.eq_ignore_ascii_case("streamjob") => rest,
        _ => args,
    }
}

fn print_settings(conf: &Conf) -> io::Result<()> {
    let mut out = io::stdout().lock();
    conf.iter_public().try_for_each(|(key, value)| writeln!(out, "STREAM: {key}={value}"))
}
