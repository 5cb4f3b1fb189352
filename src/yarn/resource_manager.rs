//! ApplicationClientProtocol: what a user's command asks of the ResourceManager.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::addresses::{CLIENT_PORT, resource_managers};
use super::{
    ANY_HOST, ApplicationId, ApplicationReport, ApplicationState, Error, LaunchContext, NodeReport,
    NodeState, Patience, Resource, Result,
};
use crate::conf::Conf;
use crate::rpc::proto::yarn as proto;
use crate::rpc::{Client, Protocol, Settings};

const PROTOCOL: Protocol = Protocol {
    daemon: "ResourceManager",
    name: "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
    token_kind: "RM_DELEGATION_TOKEN",
};
const KILL_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// An id for an application that is yet to be submitted.
#[derive(Clone, Copy, Debug)]
pub struct NewApplication {
    /// The id.
    pub id: ApplicationId,
    /// The largest container of the cluster. A queue's own limit may be lower.
    pub maximum: Resource,
}

/// An application to run.
#[derive(Clone)]
pub struct Submission {
    /// From [`ResourceManager::new_application`].
    pub id: ApplicationId,
    /// The name that users see.
    pub name: String,
    /// Such as `MAPREDUCE`.
    pub application_type: String,
    /// The queue, which placement rules may change.
    pub queue: String,
    /// Higher runs sooner. `None` takes the queue's default.
    pub priority: Option<i32>,
    /// They are sent in lower case, as Java sends them.
    pub tags: Vec<String>,
    /// The node label of containers whose asks name none.
    pub node_label: Option<String>,
    /// The node label of the ApplicationMaster, if it is another.
    pub master_node_label: Option<String>,
    /// The ApplicationMaster's process.
    pub master: LaunchContext,
    /// The size of its container.
    pub master_resource: Resource,
    /// How many ApplicationMasters may be tried; 0 takes the cluster's default.
    pub max_attempts: u32,
    /// Must be false for tokens that other applications use too.
    pub cancel_tokens_when_complete: bool,
}

/// Whether `error` says that the ResourceManager does not know the application.
pub fn is_forgotten(error: &Error) -> bool {
    error.exception() == Some("ApplicationNotFoundException")
}

/// A client of the active ResourceManager. Clones share the connection.
#[derive(Clone)]
pub struct ResourceManager {
    client: Arc<Client>,
    /// Submissions that a failover could still lose.
    unsaved: Arc<Mutex<HashMap<ApplicationId, proto::SubmitApplicationRequest>>>,
}

impl ResourceManager {
    /// Connects on the first call, as `user` unless the cluster has Kerberos.
    pub fn new(conf: &Conf, user: &str, patience: Patience) -> Result<Self> {
        let service = resource_managers(conf, CLIENT_PORT)?;
        let client = Client::new(PROTOCOL, service, Settings::new(conf, Some(user))?, patience);
        Ok(Self { client: Arc::new(client), unsaved: Arc::default() })
    }

    /// The configured `host:port` of each ResourceManager.
    pub fn addresses(conf: &Conf) -> Result<Vec<String>> {
        Ok(resource_managers(conf, CLIENT_PORT)?.addresses)
    }

    /// Reserves an application id.
    pub async fn new_application(&self) -> Result<NewApplication> {
        let response: proto::GetNewApplicationResponse =
            self.client.call("getNewApplication", &()).await?;
        Ok(NewApplication { id: response.id.into(), maximum: response.maximum.into() })
    }

    /// Hands an application over. A bad queue or token may show only in a later
    /// [`report`](Self::report), as `Failed`.
    pub async fn submit(&self, submission: &Submission) -> Result<()> {
        let request = proto::SubmitApplicationRequest { submission: submission.to_proto() };
        self.client.call::<()>("submitApplication", &request).await?;
        self.unsaved().insert(submission.id, request);
        Ok(())
    }

    /// The application's state. One that a failover lost before it was accepted is submitted again.
    pub async fn report(&self, id: ApplicationId) -> Result<ApplicationReport> {
        let request = proto::GetApplicationReportRequest { id: id.into() };
        let get = || self.client.call("getApplicationReport", &request);
        let response: proto::GetApplicationReportResponse = match get().await {
            Err(error) if is_forgotten(&error) => {
                let submission = self.unsaved().get(&id).cloned().ok_or(error)?;
                self.client.call::<()>("submitApplication", &submission).await?;
                get().await?
            }
            other => other?,
        };
        let report = ApplicationReport::from(response.report);
        if report.state != ApplicationState::New {
            self.unsaved().remove(&id);
        }
        Ok(report)
    }

    /// Kills an application, and waits until it has ended.
    pub async fn kill(&self, id: ApplicationId, reason: &str) -> Result<()> {
        self.unsaved().remove(&id);
        let request =
            proto::KillApplicationRequest { id: id.into(), diagnostics: reason.to_owned() };
        loop {
            let response: proto::KillApplicationResponse =
                self.client.call("forceKillApplication", &request).await?;
            if response.is_complete {
                return Ok(());
            }
            tokio::time::sleep(KILL_POLL_INTERVAL).await;
        }
    }

    /// Ends an attempt as failed, so that the next starts if the application has any left.
    pub async fn fail_attempt(&self, id: ApplicationId, attempt: u32) -> Result<()> {
        let attempt = proto::AttemptId { application: id.into(), attempt: attempt as i32 };
        self.client.call("failApplicationAttempt", &proto::FailAttemptRequest { attempt }).await
    }

    /// The nodes that can run containers, with their racks.
    pub async fn nodes(&self) -> Result<Vec<NodeReport>> {
        let request = proto::GetClusterNodesRequest { states: vec![NodeState::Running as i32] };
        let response: proto::GetClusterNodesResponse =
            self.client.call("getClusterNodes", &request).await?;
        Ok(response.nodes.into_iter().map(Into::into).collect())
    }

    fn unsaved(&self) -> MutexGuard<'_, HashMap<ApplicationId, proto::SubmitApplicationRequest>> {
        self.unsaved.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Submission {
    fn to_proto(&self) -> proto::Submission {
        proto::Submission {
            id: self.id.into(),
            name: self.name.clone(),
            queue: self.queue.clone(),
            priority: self.priority.map(|value| proto::Priority { value }),
            master: self.master.to_proto(),
            cancel_tokens_when_complete: self.cancel_tokens_when_complete,
            max_attempts: self.max_attempts as i32,
            application_type: self.application_type.clone(),
            tags: self.tags.iter().map(|tag| tag.to_lowercase()).collect(),
            node_label: self.node_label.clone(),
            master_request: vec![proto::ResourceRequest {
                name: ANY_HOST.to_owned(),
                capability: self.master_resource.into(),
                count: 1,
                relax_locality: true,
                node_label: self.master_node_label.clone(),
                ..Default::default()
            }],
        }
    }
}
