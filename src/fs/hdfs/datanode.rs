//! Connections to DataNodes, and the framing of the data transfer protocol.

use std::collections::HashMap;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prost::Message;

pub(super) use super::connection::Connection;
use super::sasl::Sasl;
use crate::rpc::proto::datanode::{self as proto, Status};
use crate::rpc::proto::namenode::{Block, DataNode, LocatedBlock};
use crate::rpc::proto::security::Token;
use crate::rpc::{self, Client, Patience, Protocol, Service, Settings};

const VERSION: u16 = 28;
const CONTROL_PROTOCOL: Protocol = Protocol {
    daemon: "DataNode",
    name: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
    token_kind: "HDFS_BLOCK_TOKEN",
};
/// A DataNode neither sends nor accepts a larger packet.
pub(super) const MAX_PACKET_BYTES: usize = 16 << 20;
/// The length that opens a packet counts itself.
pub(super) const PACKET_LENGTH_BYTES: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// About as long as the NameNode takes to notice a dead DataNode itself.
const SUSPICION_TIME: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub(super) enum Op {
    Write = 80,
    Read = 81,
    Transfer = 86,
}

/// How to reach DataNodes, and which have failed lately.
pub(super) struct DataNodes {
    settings: Settings,
    sasl: Sasl,
    use_host_names: bool,
    /// How long a DataNode may be silent.
    pub timeout: Duration,
    /// By uuid, with the time of the failure.
    suspects: Mutex<HashMap<String, (DataNode, Instant)>>,
}

impl DataNodes {
    pub fn new(settings: Settings, sasl: Sasl, use_host_names: bool, timeout: Duration) -> Self {
        Self { settings, sasl, use_host_names, timeout, suspects: Mutex::default() }
    }

    /// Connects to `node` and starts an operation on the block that `token` is for.
    pub fn start(
        &self,
        node: &DataNode,
        token: &Token,
        op: Op,
        request: &impl Message,
        timeout: Duration,
    ) -> io::Result<Connection> {
        let mut connection = self.connect(node).inspect_err(|_| self.suspect(node))?;
        connection.set_timeout(timeout)?;
        self.sasl.protect(&mut connection, node, token)?;
        let head = [VERSION.to_be_bytes().as_slice(), &[op as u8]].concat();
        connection.send(&head, &request.encode_length_delimited_to_vec())?;
        Ok(connection)
    }

    fn connect(&self, node: &DataNode) -> io::Result<Connection> {
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in (self.host(node), node.id.transfer_port as u16).to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        Ok(Connection::new(stream))
    }

    /// How much of a block that is still being written can be read from `node`.
    pub fn visible_len(&self, node: &DataNode, block: &LocatedBlock) -> rpc::Result<u64> {
        let service = Service::node(format!("{}:{}", self.host(node), node.id.ipc_port));
        let client =
            Client::new(CONTROL_PROTOCOL, service, self.settings.clone(), Patience::Running);
        if !block.token.identifier.is_empty() {
            client.set_token(block.token.clone().into());
        }
        let request = proto::GetReplicaVisibleLengthRequest { block: block.block.clone() };
        let response: proto::GetReplicaVisibleLengthResponse =
            rpc::block_on(client.call("getReplicaVisibleLength", &request))?;
        Ok(response.len)
    }

    fn host<'a>(&self, node: &'a DataNode) -> &'a str {
        if self.use_host_names { &node.id.host } else { &node.id.ip }
    }

    /// Notes a failure, so that other files do not each wait for the same node.
    pub fn suspect(&self, node: &DataNode) {
        let mut suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        suspects.insert(node.id.uuid.clone(), (node.clone(), Instant::now()));
    }

    pub fn suspects(&self) -> Vec<DataNode> {
        let mut suspects = self.suspects.lock().unwrap_or_else(PoisonError::into_inner);
        suspects.retain(|_, (_, since)| since.elapsed() < SUSPICION_TIME);
        suspects.values().map(|(node, _)| node.clone()).collect()
    }

    pub fn forgive_all(&self) {
        self.suspects.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// `host:port`, for messages.
pub(super) fn describe(node: &DataNode) -> String {
    format!("{}:{}", node.id.host, node.id.transfer_port)
}

pub(super) fn is_among(node: &DataNode, nodes: &[DataNode]) -> bool {
    nodes.iter().any(|other| other.id.uuid == node.id.uuid)
}

pub(super) fn op_header(block: Block, token: &Token, client: &str) -> proto::Header {
    let base = proto::header::Base { block, token: token.clone() };
    proto::Header { base, client: client.to_owned() }
}

/// A DataNode's refusal of an operation, if that is what `response` is.
pub(super) fn check(response: &proto::Response) -> io::Result<()> {
    if response.status == Status::Success as i32 {
        return Ok(());
    }
    let reason = response.message.lines().next().unwrap_or_default();
    Err(io::Error::other(format!("refused with {} {reason}", status_name(response.status)).trim()))
}

pub(super) fn status_name(status: i32) -> String {
    Status::try_from(status).map_or_else(|_| format!("status {status}"), |s| s.as_str_name().into())
}

/// Appends what precedes a packet's checksums, which take `sums_len` bytes.
pub(super) fn encode_packet_header(
    header: &proto::PacketHeader,
    sums_len: usize,
    out: &mut Vec<u8>,
) {
    let payload_len = PACKET_LENGTH_BYTES + sums_len + header.data_len as usize;
    out.extend((payload_len as u32).to_be_bytes());
    out.extend((header.encoded_len() as u16).to_be_bytes());
    header.encode(out).expect("a Vec grows as needed");
}
