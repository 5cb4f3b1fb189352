//! A job as plain data: what every front door builds, and what crosses the wire to workers.

mod counter_names;
mod counters;
mod failure;
mod formats;
mod ids;
mod java;
mod plan;
mod split;

pub use counter_names::{internal_counter, internal_group};
pub use counters::{Counter, CounterGroup, CounterLimits, Counters, groups};
pub use failure::{Failure, FailureKind, at};
pub use formats::*;
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use java::{JavaPlan, JvmOptions, Sorter};
pub use plan::{Job, MAX_REDUCERS, Partitioner, Plan, ReducePhase, SideFile};
pub use split::*;
