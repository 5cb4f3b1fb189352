//! Writes one block through its chain of DataNodes, and mends the chain when a node fails.
//!
//! ```text
//!           packets                 a packet is kept until every node has acknowledged it
//! client ───────────► A ──► B ──► C
//!        ◄───────────   ◄──   ◄──   the reply of each node, or of the last that could be reached
//! ```
//!
//! A node that fails before any data is sent costs only the block's id: we abandon it and ask for
//! another. Later, the node is dropped, another is given a copy if the policy asks for one, the
//! block gets a new generation stamp so that the lost replica is known to be stale, and the
//! unacknowledged packets are sent again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Cluster;
use super::datanode::{self, Connection, Op, describe, is_among};
use super::lease::OpenFile;
use super::namenode::typed;
use crate::fs::checksum::Crc;
use crate::fs::{Error, ErrorKind, Result};
use crate::rpc::proto::datanode::write_block::Stage;
use crate::rpc::proto::datanode::{self as proto, Status, checksum};
use crate::rpc::proto::namenode::{self, Block, BlockResponse, DataNode, LocatedBlock};

/// The most packets that may await their acknowledgement.
const WINDOW: usize = 8;
const HEARTBEAT_SEQUENCE: i64 = -1;
/// Each node waits this much longer than the one after it, so that the right one is blamed.
const TIMEOUT_PER_NODE: Duration = Duration::from_secs(5);
/// How long to look for a node's own account of a failure, once sending has failed.
const POST_MORTEM_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_ALLOCATIONS: usize = 8;
const MAX_RECOVERIES_WITHOUT_PROGRESS: u32 = 5;
const MAX_REPLACEMENT_TRIES: usize = 3;

/// Data for one stretch of the block.
#[derive(Default)]
pub(super) struct Packet {
    /// Where in the block it starts: at a chunk's boundary, unless it has no data.
    pub offset: u64,
    pub data: Vec<u8>,
    /// Whether the DataNodes wait for their disks before they acknowledge it.
    pub sync: bool,
}

/// A node that failed, by its place in the chain.
struct Fault {
    node: usize,
    cause: String,
}

impl Fault {
    fn of_first(cause: impl ToString) -> Self {
        Self { node: 0, cause: cause.to_string() }
    }
}

pub(super) struct Pipeline {
    file: Arc<OpenFile>,
    /// The chain. The block's length is what has been acknowledged.
    located: LocatedBlock,
    link: Result<Connection, Fault>,
    unacknowledged: VecDeque<Packet>,
    /// The sequence number of the first of `unacknowledged`.
    next_acknowledged: i64,
    /// The end of the furthest packet sent.
    sent_len: u64,
    /// Set once all data is acknowledged: an empty packet now ends the block.
    is_closing: bool,
    failed_nodes: Vec<DataNode>,
    recoveries: u32,
    last_send: Instant,
    /// The header and checksums of the packet being sent.
    head: Vec<u8>,
    spare_buffers: Vec<Vec<u8>>,
}

impl Pipeline {
    /// Has the NameNode allocate the block after `previous`, and connects its nodes.
    pub fn open(file: &Arc<OpenFile>, previous: Option<&Block>) -> Result<Self> {
        let (mut failed_nodes, mut causes) = (Vec::new(), Vec::new());
        while failed_nodes.len() < MAX_ALLOCATIONS {
            let located = allocate(file, previous, &failed_nodes).map_err(|error| {
                let causes = [&[error.cause().to_owned()], causes.as_slice()].concat();
                Error::new(error.kind(), &file.path, causes.join("; "))
            })?;
            let pipeline = Self::new(file.clone(), located);
            let fault = match pipeline.connect(Stage::Create, 0) {
                Ok(connection) => return Ok(Self { link: Ok(connection), ..pipeline }),
                Err(fault) => fault,
            };
            let LocatedBlock { block, mut nodes, .. } = pipeline.located;
            let (path, client) = (file.path.path().to_owned(), file.client.clone());
            let request = namenode::AbandonBlockRequest { block, path, client, file_id: file.id };
            file.call::<()>("abandonBlock", &request)?;
            let node = nodes.swap_remove(fault.node);
            file.cluster.data_nodes.suspect(&node);
            causes.push(format!("DataNode {}: {}", describe(&node), fault.cause));
            failed_nodes.push(node);
        }
        let cause = format!("cannot start a block: {}", causes.join("; "));
        Err(Error::new(ErrorKind::Unavailable, &file.path, cause))
    }

    /// Connects the one node of a block of an erasure-coded group, or says why it cannot.
    pub fn single(file: &Arc<OpenFile>, located: LocatedBlock) -> Result<Self, String> {
        let pipeline = Self::new(file.clone(), located);
        let connection = pipeline.connect(Stage::Create, 0).map_err(|fault| fault.cause)?;
        Ok(Self { link: Ok(connection), ..pipeline })
    }

    fn new(file: Arc<OpenFile>, mut located: LocatedBlock) -> Self {
        located.block.len = 0;
        Self {
            file,
            located,
            link: Err(Fault::of_first("not connected")),
            unacknowledged: VecDeque::new(),
            next_acknowledged: 0,
            sent_len: 0,
            is_closing: false,
            failed_nodes: Vec::new(),
            recoveries: 0,
            last_send: Instant::now(),
            head: Vec::new(),
            spare_buffers: Vec::new(),
        }
    }

    /// The length that every node has acknowledged.
    pub fn len(&self) -> u64 {
        self.located.block.len
    }

    /// An empty buffer, from an acknowledged packet if there is one.
    pub fn spare_buffer(&mut self) -> Vec<u8> {
        self.spare_buffers.pop().unwrap_or_default()
    }

    /// Sends a packet, and waits only if too many are under way.
    pub fn send(&mut self, packet: Packet) -> Result<()> {
        self.unacknowledged.push_back(packet);
        self.transmit(self.unacknowledged.len() - 1);
        self.settle(WINDOW - 1)
    }

    /// Waits until every packet is acknowledged.
    pub fn drain(&mut self) -> Result<()> {
        self.settle(0)
    }

    /// Ends the block, and returns it as the NameNode must be told of it.
    pub fn close(mut self, sync: bool) -> Result<Block> {
        self.drain()?;
        self.is_closing = true;
        self.send(Packet { offset: self.len(), data: Vec::new(), sync })?;
        self.drain()?;
        Ok(self.located.block)
    }

    /// Keeps the DataNodes from timing out, if nothing was sent for `idle`. A failure is left for
    /// the next packet to mend.
    pub fn keep_alive(&mut self, idle: Duration) {
        if self.last_send.elapsed() < idle {
            return;
        }
        self.send_heartbeat();
        while self.await_ack().is_some_and(|sequence| sequence != HEARTBEAT_SEQUENCE) {}
    }

    fn send_heartbeat(&mut self) {
        let header = proto::PacketHeader { sequence: HEARTBEAT_SEQUENCE, ..Default::default() };
        self.head.clear();
        datanode::encode_packet_header(&header, 0, &mut self.head);
        self.send_head(None);
    }

    /// Like [`receive_ack`](Self::receive_ack), with heartbeats meanwhile. Without them a healthy
    /// node would give us up before it gives up a frozen one behind it, and take the blame.
    fn await_ack(&mut self) -> Option<i64> {
        let (deadline, interval) =
            (Instant::now() + self.timeout(), self.file.cluster.data_nodes.timeout / 3);
        // After the last packet the nodes read no more.
        while !self.is_closing && self.link.as_ref().ok()?.stays_silent_for(interval) {
            if Instant::now() >= deadline {
                self.link = Err(Fault::of_first("timed out"));
            }
            self.send_heartbeat();
        }
        self.receive_ack()
    }

    fn timeout(&self) -> Duration {
        self.file.cluster.data_nodes.timeout + TIMEOUT_PER_NODE * self.located.nodes.len() as u32
    }

    /// Waits until at most `limit` packets are unacknowledged and the chain is whole.
    fn settle(&mut self, limit: usize) -> Result<()> {
        while self.unacknowledged.len() > limit || self.link.is_err() {
            if self.await_ack().is_none() {
                self.recover()?;
            }
        }
        Ok(())
    }

    fn transmit(&mut self, index: usize) {
        let (packet, checksums) = (&self.unacknowledged[index], self.file.cluster.checksums);
        let header = proto::PacketHeader {
            offset: packet.offset as i64,
            sequence: self.next_acknowledged + index as i64,
            is_last: self.is_closing,
            data_len: packet.data.len() as i32,
            sync: packet.sync.then_some(true),
        };
        self.head.clear();
        datanode::encode_packet_header(
            &header,
            checksums.len_for(packet.data.len()),
            &mut self.head,
        );
        checksums.append(&packet.data, &mut self.head);
        self.sent_len = self.sent_len.max(packet.offset + packet.data.len() as u64);
        self.send_head(Some(index));
    }

    /// Sends `head`, and after it the data of the packet at `index`.
    fn send_head(&mut self, index: Option<usize>) {
        let Ok(connection) = &mut self.link else { return };
        self.last_send = Instant::now();
        let data = index.map_or(&[][..], |index| &self.unacknowledged[index].data);
        if connection.send(&self.head, data).is_err() {
            // The first node may have hung up because of a later one, and have said so.
            let _ = connection.set_timeout(POST_MORTEM_TIMEOUT);
            while self.receive_ack().is_some() {}
        }
    }

    /// Takes in one acknowledgement and returns its sequence number, or finds the chain broken.
    fn receive_ack(&mut self) -> Option<i64> {
        let ack = self.link.as_mut().ok()?.read_message().map_err(Fault::of_first);
        ack.and_then(|ack| self.accept(ack)).map_err(|fault| self.link = Err(fault)).ok()
    }

    fn accept(&mut self, ack: proto::Ack) -> Result<i64, Fault> {
        let replies = &ack.replies[..ack.replies.len().min(self.located.nodes.len())];
        if let Some(node) = replies.iter().rposition(|&reply| reply != Status::Success as i32) {
            return Err(Fault {
                node,
                cause: format!("failed with {}", datanode::status_name(replies[node])),
            });
        }
        if ack.sequence == HEARTBEAT_SEQUENCE {
            return Ok(ack.sequence);
        }
        let is_expected =
            ack.sequence == self.next_acknowledged && replies.len() == self.located.nodes.len();
        let packet = self.unacknowledged.pop_front_if(|_| is_expected);
        let mut packet = packet.ok_or_else(|| Fault::of_first("acknowledged the wrong packet"))?;
        self.located.block.len = packet.offset + packet.data.len() as u64;
        self.next_acknowledged += 1;
        self.recoveries = 0;
        packet.data.clear();
        self.spare_buffers.push(packet.data);
        Ok(ack.sequence)
    }

    fn connect(&self, stage: Stage, generation: u64) -> Result<Connection, Fault> {
        let LocatedBlock { block, nodes, token, storage_types, storage_ids, .. } = &self.located;
        let Cluster { data_nodes, checksums, .. } = &*self.file.cluster;
        let kind = match checksums.crc {
            Crc::Ieee => checksum::Kind::Crc32,
            Crc::Castagnoli => checksum::Kind::Crc32c,
        };
        // A DataNode reserves room by the length that it is given.
        let reserved = Block { len: self.file.block_size, ..block.clone() };
        let request = proto::WriteBlock {
            header: datanode::op_header(reserved, token, &self.file.client),
            targets: nodes[1..].to_vec(),
            stage: stage as i32,
            pipeline_size: nodes.len() as u32,
            min_bytes_received: block.len,
            max_bytes_received: self.sent_len,
            generation,
            checksum: proto::Checksum { kind: kind as i32, chunk_len: checksums.chunk_len as u32 },
            storage_type: storage_types.first().copied(),
            target_storage_types: storage_types.iter().skip(1).copied().collect(),
            storage_id: storage_ids.first().cloned(),
            target_storage_ids: storage_ids.iter().skip(1).cloned().collect(),
        };
        let timeout = self.timeout();
        let mut connection = data_nodes
            .start(&nodes[0], token, Op::Write, &request, timeout)
            .map_err(Fault::of_first)?;
        let response: proto::Response = connection.read_message().map_err(Fault::of_first)?;
        datanode::check(&response).map_err(|error| {
            let is_named = |DataNode { id, .. }: &DataNode| {
                [&id.ip, &id.host]
                    .iter()
                    .any(|host| format!("{host}:{}", id.transfer_port) == response.first_bad_link)
            };
            Fault { node: nodes.iter().position(is_named).unwrap_or(0), cause: error.to_string() }
        })?;
        Ok(connection)
    }

    /// Drops the node at fault and connects the rest, which may find another at fault.
    fn recover(&mut self) -> Result<()> {
        let Err(fault) = &self.link else { return Ok(()) };
        let (index, node) = (fault.node, self.located.nodes[fault.node].clone());
        let cause = format!("DataNode {}: {}", describe(&node), fault.cause);
        self.file.cluster.data_nodes.suspect(&node);
        self.recoveries += 1;
        if self.located.nodes.len() == 1 || self.recoveries > MAX_RECOVERIES_WITHOUT_PROGRESS {
            let cause = format!("no DataNode is left to write to; {cause}");
            return Err(Error::new(ErrorKind::Unavailable, &self.file.path, cause));
        }
        tracing::warn!(target: "hdfs.DataStreamer", "{}: {cause}; going on without it", self.file.path);
        self.failed_nodes.push(node);
        remove_node(&mut self.located, index);
        self.replace_node()?;

        let (old_block, client) = (self.located.block.clone(), self.file.client.clone());
        let request = namenode::UpdateBlockForPipelineRequest {
            block: old_block.clone(),
            client: client.clone(),
        };
        let renewed = self.file.call::<BlockResponse>("updateBlockForPipeline", &request)?.block;
        self.located.token = renewed.token;
        let stage = if self.is_closing { Stage::CloseRecovery } else { Stage::StreamingRecovery };
        self.link = self.connect(stage, renewed.block.generation);
        if self.link.is_err() {
            return Ok(());
        }
        self.located.block.generation = renewed.block.generation;
        let request = namenode::UpdatePipelineRequest {
            client,
            old_block,
            new_block: self.located.block.clone(),
            nodes: self.located.nodes.iter().map(|node| node.id.clone()).collect(),
            storage_ids: self.located.storage_ids.clone(),
        };
        // If neither try took effect, the NameNode will refuse the block when it is finished.
        self.file
            .cluster
            .name_node
            .mutate(&self.file.path, "updatePipeline", &request, || Ok(Some(())))?;
        if self.is_closing {
            // That stage has finalised the replicas.
            self.unacknowledged.clear();
        }
        for index in 0..self.unacknowledged.len() {
            // A failed send takes in acknowledgements, which moves the indexes.
            if self.link.is_ok() {
                self.transmit(index);
            }
        }
        Ok(())
    }

    /// Adds a node with a copy of the block so far, if the policy wants one.
    fn replace_node(&mut self) -> Result<()> {
        let (policy, remaining) = (self.file.cluster.replacement, self.located.nodes.len());
        if !policy.wants_node(self.file.replication.into(), remaining, self.file.was_synced()) {
            return Ok(());
        }
        let mut excluded = self.failed_nodes.clone();
        let mut cause = "the cluster has no other".to_owned();
        for source in (0..remaining).cycle().take(MAX_REPLACEMENT_TRIES) {
            let request = namenode::GetAdditionalDataNodeRequest {
                path: self.file.path.path().to_owned(),
                block: self.located.block.clone(),
                existing: self.located.nodes.clone(),
                excluded: excluded.clone(),
                count: 1,
                client: self.file.client.clone(),
                existing_storage_ids: self.located.storage_ids.clone(),
                file_id: self.file.id,
            };
            let longer = self.file.call::<BlockResponse>("getAdditionalDatanode", &request)?.block;
            let Some(new) =
                longer.nodes.iter().position(|node| !is_among(node, &self.located.nodes))
            else {
                break;
            };
            match self.copy_block(source, &longer, new) {
                Ok(()) => {
                    self.located = LocatedBlock { block: request.block, ..longer };
                    return Ok(());
                }
                Err(error) => {
                    cause = format!("copying to {}: {error}", describe(&longer.nodes[new]))
                }
            }
            excluded.push(longer.nodes[new].clone());
        }
        if policy.tolerates(remaining) {
            return Ok(());
        }
        let cause = format!(
            "cannot replace a failed DataNode: {cause}; see {}.policy",
            super::replacement::KEY_PREFIX
        );
        Err(Error::new(ErrorKind::Unavailable, &self.file.path, cause))
    }

    fn copy_block(&self, source: usize, longer: &LocatedBlock, new: usize) -> std::io::Result<()> {
        /// The slowest copy that we wait for.
        const BYTES_PER_SECOND: u64 = 2 << 20;
        let request = proto::TransferBlock {
            header: datanode::op_header(
                self.located.block.clone(),
                &longer.token,
                &self.file.client,
            ),
            targets: vec![longer.nodes[new].clone()],
            target_storage_types: longer.storage_types.get(new).copied().into_iter().collect(),
            target_storage_ids: longer.storage_ids.get(new).cloned().into_iter().collect(),
        };
        let (data_nodes, source) = (&self.file.cluster.data_nodes, &self.located.nodes[source]);
        let timeout = data_nodes.timeout
            + 2 * TIMEOUT_PER_NODE
            + Duration::from_secs(self.sent_len / BYTES_PER_SECOND);
        let mut copy = data_nodes.start(source, &longer.token, Op::Transfer, &request, timeout)?;
        datanode::check(&copy.read_message()?)
    }
}

/// Asks for a block on none of `failed`, and if possible on no node that failed other files.
pub(super) fn allocate(
    file: &OpenFile,
    previous: Option<&Block>,
    failed: &[DataNode],
) -> Result<LocatedBlock> {
    let Cluster { name_node, data_nodes, .. } = &*file.cluster;
    let add_block = |excluded: Vec<DataNode>| {
        let (path, client) = (file.path.path().to_owned(), file.client.clone());
        let previous = previous.cloned();
        let request =
            namenode::AddBlockRequest { path, client, previous, excluded, file_id: file.id };
        file.poll(|| match name_node.try_call::<BlockResponse>("addBlock", &request) {
            Err(error) if error.exception() == Some("NotReplicatedYetException") => Ok(None),
            response => response.map(|r| Some(r.block)).map_err(|error| typed(&file.path, error)),
        })
    };
    let mut suspects = data_nodes.suspects();
    suspects.retain(|node| !is_among(node, failed));
    let located = match add_block([failed, &suspects].concat()) {
        Err(error) if error.kind() == ErrorKind::Other && !suspects.is_empty() => {
            data_nodes.forgive_all();
            add_block(failed.to_vec())
        }
        other => other,
    }?;
    if located.nodes.is_empty() {
        return Err(Error::new(ErrorKind::Unavailable, &file.path, "no DataNode was offered"));
    }
    Ok(located)
}

fn remove_node(located: &mut LocatedBlock, index: usize) {
    located.nodes.remove(index);
    if index < located.storage_types.len() {
        located.storage_types.remove(index);
    }
    if index < located.storage_ids.len() {
        located.storage_ids.remove(index);
    }
}
