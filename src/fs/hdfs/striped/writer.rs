//! Writes an erasure-coded file on the caller's thread. Data goes out as it comes, and only the
//! parity of the current row is held.
//!
//! A block whose node fails is left out, as far as the parity makes up for it, and the NameNode has
//! it rebuilt later. The group keeps its generation stamp: the NameNode counts only finished
//! replicas, and what the node was left with is never finished.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use tokio::task::JoinHandle;

use super::Policy;
use super::code::add_weighted;
use crate::fs::hdfs::datanode::describe;
use crate::fs::hdfs::lease::OpenFile;
use crate::fs::hdfs::pipeline::{Packet, Pipeline, allocate};
use crate::fs::hdfs::writer::{keep_open, lock};
use crate::fs::{Error, ErrorKind, FileWriter, Result};
use crate::rpc;
use crate::rpc::proto::namenode::{Block, LocatedBlock};

/// Smaller than a replicated file's, since each of up to 16 blocks has its window of them.
const PACKET_BYTES: usize = 64 << 10;

pub(in crate::fs::hdfs) struct Writer {
    file: Arc<OpenFile>,
    policy: Policy,
    /// Being written. The keeper borrows it while the writer is idle.
    group: Arc<Mutex<Option<Group>>>,
    /// The last group that was finished.
    previous: Option<Block>,
    /// Gathers small writes, since each piece of a cell costs some arithmetic of its own.
    pending: Vec<u8>,
    must_sync: bool,
    /// After a failure the file has a hole, so nothing more may be written and it is never closed.
    failure: Option<Error>,
    keeper: JoinHandle<()>,
}

struct Group {
    file: Arc<OpenFile>,
    policy: Policy,
    /// Its length is what has been taken so far.
    located: LocatedBlock,
    blocks: Vec<State>,
    /// For each parity block, the sum of the current row so far.
    parity: Vec<Vec<u8>>,
}

enum State {
    /// A block that gets no byte never exists.
    Unopened,
    /// With the packet that is being filled.
    Open(Box<Pipeline>, Packet),
    /// With the cause.
    LeftOut(String),
}

impl Writer {
    pub fn new(file: OpenFile, policy: Policy) -> Self {
        let (file, group) = (Arc::new(file), Arc::new(Mutex::new(None::<Group>)));
        let borrowed = group.clone();
        let keeper = rpc::runtime().spawn(keep_open(file.clone(), move |idle| {
            for block in lock(&borrowed).iter_mut().flat_map(|group| &mut group.blocks) {
                if let State::Open(pipeline, _) = block {
                    pipeline.keep_alive(idle);
                }
            }
        }));
        let pending = Vec::new();
        Self {
            file,
            policy,
            group,
            previous: None,
            pending,
            must_sync: false,
            failure: None,
            keeper,
        }
    }

    fn unless_failed(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match self.failure.clone() {
            Some(failure) => Err(failure),
            None => step(self).inspect_err(|error| self.failure = Some(error.clone())),
        }
    }

    fn send_pending(&mut self) -> Result<()> {
        let (mut pending, mut sent) = (std::mem::take(&mut self.pending), 0);
        while sent < pending.len() {
            sent += self.take(&pending[sent..])?;
        }
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    fn take(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut guard = lock(&self.group);
        let group = match &mut *guard {
            Some(group) => group,
            none => none.insert(Group::allocate(&self.file, self.policy, self.previous.as_ref())?),
        };
        let len = group.take(bytes)?;
        // The NameNode sees to it that a block has room for a cell.
        let rows = self.file.block_size / self.policy.cell_len;
        let is_full = group.located.block.len == rows * self.policy.row_len();
        drop(guard);
        if is_full {
            self.end_group()?;
        }
        Ok(len)
    }

    fn end_group(&mut self) -> Result<()> {
        let group = lock(&self.group).take();
        if let Some(group) = group {
            self.previous = Some(group.close(self.must_sync)?);
        }
        Ok(())
    }
}

impl Group {
    fn allocate(file: &Arc<OpenFile>, policy: Policy, previous: Option<&Block>) -> Result<Self> {
        let mut located = allocate(file, previous, &[])?;
        located.block.len = 0;
        let blocks = (0..policy.code.blocks()).map(|_| State::Unopened).collect();
        let parity = vec![Vec::new(); policy.code.parity];
        Ok(Self { file: file.clone(), policy, located, blocks, parity })
    }

    /// Takes as many of `bytes` as the current cell has room for.
    fn take(&mut self, bytes: &[u8]) -> Result<usize> {
        let Policy { code, cell_len } = self.policy;
        let (index, offset) = self.policy.place(self.located.block.len);
        let start = (offset % cell_len) as usize;
        let bytes = &bytes[..bytes.len().min(cell_len as usize - start)];
        for (block, sum) in (code.data..).zip(&mut self.parity) {
            sum.resize(sum.len().max(start + bytes.len()), 0);
            add_weighted(&mut sum[start..], bytes, code.weight(block, index));
        }
        self.append(index, bytes)?;
        self.located.block.len += bytes.len() as u64;
        if self.located.block.len.is_multiple_of(self.policy.row_len()) {
            self.end_row()?;
        }
        Ok(bytes.len())
    }

    fn end_row(&mut self) -> Result<()> {
        let mut parity = std::mem::take(&mut self.parity);
        for (block, sum) in (self.policy.code.data..).zip(&mut parity) {
            self.append(block, sum)?;
            sum.clear();
        }
        self.parity = parity;
        Ok(())
    }

    fn append(&mut self, index: usize, mut bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() && matches!(self.blocks[index], State::Unopened) {
            self.open(index)?;
        }
        let State::Open(pipeline, packet) = &mut self.blocks[index] else { return Ok(()) };
        let limit = PACKET_BYTES.next_multiple_of(self.file.cluster.checksums.chunk_len);
        while !bytes.is_empty() {
            let (fitting, rest) = bytes.split_at(bytes.len().min(limit - packet.data.len()));
            packet.data.extend_from_slice(fitting);
            bytes = rest;
            if packet.data.len() == limit {
                let (offset, data) = (packet.offset + limit as u64, pipeline.spare_buffer());
                let full = std::mem::replace(packet, Packet { offset, data, sync: false });
                if let Err(error) = pipeline.send(full) {
                    return self.leave_out(index, error.cause().to_owned());
                }
            }
        }
        Ok(())
    }

    fn open(&mut self, index: usize) -> Result<()> {
        let Some(copy) = self.policy.copies(&self.located, index).next() else {
            return self.leave_out(index, "the NameNode offers too few DataNodes".to_owned());
        };
        let node = copy.nodes[0].clone();
        match Pipeline::single(&self.file, copy) {
            Ok(pipeline) => self.blocks[index] = State::Open(Box::new(pipeline), Packet::default()),
            Err(cause) => {
                self.file.cluster.data_nodes.suspect(&node);
                self.leave_out(index, format!("DataNode {}: {cause}", describe(&node)))?;
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, index: usize, cause: String) -> Result<()> {
        let (path, warning) = (&self.file.path, format!("{cause}; going on with less parity"));
        self.blocks[index] = State::LeftOut(cause);
        let causes = self.blocks.iter().filter_map(|block| match block {
            State::LeftOut(cause) => Some(cause.as_str()),
            _ => None,
        });
        let causes: Vec<&str> = causes.collect();
        if causes.len() > self.policy.code.parity {
            let cause = format!("too few DataNodes for its erasure code: {}", causes.join("; "));
            return Err(Error::new(ErrorKind::Unavailable, path, cause));
        }
        tracing::warn!(target: "hdfs.DataStreamer", "{path}: {warning}");
        Ok(())
    }

    /// Ends the blocks, and returns the group as the NameNode must be told of it.
    fn close(mut self, sync: bool) -> Result<Block> {
        self.end_row()?;
        for index in 0..self.blocks.len() {
            let ending = |block: &mut State| std::mem::replace(block, State::Unopened);
            let open = Some(&mut self.blocks[index]).filter(|it| matches!(it, State::Open(..)));
            let Some(State::Open(mut pipeline, packet)) = open.map(ending) else { continue };
            let sent = if packet.data.is_empty() { Ok(()) } else { pipeline.send(packet) };
            if let Err(error) = sent.and_then(|()| pipeline.close(sync)) {
                self.leave_out(index, error.cause().to_owned())?;
            }
        }
        Ok(self.located.block)
    }
}

impl Write for Writer {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        let len = buf.len().min(PACKET_BYTES - self.pending.len());
        self.unless_failed(|writer| {
            writer.pending.extend_from_slice(&buf[..len]);
            if writer.pending.len() == PACKET_BYTES { writer.send_pending() } else { Ok(()) }
        })?;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.unless_failed(|_| Ok(()))?)
    }
}

impl FileWriter for Writer {
    /// HDFS lets nobody read an unfinished group, so this takes effect when the group ends.
    fn sync(&mut self) -> Result<()> {
        self.must_sync = true;
        self.unless_failed(|_| Ok(()))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.unless_failed(|writer| {
            writer.send_pending()?;
            writer.end_group()?;
            writer.file.complete(writer.previous.take())
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}
