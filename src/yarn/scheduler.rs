//! ApplicationMasterProtocol: what an ApplicationMaster asks of the ResourceManager.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::addresses::{SCHEDULER_PORT, resource_managers};
use super::{
    Container, ContainerId, ContainerStatus, Credentials, Error, FinalStatus, NodeManagers,
    NodeReport, Patience, Resource, Result,
};
use crate::conf::Conf;
use crate::rpc::proto::yarn as proto;
use crate::rpc::{Client, Protocol, Settings};

pub(super) const MASTER_TOKEN_KIND: &str = "YARN_AM_RM_TOKEN";
const PROTOCOL: Protocol = Protocol {
    daemon: "ResourceManager",
    name: "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
    token_kind: MASTER_TOKEN_KIND,
};
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";
const FIRST_FINISH_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_FINISH_PAUSE: Duration = Duration::from_millis(100);

/// The place in an [`Ask`] that caps the total.
pub const ANY_HOST: &str = "*";

/// One row of the ResourceManager's table of wanted containers. It replaces the row of the same
/// priority, request id and place.
///
/// A grant on a host needs that host's row, its rack's and [`ANY_HOST`]'s all above zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ask {
    /// Lower is served first.
    pub priority: i32,
    /// Separates tables of one priority, and comes back on the container.
    pub request_id: i64,
    /// A host, a rack or [`ANY_HOST`].
    pub place: String,
    /// The size, which must be the same throughout a table.
    pub resource: Resource,
    /// How many are still wanted; 0 cancels.
    pub count: u32,
    /// False forbids grants at this row's level.
    pub relax_locality: bool,
    /// Counts only on the [`ANY_HOST`] row.
    pub node_label: Option<String>,
}

/// What has changed since the last heartbeat.
#[derive(Clone, Debug, Default)]
pub struct Update {
    /// The rows that changed. After a grant, send the lowered counts.
    pub asks: Vec<Ask>,
    /// Containers to give back, started or not.
    pub release: Vec<ContainerId>,
    /// Hosts to avoid.
    pub blacklist_additions: Vec<String>,
    /// Hosts to use again.
    pub blacklist_removals: Vec<String>,
    /// From 0 to 1.
    pub progress: f32,
}

/// The answer to a heartbeat.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// New containers. There can be more than are still wanted.
    pub granted: Vec<Container>,
    /// Containers that ended. One can be reported twice after a failover.
    pub completed: Vec<ContainerStatus>,
    /// Nodes whose state changed.
    pub updated_nodes: Vec<NodeReport>,
    /// How many nodes the cluster has.
    pub cluster_nodes: u32,
    /// Containers that will be killed soon unless they are given back.
    pub preempted: Vec<ContainerId>,
}

/// The answer to registering.
#[derive(Clone, Debug)]
pub struct Registration {
    /// The queue's largest container. To ask for more fails the heartbeat.
    pub maximum: Resource,
    /// The queue that the application was placed in.
    pub queue: String,
}

/// Whether `error` says that this attempt was replaced, or that its application is gone. The
/// ApplicationMaster must then exit, without committing or cleaning up.
pub fn is_superseded(error: &Error) -> bool {
    matches!(error, Error::Authentication { .. })
        || error.exception() == Some("ApplicationAttemptNotFoundException")
}

/// A registered ApplicationMaster's link to the ResourceManager.
///
/// It remembers the asks, the blacklist and the unconfirmed releases, and when a new
/// ResourceManager takes over it registers and sends them all again.
pub struct Scheduler {
    client: Client,
    node_managers: NodeManagers,
    registration: proto::RegisterRequest,
    ledger: Ledger,
    /// A heartbeat whose answer has not been seen. The ResourceManager replays its answer to a
    /// repeated id and ignores the content, so nothing new may be sent until this has gone through.
    in_flight: Option<proto::AllocateRequest>,
}

impl Scheduler {
    /// Registers with the token in `credentials`. Unless `host` is `N/A`, `mapred job` expects
    /// MapReduce's client protocol at `host` and `port`.
    pub async fn register(
        conf: &Conf,
        credentials: &Credentials,
        host: &str,
        port: Option<u16>,
        tracking_url: &str,
    ) -> Result<(Self, Registration)> {
        // The token's service is empty, so it is found by its kind.
        let token = credentials.tokens().iter().find(|token| token.kind() == MASTER_TOKEN_KIND);
        let token = token.ok_or_else(|| {
            Error::Setup(format!(
                "no {MASTER_TOKEN_KIND}: only YARN can start an ApplicationMaster"
            ))
        })?;
        let settings = Settings::new(conf, None)?;
        let service = resource_managers(conf, SCHEDULER_PORT)?;
        let client = Client::new(PROTOCOL, service, settings.clone(), Patience::Running);
        client.set_token(token.clone());
        let registration = proto::RegisterRequest {
            host: host.to_owned(),
            port: port.map_or(-1, i32::from),
            tracking_url: tracking_url.to_owned(),
        };
        let node_managers = NodeManagers::new(settings);
        let mut scheduler = Self {
            client,
            node_managers,
            registration,
            ledger: Ledger::default(),
            in_flight: None,
        };
        let registration = match scheduler.introduce().await? {
            Some(response) => {
                Registration { maximum: response.maximum.into(), queue: response.queue }
            }
            None => configured_registration(conf)?,
        };
        Ok((scheduler, registration))
    }

    /// The client that starts the containers granted here.
    pub fn node_managers(&self) -> NodeManagers {
        self.node_managers.clone()
    }

    /// Sends a heartbeat. The ResourceManager answers at once, so the caller sets the pace. If the
    /// future is dropped after its first poll, neither `update` nor the answer is lost.
    pub async fn allocate(&mut self, update: Update) -> Result<Allocation> {
        self.ledger.record(update);
        let response: proto::AllocateResponse = loop {
            let request = self.in_flight.get_or_insert_with(|| self.ledger.next_request());
            match self.client.call("allocate", request).await {
                Err(error) if error.exception() == Some(NOT_REGISTERED) => {
                    self.introduce().await?;
                }
                response => {
                    self.in_flight = None;
                    break response?;
                }
            }
        };
        if let Some(token) = response.master_token {
            self.client.set_token(token.into());
        }
        self.node_managers.add_tokens(response.node_tokens);
        let completed: Vec<_> = response.completed.into_iter().map(ContainerStatus::from).collect();
        self.ledger.confirm(response.response_id, &completed);
        let proto::Preemption { strict, negotiable } = response.preemption;
        let victims = strict.containers.into_iter().chain(negotiable.containers);
        Ok(Allocation {
            granted: response.granted.into_iter().map(Into::into).collect(),
            completed,
            updated_nodes: response.updated_nodes.into_iter().map(Into::into).collect(),
            cluster_nodes: response.cluster_nodes as u32,
            preempted: victims.map(|victim| victim.id.into()).collect(),
        })
    }

    /// Unregisters, and waits until the ResourceManager has recorded the outcome. An
    /// ApplicationMaster that exits without this has failed, whatever its exit code.
    pub async fn finish(
        &mut self,
        status: FinalStatus,
        diagnostics: &str,
        tracking_url: Option<&str>,
    ) -> Result<()> {
        let request = proto::FinishRequest {
            diagnostics: diagnostics.to_owned(),
            tracking_url: tracking_url.map(str::to_owned),
            status: status as i32,
        };
        let mut pause = FIRST_FINISH_PAUSE;
        loop {
            match self.client.call("finishApplicationMaster", &request).await {
                Ok(proto::FinishResponse { is_unregistered: true }) => return Ok(()),
                Ok(_) => tokio::time::sleep(pause).await,
                Err(error) if error.exception() == Some(NOT_REGISTERED) => {
                    self.introduce().await?;
                }
                Err(error) => return Err(error),
            }
            pause = (pause * 2).min(LONGEST_FINISH_PAUSE);
        }
    }

    /// Registers. `None` if that had already succeeded, and its answer was lost.
    async fn introduce(&mut self) -> Result<Option<proto::RegisterResponse>> {
        self.in_flight = None;
        self.ledger.start_over();
        let call = self.client.call("registerApplicationMaster", &self.registration);
        let mut response: proto::RegisterResponse = match call.await {
            Err(error) if error.to_string().contains("is already registered") => return Ok(None),
            other => other?,
        };
        self.node_managers.add_tokens(std::mem::take(&mut response.node_tokens));
        Ok(Some(response))
    }
}

/// Stands in for a lost answer to registering.
fn configured_registration(conf: &Conf) -> Result<Registration> {
    let memory_mb = conf.get_int("yarn.scheduler.maximum-allocation-mb", 8192)?;
    let vcores = conf.get_int("yarn.scheduler.maximum-allocation-vcores", 4)?;
    Ok(Registration { maximum: Resource { memory_mb, vcores }, queue: String::new() })
}

type AskKey = (i32, i64, String);

/// All that the ResourceManager should know, and which part of it is still to be sent.
#[derive(Default)]
struct Ledger {
    response_id: i32,
    progress: f32,
    asks: BTreeMap<AskKey, Ask>,
    unsent_asks: BTreeSet<AskKey>,
    /// Released, and not yet reported as complete.
    releases: BTreeSet<ContainerId>,
    unsent_releases: BTreeSet<ContainerId>,
    blacklist: BTreeSet<String>,
    /// Hosts that joined or left the blacklist.
    unsent_hosts: BTreeSet<String>,
}

impl Ledger {
    fn record(&mut self, update: Update) {
        self.progress = update.progress;
        for ask in update.asks {
            let key = (ask.priority, ask.request_id, ask.place.clone());
            self.unsent_asks.insert(key.clone());
            self.asks.insert(key, ask);
        }
        self.releases.extend(&update.release);
        self.unsent_releases.extend(update.release);
        self.blacklist.extend(update.blacklist_additions.iter().cloned());
        for host in &update.blacklist_removals {
            self.blacklist.remove(host);
        }
        self.unsent_hosts.extend(update.blacklist_additions);
        self.unsent_hosts.extend(update.blacklist_removals);
    }

    fn next_request(&mut self) -> proto::AllocateRequest {
        let unsent_asks = std::mem::take(&mut self.unsent_asks);
        let asks = unsent_asks.iter().map(|key| self.asks[key].to_proto()).collect();
        // A row that forbids a level matters even when it asks for nothing.
        self.asks.retain(|_, ask| ask.count > 0 || !ask.relax_locality);
        let hosts = std::mem::take(&mut self.unsent_hosts).into_iter();
        let (additions, removals) = hosts.partition(|host| self.blacklist.contains(host));
        proto::AllocateRequest {
            asks,
            release: std::mem::take(&mut self.unsent_releases)
                .into_iter()
                .map(Into::into)
                .collect(),
            blacklist: proto::BlacklistChange { additions, removals },
            response_id: self.response_id,
            progress: self.progress,
        }
    }

    fn confirm(&mut self, response_id: i32, completed: &[ContainerStatus]) {
        self.response_id = response_id;
        for status in completed {
            self.releases.remove(&status.id);
        }
    }

    fn start_over(&mut self) {
        self.response_id = 0;
        self.unsent_asks = self.asks.keys().cloned().collect();
        self.unsent_releases = self.releases.clone();
        self.unsent_hosts = self.blacklist.clone();
    }
}

impl Ask {
    fn to_proto(&self) -> proto::ResourceRequest {
        proto::ResourceRequest {
            priority: proto::Priority { value: self.priority },
            name: self.place.clone(),
            capability: self.resource.into(),
            count: self.count as i32,
            relax_locality: self.relax_locality,
            node_label: self.node_label.clone().filter(|_| self.place == ANY_HOST),
            request_id: self.request_id,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(place: &str, count: u32) -> Ask {
        let (place, resource) = (place.to_owned(), Resource::default());
        Ask {
            priority: 1,
            request_id: 0,
            place,
            resource,
            count,
            relax_locality: true,
            node_label: None,
        }
    }

    fn container(number: u32) -> ContainerId {
        format!("container_1_0001_01_{number}").parse().unwrap()
    }

    fn rows(request: &proto::AllocateRequest) -> Vec<(&str, i32)> {
        request.asks.iter().map(|ask| (ask.name.as_str(), ask.count)).collect()
    }

    #[test]
    fn changes_are_sent_once_and_everything_again_after_a_failover() {
        let mut ledger = Ledger::default();
        ledger.record(Update {
            asks: vec![ask("*", 2), ask("host", 1)],
            release: vec![container(2), container(3)],
            blacklist_additions: vec!["bad".into(), "mended".into()],
            ..Update::default()
        });
        assert_eq!(rows(&ledger.next_request()), [("*", 2), ("host", 1)]);
        let (id, diagnostics) = (container(2), String::new());
        ledger
            .confirm(1, &[ContainerStatus { id, is_complete: true, exit_status: 0, diagnostics }]);

        let (asks, blacklist_removals) = (vec![ask("host", 0)], vec!["mended".into()]);
        ledger.record(Update { asks, blacklist_removals, ..Update::default() });
        let second = ledger.next_request();
        assert_eq!((second.response_id, rows(&second)), (1, vec![("host", 0)]));
        assert!(second.release.is_empty());
        assert_eq!(second.blacklist.removals, ["mended"]);

        ledger.start_over();
        let again = ledger.next_request();
        assert_eq!((again.response_id, rows(&again)), (0, vec![("*", 2)]));
        assert!(again.release == [container(3).into()]);
        assert_eq!(again.blacklist.additions, ["bad"]);
    }
}
