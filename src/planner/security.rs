//! The preflight's look at security: a job runs here only if it is as safe as on Hadoop.

use super::{Error, Framework};
use crate::conf::Conf;
use crate::fs::{self, ErrorKind, FileSystems, Path};
use crate::job::SideFile;
use crate::rpc;
use crate::shuffle::Trust;

const STAGING_DIR: &str = "yarn.app.mapreduce.am.staging-dir";

/// Fails with `Unsupported` if the cluster demands something of this job that we cannot give.
pub fn check(
    conf: &Conf,
    framework: Framework,
    has_reducers: bool,
    side_files: &[SideFile],
    file_systems: &FileSystems,
) -> Result<(), Error> {
    rpc::credentials(conf).map_err(|error| Error::Invalid(error.to_string()))?;
    let mut paths: Vec<Path> = side_files.iter().map(|file| file.source.clone()).collect();
    if framework == Framework::Yarn {
        if let Some(demand) = rpc::unmet_demand(conf) {
            return Err(Error::lacking(demand));
        }
        if has_reducers && Trust::is_needed(conf) {
            Trust::of_client(conf)?;
        }
        paths.push(staging_area(conf, file_systems)?);
        if rpc::is_secure(conf) {
            // A NodeManager would need the job's token for the key server to write in a zone.
            paths.extend(log_dir(conf, file_systems)?);
            for path in named_file_systems(conf, file_systems)? {
                file_systems.get(&path)?;
            }
        }
    }
    // Any other fault is found, and better told, by whoever uses the path.
    let check = |path: &Path| match file_systems.get(path).and_then(|fs| fs.check_supported(path)) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    };
    Ok(paths.iter().try_for_each(check)?)
}

/// The user's own directory for the files of jobs that are under way.
pub fn staging_area(conf: &Conf, file_systems: &FileSystems) -> fs::Result<Path> {
    let root = file_systems.qualify(&conf.get_or(STAGING_DIR, "/tmp/hadoop-yarn/staging"))?;
    Ok(root.join(file_systems.user()).join(".staging"))
}

/// A path on each file system that a job needs a token for, whatever its own files are.
pub fn named_file_systems(conf: &Conf, file_systems: &FileSystems) -> fs::Result<Vec<Path>> {
    let mut paths = vec![file_systems.default_root()?];
    paths.extend(log_dir(conf, file_systems)?);
    for key in ["mapreduce.job.hdfs-servers", "mapreduce.jobhistory.intermediate-done-dir"] {
        for text in conf.get_list(key) {
            paths.push(file_systems.qualify(&text)?);
        }
    }
    Ok(paths)
}

/// Where NodeManagers put this user's logs, with the job's tokens.
fn log_dir(conf: &Conf, file_systems: &FileSystems) -> fs::Result<Option<Path>> {
    if !conf.get_bool("yarn.log-aggregation-enable", false) {
        return Ok(None);
    }
    let formats = conf.get_list("yarn.log-aggregation.file-formats");
    let format = formats.first().map_or("TFile", String::as_str);
    let root = conf
        .get_trimmed(&format!("yarn.log-aggregation.{format}.remote-app-log-dir"))
        .or_else(|| conf.get_trimmed("yarn.nodemanager.remote-app-log-dir"));
    let root = file_systems.qualify(root.as_deref().unwrap_or("/tmp/logs"))?;
    Ok(Some(root.join(file_systems.user())))
}
