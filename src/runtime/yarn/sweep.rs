//! Removes the staging directories of jobs that ended with nobody left to do so: those whose last
//! ApplicationMaster died, or could not learn of its kill, while no client watched.

use std::time::Duration;

use super::cluster_failure;
use super::staging::{JOB_FILE, Staging};
use crate::job::{Failure, JobId};
use crate::rpc::block_on;
use crate::yarn::{ApplicationId, ResourceManager, is_forgotten};

/// Bounds the questions that one submission asks, however many jobs its user runs at once.
const MOST_JOBS: usize = 16;
/// An application that the ResourceManager does not know may be one that is still being staged.
const LONGEST_STAGING: Duration = Duration::from_secs(24 * 3600);

/// Looks beside `own`, the directory of application `id`. A job's client, if it has one, gets
/// `grace` to finish a commit from the journal.
pub(super) fn sweep(
    own: &Staging,
    id: ApplicationId,
    manager: &ResourceManager,
    grace: Duration,
) -> Result<(), Failure> {
    let others = own.fs.list(&own.dir.join(".."))?.into_iter().filter(|dir| dir.path != own.dir);
    let mut dirs: Vec<_> =
        others.filter_map(|dir| Some((JobId::parse(dir.path.name())?, dir))).collect();
    if dirs.is_empty() {
        return Ok(());
    }
    fastrand::shuffle(&mut dirs);
    // The cluster's clock need not be ours.
    let now = block_on(manager.report(id)).map_err(cluster_failure)?.start_time_ms;
    let is_older =
        |then: u64, age: Duration| u128::from(now.saturating_sub(then)) > age.as_millis();
    for (job, dir) in dirs.into_iter().take(MOST_JOBS) {
        // Hadoop's own jobs have no such file.
        if !own.fs.exists(&dir.path.join(JOB_FILE))? {
            continue;
        }
        let other = ApplicationId { cluster_timestamp: job.stamp, id: job.number };
        let has_ended = match block_on(manager.report(other)) {
            Ok(report) => report.state.is_final() && is_older(report.finish_time_ms, grace),
            // With another stamp it may run on another cluster that shares this file system.
            Err(error) if is_forgotten(&error) => {
                job.stamp == id.cluster_timestamp && is_older(dir.modified_ms, LONGEST_STAGING)
            }
            Err(error) => return Err(cluster_failure(error)),
        };
        if has_ended {
            Staging { fs: own.fs.clone(), dir: dir.path }.remove();
        }
    }
    Ok(())
}
