//! A private working directory for each slot, so that scripts that run at once do not collide.
//!
//! A slot's directory holds links to the side files. Hadoop runs local tasks one by one in the
//! caller's directory, so for a local job it also holds links to the caller's entries, stands in a
//! mirror of the caller's ancestors, and gives back what a successful attempt leaves in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;
use std::{fs, io};

use super::lock;
use crate::job::{Failure, FailureKind};

/// An ancestor of the caller's directory with more entries than this is not mirrored.
const MAX_MIRRORED: usize = 2000;
/// How many of the caller's files, newest first, are watched for being rewritten.
const MAX_WATCHED: usize = 256;

/// Names, and what each links to.
type Links = BTreeMap<OsString, PathBuf>;

pub(super) enum WorkDirs {
    /// For a job that runs no scripts and has no side files.
    Shared {
        work: PathBuf,
        tmp: PathBuf,
    },
    Private(Slots),
}

pub(super) struct Slots {
    scratch: PathBuf,
    /// Holds the slots' directories.
    parent: PathBuf,
    side_files: Links,
    caller: Option<Caller>,
    made: AtomicUsize,
    free: Mutex<Vec<Slot>>,
}

struct Slot {
    work: LinkDir,
    tmp: PathBuf,
}

/// The directory that a local job was started in.
struct Caller {
    dir: PathBuf,
    /// Each ancestor, with its mirror.
    ancestors: Vec<(PathBuf, Mutex<LinkDir>)>,
    entries: Mutex<Entries>,
}

#[derive(Clone, Default)]
struct Entries {
    linked: BTreeSet<OsString>,
    /// Linked files that may be a script's temporary file, left by an earlier run or attempt.
    /// `None` if attempts run one at a time, and so may share them.
    watched: Option<BTreeSet<OsString>>,
    /// Files that proved to be just that. Each attempt gets a copy.
    copied: BTreeSet<OsString>,
}

impl WorkDirs {
    pub fn shared(work: PathBuf, tmp: PathBuf) -> WorkDirs {
        WorkDirs::Shared { work, tmp }
    }

    /// Slots under `scratch` that hold the entries of `files` and nothing else.
    pub fn isolated(scratch: &Path, files: &Path) -> Result<WorkDirs, Failure> {
        Slots::new(scratch, scratch.to_owned(), files, None).map(WorkDirs::Private)
    }

    /// Slots that also stand in for `caller`.
    pub fn mirroring(
        scratch: &Path,
        files: &Path,
        caller: &Path,
        concurrent: bool,
    ) -> Result<WorkDirs, Failure> {
        let mut parent = scratch.to_owned();
        let mut ancestors = Vec::new();
        for real in caller.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            parent.push(".stampede-up");
            let mut mirror = LinkDir::create(parent.clone()).map_err(at(&parent))?;
            // Scripts seldom look up here, so an ancestor that we may not list is no obstacle.
            let links = links_to(real, MAX_MIRRORED + 1).unwrap_or_default();
            if links.len() <= MAX_MIRRORED {
                mirror.link(links).map_err(at(&parent))?;
            }
            ancestors.push((real.to_owned(), Mutex::new(mirror)));
        }
        let linked = links_to(caller, usize::MAX).unwrap_or_default();
        let watched = concurrent.then(|| newest_files(&linked));
        let entries =
            Entries { linked: linked.into_keys().collect(), watched, ..Entries::default() };
        let caller = Caller { dir: caller.to_owned(), ancestors, entries: Mutex::new(entries) };
        Slots::new(scratch, parent, files, Some(caller)).map(WorkDirs::Private)
    }

    /// Runs an attempt with a working directory and a directory for temporary files.
    pub fn with_slot<T>(
        &self,
        attempt: impl FnOnce(&Path, &Path) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match self {
            WorkDirs::Shared { work, tmp } => attempt(work, tmp),
            WorkDirs::Private(slots) => slots.with_slot(attempt),
        }
    }

    /// Gives back whatever scripts have written above their working directory.
    pub fn close(&self) -> Result<(), Failure> {
        let WorkDirs::Private(Slots { caller: Some(caller), .. }) = self else { return Ok(()) };
        for (real, mirror) in &caller.ancestors {
            let mut mirror = lock(mirror);
            for name in mirror.leftovers().map_err(at(&mirror.dir))? {
                if !name.as_encoded_bytes().starts_with(b".stampede-") {
                    give_back(&mirror.dir, &name, real)?;
                }
            }
        }
        Ok(())
    }
}

impl Slots {
    fn new(
        scratch: &Path,
        parent: PathBuf,
        files: &Path,
        caller: Option<Caller>,
    ) -> Result<Slots, Failure> {
        let side_files = links_to(files, usize::MAX).map_err(at(files))?;
        let (made, free) = Default::default();
        Ok(Slots { scratch: scratch.to_owned(), parent, side_files, caller, made, free })
    }

    /// A slot that cannot be tidied is not used again.
    fn with_slot<T>(
        &self,
        attempt: impl FnOnce(&Path, &Path) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let free = lock(&self.free).pop();
        let mut slot = free.map_or_else(|| self.new_slot(), Ok).map_err(at(&self.scratch))?;
        let Slot { work, tmp } = &mut slot;
        fs::create_dir(&tmp).map_err(at(tmp))?;
        work.link(self.side_files.clone()).map_err(at(&work.dir))?;
        let result = match &self.caller {
            Some(caller) => caller.stand_in(work, |dir| attempt(dir, tmp)),
            None => attempt(&work.dir, tmp),
        };
        if work.clear().and_then(|()| fs::remove_dir_all(tmp)).is_ok() {
            lock(&self.free).push(slot);
        }
        result
    }

    fn new_slot(&self) -> io::Result<Slot> {
        let number = self.made.fetch_add(1, Relaxed);
        let work = LinkDir::create(self.parent.join(format!(".stampede-slot-{number}")))?;
        Ok(Slot { work, tmp: self.scratch.join(format!("tmp-{number}")) })
    }
}

impl Caller {
    /// Runs an attempt in `work` as if that were the caller's directory.
    fn stand_in<T>(
        &self,
        work: &mut LinkDir,
        attempt: impl FnOnce(&Path) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Entries { linked, watched, copied } = lock(&self.entries).clone();
        let links = linked.into_iter().map(|name| (name.clone(), self.dir.join(name)));
        work.link(links).map_err(at(&work.dir))?;
        let mut copies = BTreeMap::new();
        for name in copied {
            let copy = work.replace_with_copy(&name, &self.dir.join(&name));
            copies.insert(name, copy.map_err(at(&work.dir))?);
        }
        let look = |name: OsString| Some((Snapshot::of(&self.dir.join(&name))?, name));
        let before: Vec<_> = watched.into_iter().flatten().filter_map(look).collect();

        let result = attempt(&work.dir);

        let mut rewritten =
            before.iter().filter(|(then, name)| then.rewritten(&self.dir.join(name)));
        if let Some((_, first)) = rewritten.clone().next() {
            let mut entries = lock(&self.entries);
            rewritten.by_ref().for_each(|(_, name)| entries.copy_from_now_on(name));
            let cause = format!("./{} was rewritten while attempts shared it", first.display());
            return Err(Failure::new(FailureKind::Killed, cause));
        }
        let value = result?;
        for name in work.leftovers().map_err(at(&work.dir))? {
            if copies.get(&name) != Some(&modified(&work.dir.join(&name))) {
                let mut entries = lock(&self.entries);
                give_back(&work.dir, &name, &self.dir)?;
                entries.add(name);
            }
        }
        Ok(value)
    }
}

impl Entries {
    fn add(&mut self, name: OsString) {
        if !self.copied.contains(&name) {
            let roomy = self.watched.as_mut().filter(|watched| watched.len() < 2 * MAX_WATCHED);
            roomy.map(|watched| watched.insert(name.clone()));
            self.linked.insert(name);
        }
    }

    fn copy_from_now_on(&mut self, name: &OsStr) {
        self.linked.remove(name);
        self.watched.as_mut().map(|watched| watched.remove(name));
        self.copied.insert(name.to_owned());
    }
}

/// A directory in which we know which entries are our links.
struct LinkDir {
    dir: PathBuf,
    links: BTreeSet<OsString>,
}

impl LinkDir {
    fn create(dir: PathBuf) -> io::Result<LinkDir> {
        fs::create_dir(&dir)?;
        Ok(LinkDir { dir, links: BTreeSet::new() })
    }

    /// Makes those of the links that are not there yet.
    fn link(&mut self, links: impl IntoIterator<Item = (OsString, PathBuf)>) -> io::Result<()> {
        for (name, target) in links {
            if !self.links.contains(&name) {
                symlink(target, self.dir.join(&name))?;
                self.links.insert(name);
            }
        }
        Ok(())
    }

    /// Returns the copy's time of change, which is the original's, or `None` if that is gone.
    fn replace_with_copy(&mut self, name: &OsStr, real: &Path) -> io::Result<Option<SystemTime>> {
        let copy = self.dir.join(name);
        if self.links.remove(name) {
            fs::remove_file(&copy)?;
        }
        let Some(time) = modified(real) else { return Ok(None) };
        fs::copy(real, &copy)?;
        fs::File::open(&copy)?.set_modified(time)?;
        Ok(modified(&copy))
    }

    /// The entries that are not our links. Forgets the links that were removed or replaced.
    fn leftovers(&mut self) -> io::Result<Vec<OsString>> {
        let known = std::mem::take(&mut self.links);
        let mut leftovers = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let entry = entry?;
            let name = entry.file_name();
            if entry.file_type()?.is_symlink() && known.contains(&name) {
                self.links.insert(name);
            } else {
                leftovers.push(name);
            }
        }
        Ok(leftovers)
    }

    fn clear(&mut self) -> io::Result<()> {
        self.leftovers()?.into_iter().try_for_each(|name| {
            let path = self.dir.join(name);
            if is_real_dir(&path) { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        })
    }
}

/// Enough of a file to tell later whether it has been rewritten. A log that only grows has not.
struct Snapshot {
    modified: SystemTime,
    len: u64,
    tail: Vec<u8>,
}

impl Snapshot {
    fn of(path: &Path) -> Option<Snapshot> {
        let status = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let len = status.len();
        Some(Snapshot { modified: status.modified().ok()?, len, tail: bytes_before(path, len)? })
    }

    fn rewritten(&self, path: &Path) -> bool {
        let Ok(now) = fs::metadata(path) else { return false };
        let untouched = now.len() == self.len && now.modified().ok() == Some(self.modified);
        let appended = || {
            (1..now.len()).contains(&self.len)
                && bytes_before(path, self.len).as_ref() == Some(&self.tail)
        };
        !untouched && !appended()
    }
}

fn bytes_before(path: &Path, end: u64) -> Option<Vec<u8>> {
    let start = end.saturating_sub(256);
    let mut bytes = vec![0; (end - start) as usize];
    fs::File::open(path).ok()?.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
}

fn links_to(dir: &Path, limit: usize) -> io::Result<Links> {
    let entries = fs::read_dir(dir)?.take(limit);
    entries.map(|entry| entry.map(|entry| (entry.file_name(), entry.path()))).collect()
}

fn newest_files(links: &Links) -> BTreeSet<OsString> {
    let mut files: Vec<_> = links.iter().filter(|(_, path)| path.is_file()).collect();
    files.sort_by_cached_key(|(_, path)| std::cmp::Reverse(modified(path)));
    files.into_iter().take(MAX_WATCHED).map(|(name, _)| name.clone()).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|status| status.modified()).ok()
}

fn is_real_dir(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|status| status.is_dir())
}

/// Moves an entry from one directory to another, where a directory of that name is added to.
fn give_back(from: &Path, name: &OsStr, to: &Path) -> Result<(), Failure> {
    let (source, target) = (from.join(name), to.join(name));
    if fs::rename(&source, &target).is_ok() {
        return Ok(());
    }
    if is_real_dir(&source) {
        fs::create_dir_all(&target).map_err(at(&target))?;
        let inside = links_to(&source, usize::MAX).map_err(at(&source))?;
        return inside.keys().try_for_each(|name| give_back(&source, name, &target));
    }
    match fs::read_link(&source) {
        Ok(link) if !target.is_symlink() => symlink(link, &target).map_err(at(&target)),
        // A pipe or socket means nothing once its script has ended.
        Err(_) if source.is_file() => fs::copy(&source, &target).map(drop).map_err(at(&target)),
        _ => Ok(()),
    }
}

/// Turns an error of the local disk into a failure that names the path.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Failure + use<> {
    let path = path.to_owned();
    move |error| Failure::node(format!("{}: {error}", path.display()))
}
