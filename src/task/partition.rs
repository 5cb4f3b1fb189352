//! Which reducer a key goes to.

use std::sync::Arc;

use crate::format::{WritableType, java};
use crate::job::{Failure, Partitioner, ReducePhase};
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
                let points = order.normal_forms(split_points);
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
