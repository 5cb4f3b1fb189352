//! The settings that the scheduler obeys.

use std::time::Duration;

use crate::conf::{self, Conf};
use crate::job::TaskKind;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub maps: PhasePolicy,
    pub reduces: PhasePolicy,
    /// The share of maps that must be done before any reducer starts.
    pub slow_start: f64,
    /// The largest share of slots that reducers may hold while maps wait for one.
    pub reduce_share: f64,
    /// How long an attempt may show no progress.
    pub task_timeout: Option<Duration>,
    /// How long a worker with no split on its host waits before it takes any. After half of
    /// this it takes one from its rack.
    pub locality_wait: Duration,
    /// How long the last reducers wait for a worker that has run a task, rather than go to one that
    /// must first start a JVM.
    pub warmth_wait: Duration,
    /// How many failed attempts make us shun a host.
    pub failures_per_host: Option<u32>,
    /// No host is shunned once this percentage of them would be, since the job is then at fault.
    pub shunned_percent_limit: u32,
    /// How long a job that has stopped growing keeps all its workers before it offers one back.
    pub turn: Option<Duration>,
    /// How long a worker that is not needed is kept.
    pub idle_limit: Option<Duration>,
    /// Attempts are numbered from here, so that a restarted job repeats no id.
    pub first_attempt: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PhasePolicy {
    /// The failures after which a task has failed for good.
    pub max_attempts: u32,
    /// The percentage of tasks that may do so.
    pub tolerated_percent: u32,
    /// The most attempts that run at once.
    pub running_limit: u32,
    pub speculate: bool,
}

impl Policy {
    /// Hadoop's settings, with its defaults for a cluster.
    pub fn from_conf(conf: &Conf) -> Result<Policy, conf::Error> {
        let timeout: i64 = conf.get_int("mapreduce.task.timeout", 600_000)?;
        let shun = conf.get_bool("yarn.app.mapreduce.am.job.node-blacklisting.enable", true);
        let failures_per_host: u32 =
            conf.get_int("mapreduce.job.maxtaskfailures.per.tracker", 3)?;
        let turn: u32 = conf.get_int("stampede.worker.turn.ms", 30_000)?;
        let percent: i32 = conf.get_int(
            "yarn.app.mapreduce.am.job.node-blacklisting.ignore-threshold-node-percent",
            33,
        )?;
        Ok(Policy {
            maps: PhasePolicy::from_conf(conf, "map")?,
            reduces: PhasePolicy::from_conf(conf, "reduce")?,
            slow_start: conf.get_float("mapreduce.job.reduce.slowstart.completedmaps", 0.05)?,
            reduce_share: conf.get_float("yarn.app.mapreduce.am.job.reduce.rampup.limit", 0.5)?,
            task_timeout: (timeout > 0).then(|| Duration::from_millis(timeout as u64)),
            locality_wait: Duration::from_millis(conf.get_int("stampede.locality.wait.ms", 1000)?),
            warmth_wait: Duration::ZERO,
            failures_per_host: shun.then_some(failures_per_host.max(1)),
            // Hadoop's -1 means that there is no limit.
            shunned_percent_limit: percent.try_into().unwrap_or(u32::MAX),
            turn: (turn > 0).then(|| Duration::from_millis(turn.into())),
            idle_limit: Some(Duration::from_secs(3)),
            first_attempt: 0,
        })
    }

    pub(super) fn phase(&self, kind: TaskKind) -> &PhasePolicy {
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
        }
    }
}

impl PhasePolicy {
    fn from_conf(conf: &Conf, phase: &str) -> Result<PhasePolicy, conf::Error> {
        let limit: i32 = conf.get_int(&format!("mapreduce.job.running.{phase}.limit"), 0)?;
        Ok(PhasePolicy {
            max_attempts: conf.get_int(&format!("mapreduce.{phase}.maxattempts"), 4)?,
            tolerated_percent: conf
                .get_int(&format!("mapreduce.{phase}.failures.maxpercent"), 0)?,
            running_limit: if limit > 0 { limit as u32 } else { u32::MAX },
            speculate: conf.get_bool(&format!("mapreduce.{phase}.speculative"), true),
        })
    }
}
