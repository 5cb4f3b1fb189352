//! Local files, as Hadoop's `LocalFileSystem` shows them.
//!
//! Hadoop keeps a hidden `.<name>.crc` beside each file that it writes, and fails to read a file
//! whose checksums are stale. We write none, but check them, hide them, and move and remove them
//! with their files.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::crc_file::{CheckedReader, CrcFile, checksum_path};
use super::cursor;
use super::error::optional;
use super::{
    BlockLocation, CreateOptions, Error, ErrorKind, FileReader, FileStatus, FileSystem, FileWriter,
    Path, Result,
};

const WRITE_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct LocalFileSystem {
    pub block_size: u64,
    pub umask: u16,
}

impl LocalFileSystem {
    fn describe(&self, path: Path, metadata: &Metadata) -> FileStatus {
        let modified_ms = metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000;
        FileStatus {
            path,
            is_dir: metadata.is_dir(),
            len: metadata.len(),
            block_size: self.block_size,
            replication: 1,
            modified_ms: modified_ms.max(0) as u64,
            permission: (metadata.mode() & 0o1777) as u16,
            has_acl: false,
            owner: metadata.uid().to_string(),
            group: metadata.gid().to_string(),
        }
    }
}

impl FileSystem for LocalFileSystem {
    fn status(&self, path: &Path) -> Result<FileStatus> {
        let metadata = fs::metadata(path.path()).map_err(missing_at(path))?;
        Ok(self.describe(path.clone(), &metadata))
    }

    fn list(&self, path: &Path) -> Result<Vec<FileStatus>> {
        let entries = match fs::read_dir(path.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
                return Ok(vec![self.status(path)?]);
            }
            entries => entries.map_err(missing_at(path))?,
        };
        let mut listing = Vec::new();
        for entry in entries {
            let entry = entry.map_err(at(path))?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if name.starts_with('.') && name.ends_with(".crc") {
                continue;
            }
            // As in Hadoop, a dangling link is no entry, and neither is a file just removed.
            let child = path.join(name);
            let found = match entry.metadata() {
                Ok(link) if link.is_symlink() => fs::metadata(entry.path()),
                found => found,
            };
            if let Some(found) = optional(found.map_err(missing_at(&child)))? {
                listing.push(self.describe(child, &found));
            }
        }
        listing.sort_unstable_by(|a, b| a.path.path().cmp(b.path.path()));
        Ok(listing)
    }

    fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        let whole = BlockLocation { offset: 0, len: file.len, hosts: vec![], racks: vec![] };
        Ok(if file.is_dir || file.len == 0 { vec![] } else { vec![whole] })
    }

    fn open_range(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn FileReader>> {
        let mut file = File::open(path.path()).map_err(missing_at(path))?;
        let metadata = file.metadata().map_err(at(path))?;
        if metadata.is_dir() {
            return Err(Error::new(ErrorKind::IsADirectory, path, "Is a directory"));
        }
        if let Some(crc) = CrcFile::of(path) {
            return Ok(cursor::open(
                CheckedReader::new(file, path.clone(), crc, metadata.len()),
                range,
            ));
        }
        if range.start > 0 {
            file.seek(SeekFrom::Start(range.start)).map_err(at(path))?;
        }
        Ok(Box::new(Reader { file, len: metadata.len(), path: path.clone() }))
    }

    fn create(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        let mode = u32::from(options.permission.unwrap_or(0o666 & !self.umask));
        let mut open = OpenOptions::new();
        open.write(true).create(true).truncate(true).create_new(!options.overwrite).mode(mode);
        let file = match (open.open(path.path()), path.parent()) {
            (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
                self.mkdirs(&parent)?;
                open.open(path.path())
            }
            (file, _) => file,
        };
        let file = file.map_err(|error| match error.kind() {
            io::ErrorKind::IsADirectory => Error::new(ErrorKind::AlreadyExists, path, error),
            _ => Error::from_io(path, error),
        })?;
        if options.permission.is_some() {
            file.set_permissions(Permissions::from_mode(mode)).map_err(at(path))?;
        }
        remove_checksums(path)?;
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        Ok(Box::new(Writer { file, path: path.clone() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        if !from.same_file_system(to) {
            return Err(Error::across_file_systems(from, to));
        }
        let (old, new) = (from.path(), to.path());
        let renamed = match rustix::fs::renameat_with(CWD, old, CWD, new, RenameFlags::NOREPLACE) {
            // NFS and some FUSE file systems lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match fs::symlink_metadata(new) {
                Ok(_) => Err(Errno::EXIST.into()),
                Err(_) => fs::rename(old, new),
            },
            other => other.map_err(io::Error::from),
        };
        renamed.map_err(|error| {
            let culprit = if fs::symlink_metadata(old).is_ok() { to } else { from };
            Error::from_io(culprit, error)
        })?;
        match fs::rename(checksum_path(from).path(), checksum_path(to).path()) {
            Ok(()) => Ok(()),
            Err(_) => remove_checksums(to),
        }
    }

    fn delete(&self, path: &Path, recursive: bool) -> Result<bool> {
        let removed = fs::symlink_metadata(path.path()).and_then(|found| match found.is_dir() {
            true if recursive => fs::remove_dir_all(path.path()),
            true => fs::remove_dir(path.path()),
            false => fs::remove_file(path.path()),
        });
        let existed = optional(removed.map_err(missing_at(path)))?.is_some();
        remove_checksums(path)?;
        Ok(existed)
    }

    fn mkdirs_with_permission(&self, path: &Path, permission: u16) -> Result<()> {
        let mode = u32::from(permission & !self.umask);
        DirBuilder::new().recursive(true).mode(mode).create(path.path()).map_err(at(path))
    }

    fn set_permission(&self, path: &Path, permission: u16) -> Result<()> {
        let mode = Permissions::from_mode(permission.into());
        fs::set_permissions(path.path(), mode).map_err(missing_at(path))
    }

    fn set_replication(&self, path: &Path, _: u16) -> Result<()> {
        self.status(path).map(drop)
    }
}

fn remove_checksums(path: &Path) -> Result<()> {
    let checksums = checksum_path(path);
    match fs::remove_file(checksums.path()).map_err(missing_at(&checksums)) {
        // A name near the longest allowed has no room for a checksum file's.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => Ok(()),
        other => other,
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::from_io(path, error)
}

/// Like [`at`], for a lookup: nothing exists below a file.
fn missing_at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Error::not_found(path),
        _ => Error::from_io(path, error),
    }
}

/// Names the file in an error, but leaves an interruption for the caller to retry.
fn named(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| match error.kind() {
        io::ErrorKind::Interrupted => error,
        _ => Error::from_io(path, error).into(),
    }
}

struct Reader {
    file: File,
    len: u64,
    path: Path,
}

impl Read for Reader {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.file.read(buf).map_err(named(&self.path))
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to).map_err(named(&self.path))
    }
}

impl FileReader for Reader {
    fn file_len(&self) -> u64 {
        self.len
    }
}

struct Writer {
    file: BufWriter<File>,
    path: Path,
}

impl Write for Writer {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.file.write(buf).map_err(named(&self.path))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(named(&self.path))
    }
}

impl FileWriter for Writer {
    fn sync(&mut self) -> Result<()> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_data()).map_err(at(&self.path))
    }

    fn close(self: Box<Self>) -> Result<()> {
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error);
        file.and_then(close_checked).map_err(at(&self.path))
    }
}

/// Dropping a file hides the error of `close`, which is where NFS reports a full disk.
#[allow(unsafe_code)]
fn close_checked(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` gives up the descriptor, so it is open and is closed only here.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
