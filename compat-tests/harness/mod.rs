//! Runs command lines on stampede and on real Hadoop, and compares what they leave.
//!
//! ```ignore
//! Case::local()
//!     .file("in/a.txt", "b\na\n")
//!     .compare("streaming -input in -output out -mapper cat -reducer 'uniq -c'");
//! ```
//!
//! Hadoop, the cluster and Python packages are installed and started on first use.

#![allow(dead_code, unused_imports, reason = "a toolkit, of which the cases take what they need")]

mod case;
mod cluster;
mod compare;
mod install;
mod jvm;
mod run;
mod tests;

pub use case::{Case, Compared, Outcome, Words};
pub use cluster::{Cluster, VERSION_VARIABLE};
pub use compare::Order;
pub use install::{
    DUCKDB, MRJOB, checkout, examples_jar, hadoop_home, hadoop_home_of, jar, maven_jar, python,
    streaming_jar,
};
pub use run::{Run, RunExt, wait_until};
