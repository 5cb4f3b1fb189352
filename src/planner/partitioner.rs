//! Hadoop's partitioner classes, as data for a plan.

use crate::conf::Conf;
use crate::format::{WritableType, sequence};
use crate::fs::{FileSystems, Path};
use crate::job::{Failure, Partitioner, SideFile};
use crate::sort::{KeyFields, KeyOrder};

/// The partitioner that stands for a Hadoop class, or `None` if there is none.
pub(super) fn plan(
    class: Option<&str>,
    key: &WritableType,
    order: &KeyOrder,
    reducers: u32,
    conf: &Conf,
    side_files: &[SideFile],
    file_systems: &FileSystems,
) -> Result<Option<Partitioner>, Failure> {
    let packages = ["org.apache.hadoop.mapred.lib.", "org.apache.hadoop.mapreduce.lib.partition."];
    let name = class.map_or(Some("HashPartitioner"), |class| {
        packages.iter().find_map(|package| class.strip_prefix(package))
    });
    Ok(Some(match name {
        Some("HashPartitioner") => Partitioner::Hash,
        // With one reducer Hadoop never reads the partitioner's settings.
        Some("KeyFieldBasedPartitioner" | "TotalOrderPartitioner") if reducers == 1 => {
            Partitioner::Hash
        }
        Some("KeyFieldBasedPartitioner") => plan_key_fields(conf)?,
        Some("TotalOrderPartitioner") => {
            let file = partition_file(conf, side_files, file_systems)?;
            plan_ranges(&file, key, order, reducers, file_systems)?
        }
        _ => return Ok(None),
    }))
}

fn plan_key_fields(conf: &Conf) -> Result<Partitioner, Failure> {
    const OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
    const FIELD_COUNT: &str = "num.key.fields.for.partition";
    let mut conf = conf.clone();
    if conf.get(FIELD_COUNT).is_some() {
        match conf.get_int(FIELD_COUNT, 0i32)? {
            ..=0 => conf.unset(OPTIONS),
            count => conf.set(OPTIONS, format!("-k1,{count}")),
        }
    }
    let fields = KeyFields::from_conf(OPTIONS, &conf).map_err(Failure::unsupported)?;
    Ok(fields.map_or(Partitioner::StringHash, Partitioner::KeyFields))
}

/// Under its default name the file is in the task's directory, where a side file may put it.
fn partition_file(
    conf: &Conf,
    side_files: &[SideFile],
    file_systems: &FileSystems,
) -> Result<Path, Failure> {
    const DEFAULT: &str = "_partition.lst";
    let name = conf.get_or("mapreduce.totalorderpartitioner.path", DEFAULT);
    let path = if name == DEFAULT { Path::local(DEFAULT) } else { file_systems.qualify(&name)? };
    let shipped = side_files.iter().find(|file| path.is_local() && file.link == name);
    Ok(shipped.map_or(path, |file| file.source.clone()))
}

fn plan_ranges(
    file: &Path,
    key: &WritableType,
    order: &KeyOrder,
    reducers: u32,
    file_systems: &FileSystems,
) -> Result<Partitioner, Failure> {
    let fault = |problem: &dyn std::fmt::Display| {
        Failure::bad_job(format!("the partition file {file}: {problem}"))
    };
    let input = file_systems.get(file)?.open(file).map_err(|error| fault(&error.cause()))?;
    let mut reader = sequence::Reader::new(input).map_err(|error| fault(&error))?;
    if reader.header().types.key != *key {
        let found = &reader.header().types.key;
        return Err(fault(&format_args!("its keys are {found}, and the mapper's are {key}")));
    }
    let (wanted, mut split_points) = (reducers as usize - 1, Vec::new());
    while split_points.len() <= wanted
        && let Some(batch) = reader.next_batch().map_err(|error| fault(&error))?
    {
        split_points.extend(batch.iter().map(|(key, _)| key.to_vec()));
    }
    if split_points.len() != wanted {
        return Err(fault(&format_args!("{reducers} reducers need exactly {wanted} keys in it")));
    }
    // Hadoop compares the keys as objects here, which ignores key field options.
    let order = if matches!(order, KeyOrder::Fields(_)) { KeyOrder::Bytes } else { order.clone() };
    if !order.normal_forms(&split_points).is_sorted_by(|a, b| a < b) {
        return Err(fault(&"its keys are not in strictly ascending order"));
    }
    Ok(Partitioner::Ranges { order, split_points })
}
