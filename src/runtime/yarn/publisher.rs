//! What an ApplicationMaster shows of its job: a page while it runs, and history once it has ended.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use tokio::net::TcpListener;
use tracing::{info, warn};

use super::container::{Container, variable};
use super::job_id;
use super::server::listen;
use super::staging::StagedJob;
use crate::fs::FileSystems;
use crate::job::Failure;
use crate::rpc::{self, block_on};
use crate::runtime::chronicle::{Chronicle, Place};
use crate::runtime::coordinator::Achievement;
use crate::runtime::page::{self, PageServer};
use crate::runtime::{Report, history};
use crate::yarn::NodeId;

/// The client of a longer job is told of its end only once its history is there. That of a
/// shorter one would notice the wait, and the history comes sooner than a JVM can ask for it.
const SHORT_JOB: Duration = Duration::from_secs(5);

/// The tracking URL, which is needed for registering, before the job is loaded.
pub(super) struct Tracking {
    pub url: String,
    /// `None` if the URL is that of our log.
    listener: Option<TcpListener>,
}

impl Tracking {
    pub fn open(container: &Container) -> Result<Tracking, Failure> {
        let (conf, host) = (&container.ticket.cluster_conf, &container.host);
        let policy = conf.get_trimmed("yarn.resourcemanager.application-https.policy");
        let https_only = policy.as_deref() == Some("STRICT")
            || conf.get_bool("yarn.app.mapreduce.am.webapp.https.enabled", false);
        let listener = match https_only {
            true => Err(Failure::unsupported("the cluster wants it served over HTTPS")),
            false => block_on(listen(host, conf, "yarn.app.mapreduce.am.webapp.port-range")),
        };
        let listener = listener.inspect_err(|why| warn!("the job has no live page: {why}")).ok();
        let url = match &listener {
            Some(listener) => {
                format!("http://{host}:{}/", listener.local_addr().map_err(Failure::node)?.port())
            }
            None => page::node_log_url(conf, &own_place(container)?, &container.ticket.user),
        };
        Ok(Tracking { url, listener })
    }
}

fn own_place(container: &Container) -> Result<Place, Failure> {
    let port = |name| variable(name)?.parse().map_err(Failure::node);
    let node = NodeId { host: container.host.clone(), port: port("NM_PORT")? };
    Ok(Place { container: container.id, node, http_port: port("NM_HTTP_PORT")? })
}

pub(super) struct Publisher {
    pub chronicle: Chronicle,
    place: Place,
    racks: HashMap<String, String>,
    file_systems: FileSystems,
    /// Whether the history could be written.
    recorded: OnceLock<bool>,
}

impl Publisher {
    pub fn new(container: &Container, staged: &StagedJob) -> Result<Publisher, Failure> {
        let place = own_place(container)?;
        let chronicle = Chronicle::new(job_id(container.id.attempt.application), &staged.job);
        chronicle.placed(place.clone());
        let submitted = variable("APP_SUBMIT_TIME_ENV")?.parse().map_err(Failure::node)?;
        let mut story = chronicle.story();
        (story.master, story.uber, story.submitted) = (Some(place.clone()), staged.uber, submitted);
        drop(story);
        Ok(Publisher {
            chronicle,
            place,
            racks: staged.nodes.iter().cloned().collect(),
            file_systems: container.ticket.file_systems(&staged.job.plan.conf),
            recorded: OnceLock::new(),
        })
    }

    /// `queue` is the one that the ResourceManager has chosen, if it has said so.
    pub fn serve(&self, tracking: Tracking, queue: &str) {
        if !queue.is_empty() {
            self.chronicle.story().queue = queue.to_owned();
        }
        if let Some(listener) = tracking.listener {
            let application = self.place.container.attempt.application.to_string();
            let server = PageServer::new(self.chronicle.clone(), application);
            rpc::runtime().spawn(server.serve(listener));
        }
    }

    /// For a job that has no task left to run: takes in what the journal has, latest first.
    pub fn recall(&self, achievements: Result<Vec<Achievement>, Failure>) {
        achievements.iter().flatten().rev().for_each(|done| self.chronicle.restored(done));
    }

    /// Hands the report to `deliver`, and writes the job's history.
    pub fn conclude(&self, mut report: Report, deliver: impl FnOnce(Report)) {
        page::conclude(&self.chronicle, &mut report);
        if report.elapsed > SHORT_JOB {
            self.record();
        }
        deliver(report);
        self.record();
    }

    fn record(&self) -> bool {
        *self.recorded.get_or_init(|| {
            let written = history::write(&self.chronicle.story(), &self.racks, &self.file_systems);
            match &written {
                Ok(()) => info!("the job's history is written"),
                Err(failure) => warn!("the job's history could not be written: {failure}"),
            }
            written.is_ok()
        })
    }

    /// The tracking URL of the finished job: its history, or else our log.
    pub fn final_url(&self) -> String {
        let story = self.chronicle.story();
        match self.recorded.get() {
            Some(true) => {
                let server = history::server_url(&story.conf, &self.place.node.host);
                format!("{server}/job/{}", story.id)
            }
            _ => page::node_log_url(&story.conf, &self.place, &story.user),
        }
    }
}
