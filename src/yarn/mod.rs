//! Clients for YARN's three protocols. Nothing here knows of MapReduce.
//!
//! - [`ResourceManager`] submits, watches and kills applications.
//! - [`Scheduler`] is an ApplicationMaster's side: it registers, asks for containers and finishes.
//! - [`NodeManagers`], which a `Scheduler` hands out, starts and stops those containers.
//!
//! Calls are async, run in any Tokio runtime that has timers, and retry by themselves through a
//! restart or a failover of the ResourceManager.

mod addresses;
mod ids;
mod launch;
mod node_managers;
mod records;
mod resource_manager;
mod scheduler;

pub use crate::rpc::{Credentials, Error, Patience, Result, Token, inherited_credentials};
pub use ids::{ApplicationAttemptId, ApplicationId, ContainerId, NodeId};
pub use launch::{LaunchContext, LocalResource, ResourceKind, Visibility};
pub use node_managers::NodeManagers;
pub use records::{
    ApplicationReport, ApplicationState, Container, ContainerStatus, FinalStatus, NodeReport,
    NodeState, Resource, exit_status,
};
pub use resource_manager::{NewApplication, ResourceManager, Submission, is_forgotten};
pub use scheduler::{ANY_HOST, Allocation, Ask, Registration, Scheduler, Update, is_superseded};
