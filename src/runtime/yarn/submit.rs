//! Stages a job and hands it to the ResourceManager.

use std::thread;

use super::binary_cache::Binary;
use super::container::launch_context;
use super::staging::{StagedJob, Staging, user_area};
use super::ticket::Ticket;
use super::{cluster_failure, job_id, tokens};
use crate::conf::Conf;
use crate::fs::FileSystems;
use crate::job::{Failure, Job, JobId};
use crate::rpc::{self, block_on};
use crate::schedule::Policy;
use crate::yarn::{ApplicationId, NodeReport, Resource, ResourceManager, Submission};

/// An application that the ResourceManager has taken.
pub(super) struct Submitted {
    pub id: ApplicationId,
    pub ticket: Ticket,
    pub staging: Staging,
    pub uber: bool,
}

/// Leaves nothing in the staging area if it fails.
pub(super) fn submit(
    mut job: Job,
    given_id: Option<JobId>,
    watched: bool,
    manager: &ResourceManager,
    file_systems: &FileSystems,
) -> Result<Submitted, Failure> {
    let mut credentials = rpc::credentials(&job.plan.conf).map_err(cluster_failure)?;
    rpc::TOKEN_FILE_SETTINGS.iter().for_each(|key| job.plan.conf.unset(key));
    let conf = job.plan.conf.clone();
    // Bad settings are found sooner here than in the ApplicationMaster.
    Policy::from_conf(&conf)?;
    // Tokens that we were given are somebody else's to cancel, but a Java driver's are the job's.
    let cancel_tokens_when_complete = (given_id.is_some() || credentials.tokens().is_empty())
        && conf.get_bool("mapreduce.job.complete.cancel.delegation.tokens", true);
    let (application, area) = thread::scope(|scope| {
        let area = scope.spawn(|| {
            let area = user_area(&conf, file_systems)?;
            Binary::identify(&conf, &area).map(|binary| (area, binary))
        });
        let id = async {
            match given_id {
                Some(id) => Ok(ApplicationId { cluster_timestamp: id.stamp, id: id.number }),
                None => manager.new_application().await.map(|application| application.id),
            }
        };
        let asked = block_on(async { tokio::try_join!(id, manager.nodes()) });
        (asked, area.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (id, nodes) = application.map_err(cluster_failure)?;
    let (area, binary) = area?;
    let staging = Staging::at(area.join(job_id(id).to_string()), file_systems)?;
    let ticket = Ticket::new(&conf, file_systems.user(), staging.dir.clone())?;
    let uber = is_uber(&job)?;

    let hand_over = || {
        tokens::add_missing(&mut credentials, &job, &staging.dir, file_systems)?;
        staging.fs.keep_replicated(&staging.dir)?;
        let replication: u16 = conf.get_int("mapreduce.client.submit.file.replication", 10)?;
        let replication = replication.min(nodes.len().try_into().unwrap_or(u16::MAX)).max(1);
        let staged = StagedJob {
            binary: staging.cache(&binary, replication)?,
            side_files: staging.upload(&job.plan.side_files, replication, file_systems)?,
            nodes: nodes
                .into_iter()
                .map(|NodeReport { node, rack, .. }| (node.host, rack))
                .collect(),
            job,
            uber,
            watched,
        };
        staging.write_job(&staged)?;
        let submission = Submission {
            id,
            name: staged.job.plan.name.clone(),
            application_type: "MAPREDUCE".to_owned(),
            queue: conf.get_or("mapreduce.job.queuename", "default").into_owned(),
            priority: priority(&conf)?,
            tags: conf.get_list("mapreduce.job.tags"),
            node_label: conf.get_trimmed("mapreduce.job.node-label-expression"),
            master_node_label: conf.get_trimmed("mapreduce.job.am.node-label-expression"),
            master: launch_context(id, &staged, &ticket, credentials),
            master_resource: master_size(&conf)?,
            max_attempts: conf.get_int("mapreduce.am.max-attempts", 2)?,
            cancel_tokens_when_complete,
        };
        block_on(manager.submit(&submission)).map_err(cluster_failure)
    };
    hand_over().inspect_err(|_| staging.remove())?;
    Ok(Submitted { id, ticket, staging, uber })
}

pub(super) fn master_size(conf: &Conf) -> Result<Resource, Failure> {
    Ok(Resource {
        memory_mb: conf.get_int("yarn.app.mapreduce.am.resource.mb", 1536)?,
        vcores: conf.get_int("yarn.app.mapreduce.am.resource.cpu-vcores", 1)?,
    })
}

/// Whether Hadoop would run this job inside its ApplicationMaster.
fn is_uber(job: &Job) -> Result<bool, Failure> {
    let conf = &job.plan.conf;
    if !conf.get_bool("mapreduce.job.ubertask.enable", false) {
        return Ok(false);
    }
    let block = conf.get_bytes("dfs.blocksize", 128 << 20)?;
    let bytes: u64 = job.splits.iter().map(|split| split.len()).sum();
    Ok(job.splits.len() <= conf.get_int("mapreduce.job.ubertask.maxmaps", 9)?
        && job.plan.reducers() <= conf.get_int("mapreduce.job.ubertask.maxreduces", 1)?
        && bytes <= conf.get_bytes("mapreduce.job.ubertask.maxbytes", block)?
        && super::pool::task_size(&job.plan)?.memory_mb <= master_size(conf)?.memory_mb)
}

fn priority(conf: &Conf) -> Result<Option<i32>, Failure> {
    const KEY: &str = "mapreduce.job.priority";
    const NAMES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];
    let Some(value) = conf.get_trimmed(KEY) else { return Ok(None) };
    Ok(Some(match NAMES.iter().position(|name| *name == value) {
        Some(level) => level as i32,
        None => conf.get_int(KEY, 0)?,
    }))
}
