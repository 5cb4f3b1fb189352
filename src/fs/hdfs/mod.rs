//! HDFS.
//!
//! We make the NameNode's calls ourselves, and move blocks ourselves, on the caller's thread.

mod connection;
mod datanode;
mod lease;
mod namenode;
mod pipeline;
mod reader;
mod replacement;
mod sasl;
mod striped;
mod writer;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use self::datanode::{DataNodes, MAX_PACKET_BYTES};
use self::lease::OpenFile;
use self::namenode::{NameNode, lookup, typed};
use self::reader::LOCATE_BYTES;
use self::replacement::Replacement;
use self::sasl::Sasl;
use self::striped::Policy;
use super::checksum::{ChunkSums, Crc};
use super::cursor;
use super::{
    BlockLocation, CreateOptions, Error, ErrorKind, FileReader, FileStatus, FileSystem, FileWriter,
    LocatedStatus, Path, Result, Usage,
};
use crate::conf::Conf;
use crate::rpc::proto::namenode as proto;
use crate::rpc::{self, Credentials, Patience, Settings};

const CLIENT_CLASS: &str = "org.apache.hadoop.hdfs.DistributedFileSystem";
const HAS_ACL_FLAG: u32 = 1;
const IS_ENCRYPTED_FLAG: u32 = 2;
/// Stands for a timeout of 0, which means none.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// One name service and its DataNodes, with the settings that readers and writers share.
struct Cluster {
    name_node: Arc<NameNode>,
    data_nodes: DataNodes,
    checksums: ChunkSums,
    replacement: Replacement,
    block_size: u64,
    replication: u16,
    umask: u16,
}

impl Cluster {
    fn new(
        conf: &Conf,
        authority: &str,
        user: &str,
        umask: u16,
        patience: Patience,
    ) -> rpc::Result<Self> {
        let settings = Settings::new(conf, Some(user))?;
        let timeout = match conf.get_int("dfs.client.socket-timeout", 60_000)? {
            0 => NO_TIMEOUT,
            millis => Duration::from_millis(millis),
        };
        let use_host_names = conf.get_bool("dfs.client.use.datanode.hostname", false);
        let crc = match conf.get_trimmed("dfs.checksum.type").as_deref() {
            Some("CRC32") => Crc::Ieee,
            _ => Crc::Castagnoli,
        };
        let chunk_len = conf.get_int("dfs.bytes-per-checksum", 512)?;
        if !(1..=MAX_PACKET_BYTES / 2).contains(&chunk_len) {
            return Err(rpc::Error::Setup(format!("dfs.bytes-per-checksum cannot be {chunk_len}")));
        }
        let name_node = Arc::new(NameNode::new(conf, authority, settings.clone(), patience)?);
        let sasl = Sasl::new(conf, name_node.clone())?;
        Ok(Self {
            name_node,
            data_nodes: DataNodes::new(settings, sasl, use_host_names, timeout),
            checksums: ChunkSums { crc, chunk_len },
            replacement: Replacement::new(conf)?,
            block_size: conf.get_bytes("dfs.blocksize", 128 << 20)?,
            replication: conf.get_int("dfs.replication", 3)?,
            umask,
        })
    }

    fn file_permission(&self, options: &CreateOptions) -> u16 {
        options.permission.unwrap_or(0o666 & !self.umask)
    }
}

pub(super) struct Hdfs {
    cluster: Arc<Cluster>,
    conf: Conf,
}

impl Hdfs {
    /// Connects on the first call.
    pub fn new(
        conf: &Conf,
        path: &Path,
        user: &str,
        umask: u16,
        patience: Patience,
    ) -> Result<Self> {
        if path.authority().is_empty() {
            let cause = "no NameNode is named, here or in fs.defaultFS";
            return Err(Error::new(ErrorKind::Invalid, path, cause));
        }
        // Another class may give these paths another meaning, as ViewFs's overload scheme does.
        let class = conf.get_trimmed("fs.hdfs.impl").filter(|class| class != CLIENT_CLASS);
        if let Some(demand) = class.or_else(|| rpc::unmet_demand(conf)) {
            let cause = format!("stampede does not implement {demand}");
            return Err(Error::new(ErrorKind::Unsupported, path, cause));
        }
        let cluster = Cluster::new(conf, path.authority(), user, umask, patience);
        Ok(Self {
            cluster: Arc::new(cluster.map_err(|error| typed(path, error))?),
            conf: conf.clone(),
        })
    }

    fn name_node(&self) -> &NameNode {
        &self.cluster.name_node
    }

    fn server_defaults(&self, path: &Path) -> Result<&proto::ServerDefaults> {
        self.name_node().server_defaults().map_err(|error| typed(path, error))
    }

    fn locate_readable(&self, path: &Path, offset: u64, len: u64) -> Result<proto::LocatedBlocks> {
        let located = self.name_node().locate(path, offset, len)?;
        if located.encryption.is_some() {
            return Err(namenode::encrypted(path));
        }
        Policy::of(path, located.erasure_coding.as_ref())?;
        Ok(located)
    }

    /// The status of `path`, or else of the nearest directory above it that exists.
    fn nearest_status(&self, path: &Path) -> Result<proto::FileStatus> {
        for ancestor in std::iter::successors(Some(path.clone()), Path::parent) {
            if let Some(status) = self.name_node().file_info(&ancestor)? {
                return Ok(status);
            }
        }
        Err(Error::not_found(path))
    }

    fn listing(&self, path: &Path, need_location: bool) -> Result<Vec<LocatedStatus>> {
        let mut request = proto::GetListingRequest {
            path: path.path().to_owned(),
            start_after: Vec::new(),
            need_location,
        };
        let mut listing = Vec::new();
        loop {
            let response = self.name_node().call(path, "getListing", &request);
            let page = lookup::<proto::GetListingResponse>(response)?.and_then(|r| r.page);
            let page = page.ok_or_else(|| Error::not_found(path))?;
            let last_name = page.entries.last().map(|entry| entry.name.clone());
            if need_location {
                // Locations are asked for to plan a job, which must learn now what it cannot read.
                let mut files = page.entries.iter().filter(|entry| entry.len > 0);
                files.try_for_each(|file| {
                    check_readable(&path.join(String::from_utf8_lossy(&file.name)), file)
                })?;
            }
            listing.extend(page.entries.into_iter().map(|mut entry| LocatedStatus {
                blocks: entry.locations.take().map(locations).unwrap_or_default(),
                status: describe(path, entry),
            }));
            match last_name {
                Some(name) if page.remaining > 0 => request.start_after = name,
                _ => break,
            }
        }
        // The NameNode's order is that of signed bytes.
        listing.sort_by(|a, b| a.status.path.path().cmp(b.status.path.path()));
        Ok(listing)
    }
}

impl FileSystem for Hdfs {
    fn status(&self, path: &Path) -> Result<FileStatus> {
        let status = self.name_node().file_info(path)?.ok_or_else(|| Error::not_found(path))?;
        Ok(describe(path, status))
    }

    fn list(&self, path: &Path) -> Result<Vec<FileStatus>> {
        Ok(self.listing(path, false)?.into_iter().map(|entry| entry.status).collect())
    }

    fn list_located(&self, path: &Path) -> Result<Vec<LocatedStatus>> {
        self.listing(path, true)
    }

    fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        if file.is_dir || file.len == 0 {
            return Ok(Vec::new());
        }
        let located = self.locate_readable(&file.path, 0, file.len)?;
        Ok(locations(located))
    }

    fn open_range(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn FileReader>> {
        // One byte more takes in the block that holds the end of a split's last line.
        let len = range.end.saturating_sub(range.start).min(LOCATE_BYTES) + 1;
        let located = self.locate_readable(path, range.start, len)?;
        // They say how to reach DataNodes, none of which must be blamed if they cannot be had.
        self.server_defaults(path)?;
        Ok(cursor::open(reader::Reader::new(self.cluster.clone(), path, located)?, range))
    }

    fn create(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        self.server_defaults(path)?;
        let file = OpenFile::create(&self.cluster, path, options)?;
        // Only creating a file shows its policy.
        match Policy::of(path, file.erasure_coding.as_ref()) {
            Ok(None) => Ok(Box::new(writer::Writer::new(file))),
            Ok(Some(policy)) => Ok(Box::new(striped::Writer::new(file, policy))),
            Err(error) => self.delete(path, false).and(Err(error)),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        if to.scheme() != from.scheme()
            || namenode::canonical_name(&self.conf, to.authority()) != self.name_node().name
        {
            return Err(Error::across_file_systems(from, to));
        }
        let (old, new) = (from.path().to_owned(), to.path().to_owned());
        let request = proto::RenameRequest { from: old, to: new, overwrite: false };
        let has_moved = || Ok((!self.exists(from)? && self.exists(to)?).then_some(()));
        match self.name_node().mutate(from, "rename2", &request, has_moved) {
            // A file in a directory's way, or the reverse, has no exception of its own.
            Err(error) if error.kind() == ErrorKind::Other && self.exists(to)? => {
                Err(Error::new(ErrorKind::AlreadyExists, to, "File exists"))
            }
            other => other,
        }
    }

    fn delete(&self, path: &Path, recursive: bool) -> Result<bool> {
        let request = proto::DeleteRequest { path: path.path().to_owned(), recursive };
        let outcome = lookup::<proto::Outcome>(self.name_node().call(path, "delete", &request))?;
        Ok(outcome.is_some_and(|outcome| outcome.is_done))
    }

    fn mkdirs_with_permission(&self, path: &Path, permission: u16) -> Result<()> {
        let request = proto::MkdirsRequest {
            path: path.path().to_owned(),
            masked: proto::Permission { bits: (permission & !self.cluster.umask).into() },
            unmasked: proto::Permission { bits: permission.into() },
            create_parent: true,
        };
        let outcome: proto::Outcome = self.name_node().call(path, "mkdirs", &request)?;
        let refused = || Error::new(ErrorKind::Other, path, "the NameNode did not create it");
        outcome.is_done.then_some(()).ok_or_else(refused)
    }

    fn set_permission(&self, path: &Path, permission: u16) -> Result<()> {
        let permission = proto::Permission { bits: permission.into() };
        let request = proto::SetPermissionRequest { path: path.path().to_owned(), permission };
        self.name_node().call(path, "setPermission", &request)
    }

    fn set_replication(&self, path: &Path, replication: u16) -> Result<()> {
        let replication = replication.into();
        let request = proto::SetReplicationRequest { path: path.path().to_owned(), replication };
        let outcome: proto::Outcome = self.name_node().call(path, "setReplication", &request)?;
        // Directories and erasure-coded files have no replication, which is no error.
        if outcome.is_done { Ok(()) } else { self.status(path).map(drop) }
    }

    fn usage(&self, path: &Path) -> Result<Usage> {
        let request = proto::PathRequest { path: path.path().to_owned() };
        let response: proto::GetContentSummaryResponse =
            self.name_node().call(path, "getContentSummary", &request)?;
        let proto::ContentSummary { len, files, directories, space } = response.summary;
        Ok(Usage { len, files, directories, space })
    }

    fn check_supported(&self, path: &Path) -> Result<()> {
        match lookup(self.nearest_status(path))? {
            Some(status) => check_readable(path, &status),
            None => Ok(()),
        }
    }

    fn keep_replicated(&self, dir: &Path) -> Result<()> {
        let parent = self.nearest_status(&dir.parent().unwrap_or_else(|| dir.clone()))?;
        if parent.erasure_coding.is_none() {
            return Ok(());
        }
        self.mkdirs(dir)?;
        let (path, policy) = (dir.path().to_owned(), "replication".to_owned());
        let request = proto::SetErasureCodingPolicyRequest { path, policy };
        self.name_node().call(dir, "setErasureCodingPolicy", &request)
    }

    fn add_tokens(&self, path: &Path, renewer: &str, credentials: &mut Credentials) -> Result<()> {
        self.name_node().add_token(renewer, credentials).map_err(|error| typed(path, error))
    }

    fn has_trash(&self, path: &Path) -> Result<bool> {
        Ok(self.server_defaults(path)?.trash_interval_minutes > 0)
    }
}

/// `path` is the entry itself if that has no name, and otherwise its directory.
fn describe(path: &Path, status: proto::FileStatus) -> FileStatus {
    FileStatus {
        path: path.join(String::from_utf8_lossy(&status.name)),
        is_dir: status.kind == proto::file_status::Kind::Directory as i32,
        len: status.len,
        block_size: status.block_size,
        replication: status.replication as u16,
        modified_ms: status.modified_ms,
        permission: (status.permission.bits & 0o1777) as u16,
        has_acl: status.flags & HAS_ACL_FLAG != 0,
        owner: status.owner,
        group: status.group,
    }
}

fn locations(located: proto::LocatedBlocks) -> Vec<BlockLocation> {
    let location = |block: proto::LocatedBlock| {
        let places =
            block.nodes.into_iter().map(|node| (node.id.host, node.rack.unwrap_or_default()));
        let (hosts, racks) = places.unzip();
        BlockLocation { offset: block.offset, len: block.block.len, hosts, racks }
    };
    located.blocks.into_iter().map(location).collect()
}

/// Fails with `Unsupported` if we could not read this file, or the files of this directory.
fn check_readable(path: &Path, status: &proto::FileStatus) -> Result<()> {
    if status.flags & IS_ENCRYPTED_FLAG != 0 {
        return Err(namenode::encrypted(path));
    }
    Policy::of(path, status.erasure_coding.as_ref()).map(drop)
}
