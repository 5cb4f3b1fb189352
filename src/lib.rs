//! Hadoop MapReduce jobs written in Rust, which run on local files or inside YARN and HDFS.
//!
//! This program takes Hadoop's generic options, and on a cluster ships itself to the nodes:
//!
#![cfg_attr(feature = "engine", doc = "```no_run")]
#![cfg_attr(not(feature = "engine"), doc = "```text")]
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
//! | Read and write Hadoop's files | [`mod@format`], which is all that is left without the `engine` feature |

// The hidden modules are the engine. They are public for the `stampede` command, its tests and its
// benchmark, and change without notice. docs/architecture.md says which may use which.

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod conf;
pub mod format;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod sort;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod fs;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod rpc;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod yarn;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod job;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod input;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod output;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod schedule;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod shuffle;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod task;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod operator;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod planner;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod runtime;

#[cfg(feature = "engine")]
mod api;

#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "engine")]
#[doc(hidden)]
pub mod seq;

#[cfg(feature = "engine")]
pub use api::{
    Datum, Driver, Error, Files, Finished, InputFormat, Job, Mapper, Maps, Out, Records, Reducer,
    Result, Run, Settings, Source, Split, Sum, Task, Test, Tested, Text, Values,
};
#[cfg(feature = "engine")]
pub use cli::program::main;
