//! Writes a replicated file on the caller's thread: bytes into packets, packets into blocks.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::task::JoinHandle;

use super::lease::OpenFile;
use super::pipeline::{Packet, Pipeline};
use crate::fs::{Error, FileWriter, Result};
use crate::rpc::{self, proto::namenode::Block};

/// A DataNode pays for each packet with several system calls and a hand-over between threads, so
/// ours are larger than Java's 64 KiB. They still fit a core's cache.
const PACKET_BYTES: usize = 256 << 10;
/// A third of the time for which a DataNode waits by default.
const LONGEST_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);

/// The current block's pipeline, which the keeper borrows while the writer is idle.
type SharedPipeline = Arc<Mutex<Option<Pipeline>>>;

pub(super) struct Writer {
    file: Arc<OpenFile>,
    pipeline: SharedPipeline,
    /// The last block that was finished.
    previous: Option<Block>,
    /// Being filled. It never reaches past the block's end.
    packet: Packet,
    /// How much of `packet` was sent before: a sync sends a partial chunk, which the next packet
    /// must repeat, since a checksum covers a whole one.
    repeated_len: usize,
    /// After a failure the file has a hole, so nothing more may be written and it is never closed.
    failure: Option<Error>,
    keeper: JoinHandle<()>,
}

impl Writer {
    pub fn new(file: OpenFile) -> Self {
        let (file, pipeline) = (Arc::new(file), SharedPipeline::default());
        let borrowed = pipeline.clone();
        let keeper = rpc::runtime().spawn(keep_open(file.clone(), move |idle| {
            lock(&borrowed).iter_mut().for_each(|open| open.keep_alive(idle));
        }));
        let packet = Packet::default();
        Self { file, pipeline, previous: None, packet, repeated_len: 0, failure: None, keeper }
    }

    /// How long `packet` may grow.
    fn packet_limit(&self) -> usize {
        let whole_chunks = PACKET_BYTES.next_multiple_of(self.file.cluster.checksums.chunk_len);
        (self.file.block_size - self.packet.offset).min(whole_chunks as u64) as usize
    }

    fn unless_failed(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = step(self).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn send_packet(&mut self, sync: bool) -> Result<()> {
        let mut guard = lock(&self.pipeline);
        let pipeline = match &mut *guard {
            Some(pipeline) => pipeline,
            none => none.insert(Pipeline::open(&self.file, self.previous.as_ref())?),
        };
        let Packet { offset, data, .. } = std::mem::take(&mut self.packet);
        let end = offset + data.len() as u64;
        self.repeated_len = data.len() % self.file.cluster.checksums.chunk_len;
        self.packet.offset = end - self.repeated_len as u64;
        self.packet.data = pipeline.spare_buffer();
        self.packet.data.extend(&data[data.len() - self.repeated_len..]);
        pipeline.send(Packet { offset, data, sync })?;
        drop(guard);
        if end == self.file.block_size { self.end_block() } else { Ok(()) }
    }

    fn end_block(&mut self) -> Result<()> {
        let pipeline = lock(&self.pipeline).take();
        if let Some(pipeline) = pipeline {
            self.previous = Some(pipeline.close(self.file.was_synced())?);
        }
        self.packet.offset = 0;
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        let limit = self.packet_limit();
        let len = buf.len().min(limit - self.packet.data.len());
        self.unless_failed(|writer| {
            writer.packet.data.extend_from_slice(&buf[..len]);
            if writer.packet.data.len() == limit { writer.send_packet(false) } else { Ok(()) }
        })?;
        Ok(len)
    }

    /// As in Hadoop, only a sync or a close sends a partial packet.
    fn flush(&mut self) -> io::Result<()> {
        Ok(self.unless_failed(|_| Ok(()))?)
    }
}

impl FileWriter for Writer {
    fn sync(&mut self) -> Result<()> {
        self.unless_failed(|writer| {
            if writer.packet.offset > 0 || !writer.packet.data.is_empty() {
                writer.send_packet(true)?;
            }
            let drained =
                lock(&writer.pipeline).as_mut().map(|open| open.drain().map(|()| open.len()));
            writer.file.sync(drained.transpose()?)
        })
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.unless_failed(|writer| {
            if writer.packet.data.len() > writer.repeated_len {
                writer.send_packet(false)?;
            }
            writer.end_block()?;
            writer.file.complete(writer.previous.take())
        })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}

/// Keeps the lease and the pipelines from expiring while the caller computes. `beat` is to keep
/// alive those that have been idle for the time that it is given.
pub(super) async fn keep_open(
    file: Arc<OpenFile>,
    beat: impl Fn(Duration) + Clone + Send + 'static,
) {
    let interval = LONGEST_HEARTBEAT_INTERVAL.min(file.cluster.data_nodes.timeout / 3);
    let heartbeats = async move {
        loop {
            tokio::time::sleep(interval).await;
            let beat = beat.clone();
            let _ = tokio::task::spawn_blocking(move || beat(interval / 2)).await;
        }
    };
    tokio::join!(file.keep_lease(), heartbeats);
}

pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
