//! Hosts and racks, numbered so that the scheduler's indexes are plain vectors.

use std::collections::HashMap;

/// An index into a [`Topology`]'s hosts.
pub(super) type HostId = u32;
/// An index into a [`Topology`]'s racks.
pub(super) type RackId = u32;

/// The hosts on which workers may run. No split waits for a host or rack that is not here.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    hosts: Vec<(String, Option<RackId>)>,
    racks: Vec<String>,
    host_ids: HashMap<String, HostId>,
    rack_ids: HashMap<String, RackId>,
}

impl Topology {
    /// From pairs of a host's name and its rack's.
    pub fn new<'a>(nodes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Topology {
        let mut topology = Topology::default();
        for (host, rack) in nodes {
            let rack = *topology.rack_ids.entry(rack.to_owned()).or_insert_with(|| {
                topology.racks.push(rack.to_owned());
                topology.racks.len() as RackId - 1
            });
            let host = topology.intern(host);
            topology.hosts[host as usize].1 = Some(rack);
        }
        topology
    }

    /// A host that is new, having joined the cluster after the job began, is in no rack.
    pub(super) fn intern(&mut self, name: &str) -> HostId {
        *self.host_ids.entry(name.to_owned()).or_insert_with(|| {
            self.hosts.push((name.to_owned(), None));
            self.hosts.len() as HostId - 1
        })
    }

    pub(super) fn host(&self, name: &str) -> Option<HostId> {
        self.host_ids.get(name).copied()
    }

    pub(super) fn rack(&self, name: &str) -> Option<RackId> {
        self.rack_ids.get(name).copied()
    }

    pub(super) fn host_name(&self, host: HostId) -> &str {
        &self.hosts[host as usize].0
    }

    pub(super) fn rack_name(&self, rack: RackId) -> &str {
        &self.racks[rack as usize]
    }

    pub(super) fn rack_of(&self, host: HostId) -> Option<RackId> {
        self.hosts[host as usize].1
    }

    pub(super) fn host_count(&self) -> usize {
        self.hosts.len()
    }

    pub(super) fn rack_count(&self) -> usize {
        self.racks.len()
    }
}
