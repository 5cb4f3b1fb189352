//! One operation's socket to a DataNode, with the protection that SASL has agreed on.

use std::io::{self, BufRead, BufReader, Cursor, IoSlice, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use aes::cipher::StreamCipher;
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use prost::Message;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::datanode::{MAX_PACKET_BYTES, PACKET_LENGTH_BYTES};
use crate::rpc::proto::datanode as proto;

/// Room for a packet's header and checksums. Data is read past this buffer, into its place.
const READ_BUFFER_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// With its padding and signature, this stays within the 64 KiB that a DataNode asks for.
const WRAPPED_BYTES: usize = 63 << 10;

pub(super) struct Connection {
    socket: BufReader<TcpStream>,
    layer: Layer,
}

pub(super) enum Layer {
    Plain,
    /// One key stream for each direction, and a buffer for what is being sent.
    Cipher {
        sending: Box<dyn StreamCipher + Send>,
        receiving: Box<dyn StreamCipher + Send>,
        sealed: Vec<u8>,
    },
    Wrapped(Box<Wrapping>),
}

/// SASL's own layer: messages that follow their length, each signed and perhaps encrypted.
pub(super) struct Wrapping {
    session: DigestSaslSession,
    unread: Cursor<Vec<u8>>,
    received: u32,
}

impl Wrapping {
    pub fn new(session: DigestSaslSession) -> Self {
        Self { session, unread: Cursor::default(), received: 0 }
    }

    fn send(&mut self, socket: &mut TcpStream, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(WRAPPED_BYTES).try_for_each(|chunk| {
            let message = self.session.encode(chunk).map_err(io::Error::other)?;
            write_both(socket, &(message.len() as u32).to_be_bytes(), &message)
        })
    }

    fn read_exact(&mut self, socket: &mut impl Read, mut buf: &mut [u8]) -> io::Result<()> {
        while !buf.is_empty() {
            if self.unread.fill_buf()?.is_empty() {
                self.unread = Cursor::new(self.receive(socket)?);
            }
            let len = self.unread.read(buf)?;
            buf = &mut buf[len..];
        }
        Ok(())
    }

    fn receive(&mut self, socket: &mut impl Read) -> io::Result<Vec<u8>> {
        let mut len = [0; 4];
        socket.read_exact(&mut len)?;
        let len = u32::from_be_bytes(len) as usize;
        if len > 2 * MAX_PACKET_BYTES {
            return Err(io::Error::other("sent a malformed SASL message"));
        }
        let mut message = vec![0; len];
        socket.read_exact(&mut message)?;
        // The session checks that the number at the end is signed, but not that it is the next.
        if message.last_chunk() != Some(&self.received.to_be_bytes()) {
            return Err(io::Error::other("sent a SASL message out of order"));
        }
        self.received = self.received.wrapping_add(1);
        self.session.decode(&message).map_err(io::Error::other)
    }
}

impl Connection {
    pub fn new(socket: TcpStream) -> Self {
        Self { socket: BufReader::with_capacity(READ_BUFFER_BYTES, socket), layer: Layer::Plain }
    }

    /// Puts `layer` under all that follows.
    pub fn protect(&mut self, layer: Layer) {
        self.layer = layer;
    }

    pub fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(Some(timeout))?;
        self.socket.get_ref().set_write_timeout(Some(timeout))
    }

    /// Whether `time` passes with nothing to read, not even an error.
    pub fn stays_silent_for(&self, time: Duration) -> bool {
        let is_unwrapped = matches!(&self.layer, Layer::Wrapped(wrapping)
            if wrapping.unread.position() < wrapping.unread.get_ref().len() as u64);
        let mut socket = [PollFd::new(self.socket.get_ref(), PollFlags::IN)];
        !is_unwrapped
            && self.socket.buffer().is_empty()
            && Timespec::try_from(time).is_ok_and(|time| poll(&mut socket, Some(&time)) == Ok(0))
    }

    pub fn send(&mut self, head: &[u8], body: &[u8]) -> io::Result<()> {
        let socket = self.socket.get_mut();
        let sent = match &mut self.layer {
            Layer::Plain => write_both(socket, head, body),
            Layer::Cipher { sending, sealed, .. } => {
                sealed.clear();
                sealed.extend_from_slice(head);
                sealed.extend_from_slice(body);
                sending.apply_keystream(sealed);
                socket.write_all(sealed)
            }
            Layer::Wrapped(wrapping) => wrapping.send(socket, &[head, body].concat()),
        };
        sent.map_err(explain)
    }

    pub fn read_exact(&mut self, buf: &mut [u8]) -> io::Result<()> {
        let read = match &mut self.layer {
            Layer::Plain => self.socket.read_exact(buf),
            Layer::Cipher { receiving, .. } => {
                self.socket.read_exact(buf).map(|()| receiving.apply_keystream(buf))
            }
            Layer::Wrapped(wrapping) => wrapping.read_exact(&mut self.socket, buf),
        };
        read.map_err(explain)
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

/// Writes both parts, in one system call if they fit.
fn write_both(socket: &mut TcpStream, head: &[u8], body: &[u8]) -> io::Result<()> {
    let mut parts = &mut [IoSlice::new(head), IoSlice::new(body)][..];
    while !parts.is_empty() {
        match socket.write_vectored(parts) {
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Replaces the messages that say nothing of a socket.
fn explain(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::WouldBlock => io::Error::new(io::ErrorKind::TimedOut, "timed out"),
        io::ErrorKind::UnexpectedEof => io::Error::other("closed the connection"),
        _ => error,
    }
}
