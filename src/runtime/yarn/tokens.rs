//! The tokens that stand in for the user's Kerberos ticket, which never leaves the client.

use std::collections::BTreeSet;

use super::cluster_failure;
use crate::conf::Conf;
use crate::fs::{FileSystems, Path};
use crate::job::{Failure, Job};
use crate::planner::security::named_file_systems;
use crate::rpc::{self, Credentials};
use crate::yarn::ResourceManager;

const PRINCIPAL: &str = "yarn.resourcemanager.principal";

/// Adds a token for each file system that `job` uses, unless there is one. The ResourceManager
/// renews them for as long as the job runs.
pub(super) fn add_missing(
    credentials: &mut Credentials,
    job: &Job,
    staging: &Path,
    file_systems: &FileSystems,
) -> Result<(), Failure> {
    let conf = &job.plan.conf;
    if !rpc::is_secure(conf) {
        return Ok(());
    }
    let named = named_file_systems(conf, file_systems)?;
    let inputs = job.splits.iter().flat_map(|split| split.files()).map(|range| &range.path);
    let side_files = job.plan.side_files.iter().map(|file| &file.source);
    let paths = inputs.chain(side_files).chain(&named).chain([staging, &job.plan.output.dir]);
    let unrenewed = conf.get_list("mapreduce.job.hdfs-servers.token-renewal.exclude");
    let renewer = renewer(conf)?;
    for root in paths.map(|path| path.with_path("/")).collect::<BTreeSet<_>>() {
        let (host, _) = rpc::split_port(root.authority());
        let renewer = if unrenewed.iter().any(|name| name == host) { "" } else { &renewer };
        file_systems.get(&root)?.add_tokens(&root, renewer, credentials)?;
    }
    Ok(())
}

/// Every ResourceManager of a cluster has the same short name, which is all that a token keeps.
fn renewer(conf: &Conf) -> Result<String, Failure> {
    let unset =
        || Failure::bad_job(format!("the cluster has Kerberos, but {PRINCIPAL} is not set"));
    let principal = conf.get_trimmed(PRINCIPAL).ok_or_else(unset)?;
    let addresses = ResourceManager::addresses(conf).map_err(cluster_failure)?;
    Ok(rpc::server_principal(&principal, &addresses[0]))
}
