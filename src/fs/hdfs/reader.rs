//! Reads a file on the caller's thread, from the socket straight into its buffer.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;

use super::Cluster;
use super::datanode::{self, Connection, Op, describe, is_among};
use super::striped::{GroupReader, Policy};
use crate::fs::checksum::{ChunkSums, Crc};
use crate::fs::cursor::{Source, copy_prefix};
use crate::fs::{Error, ErrorKind, Path, Result};
use crate::rpc::proto::datanode::{self as proto, checksum};
use crate::rpc::proto::namenode::{DataNode, LocatedBlock, LocatedBlocks, ReportBadBlocksRequest};

/// How much of a file one question to the NameNode covers.
pub(super) const LOCATE_BYTES: u64 = 1 << 30;
/// A seek forward by less than this reads through, which is cheaper than a new connection.
const MAX_SKIP_BYTES: u64 = 256 << 10;
/// The pauses before we ask the NameNode again, each time that every replica has failed.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];

pub(super) struct Reader {
    cluster: Arc<Cluster>,
    path: Path,
    len: u64,
    /// Some of the file's blocks, in order.
    blocks: Vec<LocatedBlock>,
    /// Tells the file from another that takes its name. `None` while it is still growing.
    last_block_id: Option<u64>,
    stream: Option<BlockStream>,
    /// Takes the place of `stream` if the file is erasure-coded.
    striped: Option<GroupReader>,
    /// Replicas of the current block that failed, and how.
    failures: Vec<(DataNode, io::Error)>,
}

impl Reader {
    pub fn new(cluster: Arc<Cluster>, path: &Path, located: LocatedBlocks) -> Result<Self> {
        let last_block_id = located.last_block.as_ref().map(|last| last.block.id);
        let last_block_id = last_block_id.filter(|_| located.is_last_block_complete);
        let striped = Policy::of(path, located.erasure_coding.as_ref())?.map(GroupReader::new);
        let (blocks, len) = with_unfinished_block(&cluster, path, located)?;
        let path = path.clone();
        Ok(Self {
            cluster,
            path,
            len,
            blocks,
            last_block_id,
            stream: None,
            striped,
            failures: Vec::new(),
        })
    }

    fn read_any_replica(
        &mut self,
        block: &LocatedBlock,
        wanted: &Range<u64>,
        buf: &mut [u8],
    ) -> Option<usize> {
        self.failures.clear();
        if let Some(striped) = &mut self.striped {
            return striped.read(&self.cluster, block, wanted, buf, &mut self.failures);
        }
        // The NameNode lists the nearest first.
        let (suspects, mut nodes) = (self.cluster.data_nodes.suspects(), block.nodes.clone());
        nodes.sort_by_key(|node| is_among(node, &suspects));
        let range = wanted.start..wanted.end.min(block.offset + block.block.len);
        for node in nodes {
            let opened = BlockStream::open(&self.cluster, &node, block, range.clone());
            match opened.and_then(|stream| self.stream.insert(stream).read(range.start, buf)) {
                Ok(len) => return Some(len),
                Err(error) => {
                    if error.kind() == io::ErrorKind::TimedOut {
                        self.cluster.data_nodes.suspect(&node);
                    }
                    self.stream = None;
                    self.failures.push((node, error));
                }
            }
        }
        None
    }

    fn block_at(&mut self, position: u64) -> Result<LocatedBlock> {
        let find = |blocks: &[LocatedBlock]| {
            let index = blocks.partition_point(|b| b.offset + b.block.len <= position);
            blocks.get(index).filter(|block| block.offset <= position).cloned()
        };
        if let Some(block) = find(&self.blocks) {
            return Ok(block);
        }
        let located = self.cluster.name_node.locate(&self.path, position, LOCATE_BYTES)?;
        let last_block_id = located.last_block.as_ref().map(|last| last.block.id);
        let is_same_file = self.last_block_id.is_none() || self.last_block_id == last_block_id;
        let changed =
            || Error::new(ErrorKind::Other, &self.path, "changed while it was being read");
        if !is_same_file {
            return Err(changed());
        }
        (self.blocks, _) = with_unfinished_block(&self.cluster, &self.path, located)?;
        find(&self.blocks).ok_or_else(changed)
    }

    fn describe_failures(&self, block: &LocatedBlock) -> String {
        let failures =
            self.failures.iter().map(|(node, error)| format!("{}: {error}", describe(node)));
        let mut causes = failures.collect::<Vec<_>>().join("; ");
        if causes.is_empty() {
            causes.push_str("no live DataNode holds it");
        }
        format!(
            "cannot read block blk_{} at byte {}: {causes}",
            block.block.id as i64, block.offset
        )
    }

    /// Has the NameNode replace up to `limit` corrupt replicas. When all of several look corrupt
    /// the fault is more likely ours, so the caller's limit is then 1.
    fn report_corruption(&mut self, block: &LocatedBlock, limit: usize) {
        let corrupt = self.failures.drain(..).filter(|(_, error)| is_corruption(error));
        let nodes: Vec<_> = corrupt.map(|(node, _)| node).collect();
        if (1..=limit).contains(&nodes.len()) {
            let bad = LocatedBlock { block: block.block.clone(), nodes, ..Default::default() };
            let request = ReportBadBlocksRequest { blocks: vec![bad] };
            // The read's outcome does not depend on it.
            let _ = self.cluster.name_node.try_call::<()>("reportBadBlocks", &request);
        }
    }
}

impl Source for Reader {
    fn len(&self) -> u64 {
        self.len
    }

    /// Tries every replica, and then the NameNode's newest list.
    fn read_at(&mut self, wanted: Range<u64>, buf: &mut [u8]) -> Result<usize> {
        let position = wanted.start;
        if let Some(stream) = self.stream.as_mut().filter(|stream| stream.reaches(position)) {
            // The node is not blamed yet: it hangs up on a reader that pauses for minutes.
            if let Ok(len) = stream.read(position, buf) {
                return Ok(len);
            }
        }
        self.stream = None;
        let mut pauses = RETRY_PAUSES.iter();
        loop {
            let block = self.block_at(position)?;
            if let Some(len) = self.read_any_replica(&block, &wanted, buf) {
                self.report_corruption(&block, block.nodes.len());
                return Ok(len);
            }
            let is_corrupt = self.failures.iter().all(|(_, error)| is_corruption(error))
                && (block.is_corrupt || !self.failures.is_empty());
            let Some(pause) = pauses.next().filter(|_| !is_corrupt) else {
                let kind = if is_corrupt { ErrorKind::Corrupt } else { ErrorKind::Unavailable };
                let error = Error::new(kind, &self.path, self.describe_failures(&block));
                self.report_corruption(&block, 1);
                return Err(error);
            };
            std::thread::sleep(*pause);
            self.blocks.clear();
        }
    }
}

/// The located blocks and the file's length. Only the DataNodes know how long a block is while it
/// is being written, or after its writer has died.
fn with_unfinished_block(
    cluster: &Cluster,
    path: &Path,
    located: LocatedBlocks,
) -> Result<(Vec<LocatedBlock>, u64)> {
    let LocatedBlocks { mut blocks, file_len, last_block, is_last_block_complete, .. } = located;
    let Some(mut last) = last_block.filter(|_| !is_last_block_complete) else {
        return Ok((blocks, file_len));
    };
    if located.erasure_coding.is_some() {
        return Err(Error::new(ErrorKind::Unavailable, path, "it is still open for writing"));
    }
    let mut failure =
        (last.nodes.is_empty() && last.block.len > 0).then(|| "no DataNode holds it".to_owned());
    let visible_len = last.nodes.iter().find_map(|node| {
        let answer = cluster.data_nodes.visible_len(node, &last);
        match &answer {
            // The writer has not reached this node yet.
            Err(error) if error.exception() == Some("ReplicaNotFoundException") => {}
            Err(error) => failure = Some(error.to_string()),
            Ok(_) => {}
        }
        answer.ok()
    });
    if let (None, Some(cause)) = (visible_len, failure) {
        let cause = format!("cannot find the length of its unfinished last block: {cause}");
        return Err(Error::new(ErrorKind::Unavailable, path, cause));
    }
    last.block.len = visible_len.unwrap_or(0);
    let len = last.offset + last.block.len;
    blocks.retain(|block| block.offset < last.offset);
    blocks.push(last);
    Ok((blocks, len))
}

fn is_corruption(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

/// The packets of one range of one replica. Offsets are in the file. After an error it is unusable.
pub(super) struct BlockStream {
    connection: Connection,
    /// `None` if the block was written without.
    checksums: Option<ChunkSums>,
    block_offset: u64,
    /// Where the range that was asked for ends.
    end: u64,
    /// Where the data still in the socket starts.
    next: u64,
    /// The length of the packet at `next`, once its header and `sums` have been read.
    announced: Option<usize>,
    sums: Vec<u8>,
    /// The verified bytes just before `next`, of a packet that could not be read in place.
    staged: Vec<u8>,
}

impl BlockStream {
    pub fn open(
        cluster: &Cluster,
        node: &DataNode,
        block: &LocatedBlock,
        range: Range<u64>,
    ) -> io::Result<Self> {
        let request = proto::ReadBlock {
            header: datanode::op_header(block.block.clone(), &block.token, "stampede"),
            offset: range.start - block.offset,
            len: range.end - range.start,
        };
        let data_nodes = &cluster.data_nodes;
        let mut connection =
            data_nodes.start(node, &block.token, Op::Read, &request, data_nodes.timeout)?;
        let response: proto::Response = connection.read_message()?;
        datanode::check(&response)?;
        let proto::response::ReadChecksum { checksum, chunk_offset } = response.read_checksum;
        let crc = match checksum::Kind::try_from(checksum.kind).map_err(io::Error::other)? {
            checksum::Kind::None => None,
            checksum::Kind::Crc32 => Some(Crc::Ieee),
            checksum::Kind::Crc32c => Some(Crc::Castagnoli),
        };
        if chunk_offset > request.offset || checksum.chunk_len == 0 {
            return Err(io::Error::other("offered a range that was not asked for"));
        }
        Ok(Self {
            connection,
            checksums: crc.map(|crc| ChunkSums { crc, chunk_len: checksum.chunk_len as usize }),
            block_offset: block.offset,
            end: range.end,
            next: block.offset + chunk_offset,
            announced: None,
            sums: Vec::new(),
            staged: Vec::new(),
        })
    }

    pub fn reaches(&self, position: u64) -> bool {
        let first = self.next - self.staged.len() as u64;
        (first..self.end.min(self.next + MAX_SKIP_BYTES)).contains(&position)
    }

    pub fn ends_after(&self, position: u64) -> bool {
        position < self.end
    }

    /// Fills `buf`, whose first byte it [`reaches`](Self::reaches) and whose last it ends after.
    pub fn read_exact(&mut self, position: u64, buf: &mut [u8]) -> io::Result<()> {
        let mut filled = 0;
        while filled < buf.len() {
            filled += self.read(position + filled as u64, &mut buf[filled..])?;
        }
        Ok(())
    }

    /// Reads at least one byte at a `position` that it [`reaches`](Self::reaches).
    fn read(&mut self, position: u64, buf: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        loop {
            let (wanted, room) = (position + filled as u64, &mut buf[filled..]);
            if room.is_empty() || wanted >= self.end {
                return Ok(filled);
            }
            if wanted < self.next {
                let staged = &self.staged[self.staged.len() - (self.next - wanted) as usize..];
                filled += copy_prefix(staged, room);
                continue;
            }
            let len = self.announce()?;
            if wanted == self.next && len <= room.len() {
                self.receive(&mut room[..len])?;
                self.staged.clear();
                filled += len;
            } else if filled > 0 {
                // The next call may have room for the whole packet.
                return Ok(filled);
            } else {
                let mut staged = std::mem::take(&mut self.staged);
                staged.resize(len, 0);
                self.receive(&mut staged)?;
                self.staged = staged;
            }
        }
    }

    fn announce(&mut self) -> io::Result<usize> {
        if let Some(len) = self.announced {
            return Ok(len);
        }
        let header = self.connection.read_packet_header(&mut self.sums)?;
        if header.data_len == 0 || header.offset as u64 != self.next - self.block_offset {
            return Err(io::Error::other(format!("sent nothing for byte {}", self.next)));
        }
        Ok(*self.announced.insert(header.data_len as usize))
    }

    fn receive(&mut self, data: &mut [u8]) -> io::Result<()> {
        self.connection.read_exact(data)?;
        if let Some(offset) = self.checksums.and_then(|c| c.first_mismatch(data, &self.sums)) {
            let cause = format!("checksum mismatch at byte {}", self.next + offset as u64);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        self.announced = None;
        self.next += data.len() as u64;
        if self.next >= self.end {
            // The data is already ours; this only spares the DataNode a reset connection.
            let _ = self.finish();
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.connection.read_packet_header(&mut self.sums)?;
        let status = proto::ReadStatus { status: proto::Status::ChecksumOk as i32 };
        self.connection.send(&status.encode_length_delimited_to_vec(), &[])
    }
}
