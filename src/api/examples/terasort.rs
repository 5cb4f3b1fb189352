//! Sorts teragen's records into parts that follow one another.

use std::ops::ControlFlow;

use super::sampling::{partition_by_samples, visit_keys};
use super::{Driver, Error, TERA_INPUT, TERA_OUTPUT, usage};
use crate::format::{RecordTypes, WritableType};
use crate::fs::{CreateOptions, FileSystems};
use crate::job::{Failure, Job, Partitioner, ReducePhase};
use crate::operator::Identity;
use crate::task::{Emitter, ReduceInput, ReduceOperator, Registry, TaskContext};

const REDUCER: &str = "stampede.examples.TeraSortReducer";

pub fn register(registry: &mut Registry) {
    registry.add_reducer(REDUCER, |task| Ok(SortedWriter(task.clone())));
}

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let [input, output] = args else { return usage("terasort [-Dproperty=value] <in> <out>") };
    let replication = driver.conf.get_int("mapreduce.terasort.output.replication", 1u16)?;
    let is_simple = driver.conf.get_bool("mapreduce.terasort.simplepartitioner", false);
    let job = (driver.job("TeraSort").inputs([input]).output(output))
        .input_format(TERA_INPUT)
        .output_format(TERA_OUTPUT)
        .output_types(&RecordTypes::TEXT)
        .set("dfs.replication", replication);
    let mut job = if is_simple { job } else { job.reducer(REDUCER) }.plan(&driver.registry)?;
    match &mut job.plan.reduce {
        Some(reduce) if is_simple => partition_by_prefix(reduce),
        _ => {
            let samples = sample(&job, &driver.file_systems())?;
            partition_by_samples(&mut job, samples)?;
        }
    }
    driver.run_planned(job)
}

/// The first keys of evenly spaced splits, which are read at the same time.
fn sample(job: &Job, file_systems: &FileSystems) -> Result<Vec<Vec<u8>>, Failure> {
    let conf = &job.plan.conf;
    let sampled = conf.get_int("mapreduce.terasort.num.partitions", 10usize)?.min(job.splits.len());
    if sampled == 0 {
        return Ok(Vec::new());
    }
    let keys_each = conf.get_int("mapreduce.terasort.partitions.sample", 100_000usize)? / sampled;
    let first_keys = |split| {
        let mut keys = Vec::new();
        let read = visit_keys(&job.plan, split, file_systems, |key| {
            keys.push(key.to_vec());
            if keys.len() < keys_each { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        read.map(|()| keys)
    };
    let splits: Vec<_> =
        job.splits.iter().step_by(job.splits.len() / sampled).take(sampled).collect();
    Ok(crate::fs::in_parallel(&splits, |split| first_keys(split))?.concat())
}

/// Gives each reducer an equal range of the keys' first three bytes.
fn partition_by_prefix(reduce: &mut ReducePhase) {
    const PREFIXES: u32 = 1 << 24;
    let step = (PREFIXES as f32 / reduce.reducers as f32).ceil() as usize;
    let starts = (0..PREFIXES).step_by(step).take(reduce.reducers as usize).skip(1);
    let split_points = starts.map(|prefix| prefix.to_be_bytes()[1..].to_vec()).collect();
    reduce.partitioner = Partitioner::Ranges { order: reduce.order.clone(), split_points };
}

/// The identity, which in the first reducer also commits the split points as `_partition.lst`.
struct SortedWriter(TaskContext);

impl ReduceOperator for SortedWriter {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        input.clone()
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        let task = &self.0;
        let partitioner = task.plan().reduce.as_ref().map(|reduce| &reduce.partitioner);
        if let (0, Some(Partitioner::Ranges { split_points, .. })) =
            (task.attempt.task.index, partitioner)
        {
            let mut list = Vec::new();
            split_points.iter().for_each(|key| WritableType::Text.serialize(key, &mut list));
            let file = task.output_dir().join("_partition.lst");
            task.job.file_systems.get(&file)?.write(&file, &list, &CreateOptions::default())?;
        }
        ReduceOperator::run(&mut Identity, input, out)
    }
}
