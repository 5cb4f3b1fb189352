//! What YARN tells us of applications, nodes and containers.

use serde::{Deserialize, Serialize};

use super::{ContainerId, NodeId, Token};
use crate::rpc::proto::yarn as proto;

/// The size of a container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    /// Memory, in mebibytes.
    pub memory_mb: u64,
    /// Virtual cores. By default the scheduler ignores them, and every grant says 1.
    pub vcores: u32,
}

impl From<proto::Resource> for Resource {
    fn from(resource: proto::Resource) -> Self {
        // Headroom can be negative.
        Self { memory_mb: resource.memory_mb.max(0) as u64, vcores: resource.vcores.max(0) as u32 }
    }
}

impl From<Resource> for proto::Resource {
    fn from(resource: Resource) -> Self {
        Self { memory_mb: resource.memory_mb as i64, vcores: resource.vcores as i32 }
    }
}

/// Where an application is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplicationState {
    /// The ResourceManager is still recording it, or checking its tokens and queue.
    New,
    /// It waits for its ApplicationMaster to register.
    Accepted,
    /// Its ApplicationMaster has registered.
    Running,
    /// Its ApplicationMaster unregistered, with any [`FinalStatus`].
    Finished,
    /// It was rejected, or ran out of attempts.
    Failed,
    /// Somebody killed it.
    Killed,
}

impl ApplicationState {
    /// Whether the application has ended.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Killed)
    }
}

/// How an application says that it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FinalStatus {
    /// It has not said.
    Undefined = 0,
    /// It did its work.
    Succeeded = 1,
    /// It did not.
    Failed = 2,
    /// It was stopped.
    Killed = 3,
}

/// The ResourceManager's view of an application.
#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationReport {
    /// Where it is in its life.
    pub state: ApplicationState,
    /// How it ended.
    pub final_status: FinalStatus,
    /// Why it waits, or why it ended.
    pub diagnostics: String,
    /// From 0 to 1.
    pub progress: f32,
    /// The number of the current attempt; 0 before the first.
    pub attempt: u32,
    /// The port that it registered.
    pub port: Option<u16>,
    /// Its page, through the ResourceManager's proxy.
    pub tracking_url: String,
    /// The URL that it registered.
    pub original_tracking_url: String,
    /// When it was submitted, in milliseconds since 1970.
    pub start_time_ms: u64,
    /// When it ended, or 0.
    pub finish_time_ms: u64,
}

impl From<proto::ApplicationReport> for ApplicationReport {
    fn from(report: proto::ApplicationReport) -> Self {
        Self {
            state: match report.state {
                4 => ApplicationState::Accepted,
                5 => ApplicationState::Running,
                6 => ApplicationState::Finished,
                7 => ApplicationState::Failed,
                8 => ApplicationState::Killed,
                _ => ApplicationState::New,
            },
            final_status: match report.final_status {
                1 => FinalStatus::Succeeded,
                2 => FinalStatus::Failed,
                3 => FinalStatus::Killed,
                _ => FinalStatus::Undefined,
            },
            diagnostics: report.diagnostics,
            progress: report.progress,
            attempt: report.attempt.attempt.max(0) as u32,
            port: u16::try_from(report.port).ok().filter(|&port| port != 0),
            tracking_url: report.tracking_url,
            original_tracking_url: report.original_tracking_url,
            start_time_ms: report.start_time as u64,
            finish_time_ms: report.finish_time as u64,
        }
    }
}

/// Whether a node can run containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeState {
    /// It has only just registered.
    New = 1,
    /// It can.
    Running = 2,
    /// It failed its health check, and its containers are gone.
    Unhealthy = 3,
    /// It finishes its containers and takes no more.
    Decommissioning = 7,
    /// It is lost, shut down, rebooted or decommissioned.
    Gone = 5,
}

impl NodeState {
    /// Whether the containers and files on it are to be given up.
    pub fn is_unusable(self) -> bool {
        matches!(self, Self::Unhealthy | Self::Gone)
    }
}

/// The ResourceManager's view of a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeReport {
    /// Its NodeManager.
    pub node: NodeId,
    /// Its rack, as asks must name it.
    pub rack: String,
    /// Whether it can run containers.
    pub state: NodeState,
    /// Why it is unhealthy.
    pub health_report: String,
}

impl From<proto::NodeReport> for NodeReport {
    fn from(report: proto::NodeReport) -> Self {
        use NodeState::{Decommissioning, Gone, New, Running, Unhealthy};
        let mut present = [New, Running, Unhealthy, Decommissioning].into_iter();
        Self {
            node: report.node.into(),
            rack: report.rack,
            state: present.find(|&state| state as i32 == report.state).unwrap_or(Gone),
            health_report: report.health_report,
        }
    }
}

/// A grant. It can be started once, within ten minutes.
#[derive(Clone, Debug)]
pub struct Container {
    /// Its id.
    pub id: ContainerId,
    /// Where it is.
    pub node: NodeId,
    /// `host:port` of the pages that show its logs.
    pub node_http_address: String,
    /// What was granted, which may be more than was asked for.
    pub resource: Resource,
    /// The priority of the ask that it answers.
    pub priority: i32,
    /// The request id of that ask.
    pub request_id: i64,
    pub(super) token: Token,
}

impl From<proto::Container> for Container {
    fn from(container: proto::Container) -> Self {
        Self {
            id: container.id.into(),
            node: container.node.into(),
            node_http_address: container.node_http_address,
            resource: container.resource.into(),
            priority: container.priority.value,
            request_id: container.request_id,
            token: container.token.into(),
        }
    }
}

/// Whether, and how, a container ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerStatus {
    /// Its id.
    pub id: ContainerId,
    /// Whether it has ended.
    pub is_complete: bool,
    /// Its process's exit code, or one of [`exit_status`].
    pub exit_status: i32,
    /// YARN's explanation, with the end of its stderr if it failed.
    pub diagnostics: String,
}

impl From<proto::ContainerStatus> for ContainerStatus {
    fn from(status: proto::ContainerStatus) -> Self {
        const COMPLETE: i32 = 3;
        Self {
            id: status.id.into(),
            is_complete: status.state == COMPLETE,
            exit_status: status.exit_status,
            diagnostics: status.diagnostics,
        }
    }
}

/// The exit statuses that YARN gives in place of a process's own.
pub mod exit_status {
    /// Released, or its node was lost.
    pub const ABORTED: i32 = -100;
    /// Its node's disks failed.
    pub const DISKS_FAILED: i32 = -101;
    /// Taken for another queue.
    pub const PREEMPTED: i32 = -102;
    /// Over its limit of address space.
    pub const KILLED_EXCEEDED_VMEM: i32 = -103;
    /// Over its limit of resident memory.
    pub const KILLED_EXCEEDED_PMEM: i32 = -104;
    /// Stopped by the ApplicationMaster.
    pub const KILLED_BY_APPMASTER: i32 = -105;
    /// Stopped by the ResourceManager.
    pub const KILLED_BY_RESOURCEMANAGER: i32 = -106;
    /// Evicted by its NodeManager.
    pub const KILLED_BY_CONTAINER_SCHEDULER: i32 = -108;
}
