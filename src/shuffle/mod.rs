//! Getting each map's sorted runs to the reducers.
//!
//! In a local job the runs never leave the process. On YARN a map leaves them where the
//! NodeManager's own ShuffleHandler serves them, so they outlive the map's worker; a reducer reads
//! those of its own node in place and fetches the rest.

mod fetch;
mod handler;
mod index;
mod log;
#[cfg(test)]
mod tests;
mod tls;
mod trust;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use serde::{Deserialize, Serialize};

pub use fetch::{FetchObserver, Fetched};
pub use handler::service_data;
pub use index::entries as index_entries;
pub use log::CompletionLog;
pub use trust::Trust;

use crate::conf::Conf;
use crate::job::{AttemptId, Failure, FailureKind, JobId, TaskKind};
use crate::sort::{self, Budget, Run, StoreWriter};

/// A NodeManager, as one of its containers sees it.
#[derive(Clone, Debug)]
pub struct Node {
    pub host: String,
    /// Its NodeId, since one host can run several.
    pub id: String,
    pub shuffle_port: u16,
    /// The application's directory on each good disk.
    pub local_dirs: Vec<PathBuf>,
}

/// Where to find what a map attempt published. Its size does not grow with the reducers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapOutput {
    pub attempt: AttemptId,
    /// `None` in a local job.
    served: Option<Served>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Served {
    node_id: String,
    /// The ShuffleHandler's host and port.
    address: (String, u16),
    /// Each run's directory, whose name is the run's id to the ShuffleHandler.
    runs: Vec<PathBuf>,
    filled: Partitions,
}

/// The partitions that may have records. Those 256 apart share a bit. Maps of small files fill few,
/// and to ask for an empty segment costs as much as to ask for a small one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Partitions([u8; 32]);

impl Partitions {
    fn insert(&mut self, partition: u32) {
        self.0[partition as usize / 8 % 32] |= 1 << (partition % 8);
    }

    fn may_hold(&self, partition: u32) -> bool {
        self.0[partition as usize / 8 % 32] & 1 << (partition % 8) != 0
    }
}

/// One process's end of a job's shuffle.
pub struct Shuffle {
    /// Runs go under each of these in turn.
    dirs: Vec<PathBuf>,
    run_cache: Budget,
    transport: Transport,
    reducers_run_once: bool,
}

enum Transport {
    InProcess(RwLock<HashMap<AttemptId, Arc<[Run]>>>),
    Handler(Node, handler::Client),
}

impl Shuffle {
    /// Keeps runs in memory up to `run_cache` bytes, and the rest under `dirs`.
    pub fn local(dirs: Vec<PathBuf>, run_cache: usize) -> Shuffle {
        let transport = Transport::InProcess(RwLock::default());
        Shuffle { dirs, run_cache: Budget::new(run_cache), transport, reducers_run_once: false }
    }

    /// `secret` is the one that the job's containers were started with: see [`service_data`].
    /// With `trust`, handlers are reached over TLS.
    pub fn yarn(
        node: Node,
        secret: Vec<u8>,
        trust: Option<Trust>,
        conf: &Conf,
        run_cache: usize,
    ) -> Result<Shuffle, Failure> {
        if node.local_dirs.is_empty() {
            return Err(Failure::node(format!("the NodeManager {} has no good disk", node.id)));
        }
        Ok(Shuffle {
            dirs: node.local_dirs.iter().map(|dir| dir.join("output")).collect(),
            run_cache: Budget::new(run_cache),
            transport: Transport::Handler(node, handler::Client::new(secret, trust, conf)?),
            reducers_run_once: false,
        })
    }

    /// If no reducer can get a second attempt, runs in memory are freed as they are merged.
    pub fn reducers_run_once(self, reducers_run_once: bool) -> Shuffle {
        Shuffle { reducers_run_once, ..self }
    }

    pub fn is_in_process(&self) -> bool {
        matches!(self.transport, Transport::InProcess(_))
    }

    /// Room for the attempt's run of this number, which will take about `expected_bytes`.
    pub fn create_store(
        &self,
        attempt: AttemptId,
        number: u32,
        expected_bytes: usize,
    ) -> StoreWriter {
        // The ShuffleHandler caches indexes by this name, across jobs, so it must never repeat.
        let name = format!("{attempt}_{number}");
        // A retry starts on another disk, in case one is full.
        let dir = self.dir(attempt.task.index as usize + attempt.number as usize + number as usize);
        match (&self.transport, attempt.task.kind) {
            (Transport::Handler(..), TaskKind::Map) => {
                StoreWriter::new(dir.join(name).join(index::DATA_FILE), None)
            }
            _ => StoreWriter::new(dir.join(name), self.run_cache.try_reserve(expected_bytes)),
        }
    }

    fn dir(&self, turn: usize) -> &Path {
        &self.dirs[turn % self.dirs.len()]
    }

    /// Makes a map's runs, each from [`create_store`](Self::create_store), available to reducers.
    pub fn publish(
        &self,
        attempt: AttemptId,
        mut runs: Vec<Run>,
        reducers: u32,
    ) -> Result<MapOutput, Failure> {
        // A combiner may have emitted nothing.
        runs.retain(|run| run.records() > 0);
        let served = match &self.transport {
            Transport::InProcess(published) => {
                published
                    .write()
                    .unwrap_or_else(PoisonError::into_inner)
                    .insert(attempt, runs.into());
                None
            }
            Transport::Handler(node, _) => {
                let dirs = runs.iter().map(|run| index::write(run, reducers));
                let dirs = dirs.collect::<Result<_, _>>()?;
                runs.iter().for_each(|run| run.store().keep());
                let address = (node.host.clone(), node.shuffle_port);
                let mut filled = Partitions::default();
                runs.iter().flat_map(Run::partitions).for_each(|it| filled.insert(it));
                Some(Served { node_id: node.id.clone(), address, runs: dirs, filled })
            }
        };
        Ok(MapOutput { attempt, served })
    }
}

/// A map attempt as the origin of a segment.
fn origin(attempt: AttemptId) -> Option<u64> {
    Some(u64::from(attempt.task.index) << 32 | u64::from(attempt.number))
}

/// The failure for an error in merging: the map's, if a segment that it published is unreadable.
#[cold]
pub fn blame(job: JobId, error: sort::Error) -> Failure {
    match error {
        sort::Error::Read { origin: Some(origin), .. } => {
            lost(job.task(TaskKind::Map, (origin >> 32) as u32).attempt(origin as u32), error)
        }
        _ => error.into(),
    }
}

fn lost(map: AttemptId, cause: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::MapOutputLost(map), format!("the output of {map} is lost: {cause}"))
}
