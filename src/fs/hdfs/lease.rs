//! A file that we have open for writing, as the NameNode knows it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use prost::Message;

use super::Cluster;
use crate::fs::{CreateOptions, Error, ErrorKind, Path, Result};
use crate::rpc::proto::namenode as proto;

const CREATE_FLAG: u32 = 1;
const OVERWRITE_FLAG: u32 = 2;
/// Another client may take a file whose lease is a minute old.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);
/// The DataNodes' report of a finished block usually reaches the NameNode within a millisecond.
const FIRST_POLL_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(1);
const REPORT_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct OpenFile {
    pub cluster: Arc<Cluster>,
    pub path: Path,
    /// The lease's holder. Each file has its own, so that a dropped writer's lease runs out.
    pub client: String,
    /// The inode, which follows the file through renames.
    pub id: u64,
    pub block_size: u64,
    pub replication: u16,
    pub erasure_coding: Option<proto::ErasureCoding>,
    was_synced: AtomicBool,
}

impl OpenFile {
    pub fn create(cluster: &Arc<Cluster>, path: &Path, options: &CreateOptions) -> Result<Self> {
        let client = format!(
            "DFSClient_stampede_{:016x}",
            getrandom::u64().unwrap_or_else(|_| fastrand::u64(..))
        );
        let request = proto::CreateRequest {
            path: path.path().to_owned(),
            masked: proto::Permission { bits: cluster.file_permission(options).into() },
            unmasked: proto::Permission { bits: options.permission.unwrap_or(0o666).into() },
            client: client.clone(),
            flags: CREATE_FLAG | if options.overwrite { OVERWRITE_FLAG } else { 0 },
            create_parent: true,
            replication: options.replication.unwrap_or(cluster.replication).into(),
            block_size: options.block_size.unwrap_or(cluster.block_size),
        };
        let chunk_len = cluster.checksums.chunk_len as u64;
        if request.block_size == 0 || !request.block_size.is_multiple_of(chunk_len) {
            let cause = format!(
                "the block size, {}, must be a multiple of dfs.bytes-per-checksum, {chunk_len}",
                request.block_size
            );
            return Err(Error::new(ErrorKind::Invalid, path, cause));
        }
        let name_node = &cluster.name_node;
        // Only the lease's holder may sync, which tells whether a file is the one that we made.
        let find_ours = || {
            let is_ours = |status: &proto::FileStatus| {
                let request = fsync_request(path, &client, status.file_id, None);
                name_node.try_call::<()>("fsync", &request).is_ok()
            };
            let status = name_node.file_info(path)?.filter(is_ours);
            Ok(status.map(|status| proto::StatusResponse { status: Some(status) }))
        };
        let status = name_node.mutate(path, "create", &request, find_ours)?.status;
        let status = status.ok_or_else(|| Error::not_found(path))?;
        Ok(Self {
            cluster: cluster.clone(),
            path: path.clone(),
            client,
            id: status.file_id,
            block_size: request.block_size,
            replication: status.replication as u16,
            erasure_coding: status.erasure_coding,
            was_synced: AtomicBool::new(false),
        })
    }

    pub fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R> {
        self.cluster.name_node.call(&self.path, method, request)
    }

    /// Renews the lease until the future is dropped.
    pub async fn keep_lease(&self) {
        let request = proto::RenewLeaseRequest { client: self.client.clone() };
        loop {
            tokio::time::sleep(RENEWAL_INTERVAL).await;
            // A lease that is really lost fails the writer's next call.
            let _ = self.cluster.name_node.client.call::<()>("renewLease", &request).await;
        }
    }

    /// Has the NameNode record the blocks, and the length of the unfinished one.
    pub fn sync(&self, last_block_len: Option<u64>) -> Result<()> {
        self.was_synced.store(true, Ordering::Relaxed);
        self.call("fsync", &fsync_request(&self.path, &self.client, self.id, last_block_len))
    }

    /// Whether the writer has shown that it needs its data to last.
    pub fn was_synced(&self) -> bool {
        self.was_synced.load(Ordering::Relaxed)
    }

    /// Closes the file, once the NameNode has heard of `last` from a DataNode.
    pub fn complete(&self, last: Option<proto::Block>) -> Result<()> {
        let (path, client) = (self.path.path().to_owned(), self.client.clone());
        let request = proto::CompleteRequest { path, client, last, file_id: self.id };
        self.poll(|| Ok(self.call::<proto::Outcome>("complete", &request)?.is_done.then_some(())))
    }

    /// Repeats a call that must wait for the DataNodes' reports, until it gives `Some`.
    pub fn poll<T>(&self, mut call: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let (mut pause, mut first_refusal) = (FIRST_POLL_PAUSE, None);
        loop {
            if let Some(answer) = call()? {
                return Ok(answer);
            }
            if first_refusal.get_or_insert_with(Instant::now).elapsed() > REPORT_TIMEOUT {
                let cause = "too few DataNodes reported its last block to the NameNode";
                return Err(Error::new(ErrorKind::Unavailable, &self.path, cause));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_POLL_PAUSE);
        }
    }
}

fn fsync_request(path: &Path, client: &str, file_id: u64, len: Option<u64>) -> proto::FsyncRequest {
    let (path, client) = (path.path().to_owned(), client.to_owned());
    proto::FsyncRequest { path, client, last_block_len: len.map_or(-1, |len| len as i64), file_id }
}
