//! A conversion as a job with only maps, each of which writes one part.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::annotation::Schema;
use super::input::{self, Inputs};
use super::{Conversion, Format, Observer, Session, Source, Target};
use crate::conf::Conf;
use crate::format::RecordTypes;
use crate::fs::{self, BlockLocation, CreateOptions, FileStatus};
use crate::input::RecordReader;
use crate::job::{
    Api, Counter, Failure, FileRange, InputFormat, Job, Output, OutputFormat, Plan, Split,
    SplitSource,
};
use crate::planner::{self, Framework};
use crate::task::{Emitter, MapOperator, Registry, Reporter, TaskContext};

const MAPPER: &str = "stampede.seq.Convert";
/// Holds [`Orders`] as hex of JSON, in which no `${` can be taken for a variable.
const ORDERS: &str = "stampede.seq.orders";
const MAX_SPLIT_BYTES: &str = "mapreduce.input.fileinputformat.split.maxsize";

#[derive(Serialize, Deserialize)]
struct Orders {
    conversion: Conversion,
    /// That of the first source, so that all parts agree.
    schema: Schema,
}

/// Adds the mapper that a conversion's plan names.
pub fn register(registry: &mut Registry) {
    registry.add_mapper(MAPPER, |task| Ok(Convert(task.clone())));
}

/// Plans to convert `sources` into a directory of parts, which are numbered in the order of the
/// input. The job is local if any of its files is.
pub fn plan(
    conversion: &Conversion,
    sources: Vec<Source>,
    target: &Target,
    conf: &Conf,
    session: &Session,
) -> Result<Job> {
    let Target::Path(dir) = target else { bail!("a job needs a directory to write") };
    if conversion.options.input.from == Some(Format::Files) {
        bail!("files are packed into one output, so name it without a final /");
    }
    let splits = splits(conversion, &sources, conf, session)?;
    let is_local = dir.is_local() || sources.iter().any(|it| it.path.iter().any(|p| p.is_local()));
    let framework = if is_local { Framework::Local } else { Framework::of(conf)? };
    let schema = conversion.schema(&Inputs::open(sources, &conversion.options, session)?);
    conversion.output(&schema, "")?;

    let mut conf = planner::submitted(conf, framework)?;
    planner::security::check(&conf, framework, false, &[], &session.file_systems)?;
    let orders = Orders { conversion: conversion.clone(), schema };
    conf.set(ORDERS, hex::encode(serde_json::to_vec(&orders)?));
    conf.set("mapreduce.job.reduces", 0);
    planner::describe_run(&mut conf, framework, &splits, &session.file_systems);
    let plan = Plan {
        name: conf.get_or("mapreduce.job.name", "stampede seq convert").into_owned(),
        conf,
        input: InputFormat::Unread,
        mapper: MAPPER.to_owned(),
        reduce: None,
        output: Output { dir: dir.clone(), format: OutputFormat::Null, api: Api::New, lazy: false },
        side_files: Vec::new(),
        java: None,
    };
    Ok(Job { plan, splits })
}

/// Cuts SequenceFiles at their blocks, and joins consecutive small files up to that size.
fn splits(
    conversion: &Conversion,
    sources: &[Source],
    conf: &Conf,
    session: &Session,
) -> Result<Vec<Split>> {
    let locate = |source: &Source| -> Result<(FileStatus, Vec<BlockLocation>)> {
        let path = source.path.as_ref().filter(|_| source.len.is_some());
        let path = path.with_context(|| format!("a job cannot read a pipe: {}", source.name))?;
        let file_system = session.file_systems.get(path)?;
        let status = file_system.status(path)?;
        Ok((status.clone(), file_system.block_locations(&status)?))
    };
    let max_bytes = conf.get_int(MAX_SPLIT_BYTES, u64::MAX)?.max(1);
    let mut splits: Vec<Split> = Vec::new();
    for (source, (status, blocks)) in sources.iter().zip(fs::in_parallel(sources, locate)?) {
        let full = status.block_size.clamp(1, max_bytes);
        let is_splittable = input::format_of(source, &conversion.options) == Format::Seq;
        let step = if is_splittable { full } else { u64::MAX };
        for start in (0..status.len.max(1)).step_by(step as usize) {
            let len = step.min(status.len - start);
            let range = FileRange { path: status.path.clone(), start, len };
            match splits.last_mut() {
                Some(last) if last.len() + len <= full => {
                    if let SplitSource::Files(ranges) = &mut last.source {
                        ranges.push(range);
                    }
                }
                _ => {
                    let block = blocks.iter().rfind(|block| block.offset <= start);
                    let (hosts, mut racks) =
                        block.map(|it| (it.hosts.clone(), it.racks.clone())).unwrap_or_default();
                    racks.sort();
                    racks.dedup();
                    splits.push(Split { source: SplitSource::Files(vec![range]), hosts, racks });
                }
            }
        }
    }
    Ok(splits)
}

struct Convert(TaskContext);

impl MapOperator for Convert {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        input.clone()
    }

    fn run(&mut self, _: &mut dyn RecordReader, _: &mut Emitter) -> Result<(), Failure> {
        self.convert().map_err(|error| match error.downcast_ref::<fs::Error>() {
            _ if self.0.reporter.is_killed() => Failure::killed(),
            Some(error) => error.clone().into(),
            None => Failure::bad_input(format_args!("{error:#}")),
        })
    }
}

impl Convert {
    fn convert(&self) -> Result<()> {
        let task = &self.0;
        let orders = hex::decode(&*task.plan().conf.get_or(ORDERS, ""))?;
        let Orders { conversion, schema } = serde_json::from_slice(&orders)?;
        let split = task.split.as_ref().context("a conversion has only maps")?;
        let progress =
            Progress { reporter: task.reporter.clone(), read: AtomicU64::new(0), len: split.len() };
        let file_systems = task.job.file_systems.clone();
        let session = Session { file_systems, observer: Arc::new(progress), threads: 1 };

        let sources = split.files().iter().map(Source::of_split).collect();
        let mut inputs = Inputs::open(sources, &conversion.options, &session)?;
        if conversion.records_classes() {
            inputs.require(schema.types.clone());
        }
        let codec = conversion.options.codec.and_then(|choice| choice.0);
        let codec_suffix = codec.filter(|_| conversion.to.is_lines()).map_or("", |it| it.suffix());
        let name = format!(
            "part-m-{:05}{}{codec_suffix}",
            task.attempt.task.index,
            conversion.to.suffix()
        );
        let (output, path) = (conversion.output(&schema, &name)?, task.output_dir().join(&name));
        let mut file = session.file_systems.get(&path)?.create(&path, &CreateOptions::default())?;
        let summary = conversion.write(inputs, &*output, &mut file, &session)?;
        file.close()?;

        task.reporter.count(Counter::MapInputRecords, summary.records);
        task.reporter.count(Counter::MapOutputRecords, summary.records);
        for note in summary.notes {
            tracing::warn!(target: MAPPER, "{name}: {note}");
        }
        Ok(())
    }
}

struct Progress {
    reporter: Arc<Reporter>,
    read: AtomicU64,
    len: u64,
}

impl Observer for Progress {
    fn advance(&self, bytes: u64) {
        let read = self.read.fetch_add(bytes, Relaxed) + bytes;
        self.reporter.set_progress((read as f32 / self.len.max(1) as f32).min(1.0));
        // A kill is noticed through `is_cancelled`.
        let _ = self.reporter.tick();
    }

    fn is_cancelled(&self) -> bool {
        self.reporter.is_killed()
    }
}
