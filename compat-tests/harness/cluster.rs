//! A running cluster, held through the `cluster` script.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use super::install::cluster_script;
use super::run::RunExt;

/// A NameNode, a ResourceManager, a history server, and a DataNode and a NodeManager on each of
/// the hosts 127.0.0.2, 127.0.0.3 (both in /rack1) and 127.0.0.4 (/rack2).
pub struct Cluster {
    name: String,
    dir: PathBuf,
    port: u16,
    /// Stops a cluster that it started when its input closes, however this process ends.
    holder: Child,
}

impl Cluster {
    /// The cluster that all tests share, and which none may harm.
    pub fn shared() -> &'static Cluster {
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::hold("shared", &[]));
        &SHARED
    }

    /// A cluster of the caller's own on the 40 ports from `port`, stopped when dropped. `options`
    /// go to the script, as in `["--version", "3.3.6", "-D", "dfs.replication=3"]`.
    pub fn private(port: u16, options: &[&str]) -> Cluster {
        let port = port.to_string();
        Cluster::hold(&format!("private-{port}"), &[&["--port", &port], options].concat())
    }

    fn hold(name: &str, options: &[&str]) -> Cluster {
        let mut script = cluster_script();
        script.args(["--name", name]).args(options).arg("hold");
        // In a group of its own it survives Ctrl-C, to clean up.
        script.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut holder = script.spawn().unwrap();
        let answer = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        let dir = PathBuf::from(answer.expect("the cluster did not start").unwrap());
        let started = std::fs::read_to_string(dir.join("started")).unwrap();
        let port = started.split(' ').next().unwrap().parse().unwrap();
        Cluster { name: name.into(), dir, port, holder }
    }

    /// The value for `HADOOP_CONF_DIR`.
    pub fn conf_dir(&self) -> PathBuf {
        self.dir.join("conf")
    }

    /// Holds `logs`, `DAEMON.pid`, and `node1` to `node3` with their `data`, `local` and `logs`.
    pub fn dir(&self) -> &std::path::Path {
        &self.dir
    }

    /// `hdfs://127.0.0.1:PORT`.
    pub fn hdfs_uri(&self) -> String {
        format!("hdfs://127.0.0.1:{}", self.port)
    }

    /// Kills `namenode`, `resourcemanager`, `historyserver`, `datanodeN` or `nodemanagerN`, the
    /// last with its containers.
    pub fn kill(&self, daemon: &str) {
        self.control("kill", daemon);
    }

    /// Starts a daemon again on its old data, and waits until it serves.
    pub fn restart(&self, daemon: &str) {
        self.control("restart", daemon);
    }

    fn control(&self, action: &str, daemon: &str) {
        assert_ne!(self.name, "shared", "faults belong on a private cluster");
        cluster_script().args(["--name", &self.name, action, daemon]).run().ok();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.holder.wait();
    }
}
