//! Notices writes to the files and directories that the slots of a local job share through links.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// How many entries are looked at, nearest first, and how many of those are watched, newest first.
const MAX_SCANNED: usize = 2000;
const MAX_WATCHED: usize = 256;
const MAX_DEPTH: usize = 3;

pub(super) struct Watched(Vec<Snapshot>);

struct Snapshot {
    path: PathBuf,
    status: Metadata,
    /// A file's last bytes.
    tail: Option<Vec<u8>>,
}

impl Watched {
    /// Watches `also`, and what is under `dir` except for `unwatched` and tools' own directories.
    pub fn scan(dir: &Path, also: &[PathBuf], unwatched: &[PathBuf]) -> Watched {
        let identity = |status: &Metadata| (status.dev(), status.ino());
        let unwatched = unwatched.iter().filter_map(|path| fs::metadata(path).ok());
        let unwatched: Vec<_> = unwatched.map(|status| identity(&status)).collect();
        let mut found = Vec::new();
        let is_watched = |status: Metadata| !unwatched.contains(&identity(&status));
        let top = fs::metadata(dir).is_ok_and(is_watched).then(|| (dir.to_owned(), 1));
        let mut pending = VecDeque::from_iter(top);
        while let Some((dir, depth)) = pending.pop_front() {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            for entry in entries.take(MAX_SCANNED - found.len()) {
                let (path, name) = (entry.path(), entry.file_name());
                let Ok(status) = fs::metadata(&path) else { continue };
                let of_tools = name == "__pycache__" || name.as_encoded_bytes().starts_with(b".");
                if status.is_file() {
                    found.push((path, status));
                } else if status.is_dir() && !of_tools && !unwatched.contains(&identity(&status)) {
                    pending.extend((depth < MAX_DEPTH).then(|| (path.clone(), depth + 1)));
                    found.push((path, status));
                }
            }
        }
        found.sort_by_key(|(_, status)| Reverse(status.modified().ok()));
        found.truncate(MAX_WATCHED);
        found.extend(also.iter().filter_map(|path| Some((path.clone(), fs::metadata(path).ok()?))));
        let snapshot = |(path, status): (PathBuf, Metadata)| {
            let tail = status.is_file().then(|| bytes_before(&path, status.len())).flatten();
            Snapshot { path, status, tail }
        };
        Watched(found.into_iter().map(snapshot).collect())
    }

    /// A log that has only grown has not changed: appending is safe for several at once.
    pub fn first_change(&self) -> Option<PathBuf> {
        let changed = |Snapshot { path, status: then, tail }: &&Snapshot| {
            let Ok(now) = fs::metadata(path) else { return true };
            let untouched = now.len() == then.len() && now.modified().ok() == then.modified().ok();
            let grown = tail.is_some() && (1..now.len()).contains(&then.len());
            !(untouched || (grown && bytes_before(path, then.len()) == *tail))
        };
        self.0.iter().find(changed).map(|snapshot| snapshot.path.clone())
    }
}

fn bytes_before(path: &Path, end: u64) -> Option<Vec<u8>> {
    let start = end.saturating_sub(256);
    let mut bytes = vec![0; (end - start) as usize];
    fs::File::open(path).ok()?.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
}
