//! Bytes written once and read at random: in memory while a budget allows, else in a file.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::memory::{HUGE_PAGE, Region};
use super::{Error, Reservation};

#[derive(Debug)]
enum Memory {
    Small(Vec<u8>),
    Large(Region),
}

impl Memory {
    fn bytes(&self) -> &[u8] {
        match self {
            Memory::Small(bytes) => bytes,
            Memory::Large(region) => region,
        }
    }
}

/// What a [`StoreWriter`] wrote. Its file, if any, is deleted with it unless it is kept.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    memory: Option<(Memory, Reservation)>,
    owns_file: AtomicBool,
}

impl Store {
    /// A file that is somebody else's to delete.
    pub fn existing(path: PathBuf) -> Store {
        Store { path, memory: None, owns_file: AtomicBool::new(false) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// Lets the file outlive this.
    pub fn keep(&self) {
        self.owns_file.store(false, Relaxed);
    }

    pub(super) fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        match &self.memory {
            Some((memory, _)) => {
                into.copy_from_slice(&memory.bytes()[offset as usize..][..into.len()]);
                Ok(())
            }
            // Opening costs little beside a block's read, and a merge of thousands of files then
            // needs no descriptors.
            None => File::open(&self.path)?.read_exact_at(into, offset),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if *self.owns_file.get_mut() {
            // What cannot be deleted now goes with the job's directory.
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub struct StoreWriter {
    store: Store,
    file: Option<File>,
    len: usize,
}

impl StoreWriter {
    /// Writes to memory for as long as the bytes fit `reservation`, and otherwise to `path`.
    pub fn new(path: PathBuf, reservation: Option<Reservation>) -> Result<StoreWriter, Error> {
        let mut store = Store::existing(path);
        if let Some(reservation) = reservation {
            let memory = match reservation.bytes() {
                bytes @ HUGE_PAGE.. => Memory::Large(Region::new(bytes)?),
                _ => Memory::Small(Vec::new()),
            };
            store.memory = Some((memory, reservation));
        }
        Ok(StoreWriter { store, file: None, len: 0 })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let end = self.len + bytes.len();
        match &mut self.store.memory {
            Some((memory, reservation)) if end <= reservation.bytes() => match memory {
                Memory::Small(small) => {
                    small.reserve_exact(bytes.len());
                    small.extend_from_slice(bytes);
                }
                Memory::Large(region) => region[self.len..end].copy_from_slice(bytes),
            },
            _ => self
                .append_to_file(bytes)
                .map_err(|source| Error::Write { path: self.store.path.clone(), source })?,
        }
        self.len = end;
        Ok(())
    }

    fn append_to_file(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = create_shared_with_group(&self.store.path)?;
                *self.store.owns_file.get_mut() = true;
                if let Some((memory, _)) = self.store.memory.take() {
                    file.write_all(&memory.bytes()[..self.len])?;
                }
                self.file.insert(file)
            }
        };
        file.write_all(bytes)
    }

    pub fn finish(mut self) -> Store {
        match &mut self.store.memory {
            Some((Memory::Small(_), reservation)) => reservation.shrink_to(self.len),
            Some((Memory::Large(_), reservation)) => {
                reservation.shrink_to(self.len.next_multiple_of(HUGE_PAGE));
            }
            None => {}
        }
        self.store
    }
}

/// Creates a file, and its directory, that a NodeManager can read through its group and other
/// users cannot.
pub fn create_shared_with_group(path: &Path) -> io::Result<File> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    let file = OpenOptions::new().write(true).create_new(true).mode(0o640).open(path)?;
    // A strict umask would have taken the group's bit away.
    file.set_permissions(Permissions::from_mode(0o640))?;
    Ok(file)
}
