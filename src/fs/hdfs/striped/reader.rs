//! Reads a group's cells from its data blocks, and rebuilds those of a block that is lost.

use std::io;
use std::ops::Range;

use super::Policy;
use super::code::add_weighted;
use crate::fs::hdfs::Cluster;
use crate::fs::hdfs::datanode::is_among;
use crate::fs::hdfs::reader::BlockStream;
use crate::rpc::proto::namenode::{DataNode, LocatedBlock};

pub(in crate::fs::hdfs) struct GroupReader {
    policy: Policy,
    /// The group that `blocks` are of.
    group_id: Option<u64>,
    blocks: Vec<State>,
    /// What one block adds to a cell that is being rebuilt.
    term: Vec<u8>,
}

enum State {
    Unopened,
    Open(Box<BlockStream>),
    Lost,
}

/// What one read is from, and the nodes that fail it.
struct Access<'a> {
    cluster: &'a Cluster,
    group: &'a LocatedBlock,
    failures: &'a mut Vec<(DataNode, io::Error)>,
}

impl GroupReader {
    pub fn new(policy: Policy) -> Self {
        Self { policy, group_id: None, blocks: Vec::new(), term: Vec::new() }
    }

    /// Reads within one cell, at the start of `wanted`. `None` if too many blocks are lost; the
    /// next call then tries them all again.
    pub fn read(
        &mut self,
        cluster: &Cluster,
        group: &LocatedBlock,
        wanted: &Range<u64>,
        buf: &mut [u8],
        failures: &mut Vec<(DataNode, io::Error)>,
    ) -> Option<usize> {
        let policy = self.policy;
        if self.group_id.replace(group.block.id) != Some(group.block.id) {
            self.blocks = (0..policy.code.blocks()).map(|_| State::Unopened).collect();
        }
        let (index, start) = policy.place(wanted.start - group.offset);
        let end = policy.block_len(index, group.block.len.min(wanted.end - group.offset));
        let cell_end = end.min((start + 1).next_multiple_of(policy.cell_len));
        let len = buf.len().min((cell_end - start) as usize);
        let (buf, access) = (&mut buf[..len], &mut Access { cluster, group, failures });
        if self.fill(access, index, start..end, buf)
            || self.rebuild(access, index, start..cell_end, buf)
        {
            return Some(len);
        }
        self.group_id = None;
        None
    }

    /// Fills `buf` from the start of `range` of one block, or finds that block lost.
    fn fill(
        &mut self,
        access: &mut Access,
        index: usize,
        range: Range<u64>,
        buf: &mut [u8],
    ) -> bool {
        let last = range.start + buf.len() as u64 - 1;
        if matches!(self.blocks[index], State::Lost) {
            return false;
        }
        // If this fails the node is not blamed yet: it hangs up on a reader that pauses for minutes.
        if let State::Open(stream) = &mut self.blocks[index]
            && stream.reaches(range.start)
            && stream.ends_after(last)
            && stream.read_exact(range.start, buf).is_ok()
        {
            return true;
        }
        let data_nodes = &access.cluster.data_nodes;
        for copy in self.policy.copies(access.group, index) {
            let node = &copy.nodes[0];
            let opened = BlockStream::open(access.cluster, node, &copy, range.clone());
            match opened.and_then(|mut it| it.read_exact(range.start, buf).map(|()| it)) {
                Ok(stream) => {
                    self.blocks[index] = State::Open(Box::new(stream));
                    return true;
                }
                Err(error) => {
                    if error.kind() == io::ErrorKind::TimedOut {
                        data_nodes.suspect(node);
                    }
                    access.failures.push((node.clone(), error));
                }
            }
        }
        self.blocks[index] = State::Lost;
        false
    }

    /// Computes the start of `range` of block `lost`, from the same place in other blocks.
    fn rebuild(
        &mut self,
        access: &mut Access,
        lost: usize,
        range: Range<u64>,
        buf: &mut [u8],
    ) -> bool {
        let (policy, group) = (self.policy, access.group);
        let suspects = access.cluster.data_nodes.suspects();
        'choice: loop {
            let mut survivors: Vec<usize> = (0..policy.code.blocks()).collect();
            survivors.retain(|&index| !matches!(self.blocks[index], State::Lost));
            if survivors.len() < policy.code.data {
                return false;
            }
            survivors.sort_by_cached_key(|&index| {
                policy.copies(group, index).any(|copy| is_among(&copy.nodes[0], &suspects))
            });
            survivors.truncate(policy.code.data);
            buf.fill(0);
            for (&index, weight) in survivors.iter().zip(policy.code.recipe(lost, &survivors)) {
                let end = range.end.min(policy.block_len(index, group.block.len));
                let mut term = std::mem::take(&mut self.term);
                term.resize(buf.len().min(end.saturating_sub(range.start) as usize), 0);
                if !term.is_empty() && !self.fill(access, index, range.start..end, &mut term) {
                    continue 'choice;
                }
                add_weighted(buf, &term, weight);
                self.term = term;
            }
            return true;
        }
    }
}
