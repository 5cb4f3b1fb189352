//! A job that a Java driver has staged, and the level at which it can run.

mod description;
mod hosted;
mod native;
mod splits;

use std::fmt;

pub use description::Description;
use serde::{Deserialize, Serialize};

use super::{Error, Framework, settings};
use crate::conf::Conf;
use crate::fs::FileSystems;
use crate::job::Job;
use crate::operator::java::BRIDGE;
use crate::task::Registry;

const LEVEL: &str = "stampede.java.level";

/// The versions of Hadoop whose task classes the bridge can drive.
const VERSIONS: [&str; 3] = ["3.3.", "3.4.", "3.5."];

/// Settings that the driver has acted on by now.
const SPENT: [&str; 4] = [
    "mapreduce.job.credentials.binary",
    "mapreduce.job.credentials.json",
    "tmpjars",
    "tmparchives",
];

/// Settings that the engine refuses, and that are no matter where Hadoop's own classes run.
const FOR_JVMS: [&str; 8] = [
    "mapreduce.input.pathFilter.class",
    "io.skip.checksum.errors",
    "mapred.map.runner.class",
    "stream.io.identifier.resolver.class",
    "aggregator.descriptor.num",
    "mapreduce.job.combiner.group.comparator.class",
    "mapred.output.committer.class",
    "mapreduce.outputcommitter.factory.class",
];

/// Settings that are no matter to the engine, and that ask more of a JVM than we do, with the
/// value that does not.
const NOT_FOR_JVMS: [(&str, &str); 2] = [
    ("mapreduce.job.classloader", "false"),
    (
        "mapreduce.job.reduce.shuffle.consumer.plugin.class",
        "org.apache.hadoop.mapreduce.task.reduce.Shuffle",
    ),
];

/// How much of a job the engine does itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    /// Nothing.
    Stock,
    /// Scheduling, the shuffle and usually the commit.
    JvmSort,
    /// Also sorting and merging.
    NativeSort,
    /// Everything.
    Native,
}

impl Level {
    const ALL: [Level; 4] = [Level::Stock, Level::JvmSort, Level::NativeSort, Level::Native];

    /// The highest that `conf` allows.
    pub fn allowed(conf: &Conf) -> Result<Level, Error> {
        let Some(name) = conf.get_trimmed(LEVEL) else { return Ok(Level::Native) };
        Level::ALL.into_iter().find(|level| level.to_string() == name).ok_or_else(|| {
            Error::Usage(format!("{LEVEL} is {name}, not native, native-sort, jvm-sort or stock"))
        })
    }

    /// Fails unless `conf` allows this level.
    pub fn check(self, conf: &Conf) -> Result<(), Error> {
        match Level::allowed(conf)? {
            allowed if allowed < self => Err(Error::Unsupported(format!("{LEVEL} is {allowed}"))),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["stock", "jvm-sort", "native-sort", "native"][*self as usize])
    }
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub level: Level,
    /// Why the level is not the next. Empty for the highest.
    pub reason: String,
    /// `None` for stock Hadoop.
    pub job: Option<Job>,
}

/// Fails only on a mistake in a setting of ours. Stock Hadoop has the last word on any other.
pub fn plan(
    description: &Description,
    registry: &Registry,
    file_systems: &FileSystems,
) -> Result<Verdict, Error> {
    match plan_here(description, registry, file_systems) {
        Err(error @ Error::Usage(_)) => Err(error),
        Err(error) => Ok(Verdict { level: Level::Stock, reason: error.to_string(), job: None }),
        verdict => verdict,
    }
}

fn plan_here(
    description: &Description,
    registry: &Registry,
    file_systems: &FileSystems,
) -> Result<Verdict, Error> {
    Level::JvmSort.check(&description.conf)?;
    check_driver(description)?;
    let framework = if description.job()?.local { Framework::Local } else { Framework::Yarn };
    let mut conf = description.conf.clone();
    conf.set("mapreduce.framework.name", framework.name());
    SPENT.iter().for_each(|key| conf.unset(key));
    let mut for_engine = conf.clone();
    FOR_JVMS.iter().for_each(|key| for_engine.unset(key));
    settings::check(&for_engine, framework)?;

    let splits = splits::read(&description.staging()?, &conf, file_systems)?;
    let native = Level::Native
        .check(&conf)
        .and_then(|()| native::plan(description, &conf, splits.len(), registry, file_systems));
    let not_native = match native {
        Ok(job) => {
            return Ok(Verdict { level: Level::Native, reason: String::new(), job: Some(job) });
        }
        Err(error) => error.to_string(),
    };
    for (key, allowed) in NOT_FOR_JVMS {
        if conf.get_trimmed(key).is_some_and(|value| !value.eq_ignore_ascii_case(allowed)) {
            return Err(Error::lacking(format_args!("the setting {key}")));
        }
    }
    let (plan, not_sorted) = hosted::plan(description, conf, file_systems)?;
    let (level, reason) = match not_sorted {
        Some(reason) => (Level::JvmSort, reason),
        None => (Level::NativeSort, not_native),
    };
    Ok(Verdict { level, reason, job: Some(Job { plan, splits }) })
}

fn check_driver(description: &Description) -> Result<(), Error> {
    let refuse = |reason: String| Err(Error::Unsupported(reason));
    let [bridge, version] =
        ["bridge", "version"].map(|it| description.fact(it).unwrap_or_default());
    if !std::fs::read(bridge).is_ok_and(|jar| jar == BRIDGE) {
        refuse(format!("{bridge} is not the jar that `stampede classpath` now prints"))
    } else if !VERSIONS.iter().any(|known| version.starts_with(known)) {
        refuse(format!("stampede does not run the Java classes of Hadoop {version}"))
    } else if description.required("ownLogin")? {
        refuse("the driver has logged in to Kerberos by itself, and not with kinit".to_owned())
    } else if let Some(obstacle) = description.fact("obstacle") {
        refuse(format!("the driver cannot describe the job: {obstacle}"))
    } else {
        Ok(())
    }
}
