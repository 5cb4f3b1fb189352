//! Runs a job as a YARN application, in which every process is this same binary.
//!
//! ```text
//! client ──submit──► ResourceManager ◄──allocate── ApplicationMaster ──start──► NodeManagers
//!    ▲                                               │        ▲                     │
//!    └───────────── progress, report ────────────────┘        └─ orders, updates ─ workers
//! ```

mod allocator;
mod binary_cache;
mod channel;
mod client;
mod container;
mod journal;
mod master;
mod pool;
mod publisher;
mod server;
mod staging;
mod submit;
mod sweep;
mod ticket;
mod tokens;
mod worker;

pub(super) use client::run;
pub(super) use container::container_main;

use crate::job::{Failure, FailureKind, JobId};
use crate::yarn::{self, ApplicationId};

/// The ShuffleHandler knows a job by the numbers of its application.
fn job_id(application: ApplicationId) -> JobId {
    JobId { local: false, stamp: application.cluster_timestamp, number: application.id }
}

fn cluster_failure(error: yarn::Error) -> Failure {
    Failure::new(FailureKind::Node, error)
}
