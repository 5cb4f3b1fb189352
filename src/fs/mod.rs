//! One narrow, blocking interface over local files, HDFS and ViewFs.
//!
//! [`FileSystems`] turns what a user typed into a [`Path`] and finds the [`FileSystem`] behind it.
//!
//! ```
//! # use stampede::{conf::Conf, fs::{self, CreateOptions, FileSystems}};
//! # let dir = tempfile::tempdir().unwrap();
//! # let typed = dir.path().to_str().unwrap();
//! let file_systems = FileSystems::new(&Conf::default(), "alice");
//! let dir = file_systems.qualify(typed)?;
//! let local = file_systems.get(&dir)?;
//! local.write(&dir.join("a.txt"), b"hello", &CreateOptions::default())?;
//! assert_eq!(fs::glob(&*local, &dir.join("*.txt"))?[0].len, 5);
//! # Ok::<(), fs::Error>(())
//! ```

mod checksum;
mod crc_file;
mod cursor;
mod error;
mod glob;
mod hdfs;
mod local;
mod parallel;
mod path;
mod registry;
mod reserve;
mod view;

use std::io::{Read, Seek, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use crc_file::damaged_chunks;
pub use error::{Error, ErrorKind, Result};
pub use glob::{glob, unescape_glob};
pub use parallel::in_parallel;
pub use path::{Parts, Path};
pub use registry::FileSystems;
pub use reserve::Reserving;

use crate::rpc::Credentials;

/// A store of files. Every call blocks, and may be made from any thread.
pub trait FileSystem: Send + Sync {
    /// Describes a file or a directory.
    fn status(&self, path: &Path) -> Result<FileStatus>;

    /// The entries of a directory, sorted by name. A file lists as itself.
    fn list(&self, path: &Path) -> Result<Vec<FileStatus>>;

    /// Like [`list`](Self::list), with each file's blocks, in as few calls as the store allows.
    fn list_located(&self, path: &Path) -> Result<Vec<LocatedStatus>> {
        let locate = |status| Ok(LocatedStatus { blocks: self.block_locations(&status)?, status });
        self.list(path)?.into_iter().map(locate).collect()
    }

    /// Where a file's blocks are, in order. A local file is one block on no host. A directory
    /// and an empty file have none.
    fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>>;

    /// Opens a file at `range.start`. `range.end` is where the caller expects to stop, and only
    /// limits read-ahead: reading on, as for the last line of a split, works up to the file's end.
    fn open_range(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn FileReader>>;

    /// Creates a file, and any missing parents.
    fn create(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>>;

    /// Moves a file or a directory in one step. `to` is the new name, never a directory to move
    /// into. It must not exist (`AlreadyExists`), and its parent must (`NotFound`).
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;

    /// Removes a file or a directory, and says whether there was one. Unless `recursive`, a
    /// directory must be empty.
    fn delete(&self, path: &Path, recursive: bool) -> Result<bool>;

    /// Creates a directory and its missing parents, with `permission` less the umask. A directory
    /// that exists is left as it is.
    fn mkdirs_with_permission(&self, path: &Path, permission: u16) -> Result<()>;

    /// Sets the mode bits, such as `0o1777`.
    fn set_permission(&self, path: &Path, permission: u16) -> Result<()>;

    /// Sets how many copies of a file are kept, where the store keeps copies.
    fn set_replication(&self, path: &Path, replication: u16) -> Result<()>;

    /// Adds up all that is at and below `path`.
    fn usage(&self, path: &Path) -> Result<Usage> {
        let (mut usage, mut pending) = (Usage::default(), vec![self.status(path)?]);
        while let Some(status) = pending.pop() {
            if status.is_dir {
                usage.directories += 1;
                pending.extend(self.list(&status.path)?);
            } else {
                usage.files += 1;
                usage.len += status.len;
                usage.space += status.len * u64::from(status.replication);
            }
        }
        Ok(usage)
    }

    /// Fails with `Unsupported` if files at `path`, which need not exist yet, could not be read
    /// or written: in an HDFS encryption zone, or with an erasure code that we do not have.
    fn check_supported(&self, _path: &Path) -> Result<()> {
        Ok(())
    }

    /// The path on the store that really holds `path`, which need not exist.
    fn resolve(&self, path: &Path) -> Result<Path> {
        Ok(path.clone())
    }

    /// Has the files of a new directory replicated, where they would be erasure-coded. Only those
    /// can be read while they are written.
    fn keep_replicated(&self, _dir: &Path) -> Result<()> {
        Ok(())
    }

    /// Adds the delegation tokens that `credentials` lack to reach this store without a Kerberos
    /// ticket. The principal `renewer` may keep them valid. `path` is for messages.
    fn add_tokens(
        &self,
        _path: &Path,
        _renewer: &str,
        _credentials: &mut Credentials,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether the store itself says that what users remove belongs in a trash.
    fn has_trash(&self, _path: &Path) -> Result<bool> {
        Ok(false)
    }

    /// Creates a directory and its missing parents, with the default permission.
    fn mkdirs(&self, path: &Path) -> Result<()> {
        self.mkdirs_with_permission(path, 0o777)
    }

    /// Like [`status`](Self::status), with `None` for a missing path.
    fn try_status(&self, path: &Path) -> Result<Option<FileStatus>> {
        error::optional(self.status(path))
    }

    /// Whether there is a file or a directory at `path`.
    fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.try_status(path)?.is_some())
    }

    /// Opens a file to read it from start to end.
    fn open(&self, path: &Path) -> Result<Box<dyn FileReader>> {
        self.open_range(path, 0..u64::MAX)
    }

    /// The whole content of a file.
    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open(path)?.read_to_end(&mut content).map_err(|error| Error::from_io(path, error))?;
        Ok(content)
    }

    /// Creates a file that holds `content`.
    fn write(&self, path: &Path, content: &[u8], options: &CreateOptions) -> Result<()> {
        let mut writer = self.create(path, options)?;
        writer.write_all(content).map_err(|error| Error::from_io(path, error))?;
        writer.close()
    }
}

/// An open file. Reads go straight into the caller's buffer, so large ones are cheapest.
///
/// Its I/O errors carry an [`Error`], which [`Error::from_io`] gives back.
pub trait FileReader: Read + Seek + Send {
    /// The file's length when it was opened.
    fn file_len(&self) -> u64;
}

/// A file being written. It buffers small writes itself.
///
/// Only [`close`](Self::close) makes the file whole: dropping a writer may lose its last bytes.
/// Its I/O errors carry an [`Error`], which [`Error::from_io`] gives back.
pub trait FileWriter: Write + Send {
    /// Puts all that was written so far on disk, where a new reader will find it. For an
    /// erasure-coded file that happens only when it is closed.
    fn sync(&mut self) -> Result<()>;

    /// Finishes the file. As in Hadoop, this does not wait for the disk.
    fn close(self: Box<Self>) -> Result<()>;
}

/// How to create a file. `None` takes the configured value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CreateOptions {
    /// Whether to replace an existing file, rather than fail with `AlreadyExists`.
    pub overwrite: bool,
    /// How many copies HDFS keeps.
    pub replication: Option<u16>,
    /// The size of an HDFS block.
    pub block_size: Option<u64>,
    /// The exact mode bits. The umask applies only to the default.
    pub permission: Option<u16>,
}

impl CreateOptions {
    /// The defaults, but replacing an existing file.
    pub const OVERWRITE: Self =
        Self { overwrite: true, replication: None, block_size: None, permission: None };
}

/// What is known of a file or a directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    /// Where it is.
    pub path: Path,
    /// Whether it is a directory. Local symbolic links are followed.
    pub is_dir: bool,
    /// The length in bytes.
    pub len: u64,
    /// The block size, which split planning starts from.
    pub block_size: u64,
    /// The number of copies; 1 for local files.
    pub replication: u16,
    /// The time of the last change, in milliseconds since 1970.
    pub modified_ms: u64,
    /// The mode bits, with the sticky bit.
    pub permission: u16,
    /// Whether an access control list adds to the mode bits.
    pub has_acl: bool,
    /// The owner's name; for local files, the numeric id.
    pub owner: String,
    /// The group's name; for local files, the numeric id.
    pub group: String,
}

/// The size of a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The bytes in its files.
    pub len: u64,
    /// The bytes in all their copies.
    pub space: u64,
    /// How many files it has.
    pub files: u64,
    /// How many directories, its root included.
    pub directories: u64,
}

/// A directory entry with its blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocatedStatus {
    /// The file or directory.
    pub status: FileStatus,
    /// As [`FileSystem::block_locations`] gives them.
    pub blocks: Vec<BlockLocation>,
}

/// A stretch of a file, and the machines that hold it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockLocation {
    /// Where in the file it starts.
    pub offset: u64,
    /// Its length in bytes.
    pub len: u64,
    /// The DataNodes' host names.
    pub hosts: Vec<String>,
    /// The rack of each host, such as `/default-rack`.
    pub racks: Vec<String>,
}
