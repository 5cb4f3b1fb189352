//! The part of a plan that says how JVMs run a job's Java classes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::TaskKind;
use crate::fs::Path;

/// Text marked *shell* is for bash, which expands it on the node as a NodeManager's script would.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JavaPlan {
    /// Where the driver has put `job.xml`, the splits and the jars.
    pub staging: Path,
    pub sorter: Sorter,
    /// Whether the job's own class commits. If not, the engine renames what tasks have written.
    pub own_committer: bool,
    /// Whether one JVM may run several attempts.
    pub reuse: bool,
    /// The `java` command (shell).
    pub java: String,
    /// What a JVM loads once (shell).
    pub hadoop_class_path: String,
    /// What it loads anew for each attempt (shell).
    pub own_class_path: String,
    pub map: JvmOptions,
    pub reduce: JvmOptions,
    pub committer: JvmOptions,
    /// On YARN, the memory in which a slot sorts and merges.
    pub engine_mb: Option<u32>,
    /// Where the distributed cache is, if not in the working directory.
    pub cache_dir: Option<PathBuf>,
    /// System properties, which stay off command lines.
    pub properties: Vec<(String, String)>,
}

/// Who puts map output in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sorter {
    /// The engine, in an order that it knows.
    Engine,
    /// The engine, in an order that the user has declared and that reducers must check.
    Declared,
    /// Hadoop's own classes. The engine moves their segments without looking inside.
    Jvm,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JvmOptions {
    /// As Hadoop would give them (shell).
    pub text: String,
    /// A smaller heap than they ask for, which leaves the engine its memory.
    pub heap_mb: Option<u32>,
}

impl JavaPlan {
    /// The side file that is the job's jar, on YARN.
    pub const JOB_JAR: &str = ".stampede-job";

    pub fn options(&self, kind: TaskKind) -> &JvmOptions {
        match kind {
            TaskKind::Map => &self.map,
            TaskKind::Reduce => &self.reduce,
        }
    }
}
