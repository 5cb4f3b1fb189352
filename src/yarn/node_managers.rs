//! ContainerManagementProtocol: what an ApplicationMaster asks of NodeManagers.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::{
    Container, ContainerId, ContainerStatus, Error, LaunchContext, NodeId, Patience, Result, Token,
};
use crate::rpc::proto::yarn as proto;
use crate::rpc::{Client, Protocol, Service, Settings};

const PROTOCOL: Protocol = Protocol {
    daemon: "NodeManager",
    name: "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
    token_kind: "NMToken",
};

/// Starts and stops containers, with the tokens that its [`Scheduler`](super::Scheduler) receives.
///
/// Clones may call in parallel. A node that refuses connections is given up within seconds, since
/// another container will do.
#[derive(Clone)]
pub struct NodeManagers {
    settings: Settings,
    tokens: Arc<Mutex<HashMap<NodeId, Token>>>,
}

impl NodeManagers {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, tokens: Arc::default() }
    }

    pub(super) fn add_tokens(&self, tokens: Vec<proto::NodeToken>) {
        let tokens = tokens.into_iter().map(|issued| (issued.node.into(), issued.token.into()));
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner).extend(tokens);
    }

    /// Starts a container, and returns what the node's auxiliary services say of themselves.
    /// After an error the container may yet run, so release it.
    pub async fn start(
        &self,
        container: &Container,
        context: &LaunchContext,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let start = proto::start_containers_request::Start {
            context: context.to_proto(),
            token: (&container.token).into(),
        };
        let request = proto::StartContainersRequest { containers: vec![start] };
        let response: proto::StartContainersResponse =
            self.client(&container.node)?.call_once("startContainers", &request).await?;
        first_failure(response.failures)?;
        Ok(response.services)
    }

    /// Stops a container: SIGTERM to its process group, and SIGKILL soon after.
    pub async fn stop(&self, node: &NodeId, id: ContainerId) -> Result<()> {
        let request = proto::ContainerIds { ids: vec![id.into()] };
        let response: proto::StopContainersResponse =
            self.client(node)?.call("stopContainers", &request).await?;
        first_failure(response.failures)
    }

    /// Asks a container's node whether it still runs. A node soon forgets one that has ended.
    pub async fn status(&self, node: &NodeId, id: ContainerId) -> Result<ContainerStatus> {
        let request = proto::ContainerIds { ids: vec![id.into()] };
        let mut response: proto::GetContainerStatusesResponse =
            self.client(node)?.call("getContainerStatuses", &request).await?;
        first_failure(response.failures)?;
        let status = response.statuses.pop().map(Into::into);
        status.ok_or_else(|| Error::Setup(format!("{node} said nothing of {id}")))
    }

    /// Each call has its own connection: a large cluster has more nodes than we have descriptors.
    fn client(&self, node: &NodeId) -> Result<Client> {
        let token = self.tokens.lock().unwrap_or_else(PoisonError::into_inner).get(node).cloned();
        let token = token.ok_or_else(|| Error::Setup(format!("no token was issued for {node}")))?;
        let service = Service::node(node.to_string());
        let client = Client::new(PROTOCOL, service, self.settings.clone(), Patience::Running);
        client.set_token(token);
        Ok(client)
    }
}

/// A call that succeeds can still have failed for its container.
fn first_failure(failures: Vec<proto::ContainerFailure>) -> Result<()> {
    match failures.into_iter().next() {
        Some(failure) => Err(Error::remote(failure.exception.class, &failure.exception.message)),
        None => Ok(()),
    }
}
