//! A running cluster, held through the `cluster` script.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard};

use super::install::{cluster_script, hadoop_command};
use super::run::RunExt;

/// Names another Hadoop version for every cluster's daemons.
pub const VERSION_VARIABLE: &str = "STAMPEDE_CLUSTER_VERSION";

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
        static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::quick("shared", 21000, &[]));
        &SHARED
    }

    /// A cluster with standby masters, queues and strict rules, for one test at a time. The test
    /// must leave it as it found it; after one that fails, the next gets a new cluster.
    pub fn production() -> Turn {
        static PRODUCTION: Mutex<Option<Cluster>> = Mutex::new(None);
        let mut slot = PRODUCTION.lock().unwrap_or_else(|poisoned| {
            PRODUCTION.clear_poison();
            let mut slot = poisoned.into_inner();
            *slot = None;
            slot
        });
        let profiles = ["--profile", "ha", "--profile", "tenants"];
        slot.get_or_insert_with(|| Cluster::quick("production", 27000, &profiles));
        Turn(slot)
    }

    /// A cluster of the caller's own on the 40 ports from `port`, stopped when dropped. `options`
    /// go to the script, as in `["--profile", "ha", "-D", "dfs.replication=3"]`.
    pub fn private(port: u16, options: &[&str]) -> Cluster {
        Cluster::quick(&format!("private-{port}"), port, options)
    }

    fn quick(name: &str, port: u16, options: &[&str]) -> Cluster {
        Cluster::hold(name, port, &[&["--profile", "quick"], options].concat())
    }

    /// As [`private`](Self::private), but its JVMs run as they would in production.
    pub fn hold(name: &str, mut port: u16, options: &[&str]) -> Cluster {
        let (mut script, mut name) = (cluster_script(), name.to_owned());
        if let Ok(version) = std::env::var(VERSION_VARIABLE) {
            script.args(["--version", &version]);
            name = format!("{name}-{}", version.replace('.', "-"));
            // The usual version's cluster may be up too.
            port += 500;
        }
        script.args(["--name", &name, "--port", &port.to_string()]).args(options).arg("hold");
        // In a group of its own it survives Ctrl-C, to clean up.
        script.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut holder = script.spawn().unwrap();
        let answer = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        let dir = PathBuf::from(answer.expect("the cluster did not start").unwrap());
        let started = std::fs::read_to_string(dir.join("started")).unwrap();
        let port = started.split(' ').next().unwrap().parse().unwrap();
        Cluster { name, dir, port, holder }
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

    /// Makes a standby active: `namenode` or `resourcemanager`, or either with a `2`.
    pub fn activate(&self, daemon: &str) {
        let number = if daemon.ends_with('2') { 2 } else { 1 };
        let (admin, id) = match daemon.starts_with("namenode") {
            true => ("hdfs.tools.DFSHAAdmin", format!("nn{number}")),
            false => ("yarn.client.cli.RMAdminCLI", format!("rm{number}")),
        };
        let mut command = hadoop_command("hadoop");
        command.env("HADOOP_CONF_DIR", self.conf_dir()).arg(format!("org.apache.hadoop.{admin}"));
        command.args(["-transitionToActive", "--forceactive", &id]).run().ok();
    }

    /// The daemon's process id, if it runs.
    pub fn pid(&self, daemon: &str) -> Option<i32> {
        let pid = std::fs::read_to_string(self.dir.join(format!("{daemon}.pid"))).unwrap();
        let command = std::fs::read(format!("/proc/{}/cmdline", pid.trim())).ok()?;
        (!command.is_empty()).then(|| pid.trim().parse().unwrap())
    }

    fn control(&self, action: &str, daemon: &str) {
        assert!(!self.name.starts_with("shared"), "faults belong on a private cluster");
        cluster_script().args(["--name", &self.name, action, daemon]).run().ok();
    }
}

/// One test's use of [`Cluster::production`].
pub struct Turn(MutexGuard<'static, Option<Cluster>>);

impl Deref for Turn {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.holder.wait();
    }
}
