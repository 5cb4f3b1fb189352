//! A job's description to a plan, or to the reason why there is none.
//!
//! Every front door first states its job as Hadoop's own settings, as [`streaming`] does for a
//! command line. [`plan`] then makes the one preflight, which reads but never writes.

mod classes;
mod error;
mod framework;
pub mod java;
mod packing;
mod partitioner;
mod paths;
pub mod security;
pub mod settings;
mod side_files;
pub mod streaming;

pub use error::Error;
pub use framework::Framework;
pub use paths::{add_inputs, reachable, set_output, split_paths};

use classes::Classes;

use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::fs::{FileSystems, Path};
use crate::job::{
    Api, InputFormat, Job, MAX_REDUCERS, Output, OutputFormat, Plan, ReducePhase, SideFile, Split,
};
use crate::sort::KeyOrder;
use crate::task::Registry;
use crate::{input, output};

const MAPS: &str = "mapreduce.job.maps";
const REDUCERS: &str = "mapreduce.job.reduces";

/// Checks the job that `conf` describes, and cuts its input into splits.
pub fn plan(conf: &Conf, registry: &Registry, file_systems: &FileSystems) -> Result<Job, Error> {
    plan_job(conf, registry, file_systems, None, OutputCheck::Due)
}

/// As [`plan`], for a job that has cut its own splits, and whose mapper reads them itself.
pub fn plan_with_splits(
    conf: &Conf,
    registry: &Registry,
    file_systems: &FileSystems,
    splits: Vec<Split>,
) -> Result<Job, Error> {
    plan_job(conf, registry, file_systems, Some(splits), OutputCheck::Due)
}

/// Whether a Java driver has seen to it that the output is free. It may have written there since.
#[derive(PartialEq)]
enum OutputCheck {
    Due,
    Done,
}

fn plan_job(
    conf: &Conf,
    registry: &Registry,
    file_systems: &FileSystems,
    own_splits: Option<Vec<Split>>,
    output_check: OutputCheck,
) -> Result<Job, Error> {
    let framework = Framework::of(conf)?;
    // Splits are cut by the client, with its own view of the settings.
    let mut client = conf.clone();
    if framework == Framework::Local {
        client.set(MAPS, 1);
    }
    let mut conf = submitted(conf, framework)?;

    let reducers = reducers(&conf)?;
    let classes = Classes::of(&conf, reducers)?;
    let mapper = classes.mapper(registry)?;
    let input =
        if own_splits.is_some() { InputFormat::Unread } else { classes.input_format(&client)? };
    let inputs = match input {
        InputFormat::Generated { .. } | InputFormat::Unread => Vec::new(),
        _ => paths::inputs(&client, file_systems)?,
    };
    let output = classes.output(paths::output(&conf, file_systems)?)?;
    output::check(&output, &conf)?;
    let side_files = side_files::side_files(&conf, file_systems)?;
    security::check(&conf, framework, reducers > 0, &side_files, file_systems)?;
    let reduce = (reducers > 0)
        .then(|| reduce_phase(&classes, reducers, &side_files, registry, file_systems))
        .transpose()?;

    if output_check == OutputCheck::Due {
        check_output_is_free(&output, file_systems)?;
    }
    let splits = match own_splits {
        Some(splits) => splits,
        None => input::plan_splits(input, classes.api, &inputs, &client, file_systems)?,
    };
    check_map_count(splits.len(), &conf)?;
    if mapper.starts_with(classes::HADOOP) {
        check_input_types(input, &splits, &conf, file_systems)?;
    }

    describe_run(&mut conf, framework, &splits, file_systems);
    conf.set_if_unset("mapreduce.job.working.dir", file_systems.qualify(".")?);
    let name = conf.get_or("mapreduce.job.name", "stampede").into_owned();
    let plan = Plan { name, conf, input, mapper, reduce, output, side_files, java: None };
    Ok(Job { splits: packing::pack(&plan, framework, splits), plan })
}

/// The settings that a job's tasks get, unless one of them is refused.
pub fn submitted(conf: &Conf, framework: Framework) -> Result<Conf, Error> {
    let conf = conf.as_submitted();
    conf.check_expansions()?;
    settings::check(&conf, framework)?;
    Ok(conf)
}

/// Adds the settings that say where a job runs, on how many splits, and for whom.
pub fn describe_run(conf: &mut Conf, on: Framework, splits: &[Split], file_systems: &FileSystems) {
    conf.set("mapreduce.framework.name", on.name());
    conf.set(MAPS, splits.len());
    conf.set("mapreduce.job.user.name", file_systems.user());
}

fn reducers(conf: &Conf) -> Result<u32, Error> {
    match conf.get_int(REDUCERS, 1)? {
        reducers @ ..=MAX_REDUCERS => Ok(reducers),
        _ => Err(Error::lacking(format_args!("more than {MAX_REDUCERS} reducers"))),
    }
}

fn reduce_phase(
    classes: &Classes,
    reducers: u32,
    side_files: &[SideFile],
    registry: &Registry,
    file_systems: &FileSystems,
) -> Result<ReducePhase, Error> {
    let conf = classes.conf;
    let types = classes.map_output_types()?;
    let order_of = |class: Option<&str>| {
        KeyOrder::for_job(class, &types.key, conf).map_err(Error::Unsupported)
    };
    let order = order_of(conf.get_trimmed("mapreduce.job.output.key.comparator.class").as_deref())?;
    let group_class = conf.get_trimmed("mapreduce.job.output.group.comparator.class");
    let named_grouping = group_class.as_deref().map(|class| order_of(Some(class))).transpose()?;
    let grouping = match classes.api {
        // The old API compares objects, for which every comparator that we know uses `compareTo`.
        Api::Old => order_of(None)?,
        Api::New => named_grouping.unwrap_or_else(|| order.clone()),
    };
    let class = classes.partitioner();
    let partitioner = partitioner::plan(
        class.as_deref(),
        &types.key,
        &order,
        reducers,
        conf,
        side_files,
        file_systems,
    )
    .map_err(Error::of_task)?
    .ok_or_else(|| Error::lacking(format_args!("the partitioner {}", class.unwrap_or_default())))?;
    Ok(ReducePhase {
        reducers,
        types,
        partitioner,
        order,
        grouping,
        combiner: classes.combiner(registry)?,
        reducer: classes.reducer(registry)?,
        compress: conf.get_bool("mapreduce.map.output.compress", false),
    })
}

fn check_output_is_free(output: &Output, file_systems: &FileSystems) -> Result<(), Error> {
    let is_empty_dir = |dir: &Path| {
        let entries = file_systems.get(dir).and_then(|file_system| file_system.list(dir));
        entries.is_ok_and(|entries| entries.is_empty())
    };
    match output.format {
        OutputFormat::Tera if is_empty_dir(&output.dir) => Ok(()),
        _ => output::check_absent(&output.dir, file_systems)
            .map_err(|failure| Error::Launch(failure.message)),
    }
}

fn check_map_count(maps: usize, conf: &Conf) -> Result<(), Error> {
    match usize::try_from(conf.get_int("mapreduce.job.max.map", -1i64)?) {
        Ok(limit) if maps > limit => Err(Error::Invalid(format!(
            "the job has {maps} maps, and mapreduce.job.max.map allows {limit}"
        ))),
        _ => Ok(()),
    }
}

/// Hadoop's own mappers turn records into text or objects, which needs the classes' code.
fn check_input_types(
    format: InputFormat,
    splits: &[Split],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<(), Error> {
    let types = input::record_types(format, splits, conf, file_systems).map_err(Error::of_task)?;
    types.iter().try_for_each(check_types)
}

/// Refuses a class whose text, hash and order only Java knows.
pub fn check_types(types: &RecordTypes) -> Result<(), Error> {
    match [&types.key, &types.value].into_iter().find(|class| !WritableType::is_standard(class)) {
        Some(class) => Err(Error::lacking(format_args!("the Writable {}", class.class_name()))),
        None => Ok(()),
    }
}
