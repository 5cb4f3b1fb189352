//! A private working directory for each slot, so that scripts that run at once do not collide.
//!
//! A slot's directory holds links to the side files. Hadoop runs local tasks one by one in the
//! caller's directory, so for a local job it also holds links to the caller's entries and stands in
//! a mirror of the caller's ancestors. That serves scripts that read there, or that remove their
//! temporary files. Once one is seen to do more, its attempt is discarded, and from then on
//! attempts take turns in the caller's real directory. A Java attempt may have committed or written
//! to a database by then, so it is kept instead, and the files that it has left are moved.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Condvar, Mutex, Once, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::lock;
use super::watched::Watched;
use crate::job::{Failure, FailureKind, at};
use crate::task::Reporter;

/// A directory with more entries than this is not mirrored.
const MAX_MIRRORED: usize = 2000;
/// How often an attempt that waits for its turn shows that it is alive.
const TURN_HEARTBEAT: Duration = Duration::from_millis(100);

/// Names, and what each links to.
type Links = BTreeMap<OsString, PathBuf>;

pub(super) enum WorkDirs {
    /// For a local job that starts no processes.
    Shared {
        work: PathBuf,
        tmp: PathBuf,
    },
    Private(Slots),
    Mirroring(Slots, Box<Caller>),
}

pub(super) struct Slots {
    scratch: PathBuf,
    /// Holds the slots' directories.
    parent: PathBuf,
    links: Links,
    free: Mutex<Vec<Slot>>,
}

struct Slot {
    work: PathBuf,
    tmp: PathBuf,
}

/// The directory that a local job was started in.
pub(super) struct Caller {
    dir: PathBuf,
    side_files: Links,
    /// The mirrors of its ancestors.
    mirrors: Vec<PathBuf>,
    /// Where the job itself writes.
    unwatched: Vec<PathBuf>,
    watched: OnceLock<Watched>,
    keeps_attempts: bool,
    /// A task's thread may drop us late, while the mirrors are being removed.
    mirrors_emptied: Once,
    turns: Mutex<Turns>,
    turn_ended: Condvar,
}

#[derive(Default)]
struct Turns {
    one_by_one: bool,
    running: usize,
    /// The links to side files that we have made in the caller's directory.
    lent: Links,
}

impl WorkDirs {
    /// Slots under `scratch` that hold the entries of `files` and nothing else.
    pub fn isolated(scratch: &Path, files: &Path) -> Result<WorkDirs, Failure> {
        let links = links_to(files, usize::MAX).map_err(at(files))?;
        Ok(WorkDirs::Private(Slots::new(scratch, scratch.to_owned(), links)))
    }

    /// This many slots that also stand in for `dir`.
    pub fn mirroring(
        scratch: &Path,
        files: &Path,
        dir: PathBuf,
        output: Option<&Path>,
        count: usize,
    ) -> Result<WorkDirs, Failure> {
        let side_files = links_to(files, usize::MAX).map_err(at(files))?;
        // Hadoop too can run in a directory that it may not list.
        let mut links = links_to(&dir, MAX_MIRRORED + 1).unwrap_or_default();
        let crowded = links.len() > MAX_MIRRORED;
        if crowded && count > 1 {
            tracing::warn!("tasks run one at a time: . has over {MAX_MIRRORED} entries to mirror");
        }
        let one_by_one = crowded || (count == 1 && side_files.is_empty());
        let (mut parent, mut mirrors) = (scratch.to_owned(), Vec::new());
        if one_by_one {
            links.clear();
        } else {
            for real in dir.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
                parent.push(".stampede-up");
                let entries = links_to(real, MAX_MIRRORED + 1).ok();
                let entries = entries.filter(|entries| entries.len() <= MAX_MIRRORED);
                make_links(&parent, &entries.unwrap_or_default()).map_err(at(&parent))?;
                mirrors.push(parent.clone());
            }
            links.extend(side_files.clone());
        }
        // They are made now, so that any later change to a mirror is a script's.
        let slots = Slots::new(scratch, parent, links);
        let made = crate::fs::in_parallel(&vec![(); count], |()| slots.new_slot());
        *lock(&slots.free) = made.map_err(at(scratch))?;
        mirrors.iter().try_for_each(|mirror| backdate(mirror).map_err(at(mirror)))?;
        let caller = Caller {
            dir,
            side_files,
            mirrors,
            unwatched: [scratch].into_iter().chain(output).map(Path::to_owned).collect(),
            watched: OnceLock::new(),
            keeps_attempts: false,
            mirrors_emptied: Once::new(),
            turns: Mutex::new(Turns { one_by_one, ..Turns::default() }),
            turn_ended: Condvar::new(),
        };
        Ok(WorkDirs::Mirroring(slots, Box::new(caller)))
    }

    /// Whether an attempt may be discarded for what it does to its directory.
    pub fn may_discard(&self) -> bool {
        matches!(self, WorkDirs::Mirroring(_, caller) if !lock(&caller.turns).one_by_one)
    }

    /// Runs an attempt with a working directory and a directory for temporary files.
    pub fn with_slot<T>(
        &self,
        reporter: &Reporter,
        attempt: impl FnOnce(&Path, &Path) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match self {
            WorkDirs::Shared { work, tmp } => attempt(work, tmp),
            WorkDirs::Private(slots) => slots.with_slot(|slot| attempt(&slot.work, &slot.tmp)),
            WorkDirs::Mirroring(slots, caller) => slots.with_slot(|slot| {
                let watched = || Watched::scan(&caller.dir, &caller.mirrors, &caller.unwatched);
                let result = if caller.begin_turn(reporter)? {
                    attempt(&caller.dir, &slot.tmp)
                } else {
                    let watched = caller.watched.get_or_init(watched);
                    let result = attempt(&slot.work, &slot.tmp);
                    match slots.first_change(slot).or_else(|| watched.first_change()) {
                        Some(changed) if caller.keeps_attempts => {
                            caller.take_turns(&changed, "later tasks run one at a time");
                            let moved = move_files(&slot.work, &caller.dir, &slots.links);
                            result.and_then(|product| moved.map(|()| product))
                        }
                        Some(changed) if !reporter.is_killed() => Err(caller.give_up(&changed)),
                        _ => result,
                    }
                };
                lock(&caller.turns).running -= 1;
                caller.turn_ended.notify_all();
                result
            }),
        }
    }

    /// Never discards an attempt for what it does to its directory.
    pub fn keeping_attempts(mut self) -> WorkDirs {
        if let WorkDirs::Mirroring(_, caller) = &mut self {
            caller.keeps_attempts = true;
        }
        self
    }

    /// Also links the side files in the caller's directory, where it can.
    pub fn lend_side_files(&self) {
        if let WorkDirs::Mirroring(_, caller) = self {
            let mut lent = caller.side_files.clone();
            lent.retain(|name, target| symlink(target, caller.dir.join(name)).is_ok());
            lock(&caller.turns).lent.extend(lent);
        }
    }

    /// Takes our links out of the caller's directory, and kept attempts' files out of the mirrors.
    pub fn close(&self) {
        if let WorkDirs::Mirroring(_, caller) = self {
            if caller.keeps_attempts {
                caller.mirrors_emptied.call_once(|| caller.empty_mirrors());
            }
            for (name, target) in std::mem::take(&mut lock(&caller.turns).lent) {
                let link = caller.dir.join(name);
                if fs::read_link(&link).is_ok_and(|now| now == target) {
                    let _ = fs::remove_file(link);
                }
            }
        }
    }
}

impl Drop for WorkDirs {
    fn drop(&mut self) {
        self.close();
    }
}

impl Slots {
    fn new(scratch: &Path, parent: PathBuf, links: Links) -> Slots {
        Slots { scratch: scratch.to_owned(), parent, links, free: Mutex::default() }
    }

    fn new_slot(&self) -> io::Result<Slot> {
        let name = format!(".stampede-slot-{:016x}", fastrand::u64(..));
        let slot = Slot { work: self.parent.join(&name), tmp: self.scratch.join(name + "-tmp") };
        make_links(&slot.work, &self.links)?;
        Ok(slot)
    }

    /// A slot is used again only if the attempt has left it as it was.
    fn with_slot<T>(&self, work: impl FnOnce(&Slot) -> Result<T, Failure>) -> Result<T, Failure> {
        let free = lock(&self.free).pop();
        let slot = free.map_or_else(|| self.new_slot(), Ok).map_err(at(&self.scratch))?;
        fs::create_dir(&slot.tmp).map_err(at(&slot.tmp))?;
        let result = work(&slot);
        if fs::remove_dir_all(&slot.tmp).is_ok() && self.first_change(&slot).is_none() {
            lock(&self.free).push(slot);
        } else {
            // What resists is removed with the scratch directory.
            let _ = fs::remove_dir_all(&slot.work);
        }
        result
    }

    /// The name of an entry that has been added, removed or replaced.
    fn first_change(&self, slot: &Slot) -> Option<PathBuf> {
        let Ok(found) = links_to(&slot.work, usize::MAX) else { return Some(".".into()) };
        let added =
            found.keys().find(|&name| name != "__pycache__" && !self.links.contains_key(name));
        let intact = |name, target: &PathBuf| {
            fs::read_link(slot.work.join(name)).is_ok_and(|now| now == *target)
        };
        let altered = || self.links.iter().find(|&(name, target)| !intact(name, target));
        added.or_else(|| altered().map(|(name, _)| name)).map(PathBuf::from)
    }
}

impl Caller {
    /// Returns whether the attempt is to run, alone, in the real directory.
    fn begin_turn(&self, reporter: &Reporter) -> Result<bool, Failure> {
        let mut turns = lock(&self.turns);
        while turns.one_by_one && turns.running > 0 {
            reporter.tick()?;
            let waited = self.turn_ended.wait_timeout(turns, TURN_HEARTBEAT);
            turns = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        for (name, target) in &self.side_files {
            if turns.one_by_one && !turns.lent.contains_key(name) {
                symlink(target, self.dir.join(name)).map_err(|error| {
                    let name = name.display();
                    Failure::bad_job(format!("cannot link the side file as ./{name}: {error}"))
                })?;
                turns.lent.insert(name.clone(), target.clone());
            }
        }
        turns.running += 1;
        Ok(turns.one_by_one)
    }

    fn empty_mirrors(&self) {
        for (mirror, real) in self.mirrors.iter().rev().zip(self.dir.ancestors().skip(1)) {
            if let Err(failure) = move_files(mirror, real, &Links::new()) {
                tracing::warn!("{failure}");
            }
        }
    }

    /// Ends the mirroring, and returns the end of the attempt that saw `changed` change.
    fn give_up(&self, changed: &Path) -> Failure {
        let outcome = "the running tasks start again, and all run one at a time";
        Failure::new(FailureKind::Killed, self.take_turns(changed, outcome))
    }

    /// Ends the mirroring, and returns why.
    fn take_turns(&self, changed: &Path, outcome: &str) -> String {
        let is_mirror = self.mirrors.iter().any(|mirror| mirror == changed);
        let name = if is_mirror { "..".as_ref() } else { changed };
        let cause =
            format!("{} has changed", name.strip_prefix(&self.dir).unwrap_or(name).display());
        if !std::mem::replace(&mut lock(&self.turns).one_by_one, true) {
            tracing::warn!(
                "{cause}, so {outcome} as in Hadoop. Scripts that keep their files in $TMPDIR can \
                 run at once"
            );
        }
        cause
    }
}

/// Moves what a task has made in `from`. A file that has appeared in `to` meanwhile is another
/// task's, and is kept under a numbered name.
fn move_files(from: &Path, to: &Path, links: &Links) -> Result<(), Failure> {
    for (name, path) in links_to(from, usize::MAX).unwrap_or_default() {
        if path.is_symlink() || name.as_encoded_bytes().starts_with(b".stampede-") {
            continue;
        }
        let backup = if links.contains_key(&name) { "--backup=none" } else { "--backup=numbered" };
        // The scratch directory is often on another file system.
        let moved =
            Command::new("mv").args(["-fT", backup]).arg(&path).arg(to.join(&name)).output();
        let moved = moved.map_err(at(&path))?;
        if !moved.status.success() {
            return Err(Failure::node(String::from_utf8_lossy(&moved.stderr).trim_end()));
        }
    }
    Ok(())
}

fn links_to(dir: &Path, limit: usize) -> io::Result<Links> {
    let entries = fs::read_dir(dir)?.take(limit);
    entries.map(|entry| entry.map(|entry| (entry.file_name(), entry.path()))).collect()
}

fn make_links(dir: &Path, links: &Links) -> io::Result<()> {
    fs::create_dir(dir)?;
    links.iter().try_for_each(|(name, target)| symlink(target, dir.join(name)))
}

/// File times are coarse, so a change that follows ours closely would not show.
fn backdate(dir: &Path) -> io::Result<()> {
    fs::File::open(dir)?.set_modified(SystemTime::UNIX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_moves_kept_files_and_a_later_drop_leaves_the_mirrors_alone() {
        let root = tempfile::tempdir().unwrap();
        let [scratch, files, caller] = ["scratch", "files", "caller"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        });
        let dirs = WorkDirs::mirroring(&scratch, &files, caller, None, 2).unwrap();
        let dirs = dirs.keeping_attempts();
        let WorkDirs::Mirroring(slots, _) = &dirs else { panic!("not mirroring") };
        let mirror = slots.parent.clone();

        fs::write(mirror.join("kept"), "").unwrap();
        dirs.close();
        fs::write(mirror.join("late"), "").unwrap();
        drop(dirs);

        assert!(root.path().join("kept").is_file());
        assert!(!root.path().join("late").exists());
    }
}
