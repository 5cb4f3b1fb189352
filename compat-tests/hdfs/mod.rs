//! The file systems and `stampede fs`, against the real daemons and Hadoop's own client.

mod conformance;
mod erasure;
mod faults;
mod interop;
mod relay;
mod shell;
mod yarn_client;

use std::sync::Arc;

use stampede::conf::{self, Conf};
use stampede::fs::{CreateOptions, ErrorKind, FileSystem, FileSystems, Path};

pub use self::relay::Relay;
use crate::harness::{Case, Cluster};

/// A case's data directory, reached through our own client.
pub struct Store<'c> {
    pub case: Case<'c>,
    pub fs: Arc<dyn FileSystem>,
    pub dir: Path,
}

impl<'c> Store<'c> {
    fn local() -> Self {
        Self::new(Case::local(), &Conf::default())
    }

    pub fn hdfs() -> Self {
        Self::on(Cluster::shared(), &[])
    }

    pub fn on(cluster: &'c Cluster, settings: &[(&str, &str)]) -> Self {
        let mut conf = Conf::load(Some(&cluster.conf_dir())).unwrap();
        settings.iter().for_each(|(key, value)| conf.set(key, value));
        Self::new(Case::on(cluster), &conf)
    }

    fn new(case: Case<'c>, conf: &Conf) -> Self {
        let file_systems = FileSystems::new(conf, &conf::user_name());
        let dir = file_systems.qualify(&case.data()).unwrap();
        let fs = file_systems.get(&dir).unwrap();
        fs.mkdirs(&dir).unwrap();
        Self { case, fs, dir }
    }

    fn path(&self, name: &str) -> Path {
        self.dir.join(name)
    }

    fn put(&self, name: &str, content: &[u8]) -> Path {
        self.fs.write(&self.path(name), content, &CreateOptions::default()).unwrap();
        self.path(name)
    }

    /// Asserts that `hdfs fsck` finds `name` healthy and closed, and returns its report.
    fn fsck(&self, name: &str) -> String {
        let report = self.case.tool("hdfs", format!("fsck {{data}}/{name} -files -blocks -racks"));
        let report = report.ok().text();
        assert!(report.contains("is HEALTHY") && report.contains(" block(s):"), "{report}");
        report
    }
}

fn blocks(replication: u16, block_size: u64) -> CreateOptions {
    CreateOptions {
        replication: Some(replication),
        block_size: Some(block_size),
        ..Default::default()
    }
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

#[track_caller]
fn kind<T>(result: stampede::fs::Result<T>) -> ErrorKind {
    result.err().expect("the call should fail").kind()
}
