//! Which reducer a key goes to.

use std::sync::Arc;

use crate::conf::Conf;
use crate::format::{WritableType, java, sequence};
use crate::fs::{FileSystems, Path};
use crate::job::{Failure, Partitioner, ReducePhase, SideFile};
use crate::sort::{KeyFields, KeyOrder};

/// A job's own code, which is given a key and the number of reducers, and returns one below that.
pub type KeyPartitioner = Arc<dyn Fn(&[u8], u32) -> u32 + Send + Sync>;

/// A job's [`Partitioner`], made ready for one task.
pub(super) struct Partition {
    method: Method,
    reducers: u32,
    key_type: WritableType,
    scratch: Vec<u8>,
}

enum Method {
    Only,
    Own(KeyPartitioner),
    Hash,
    StringHash,
    KeyFields(KeyFields),
    /// The split points in normal form, with their first eight bytes, which settle most keys.
    Ranges {
        order: KeyOrder,
        points: Vec<Vec<u8>>,
        prefixes: Vec<u64>,
    },
}

impl Partition {
    pub fn new(reduce: &ReducePhase) -> Result<Partition, Failure> {
        let method = match &reduce.partitioner {
            _ if reduce.reducers <= 1 => Method::Only,
            Partitioner::Hash => Method::Hash,
            Partitioner::StringHash => Method::StringHash,
            Partitioner::KeyFields(fields) => Method::KeyFields(fields.clone()),
            Partitioner::Ranges { order, split_points } => {
                let points = normal_forms(order, split_points);
                if points.len() >= reduce.reducers as usize || !points.is_sorted() {
                    return Err(Failure::bad_job("the split points are too many, or out of order"));
                }
                let prefixes = points.iter().map(|point| prefix(point)).collect();
                Method::Ranges { order: order.clone(), points, prefixes }
            }
        };
        let key_type = reduce.types.key.clone();
        Ok(Partition { method, reducers: reduce.reducers, key_type, scratch: Vec::new() })
    }

    /// As in Hadoop, it is not asked if there is only one reducer.
    pub fn replace_with(&mut self, own: KeyPartitioner) {
        if self.reducers > 1 {
            self.method = Method::Own(own);
        }
    }

    #[inline]
    pub fn of(&mut self, key: &[u8]) -> u32 {
        let hash = match &self.method {
            Method::Only => return 0,
            Method::Own(partition) => return partition(key, self.reducers),
            Method::Hash => self.key_type.hash(key),
            Method::StringHash => string_hash(as_text(&self.key_type, key, &mut self.scratch)),
            Method::KeyFields(fields) => {
                fields.hash(as_text(&self.key_type, key, &mut self.scratch))
            }
            Method::Ranges { order, points, prefixes } => {
                let key = order.normalize(key, &mut self.scratch);
                let start = prefix(key);
                let below = prefixes.partition_point(|&point| point < start);
                if prefixes.get(below) != Some(&start) {
                    return below as u32;
                }
                return (below + points[below..].partition_point(|point| point[..] <= *key)) as u32;
            }
        };
        (hash & i32::MAX) as u32 % self.reducers
    }
}

fn normal_forms(order: &KeyOrder, keys: &[Vec<u8>]) -> Vec<Vec<u8>> {
    keys.iter().map(|key| order.normalize(key, &mut Vec::new()).to_vec()).collect()
}

#[inline]
fn prefix(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(&start) => u64::from_be_bytes(start),
        None => key.iter().rev().fold(0, |prefix, &byte| prefix >> 8 | u64::from(byte) << 56),
    }
}

/// The key's `toString()`. One that has none is hashed as far as it could be shown.
#[inline]
fn as_text<'a>(class: &WritableType, key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if matches!(class, WritableType::Text) && key.is_ascii() {
        return key;
    }
    scratch.clear();
    let _ = class.write_text(key, scratch);
    scratch
}

/// `String.hashCode`.
fn string_hash(text: &[u8]) -> i32 {
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    java::lossy_utf8(text).encode_utf16().fold(0, step)
}

/// The partitioner that stands for a Hadoop class, or `None` if there is none.
pub fn plan_partitioner(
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
    if !normal_forms(&order, &split_points).is_sorted_by(|a, b| a < b) {
        return Err(fault(&"its keys are not in strictly ascending order"));
    }
    Ok(Partitioner::Ranges { order, split_points })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::RecordTypes;

    #[test]
    fn a_keys_range_is_the_number_of_split_points_not_above_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random_key =
            || (0..rng.usize(..12)).map(|_| [0, 0, 0, 0xff][rng.usize(..4)]).collect::<Vec<u8>>();
        let mut points: Vec<_> = (0..200).map(|_| random_key()).collect();
        points.sort();
        let mut partition = Partition::new(&ReducePhase {
            reducers: 201,
            types: RecordTypes::TEXT,
            partitioner: Partitioner::Ranges {
                order: KeyOrder::Bytes,
                split_points: points.clone(),
            },
            order: KeyOrder::Bytes,
            grouping: KeyOrder::Bytes,
            combiner: None,
            reducer: String::new(),
            compress: false,
        })
        .unwrap();
        for key in (0..2000).map(|_| random_key()) {
            let expected = points.iter().filter(|&point| *point <= key).count();
            assert_eq!(partition.of(&key) as usize, expected, "{key:?}");
        }
    }
}
