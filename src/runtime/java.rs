//! What a runtime does differently for a job whose classes run in JVMs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::side_files;
use super::work_dirs::WorkDirs;
use crate::fs::FileSystems;
use crate::job::{Failure, JobId, Plan, at};
use crate::operator::java::JavaCommitter;
use crate::operator::starts_children;
use crate::output::{Committer, FileCommitter};

/// The committer that the scheduler's driver holds. `dirs` makes a working directory and one for
/// temporary files, if it is a JVM that needs them.
pub(super) fn committer(
    plan: &Plan,
    (job, app_attempt): (JobId, u32),
    file_systems: &FileSystems,
    dirs: impl FnOnce() -> Result<(PathBuf, PathBuf), Failure>,
) -> Result<Arc<dyn Committer>, Failure> {
    Ok(match plan.java.as_ref().filter(|java| java.own_committer) {
        Some(java) => {
            let (work, tmp) = dirs()?;
            Arc::new(JavaCommitter::new(plan, java, job, (&work, &tmp), file_systems)?)
        }
        None => {
            let dir = plan.output.dir.clone();
            Arc::new(FileCommitter::new(dir, app_attempt, &plan.conf, file_systems)?)
        }
    })
}

/// Fetches a local job's distributed cache, notes in the plan where it is, and makes the slots.
/// As in Hadoop, an entry of the caller's directory hides a link of its name, but not the cache.
pub(super) fn local_work_dirs(
    plan: &mut Plan,
    file_systems: &FileSystems,
    (scratch, caller): (&Path, PathBuf),
    slots: usize,
) -> Result<WorkDirs, Failure> {
    let (cache, links) = (scratch.join("cache"), scratch.join("links"));
    side_files::fetch_all(plan, file_systems, None, &cache)?;
    fs::create_dir(&links).map_err(at(&links))?;
    for entry in fs::read_dir(&cache).map_err(at(&cache))? {
        let name = entry.map_err(at(&cache))?.file_name();
        if fs::symlink_metadata(caller.join(&name)).is_err() {
            symlink(cache.join(&name), links.join(&name)).map_err(at(&links))?;
        }
    }
    if let Some(java) = &mut plan.java {
        java.cache_dir = Some(cache);
    }
    // Java writes below the caller's directory on purpose, by absolute paths, as do its driver and
    // the driver's other jobs. Only scripts are watched there.
    let unwatched = match starts_children(plan) {
        true => plan.output.dir.as_local().map(Path::to_owned),
        false => Some(caller.clone()),
    };
    let dirs = WorkDirs::mirroring(scratch, &links, caller, unwatched.as_deref(), slots)?;
    // Hadoop's local file system resolves a relative path there, whatever the JVM's directory.
    dirs.lend_side_files();
    Ok(dirs.keeping_attempts())
}
