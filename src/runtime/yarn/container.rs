//! How our processes are started in containers, and what they find there.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use super::staging::StagedJob;
use super::ticket::Ticket;
use super::{cluster_failure, job_id, master, worker};
use crate::conf::Conf;
use crate::job::{Failure, Plan, at};
use crate::operator::java;
use crate::shuffle;
use crate::task::Registry;
use crate::yarn::{self, ApplicationId, ContainerId, Credentials, LaunchContext};

pub(super) const SHUFFLE_SERVICE: &str = "mapreduce_shuffle";
const MASTER_ARGUMENT: &str = "--yarn-application-master";
const WORKER_ARGUMENT: &str = "--yarn-worker";

/// What YARN and the submitter have given this process.
#[derive(Clone)]
pub(super) struct Container {
    pub id: ContainerId,
    pub host: String,
    pub credentials: Credentials,
    pub ticket: Ticket,
}

pub(in crate::runtime) fn container_main(registry: &Registry) -> Option<ExitCode> {
    let serve = match env::args_os().nth(1)?.to_str()? {
        MASTER_ARGUMENT => master::serve,
        WORKER_ARGUMENT => worker::serve,
        _ => return None,
    };
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_thread_names(true);
    let _ = log.try_init();
    Some(match Container::this().and_then(|container| serve(container, registry)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tracing::error!("{failure}");
            ExitCode::FAILURE
        }
    })
}

impl Container {
    fn this() -> Result<Container, Failure> {
        let credentials = yarn::inherited_credentials().map_err(cluster_failure)?;
        Ok(Container {
            id: variable("CONTAINER_ID")?.parse().map_err(cluster_failure)?,
            host: variable("NM_HOST")?,
            ticket: Ticket::find_in(&credentials)?,
            credentials,
        })
    }
}

/// A variable that the NodeManager sets.
pub(super) fn variable(name: &str) -> Result<String, Failure> {
    env::var(name).map_err(|_| Failure::node(format!("{name} is not set: YARN must start this")))
}

/// The name under which a NodeManager links the side file of this index. Its own name is the
/// user's text, which has no place in the launch script.
fn side_file_name(index: usize) -> String {
    format!("side-file-{index}")
}

/// Makes a directory in the container's that holds the side files under their own names.
pub(super) fn link_side_files(plan: &Plan, name: &str) -> Result<PathBuf, Failure> {
    let home = env::current_dir().map_err(at(".".as_ref()))?;
    let files = home.join(name);
    fs::create_dir(&files).map_err(at(&files))?;
    for (index, file) in plan.side_files.iter().enumerate() {
        let link = files.join(&file.link);
        fs::create_dir_all(link.parent().unwrap_or(&files)).map_err(at(&link))?;
        symlink(home.join(side_file_name(index)), &link).map_err(at(&link))?;
    }
    java::furnish(plan, &files)?;
    Ok(files)
}

/// The working directory and the temporary one for the JVM of a job's own committer.
pub(super) fn committer_dirs(plan: &Plan) -> Result<(PathBuf, PathBuf), Failure> {
    let work = link_side_files(plan, "committer")?;
    let tmp = work.with_file_name("tmp");
    Ok((work, tmp))
}

/// How to start a worker if the ticket names an ApplicationMaster, and otherwise that.
pub(super) fn launch_context(
    application: ApplicationId,
    staged: &StagedJob,
    ticket: &Ticket,
    mut credentials: Credentials,
) -> LaunchContext {
    let Plan { conf, reduce, java, .. } = &staged.job.plan;
    let argument = if ticket.master.is_some() { WORKER_ARGUMENT } else { MASTER_ARGUMENT };
    let runs_tasks = ticket.master.is_some() || staged.uber;
    let mut resources = BTreeMap::from([("stampede".to_owned(), staged.binary.clone())]);
    let mut service_data = BTreeMap::new();
    if runs_tasks || java.as_ref().is_some_and(|java| java.own_committer) {
        resources.extend((0..).map(side_file_name).zip(staged.side_files.iter().cloned()));
    }
    // A map-only job must also run where there is no ShuffleHandler.
    if runs_tasks && reduce.is_some() {
        let token = shuffle::service_data(job_id(application), &ticket.shuffle_secret);
        service_data.insert(SHUFFLE_SERVICE.to_owned(), token);
    }
    ticket.put_in(&mut credentials);
    LaunchContext {
        command: format!("exec ./stampede {argument} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"),
        // Each of glibc's arenas takes 64 MB of the address space that a NodeManager may limit.
        environment: BTreeMap::from([("MALLOC_ARENA_MAX".to_owned(), "4".to_owned())]),
        resources,
        credentials,
        service_data,
        view_acl: acl(conf, "view"),
        modify_acl: acl(conf, "modify"),
    }
}

/// A single space admits nobody. An application that sends no list admits everybody.
fn acl(conf: &Conf, action: &str) -> Option<String> {
    Some(conf.get_or(&format!("mapreduce.job.acl-{action}-job"), " ").into_owned())
}
