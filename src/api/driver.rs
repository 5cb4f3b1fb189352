//! Running a program's jobs: their paths and settings, and what they report.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::fmt::Display;

use anyhow::{bail, ensure};

use super::source::Origin;
use super::{Job, Result, Settings};
use crate::conf::{self, Conf, GenericOptions};
use crate::fs::{FileSystems, Path};
use crate::job::{self, Counters};
use crate::planner;
use crate::runtime::{Outcome, Report};
use crate::sort::KeyOrder;
use crate::task::Registry;

const SEQUENCE_OUTPUT: &str = "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat";
const REDUCERS: &str = "mapreduce.job.reduces";

/// Runs a planned job to its end.
pub(crate) type Submit = fn(job::Job, &Registry) -> Result<Report, job::Failure>;

/// The command line does not fit the program. It holds the arguments that would.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub String);

/// The operators of `jobs`.
pub(crate) fn registry_of(jobs: &[&Job]) -> Result<Registry> {
    let mut registry = Registry::default();
    for job in jobs {
        ensure!(!registry.has_mapper(&job.operator("map")), "two jobs are named {:?}", job.name);
        job.register(&mut registry);
    }
    Ok(registry)
}

/// What [`main`](crate::main) gives a program to run its jobs with.
pub struct Driver {
    settings: Settings,
    args: Vec<String>,
    registry: Registry,
    file_systems: FileSystems,
    submit: Submit,
    temporary: RefCell<Vec<Path>>,
}

impl Driver {
    pub(crate) fn new(conf: Conf, args: Vec<String>, registry: Registry, submit: Submit) -> Driver {
        let (file_systems, temporary) =
            (FileSystems::new(&conf, &conf::user_name()), RefCell::default());
        Driver { settings: Settings(conf), args, registry, file_systems, submit, temporary }
    }

    /// The arguments after the generic options, if there is one for each of these names.
    /// Otherwise the error makes [`main`](crate::main) print the names as the program's usage.
    pub fn args<const N: usize>(&self, names: [&str; N]) -> Result<[&str; N]> {
        let is_misplaced =
            |arg: &&str| GenericOptions::is_option(arg) || ["-h", "-help", "--help"].contains(arg);
        let args = <[&str; N]>::try_from(self.all_args()).ok();
        args.filter(|args| !args.iter().any(is_misplaced))
            .ok_or_else(|| self.usage(&names.join(" ")))
    }

    /// All arguments after the generic options, for a program that parses them itself.
    pub fn all_args(&self) -> Vec<&str> {
        self.args.iter().map(String::as_str).collect()
    }

    /// An error that makes [`main`](crate::main) print `arguments` as the program's usage.
    pub fn usage(&self, arguments: &str) -> super::Error {
        Usage(arguments.to_owned()).into()
    }

    /// The cluster's settings, with the generic options applied.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Prepares a run of `job`, which must be one of those that [`main`](crate::main) was given.
    pub fn job<'a>(&'a self, job: &'a Job) -> Run<'a> {
        let mut conf = self.settings.0.clone();
        conf.set_if_unset("mapreduce.job.name", &job.name);
        Run { driver: self, job, conf, inputs: Vec::new(), output: None }
    }

    /// A new path for the output of one job that another is to read. It lies in the working
    /// directory of the default file system, and is deleted when the program ends.
    pub fn temporary_path(&self) -> Result<String> {
        let name = format!("stampede-temp-{:016x}", fastrand::u64(..));
        self.temporary.borrow_mut().push(self.file_systems.qualify(&name)?);
        Ok(name)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        for path in self.temporary.get_mut() {
            if let Err(error) = self.file_systems.get(path).and_then(|fs| fs.delete(path, true)) {
                tracing::warn!(target: "stampede.Client", "a temporary directory is left: {error}");
            }
        }
    }
}

/// One run of a [`Job`]. Paths are as on Hadoop's command lines: local or in HDFS, and relative to
/// the default file system.
#[must_use = "nothing happens until `run`"]
pub struct Run<'a> {
    driver: &'a Driver,
    job: &'a Job,
    conf: Conf,
    inputs: Vec<String>,
    output: Option<String>,
}

impl Run<'_> {
    /// Names the input of the job's next mapper of [`Files`](super::Files): files, directories or
    /// globs, separated by commas. Call it once for each, in the order in which they were added.
    pub fn input(mut self, paths: impl Display) -> Self {
        self.inputs.push(paths.to_string());
        self
    }

    /// Names the directory to create for the job's output, as lines of text.
    pub fn output(self, path: impl Display) -> Self {
        Run { output: Some(path.to_string()), ..self }
    }

    /// As [`output`](Self::output), but in SequenceFiles, which keep the types for another job.
    pub fn sequence_output(self, path: impl Display) -> Self {
        self.output(path).set("mapreduce.job.outputformat.class", SEQUENCE_OUTPUT)
    }

    /// Sets one of Hadoop's settings or one of the job's own, whatever the command line says.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.conf.set(key, value);
        self
    }

    /// Sets the number of reducers, which is otherwise `mapreduce.job.reduces`.
    pub fn reducers(self, count: u32) -> Self {
        self.set(REDUCERS, count)
    }

    /// Ships a file, which tasks find with [`Task::side_file`](super::Task::side_file) under
    /// `name`. The path is local unless it has a scheme.
    pub fn side_file(self, path: impl Display, name: &str) -> Self {
        use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
        const SPECIAL: &AsciiSet = &CONTROLS.add(b'%').add(b',').add(b'#').add(b' ').add(b'$');
        let [path, name] =
            [&path.to_string(), name].map(|text| utf8_percent_encode(text, SPECIAL).to_string());
        let mut files = self.conf.get_list("tmpfiles");
        files.push(format!("{path}#{name}"));
        self.set("tmpfiles", files.join(","))
    }

    /// Runs the job where the settings say, logs its progress, and fails unless it succeeds.
    pub fn run(self) -> Result<Finished> {
        let (driver, name) = (self.driver, &self.job.name);
        let Report { outcome, counters, .. } = (driver.submit)(self.plan()?, &driver.registry)?;
        match outcome {
            Outcome::Succeeded => Ok(Finished(counters)),
            Outcome::Failed(cause) => bail!("the job {name:?} failed: {}", cause.in_full("\n  ")),
            Outcome::Killed | Outcome::Submitted => bail!("the job {name:?} was killed"),
        }
    }

    fn plan(mut self) -> Result<job::Job> {
        let (Job { name, mapped, grouping, .. }, registry) = (self.job, &self.driver.registry);
        let is_known = registry.has_mapper(&self.job.operator("map"));
        ensure!(is_known, "the job {name:?} is not among those that stampede::main was given");
        let file_systems = FileSystems::new(&self.conf, &conf::user_name());
        let Some(output) = &self.output else { bail!("the job {name:?} has no output") };
        planner::set_output(&mut self.conf, &file_systems.qualify(output)?);
        self.name_operators();
        let splits = self.splits(&file_systems)?;
        let mut planned = planner::plan_with_splits(&self.conf, registry, &file_systems, splits)?;

        let plan = &mut planned.plan;
        if let Some(reduce) = plan.reduce.as_mut().filter(|_| !mapped.key.fields.is_empty()) {
            reduce.order = KeyOrder::Tuple(mapped.key.fields.clone());
            reduce.grouping = grouping.clone().map_or(reduce.order.clone(), KeyOrder::Tuple);
        }
        let reducer = self.job.reducer.as_ref().filter(|_| plan.reduce.is_some());
        reducer.map_or(mapped, |it| &it.emits).annotate(&mut plan.conf);
        Ok(planned)
    }

    /// States the job in the settings of Hadoop's new API, as the planner wants it.
    fn name_operators(&mut self) {
        let (job, conf) = (self.job, &mut self.conf);
        conf.set("mapred.mapper.new-api", true);
        conf.set("mapred.reducer.new-api", true);
        conf.set("mapreduce.map.output.key.class", &job.mapped.key.class);
        conf.set("mapreduce.map.output.value.class", &job.mapped.value.class);
        conf.set("mapreduce.job.map.class", job.operator("map"));
        if job.combiner.is_some() {
            conf.set("mapreduce.job.combine.class", job.operator("combine"));
        }
        match job.reducer {
            Some(_) => conf.set("mapreduce.job.reduce.class", job.operator("reduce")),
            None => conf.set(REDUCERS, 0),
        }
    }

    /// The splits of all inputs, largest first.
    fn splits(&mut self, file_systems: &FileSystems) -> Result<Vec<job::Split>> {
        let Job { name, inputs, .. } = self.job;
        let reads_files = |origin: &Origin| matches!(origin, Origin::Files(_));
        let (wanted, given) =
            (inputs.iter().filter(|input| reads_files(&input.origin)).count(), self.inputs.len());
        ensure!(!inputs.is_empty(), "the job {name:?} has no mapper");
        ensure!(
            wanted == given,
            "the job {name:?} has {wanted} inputs of files, but was given {given}"
        );
        let (settings, mut lists) = (Settings(self.conf.clone()), self.inputs.iter());
        let mut splits = Vec::new();
        for (number, input) in (0..).zip(inputs) {
            let list = reads_files(&input.origin).then(|| lists.next()).flatten();
            let texts = list.map(|list| planner::split_paths(list)).unwrap_or_default();
            let paths = texts.iter().map(|text| planner::reachable(text, file_systems));
            let paths = paths.collect::<Result<Vec<_>, _>>()?;
            if !paths.is_empty() {
                planner::add_inputs(&mut self.conf, &paths);
            }
            splits.extend(input.origin.plan(
                number,
                &paths,
                &input.takes,
                &settings,
                file_systems,
            )?);
        }
        splits.sort_by_key(|split| Reverse(split.len()));
        for (number, split) in (0..).zip(&mut splits) {
            if let job::SplitSource::Custom(split) = &mut split.source {
                split.number = number;
            }
        }
        Ok(splits)
    }
}

/// A job that has succeeded.
#[derive(Clone, Debug)]
pub struct Finished(Counters);

impl Finished {
    /// A counter's total, or 0 if nothing was counted. Hadoop's own go by the names that the log
    /// shows, such as `Map-Reduce Framework` and `Map input records`.
    pub fn counter(&self, group: &str, name: &str) -> i64 {
        let groups =
            self.0.groups().iter().filter(|known| known.name.trim_end() == group.trim_end());
        let mut counters = groups.flat_map(|group| &group.counters);
        counters.find(|(known, _)| known.trim_end() == name.trim_end()).map_or(0, |found| found.1)
    }
}
