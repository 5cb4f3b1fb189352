mod simulation;
mod stories;

use std::time::Duration;

use super::{Policy, Scheduler, Topology};
use crate::conf::Conf;
use crate::job::JobId;

const JOB: JobId = JobId { local: false, stamp: 1, number: 1 };

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// `nodes` pairs hosts with racks, and `splits` gives each split's hosts.
fn scheduler(
    settings: &[(&str, &str)],
    nodes: &[(String, String)],
    splits: &[Vec<String>],
    reducers: u32,
) -> Scheduler {
    let policy = Policy::from_conf(&Conf::from_iter(settings.iter().copied())).unwrap();
    let topology = Topology::new(nodes.iter().map(|(host, rack)| (&**host, &**rack)));
    Scheduler::new(JOB, policy, topology, splits.iter().map(|h| (&h[..], &[][..])), reducers)
}
