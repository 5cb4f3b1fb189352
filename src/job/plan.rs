//! The plan: everything that a task needs to know besides its own split or partition.

use serde::{Deserialize, Serialize};

use super::{InputFormat, JavaPlan, Output, Split};
use crate::conf::Conf;
use crate::format::RecordTypes;
use crate::fs::Path;
use crate::sort::{self, KeyFields, KeyOrder};

/// The most reducers that a job may have.
pub const MAX_REDUCERS: u32 = sort::MAX_PARTITIONS;

/// A plan with its splits, largest first. Map `i` reads `splits[i]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub plan: Plan,
    pub splits: Vec<Split>,
}

/// Operators are named as in the task's registry, and read their own settings from `conf`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub conf: Conf,
    pub input: InputFormat,
    pub mapper: String,
    /// `None` for a map-only job.
    pub reduce: Option<ReducePhase>,
    pub output: Output,
    pub side_files: Vec<SideFile>,
    /// Set if JVMs run the job's classes, which also read, partition, group and write its records.
    pub java: Option<JavaPlan>,
}

/// What happens to map output on its way to the job's output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReducePhase {
    /// From 1 to [`MAX_REDUCERS`].
    pub reducers: u32,
    /// The classes that map output must have.
    pub types: RecordTypes,
    pub partitioner: Partitioner,
    pub order: KeyOrder,
    /// Adjacent keys that tie in this order are one group.
    pub grouping: KeyOrder,
    pub combiner: Option<String>,
    pub reducer: String,
    /// Whether map output is compressed. It is ours alone, so the codec is always LZ4.
    pub compress: bool,
}

/// Which reducer a key goes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Partitioner {
    /// By the key's `hashCode`.
    Hash,
    /// By the `hashCode` of the key as a Java string.
    StringHash,
    /// By a hash of some of the key's fields.
    KeyFields(KeyFields),
    /// By the number of these keys, which ascend in `order`, that are not above the key.
    Ranges { order: KeyOrder, split_points: Vec<Vec<u8>> },
}

/// A file, directory or archive that tasks find in their working directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideFile {
    pub source: Path,
    /// Its name in the working directory.
    pub link: String,
    /// Whether it is an archive to unpack.
    pub unpack: bool,
}

impl Plan {
    pub fn reducers(&self) -> u32 {
        self.reduce.as_ref().map_or(0, |reduce| reduce.reducers)
    }
}
