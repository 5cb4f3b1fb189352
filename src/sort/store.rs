//! Bytes written once and read at random: in memory while a budget allows, else in a file.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use super::memory::{HUGE_PAGE, Region};
use super::{Error, Reservation};

/// Memory comes in pieces of this size, so that it can go back as a merge moves on. A job's output
/// then takes the place of its runs, and the two never need room side by side.
const CHUNK: usize = 2 * HUGE_PAGE;

#[derive(Debug)]
struct Chunk {
    memory: Memory,
    /// How many of its bytes may yet be read.
    wanted: usize,
    reservation: Reservation,
}

#[derive(Debug)]
enum Memory {
    Small(Vec<u8>),
    Large(Region),
}

impl Chunk {
    fn new(reservation: Reservation) -> Result<Chunk, Error> {
        let memory = match reservation.bytes() {
            bytes @ HUGE_PAGE.. => Memory::Large(Region::new(bytes)?),
            _ => Memory::Small(Vec::new()),
        };
        Ok(Chunk { memory, wanted: 0, reservation })
    }

    fn append(&mut self, bytes: &[u8]) {
        match &mut self.memory {
            Memory::Small(small) => {
                small.reserve_exact(bytes.len());
                small.extend_from_slice(bytes);
            }
            Memory::Large(region) => region[self.wanted..][..bytes.len()].copy_from_slice(bytes),
        }
        self.wanted += bytes.len();
    }

    fn bytes(&self) -> &[u8] {
        match &self.memory {
            Memory::Small(bytes) => bytes,
            Memory::Large(region) => region,
        }
    }

    fn resident_bytes(&self) -> usize {
        match self.memory {
            Memory::Small(_) => self.wanted,
            Memory::Large(_) => self.wanted.next_multiple_of(HUGE_PAGE),
        }
    }
}

/// For each chunk that `len` bytes at `offset` touch, its index and the part of it that they take.
fn pieces(offset: usize, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let end = offset + len;
    (offset / CHUNK..end.div_ceil(CHUNK)).map(move |index| {
        let start = index * CHUNK;
        (index, offset.saturating_sub(start)..CHUNK.min(end - start))
    })
}

/// What a [`StoreWriter`] wrote. Its file, if any, is deleted with it unless it is kept.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// Empty if the bytes are in the file.
    chunks: Vec<RwLock<Option<Chunk>>>,
    owns_file: AtomicBool,
}

impl Store {
    /// A file that is somebody else's to delete.
    pub fn existing(path: PathBuf) -> Store {
        Store { path, chunks: Vec::new(), owns_file: AtomicBool::new(false) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_in_memory(&self) -> bool {
        !self.chunks.is_empty()
    }

    /// Lets the file outlive this.
    pub fn keep(&self) {
        self.owns_file.store(false, Relaxed);
    }

    pub(super) fn read_at(&self, offset: u64, mut into: &mut [u8]) -> io::Result<()> {
        if !self.is_in_memory() {
            // Opening costs little beside a block's read, and a merge of thousands of files then
            // needs no descriptors.
            return File::open(&self.path)?.read_exact_at(into, offset);
        }
        pieces(offset as usize, into.len()).try_for_each(|(index, part)| {
            match &*self.chunks[index].read().unwrap_or_else(PoisonError::into_inner) {
                Some(chunk) => into.write_all(&chunk.bytes()[part]),
                None => Err(io::Error::other("it has been read once, and was not kept")),
            }
        })
    }

    /// Says that these bytes will not be read again.
    pub(super) fn release(&self, offset: u64, len: usize) {
        for (index, part) in pieces(offset as usize, len).take_while(|_| self.is_in_memory()) {
            self.chunks[index].write().unwrap_or_else(PoisonError::into_inner).take_if(|chunk| {
                chunk.wanted = chunk.wanted.saturating_sub(part.len());
                chunk.wanted == 0
            });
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
    len: usize,
    chunks: Vec<Chunk>,
    /// What no chunk has taken yet.
    reservation: Option<Reservation>,
    memory_limit: usize,
    file: Option<File>,
}

impl StoreWriter {
    /// Writes to memory for as long as the bytes fit `reservation`, and otherwise to `path`.
    pub fn new(path: PathBuf, reservation: Option<Reservation>) -> StoreWriter {
        let memory_limit = reservation.as_ref().map_or(0, Reservation::bytes);
        let store = Store::existing(path);
        StoreWriter { store, len: 0, chunks: Vec::new(), reservation, memory_limit, file: None }
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        let offset = self.len;
        self.len += bytes.len();
        match &mut self.reservation {
            _ if bytes.is_empty() => {}
            Some(reservation) if self.len <= self.memory_limit => {
                for (index, part) in pieces(offset, bytes.len()) {
                    if index == self.chunks.len() {
                        self.chunks.push(Chunk::new(reservation.split_off(CHUNK))?);
                    }
                    let (piece, rest) = bytes.split_at(part.len());
                    self.chunks[index].append(piece);
                    bytes = rest;
                }
            }
            _ => self
                .append_to_file(bytes)
                .map_err(|source| Error::Write { path: self.store.path.clone(), source })?,
        }
        Ok(())
    }

    fn append_to_file(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let mut file = create_shared_with_group(&self.store.path)?;
                *self.store.owns_file.get_mut() = true;
                self.reservation = None;
                for chunk in self.chunks.drain(..) {
                    file.write_all(&chunk.bytes()[..chunk.wanted])?;
                }
                self.file.insert(file)
            }
        };
        file.write_all(bytes)
    }

    pub fn finish(mut self) -> Store {
        if let Some(last) = self.chunks.last_mut() {
            last.reservation.shrink_to(last.resident_bytes());
        }
        self.store.chunks = self.chunks.into_iter().map(|chunk| RwLock::new(Some(chunk))).collect();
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
