//! The files through which a job reaches the cluster.
//!
//! ```text
//! <staging>/<user>/.staging/          private to the user, and shared with Hadoop's own jobs
//!     stampede/                       see the binary cache
//!     <job id>/job                    the plan and the splits
//!     <job id>/files/<n>/<name>       side files
//!     <job id>/trust                  the ShuffleHandlers' certificates, if they use TLS
//!     <job id>/journal/               see the journal
//! ```

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::channel::encode;
use crate::conf::Conf;
use crate::fs::{self, CreateOptions, FileSystem, FileSystems, Path};
use crate::job::{Failure, FailureKind, Job, Plan, SideFile};
use crate::planner::security::staging_area;
use crate::runtime::side_files;
use crate::shuffle::Trust;
use crate::yarn::{LocalResource, ResourceKind, Visibility};

pub(super) const JOB_FILE: &str = "job";
const TRUST_FILE: &str = "trust";

/// All that an ApplicationMaster starts from.
#[derive(Serialize, Deserialize)]
pub(super) struct StagedJob {
    pub job: Job,
    /// Each host with its rack. Under Kerberos only the client may ask for them.
    pub nodes: Vec<(String, String)>,
    pub binary: LocalResource,
    /// In the order of the plan's.
    pub side_files: Vec<LocalResource>,
    /// Whether the ApplicationMaster runs the tasks itself.
    pub uber: bool,
    /// Whether a client waits for the report.
    pub watched: bool,
}

/// A job's staging directory.
#[derive(Clone)]
pub(super) struct Staging {
    pub fs: Arc<dyn FileSystem>,
    pub dir: Path,
}

/// Creates the user's staging area if need be, and makes sure that nobody else controls it.
pub(super) fn user_area(conf: &Conf, file_systems: &FileSystems) -> Result<Path, Failure> {
    const KEY: &str = "yarn.app.mapreduce.am.staging-dir";
    // NodeManagers need not know the client's mount table.
    let area = file_systems.resolve(&staging_area(conf, file_systems)?)?;
    let fs = file_systems.get(&area)?;
    let status = match fs.try_status(&area)? {
        Some(status) => status,
        None => fs.mkdirs_with_permission(&area, 0o700).and_then(|()| fs.status(&area))?,
    };
    let uid = rustix::process::geteuid().as_raw().to_string();
    let user = if area.is_local() { &uid } else { file_systems.user() };
    if status.owner != user {
        let cause = format!("{area} belongs to {}, not to {user}; see {KEY}", status.owner);
        return Err(Failure::new(FailureKind::Storage, cause));
    }
    if status.permission != 0o700 {
        fs.set_permission(&area, 0o700)?;
    }
    Ok(area)
}

impl Staging {
    pub fn at(dir: Path, file_systems: &FileSystems) -> Result<Staging, Failure> {
        Ok(Staging { fs: file_systems.get(&dir)?, dir })
    }

    /// Uploads those side files that are local. NodeManagers fetch the others where they are.
    pub fn upload(
        &self,
        files: &[SideFile],
        replication: u16,
        file_systems: &FileSystems,
    ) -> Result<Vec<LocalResource>, Failure> {
        let numbered: Vec<_> = files.iter().enumerate().collect();
        fs::in_parallel(&numbered, |&(index, file)| {
            let source = file_systems.resolve(&file.source)?;
            let from = file_systems.get(&source)?;
            let mut status = from.status(&source)?;
            let name = shell_safe(file.source.name());
            if source.is_local() || name != source.name() {
                let target = self.dir.join(format!("files/{index}/{name}"));
                side_files::copy(&*from, &status, &*self.fs, &target)?;
                if !status.is_dir {
                    self.fs.set_replication(&target, replication)?;
                }
                status = self.fs.status(&target)?;
            }
            let kind = if file.unpack { ResourceKind::Archive } else { ResourceKind::File };
            // A file that outlives the job may stay in the nodes' caches for the next.
            let shared = status.path == source;
            let visibility = if shared { Visibility::Private } else { Visibility::Application };
            Ok(LocalResource::new(&status, kind, visibility))
        })
    }

    pub fn write_job(&self, staged: &StagedJob) -> Result<(), Failure> {
        if shuffles_over_tls(&staged.job.plan) {
            self.write(TRUST_FILE, &Trust::of_client(&staged.job.plan.conf)?)?;
        }
        self.write(JOB_FILE, staged)
    }

    pub fn read_job(&self) -> Result<StagedJob, Failure> {
        self.read(JOB_FILE)
    }

    /// What the client trusts, if `plan` has a shuffle over TLS.
    pub fn read_trust(&self, plan: &Plan) -> Result<Option<Trust>, Failure> {
        shuffles_over_tls(plan).then(|| self.read(TRUST_FILE)).transpose()
    }

    fn write(&self, name: &str, content: &impl Serialize) -> Result<(), Failure> {
        Ok(self.fs.write(&self.dir.join(name), &encode(content), &CreateOptions::default())?)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T, Failure> {
        let path = self.dir.join(name);
        postcard::from_bytes(&self.fs.read(&path)?)
            .map_err(|error| Failure::bad_job(format!("{path} is no job of this build's: {error}")))
    }

    pub fn remove(&self) {
        if let Err(error) = self.fs.delete(&self.dir, true) {
            tracing::warn!("the staging directory could not be removed: {error}");
        }
    }
}

fn shuffles_over_tls(plan: &Plan) -> bool {
    plan.reduce.is_some() && Trust::is_needed(&plan.conf)
}

/// A NodeManager pastes a file's name into its launch script, and parses it as a URI.
fn shell_safe(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-+".contains(c), "_")
}
