//! The programs of Hadoop's examples jar, with its arguments and exit codes.

mod builder;
mod grep;
mod random_writer;
mod sampling;
mod sort;
mod teragen;
mod terasort;
mod teravalidate;
mod wordcount;

use self::builder::JobBuilder;
use crate::conf::{self, Conf};
use crate::fs::{self, FileSystems};
use crate::job::{Failure, Job};
use crate::planner::{self, Framework};
use crate::rpc::{self, Patience};
use crate::task::Registry;
use crate::yarn::ResourceManager;

pub const NAMES: [&str; 8] = [
    "grep",
    "randomtextwriter",
    "randomwriter",
    "sort",
    "teragen",
    "terasort",
    "teravalidate",
    "wordcount",
];

/// The jar's other programs.
const JAVA_ONLY: [&str; 14] = [
    "aggregatewordcount",
    "aggregatewordhist",
    "bbp",
    "dbcount",
    "distbbp",
    "join",
    "multifilewc",
    "pentomino",
    "pi",
    "secondarysort",
    "sudoku",
    "wordmean",
    "wordmedian",
    "wordstandarddeviation",
];

const SEQUENCE_INPUT: &str = "org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat";
const SEQUENCE_OUTPUT: &str = "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat";
const TERA_INPUT: &str = "org.apache.hadoop.examples.terasort.TeraInputFormat";
const TERA_OUTPUT: &str = "org.apache.hadoop.examples.terasort.TeraOutputFormat";

/// What ends an example without an exit code of its own.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Only stock Hadoop can run it. Nothing has been written.
    #[error("{0}")]
    NotNative(String),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

impl From<planner::Error> for Error {
    fn from(error: planner::Error) -> Error {
        match error {
            planner::Error::Unsupported(why) => Error::NotNative(why),
            error => Error::Other(error.into()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        planner::Error::from(failure).into()
    }
}

impl From<fs::Error> for Error {
    fn from(error: fs::Error) -> Error {
        planner::Error::from(error).into()
    }
}

impl From<conf::Error> for Error {
    fn from(error: conf::Error) -> Error {
        Error::Other(error.into())
    }
}

/// Runs an example on the arguments that follow its generic options, and returns its exit code.
/// `submit` runs each of its jobs, and says whether that succeeded.
pub fn run(
    name: &str,
    args: &[String],
    conf: Conf,
    submit: &mut dyn FnMut(Job) -> anyhow::Result<bool>,
) -> Result<u8, Error> {
    let example = match name {
        "grep" => grep::run,
        "randomtextwriter" => random_writer::run_text,
        "randomwriter" => random_writer::run_bytes,
        "sort" => sort::run,
        "teragen" => teragen::run,
        "terasort" => terasort::run,
        "teravalidate" => teravalidate::run,
        "wordcount" => wordcount::run,
        _ if JAVA_ONLY.contains(&name) => {
            return Err(Error::NotNative(format!(
                "stampede does not implement the example {name}"
            )));
        }
        _ => {
            let names = NAMES.join(", ");
            return Err(anyhow::anyhow!("Unknown program '{name}'. Choose one of {names}").into());
        }
    };
    example(&mut Driver { conf, registry: super::registry(), submit }, args)
}

pub(super) fn register(registry: &mut Registry) {
    random_writer::register(registry);
    teragen::register(registry);
    terasort::register(registry);
    teravalidate::register(registry);
    wordcount::register(registry);
}

/// What an example needs to describe and run its jobs.
struct Driver<'a> {
    conf: Conf,
    registry: Registry,
    submit: &'a mut dyn FnMut(Job) -> anyhow::Result<bool>,
}

impl Driver<'_> {
    fn job(&self, name: &str) -> JobBuilder {
        JobBuilder::new(name, self.conf.clone())
    }

    fn file_systems(&self) -> FileSystems {
        FileSystems::new(&self.conf, &conf::user_name())
    }

    /// Runs a job, and returns the exit code for its outcome.
    fn run(&mut self, job: JobBuilder) -> Result<u8, Error> {
        self.run_planned(job.plan(&self.registry)?)
    }

    fn run_planned(&mut self, job: Job) -> Result<u8, Error> {
        Ok(if (self.submit)(job)? { 0 } else { 1 })
    }

    /// The number of NodeManagers; `None` for a local job.
    fn nodes(&self) -> Result<Option<u32>, Error> {
        if Framework::of(&self.conf)? == Framework::Local {
            return Ok(None);
        }
        let nodes = ResourceManager::new(&self.conf, &conf::user_name(), Patience::Submitting)
            .and_then(|manager| rpc::block_on(manager.nodes()));
        Ok(Some(nodes.map_err(anyhow::Error::from)?.len() as u32))
    }
}

/// Prints how an example is called, and returns the exit code for a wrong call.
fn usage(synopsis: &str) -> Result<u8, Error> {
    eprintln!("Usage: {synopsis}");
    Ok(2)
}
