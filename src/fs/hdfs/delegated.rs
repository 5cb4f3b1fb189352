//! Transfers that `hdfs-native` makes for us: erasure-coded files, and DataNodes that encrypt.

use std::io::{self, Write};
use std::ops::Range;

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::BoxStream;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::Cluster;
use super::namenode::typed;
use crate::fs::cursor::{Source, copy_prefix};
use crate::fs::{CreateOptions, Error, ErrorKind, FileWriter, Path, Result};
use crate::rpc::{self, Settings, block_on};

/// The crate holds each buffer until it is acknowledged, and is fastest with large ones.
const WRITE_BUFFER_BYTES: usize = 1 << 20;

pub(super) fn connect(cluster: &Cluster, path: &Path) -> Result<Client> {
    // We work out each file's exact permission ourselves.
    let no_umask = [("fs.permissions.umask-mode", "000")];
    let mut builder = ClientBuilder::new()
        .with_url(format!("hdfs://{}", cluster.name_node.name))
        .with_config_dir(Settings::NO_SITE_DIR)
        .with_config(cluster.settings.values().chain(no_umask))
        .with_io_runtime(rpc::runtime().clone());
    if let Some(user) = cluster.settings.user() {
        builder = builder.with_user(user);
    }
    builder.build().map_err(at(path))
}

pub(super) struct Reader {
    path: Path,
    file: hdfs_native::file::FileReader,
    stream: BoxStream<'static, hdfs_native::Result<Bytes>>,
    /// Received and not yet read.
    chunk: Bytes,
    /// The part of the file that `chunk` and `stream` will give.
    pending: Range<u64>,
}

impl Reader {
    pub fn open(client: &Client, path: &Path) -> Result<Self> {
        let file = block_on(client.read(path.path())).map_err(at(path))?;
        let stream = futures::stream::empty().boxed();
        Ok(Self { path: path.clone(), file, stream, chunk: Bytes::new(), pending: 0..0 })
    }

    fn receive(&mut self) -> Result<Bytes> {
        let ended = || HdfsError::DataTransferError("the block ended early".to_owned());
        let chunk = block_on(self.stream.next()).unwrap_or_else(|| Err(ended()));
        chunk.inspect_err(|_| self.pending = 0..0).map_err(at(&self.path))
    }
}

impl Source for Reader {
    fn len(&self) -> u64 {
        self.file.file_length() as u64
    }

    fn read_at(&mut self, wanted: Range<u64>, buf: &mut [u8]) -> Result<usize> {
        if self.pending.is_empty() || self.pending.start != wanted.start {
            let (start, len) = (wanted.start as usize, (wanted.end - wanted.start) as usize);
            self.stream = block_on(async { self.file.read_range_stream(start, len) }).boxed();
            (self.pending, self.chunk) = (wanted, Bytes::new());
        }
        while self.chunk.is_empty() {
            self.chunk = self.receive()?;
        }
        let len = copy_prefix(&self.chunk, buf);
        self.chunk.advance(len);
        self.pending.start += len as u64;
        Ok(len)
    }
}

pub(super) struct Writer {
    path: Path,
    file: hdfs_native::file::FileWriter,
    buffer: Vec<u8>,
    /// After a failure the file has a hole, so it must never be closed.
    failure: Option<Error>,
}

impl Writer {
    pub fn create(
        cluster: &Cluster,
        client: &Client,
        path: &Path,
        options: &CreateOptions,
    ) -> Result<Self> {
        let options = WriteOptions::default()
            .block_size(options.block_size.unwrap_or(cluster.block_size))
            .replication(options.replication.unwrap_or(cluster.replication).into())
            .permission(cluster.file_permission(options).into())
            .overwrite(options.overwrite);
        let file = block_on(client.create(path.path(), options)).map_err(at(path))?;
        Ok(Self { path: path.clone(), file, buffer: Vec::new(), failure: None })
    }

    fn send_buffer(&mut self) -> Result<()> {
        let buffer = Bytes::from(std::mem::take(&mut self.buffer));
        if self.failure.is_none() && !buffer.is_empty() {
            self.failure = block_on(self.file.write_bytes(buffer)).map_err(at(&self.path)).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Write for Writer {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        let len = buf.len().min(WRITE_BUFFER_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&buf[..len]);
        if self.buffer.len() == WRITE_BUFFER_BYTES {
            self.send_buffer()?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.send_buffer()?)
    }
}

impl FileWriter for Writer {
    fn sync(&mut self) -> Result<()> {
        self.send_buffer()?;
        block_on(self.file.hsync()).map_err(at(&self.path))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.send_buffer()?;
        block_on(self.file.close()).map_err(at(&self.path))
    }
}

fn at(path: &Path) -> impl Fn(HdfsError) -> Error {
    move |error| {
        let kind = match error {
            HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
                return typed(path, rpc::Error::remote(class, &text));
            }
            HdfsError::FileNotFound(_) => ErrorKind::NotFound,
            HdfsError::AlreadyExists(_) => ErrorKind::AlreadyExists,
            HdfsError::PermissionDenied(_) | HdfsError::SASLError(_) => ErrorKind::PermissionDenied,
            HdfsError::ChecksumError => ErrorKind::Corrupt,
            HdfsError::IOError(_) | HdfsError::DataTransferError(_) => ErrorKind::Unavailable,
            HdfsError::UnsupportedFeature(_) | HdfsError::UnsupportedErasureCodingPolicy(_) => {
                ErrorKind::Unsupported
            }
            _ => ErrorKind::Other,
        };
        Error::new(kind, path, error.to_string().lines().next().unwrap_or_default())
    }
}
