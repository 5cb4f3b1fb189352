//! The maps that wait for a slot, indexed by where their splits lie.

use std::collections::BTreeSet;

use super::Locality;
use super::topology::{HostId, RackId, Topology};

/// Splits are numbered largest first, so the first of any set is the one to run.
#[derive(Debug)]
pub(super) struct MapQueue {
    places: Vec<Places>,
    all: BTreeSet<u32>,
    by_host: Vec<BTreeSet<u32>>,
    by_rack: Vec<BTreeSet<u32>>,
    /// Maps with no replica on a host that can run workers.
    homeless: BTreeSet<u32>,
}

#[derive(Debug)]
struct Places {
    /// Whether the split names any host, one of ours or not.
    located: bool,
    hosts: Box<[HostId]>,
    racks: Box<[RackId]>,
}

impl MapQueue {
    /// Takes each split's hosts and racks. No map waits until it is pushed.
    pub fn new<'a>(
        topology: &Topology,
        splits: impl IntoIterator<Item = (&'a [String], &'a [String])>,
    ) -> MapQueue {
        let places = splits.into_iter().map(|(names, racks)| {
            let hosts: Box<[HostId]> = names.iter().filter_map(|n| topology.host(n)).collect();
            let racks: BTreeSet<RackId> = (hosts.iter().filter_map(|&host| topology.rack_of(host)))
                .chain(racks.iter().filter_map(|name| topology.rack(name)))
                .collect();
            Places { located: !names.is_empty(), hosts, racks: racks.into_iter().collect() }
        });
        MapQueue {
            places: places.collect(),
            all: BTreeSet::new(),
            by_host: vec![BTreeSet::new(); topology.host_count()],
            by_rack: vec![BTreeSet::new(); topology.rack_count()],
            homeless: BTreeSet::new(),
        }
    }

    pub fn split_count(&self) -> u32 {
        self.places.len() as u32
    }

    pub fn push(&mut self, map: u32) {
        self.for_each_set_of(map, |set| set.insert(map));
    }

    pub fn remove(&mut self, map: u32) {
        self.for_each_set_of(map, |set| set.remove(&map));
    }

    fn for_each_set_of(&mut self, map: u32, change: impl Fn(&mut BTreeSet<u32>) -> bool) {
        let places = &self.places[map as usize];
        change(&mut self.all);
        for &host in &places.hosts {
            change(&mut self.by_host[host as usize]);
        }
        for &rack in &places.racks {
            change(&mut self.by_rack[rack as usize]);
        }
        if places.hosts.is_empty() {
            change(&mut self.homeless);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.all.iter().copied()
    }

    pub fn first_on_host(&self, host: HostId) -> Option<u32> {
        self.by_host.get(host as usize)?.first().copied()
    }

    pub fn first_in_rack(&self, rack: RackId) -> Option<u32> {
        self.by_rack[rack as usize].first().copied()
    }

    pub fn first_homeless(&self) -> Option<u32> {
        self.homeless.first().copied()
    }

    pub fn hosts_of(&self, map: u32) -> &[HostId] {
        &self.places[map as usize].hosts
    }

    /// How many maps wait for each host that has any.
    pub fn backlog(&self) -> impl Iterator<Item = (HostId, u32)> {
        let counts = self.by_host.iter().map(|maps| maps.len() as u32);
        (0..).zip(counts).filter(|&(_, count)| count > 0)
    }

    pub fn locality(&self, map: u32, host: HostId, rack: Option<RackId>) -> Option<Locality> {
        let places = &self.places[map as usize];
        places.located.then(|| {
            if places.hosts.contains(&host) {
                Locality::Node
            } else if rack.is_some_and(|rack| places.racks.contains(&rack)) {
                Locality::Rack
            } else {
                Locality::Other
            }
        })
    }
}
