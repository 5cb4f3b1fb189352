//! Connections to DataNodes, and the framing of the data transfer protocol.

use std::collections::HashMap;
use std::io::{self, BufReader, IoSlice, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prost::Message;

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
/// Room for a packet's header and checksums. Data is read past this buffer, into its place.
const READ_BUFFER_BYTES: usize = 1024;
/// A DataNode neither sends nor accepts a larger packet.
pub(super) const MAX_PACKET_BYTES: usize = 16 << 20;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// The length that opens a packet counts itself.
const PACKET_LENGTH_BYTES: usize = 4;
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
    use_host_names: bool,
    /// How long a DataNode may be silent.
    pub timeout: Duration,
    /// By uuid, with the time of the failure.
    suspects: Mutex<HashMap<String, (DataNode, Instant)>>,
}

impl DataNodes {
    pub fn new(settings: Settings, use_host_names: bool, timeout: Duration) -> Self {
        Self { settings, use_host_names, timeout, suspects: Mutex::default() }
    }

    /// Connects to `node` and starts an operation.
    pub fn start(
        &self,
        node: &DataNode,
        op: Op,
        request: &impl Message,
        timeout: Duration,
    ) -> io::Result<Connection> {
        let mut connection = self.connect(node).inspect_err(|_| self.suspect(node))?;
        connection.set_timeout(timeout)?;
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
        Ok(Connection(BufReader::with_capacity(READ_BUFFER_BYTES, stream)))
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

/// One operation's socket.
pub(super) struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.0.get_ref().set_read_timeout(Some(timeout))?;
        self.0.get_ref().set_write_timeout(Some(timeout))
    }

    /// Sends both parts, in one system call if they fit.
    pub fn send(&mut self, head: &[u8], body: &[u8]) -> io::Result<()> {
        let mut parts = &mut [IoSlice::new(head), IoSlice::new(body)][..];
        while !parts.is_empty() {
            match self.0.get_mut().write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(())
    }

    pub fn read_exact(&mut self, buf: &mut [u8]) -> io::Result<()> {
        self.0.read_exact(buf).map_err(explain)
    }

    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Reads a message that follows its length, which is a varint.
    pub fn read_message<M: Message + Default>(&mut self) -> io::Result<M> {
        let mut len = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let [byte] = self.read_array()?;
            len |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 && len <= MAX_MESSAGE_BYTES {
                return self.decode(len);
            }
        }
        Err(io::Error::other("sent a malformed message"))
    }

    /// Reads a packet up to its data: the header, and the checksums into `sums`.
    pub fn read_packet_header(&mut self, sums: &mut Vec<u8>) -> io::Result<proto::PacketHeader> {
        let payload_len = u32::from_be_bytes(self.read_array()?) as usize;
        let header_len = u16::from_be_bytes(self.read_array()?);
        let header: proto::PacketHeader = self.decode(header_len.into())?;
        let sums_len = usize::try_from(header.data_len)
            .ok()
            .and_then(|data_len| payload_len.checked_sub(PACKET_LENGTH_BYTES + data_len))
            .filter(|_| payload_len <= MAX_PACKET_BYTES);
        sums.resize(sums_len.ok_or_else(|| io::Error::other("sent a malformed packet"))?, 0);
        self.read_exact(sums)?;
        Ok(header)
    }

    fn decode<M: Message + Default>(&mut self, len: usize) -> io::Result<M> {
        let mut bytes = vec![0; len];
        self.read_exact(&mut bytes)?;
        M::decode(bytes.as_slice()).map_err(io::Error::other)
    }
}

/// Replaces the messages that say nothing of a socket.
fn explain(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::new(io::ErrorKind::TimedOut, "timed out"),
        io::ErrorKind::UnexpectedEof => io::Error::other("closed the connection"),
        _ => error,
    }
}
