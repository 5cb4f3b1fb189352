//! Hadoop MapReduce jobs written in Rust, which run on local files or inside YARN and HDFS.
//!
//! This program takes Hadoop's generic options, and on a cluster ships itself to the nodes:
//!
//! ```no_run
#![doc = include_str!("../examples/wordcount.rs")]
//! ```
//!
//! | To | See |
//! |---|---|
//! | Describe a job | [`Job`], [`Maps`] |
//! | Write its code | [`Mapper`], [`Reducer`], [`Datum`], [`Out`], [`Task`] |
//! | Give it input | [`Files`], [`InputFormat`] |
//! | Run it | [`main`], [`Driver`], [`Run`] |
//! | Test it | [`Job::test`] |
//! | Read and write Hadoop's files | [`mod@format`] |

// The hidden modules are the engine. They are public for the `stampede` command, its tests and its
// benchmark, and change without notice. Each uses only those in the groups above it.

#[doc(hidden)]
pub mod conf;
pub mod format;
#[doc(hidden)]
pub mod sort;

#[doc(hidden)]
pub mod fs;
#[doc(hidden)]
pub mod rpc;
#[doc(hidden)]
pub mod yarn;

#[doc(hidden)]
pub mod job;

#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod output;
#[doc(hidden)]
pub mod schedule;
#[doc(hidden)]
pub mod shuffle;

#[doc(hidden)]
pub mod task;

#[doc(hidden)]
pub mod operator;

#[doc(hidden)]
pub mod planner;
#[doc(hidden)]
pub mod runtime;

mod api;

#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod seq;

pub use api::{
    Datum, Driver, Error, Files, Finished, InputFormat, Job, Mapper, Maps, Out, Records, Reducer,
    Result, Run, Settings, Source, Split, Sum, Task, Test, Tested, Text, Values,
};
pub use cli::program::main;
