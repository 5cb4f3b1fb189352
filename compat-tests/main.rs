//! Tests against real Hadoop. One binary, so that they share one cluster and one JVM.

mod cli;
mod formats;
mod harness;
mod hdfs;
mod java;
mod jobs;
mod limits;
mod manual;
mod packaging;
mod rust_jobs;
mod security;
mod seq;
mod streaming;
mod watching;
mod yarn;
