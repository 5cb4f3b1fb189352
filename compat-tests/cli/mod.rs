//! The front door: configuration, options, exit codes, the fallback, and the commands around a job.

mod compare;
mod conf;
mod fallback;
mod messages;
mod options;
mod tools;

use std::process::Command;

use crate::harness::{Case, Words, hadoop_home};

const CAT: &str = "-input in -output out -mapper cat -reducer cat";

fn small_job() -> Case<'static> {
    Case::local().input("in/a", "b\t2\na\t1\n").input("in/b", "c\t3\n")
}

/// stampede on a machine where Hadoop is installed.
fn beside_hadoop(case: &Case, args: impl Words) -> Command {
    let mut command = case.stampede_command(args);
    command.env("HADOOP_HOME", hadoop_home());
    command
}

/// A configuration file that holds `body`.
fn xml(body: &str) -> String {
    format!("<configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">{body}</configuration>")
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}
