//! Packing the blocks of many files into each split, as `CombineFileInputFormat` does: first those
//! that share a host, then those that share a rack, then whatever is left.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::settings::{MAX_SPLIT, MIN_PER_NODE, MIN_PER_RACK};
use super::splits::{Replica, check_count, replicas_of, size_setting, split_on};
use crate::conf::Conf;
use crate::fs::LocatedStatus;
use crate::job::{Failure, FileRange, Split};

/// Where Hadoop takes a local file to be.
const LOCAL: Replica<'static> = Replica { rack: "/default-rack", host: "" };

pub(super) fn plan(
    files: &[LocatedStatus],
    conf: &Conf,
    is_splittable: impl Fn(&LocatedStatus) -> bool,
) -> Result<Vec<Split>, Failure> {
    // Zero stands for no limit.
    let limit = |key| size_setting(conf, key, 0).map(|size| (size > 0).then_some(size));
    let (min_per_node, min_per_rack) = (limit(MIN_PER_NODE)?, limit(MIN_PER_RACK)?);
    for (lower, upper) in
        [(MIN_PER_NODE, MAX_SPLIT), (MIN_PER_RACK, MAX_SPLIT), (MIN_PER_NODE, MIN_PER_RACK)]
    {
        if limit(lower)?.zip(limit(upper)?).is_some_and(|(lower, upper)| lower > upper) {
            return Err(Failure::bad_job(format!("{lower} cannot be larger than {upper}")));
        }
    }
    let max = limit(MAX_SPLIT)?.unwrap_or(u64::MAX);
    let mut pieces = Vec::new();
    for file in files {
        cut(file, max, is_splittable(file), &mut pieces)?;
    }
    let mut packer =
        Packer { is_taken: vec![false; pieces.len()], pieces, max, splits: Vec::new() };
    packer.pack_by_host(min_per_node.unwrap_or(u64::MAX));
    let mut overflow = packer.pack_by_rack(min_per_rack.unwrap_or(u64::MAX));
    overflow.iter().for_each(|&index| packer.is_taken[index] = false);
    while !overflow.is_empty() {
        let (group, _) = packer.take(&mut overflow);
        packer.add_split(&group, |_| true);
    }
    Ok(packer.splits)
}

/// A block, or a part of one.
struct Piece<'a> {
    range: FileRange,
    replicas: Vec<Replica<'a>>,
}

fn cut<'a>(
    file: &'a LocatedStatus,
    max: u64,
    is_splittable: bool,
    pieces: &mut Vec<Piece<'a>>,
) -> Result<(), Failure> {
    let piece = |start, len, block: Option<&'a _>| {
        let mut replicas: Vec<_> = block.into_iter().flat_map(replicas_of).collect();
        if block.is_some() && replicas.is_empty() {
            replicas.push(LOCAL);
        }
        Piece { range: FileRange { path: file.status.path.clone(), start, len }, replicas }
    };
    if !is_splittable || file.blocks.is_empty() {
        pieces.push(piece(0, file.status.len, file.blocks.first()));
        return Ok(());
    }
    for block in &file.blocks {
        let mut left = block.len;
        while left > 0 {
            check_count(pieces.len())?;
            // Two even pieces are better than a full one and a scrap.
            let len = if left > max && left / 2 < max { left / 2 } else { left.min(max) };
            pieces.push(piece(block.offset + block.len - left, len, Some(block)));
            left -= len;
        }
    }
    Ok(())
}

/// Indices of pieces.
type Queue = VecDeque<usize>;

struct Packer<'a> {
    pieces: Vec<Piece<'a>>,
    is_taken: Vec<bool>,
    max: u64,
    splits: Vec<Split>,
}

impl<'a> Packer<'a> {
    /// Gives each host one full split in turn, so that they all get some.
    fn pack_by_host(&mut self, min: u64) {
        let mut hosts = self.queues(|piece| piece.replicas.iter().map(|r| r.host).collect());
        let mut is_first_round = true;
        while !hosts.is_empty() {
            hosts.retain(|&host, queue| {
                let (group, len) = self.take(queue);
                if len >= self.max || (is_first_round && len >= min) {
                    self.add_split(&group, |replica| replica.host == host);
                } else {
                    group.iter().for_each(|&index| self.is_taken[index] = false);
                }
                len >= self.max
            });
            is_first_round = false;
        }
    }

    /// Returns the pieces that were too few for a split of their rack.
    fn pack_by_rack(&mut self, min: u64) -> Queue {
        let mut racks = self.queues(|piece| match &piece.replicas[..] {
            [] => vec![LOCAL.rack],
            replicas => replicas.iter().map(|replica| replica.rack).collect(),
        });
        let mut overflow = Queue::new();
        while !racks.is_empty() {
            racks.retain(|&rack, queue| {
                let (group, len) = self.take(queue);
                if len >= self.max.min(min) {
                    self.add_split(&group, |replica| replica.rack == rack);
                } else {
                    overflow.extend(group);
                }
                !queue.is_empty()
            });
        }
        overflow
    }

    fn queues(&self, places: impl Fn(&Piece<'a>) -> Vec<&'a str>) -> BTreeMap<&'a str, Queue> {
        let mut queues = BTreeMap::<_, Queue>::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            for place in places(piece) {
                queues.entry(place).or_default().push_back(index);
            }
        }
        queues
    }

    /// Takes free pieces from `queue` until they fill a split, and returns them with their length.
    fn take(&mut self, queue: &mut Queue) -> (Vec<usize>, u64) {
        let (mut group, mut len) = (Vec::new(), 0);
        while len < self.max
            && let Some(index) = queue.pop_front()
        {
            if !std::mem::replace(&mut self.is_taken[index], true) {
                group.push(index);
                len += self.pieces[index].range.len;
            }
        }
        (group, len)
    }

    fn add_split(&mut self, group: &[usize], is_wanted: impl Fn(&Replica<'a>) -> bool) {
        let pieces = group.iter().map(|&index| &self.pieces[index]);
        let replicas = pieces.clone().flat_map(|piece| piece.replicas.iter().copied());
        let replicas: BTreeSet<_> = replicas.filter(|r| *r != LOCAL && is_wanted(r)).collect();
        let ranges = pieces.map(|piece| piece.range.clone()).collect();
        self.splits.push(split_on(ranges, replicas.into_iter().collect()));
    }
}
