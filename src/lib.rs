//! Runs Hadoop MapReduce jobs natively, on local files or inside YARN and HDFS.
//!
//! Each module uses only those in the groups above it; `docs/architecture.md` draws the whole.

pub mod conf;
pub mod format;
pub mod sort;

pub mod fs;
pub mod rpc;
pub mod yarn;

pub mod job;

pub mod input;
pub mod output;
pub mod schedule;
pub mod shuffle;

pub mod task;

pub mod operator;

pub mod planner;
pub mod runtime;

pub mod api;

pub mod cli;
pub mod seq;
