//! An example's job, in the terms of Hadoop's `Job` class.

use crate::conf::{self, Conf};
use crate::format::RecordTypes;
use crate::fs::FileSystems;
use crate::job::Job;
use crate::planner;
use crate::task::Registry;

/// Describes a job. Operators are named as in the registry, and formats by their classes under
/// `org.apache.hadoop.mapreduce`. What is left unsaid is text, or the identity.
#[derive(Clone, Debug)]
#[must_use]
pub struct JobBuilder {
    conf: Conf,
    inputs: Vec<String>,
    output: Option<String>,
}

impl JobBuilder {
    pub fn new(name: &str, conf: Conf) -> JobBuilder {
        JobBuilder { conf, inputs: Vec::new(), output: None }
            .set("mapreduce.job.name", name)
            .set("mapred.mapper.new-api", true)
            .set("mapred.reducer.new-api", true)
    }

    pub fn set(mut self, key: &str, value: impl ToString) -> JobBuilder {
        self.conf.set(key, value);
        self
    }

    /// Adds files, directories or globs to read.
    pub fn inputs(mut self, paths: impl IntoIterator<Item: ToString>) -> JobBuilder {
        self.inputs.extend(paths.into_iter().map(|path| path.to_string()));
        self
    }

    /// The directory to create.
    pub fn output(self, path: impl ToString) -> JobBuilder {
        JobBuilder { output: Some(path.to_string()), ..self }
    }

    pub fn input_format(self, class: &str) -> JobBuilder {
        self.set("mapreduce.job.inputformat.class", class)
    }

    pub fn output_format(self, class: &str) -> JobBuilder {
        self.set("mapreduce.job.outputformat.class", class)
    }

    pub fn mapper(self, name: &str) -> JobBuilder {
        self.set("mapreduce.job.map.class", name)
    }

    pub fn combiner(self, name: &str) -> JobBuilder {
        self.set("mapreduce.job.combine.class", name)
    }

    pub fn reducer(self, name: &str) -> JobBuilder {
        self.set("mapreduce.job.reduce.class", name)
    }

    /// With 0, the mappers write the job's output.
    pub fn reducers(self, count: u32) -> JobBuilder {
        self.set("mapreduce.job.reduces", count)
    }

    /// The classes of the job's output, and of the mapper's unless its own settings name others.
    pub fn output_types(self, types: &RecordTypes) -> JobBuilder {
        self.set("mapreduce.job.output.key.class", &types.key)
            .set("mapreduce.job.output.value.class", &types.value)
    }

    /// Checks the job and cuts its input into splits. Nothing is written.
    pub fn plan(mut self, registry: &Registry) -> Result<Job, planner::Error> {
        let file_systems = FileSystems::new(&self.conf, &conf::user_name());
        let inputs = self.inputs.iter().map(|path| file_systems.qualify(path));
        planner::add_inputs(&mut self.conf, &inputs.collect::<Result<Vec<_>, _>>()?);
        if let Some(path) = &self.output {
            planner::set_output(&mut self.conf, &file_systems.qualify(path)?);
        }
        planner::plan(&self.conf, registry, &file_systems)
    }
}
