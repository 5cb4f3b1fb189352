//! ViewFs: one tree of names, put together by a mount table from directories of other file systems.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::error::optional;
use super::{
    BlockLocation, CreateOptions, Error, ErrorKind, FileReader, FileStatus, FileSystem,
    FileSystems, FileWriter, LocatedStatus, Path, Result,
};
use crate::conf::Conf;
use crate::rpc::Credentials;

pub(super) const SCHEME: &str = "viewfs";
const TABLES: &str = "fs.viewfs.mounttable";

pub(super) struct View {
    /// Each mount point with its target. One at the root takes all that no other does.
    links: BTreeMap<Path, Path>,
    targets: FileSystems,
}

/// Where a path of the view leads.
struct Mounted<'a> {
    point: &'a Path,
    fs: Arc<dyn FileSystem>,
    path: Path,
}

/// The start of the settings that make up the mount table of `path`.
pub(super) fn table_prefix(conf: &Conf, path: &Path) -> String {
    match path.authority() {
        "" => {
            format!("{TABLES}.{}.", conf.get_or(&format!("{TABLES}.default.name.key"), "default"))
        }
        name => format!("{TABLES}.{name}."),
    }
}

impl View {
    pub fn new(conf: &Conf, path: &Path, targets: FileSystems) -> Result<Self> {
        let (prefix, mut links) = (table_prefix(conf, path), BTreeMap::new());
        let unsupported = |key: &str| {
            let cause = format!("the mount table's {key} is not supported");
            Error::new(ErrorKind::Unsupported, path, cause)
        };
        for (key, _) in conf.iter_raw() {
            let point = match key.strip_prefix(&prefix) {
                None | Some("homedir") => continue,
                Some("linkFallback" | "linkMergeSlash") => "/",
                Some(entry) => entry.strip_prefix("link.").ok_or_else(|| unsupported(key))?,
            };
            let target = conf.get_trimmed(key).and_then(|text| Path::parse(&text));
            let target = target.filter(|target| target.scheme() != SCHEME);
            links.insert(path.with_path(point), target.ok_or_else(|| unsupported(key))?);
        }
        if links.is_empty() {
            let cause = format!("its mount table is empty: no setting starts with {prefix}link");
            return Err(Error::new(ErrorKind::Invalid, path, cause));
        }
        Ok(Self { links, targets })
    }

    /// Follows the deepest mount point at or above `path`.
    fn follow(&self, path: &Path) -> Result<Mounted<'_>> {
        let mut upward = std::iter::successors(Some(path.clone()), Path::parent);
        let (point, target) = upward
            .find_map(|point| self.links.get_key_value(&point))
            .ok_or_else(|| Error::not_found(path))?;
        let path = target.join(path.strip_prefix(point).unwrap_or_default());
        Ok(Mounted { point, fs: self.targets.get(&path)?, path })
    }

    /// Like [`follow`](Self::follow), for a change. The table's own entries cannot be changed.
    fn follow_to_change(&self, path: &Path) -> Result<Mounted<'_>> {
        let read_only = || {
            let cause = "only paths below a mount point can be created, moved or removed";
            Error::new(ErrorKind::PermissionDenied, path, cause)
        };
        let is_of_table = self.links.keys().any(|point| point.strip_prefix(path).is_some());
        optional(self.follow(path))?.filter(|_| !is_of_table).ok_or_else(read_only)
    }

    /// The entries of `dir` that are mount points or lead to one.
    fn entries_of_table(&self, dir: &Path) -> Vec<Path> {
        let below = self.links.keys().filter_map(|point| point.strip_prefix(dir));
        let names = below.filter_map(|rest| rest.split('/').next()).filter(|name| !name.is_empty());
        let mut entries: Vec<Path> = names.map(|name| dir.join(name)).collect();
        entries.sort();
        entries.dedup();
        entries
    }

    fn listing(
        &self,
        dir: &Path,
        list: impl Fn(&dyn FileSystem, &Path) -> Result<Vec<LocatedStatus>>,
    ) -> Result<Vec<LocatedStatus>> {
        let own = self.entries_of_table(dir);
        let mounted = self.follow(dir).and_then(|Mounted { fs, path, .. }| {
            let mut entries = list(&*fs, &path)?;
            for LocatedStatus { status, .. } in &mut entries {
                status.path = dir.join(status.path.strip_prefix(&path).unwrap_or_default());
            }
            Ok(entries)
        });
        if own.is_empty() {
            return mounted;
        }
        let mut entries = optional(mounted)?.unwrap_or_default();
        entries.retain(|entry| !own.contains(&entry.status.path));
        for path in own {
            if let Some(status) = self.try_status(&path)? {
                entries.push(LocatedStatus { blocks: self.block_locations(&status)?, status });
            }
        }
        entries.sort_by(|a, b| a.status.path.cmp(&b.status.path));
        Ok(entries)
    }
}

impl FileSystem for View {
    fn status(&self, path: &Path) -> Result<FileStatus> {
        match self.follow(path).and_then(|to| to.fs.status(&to.path)) {
            Ok(status) => Ok(FileStatus { path: path.clone(), ..status }),
            Err(e) if e.kind() != ErrorKind::NotFound => Err(e),
            Err(_) if self.entries_of_table(path).is_empty() => Err(Error::not_found(path)),
            Err(_) => Ok(FileStatus {
                path: path.clone(),
                is_dir: true,
                len: 0,
                block_size: 0,
                replication: 0,
                modified_ms: 0,
                permission: 0o555,
                has_acl: false,
                owner: self.targets.user().to_owned(),
                group: self.targets.user().to_owned(),
            }),
        }
    }

    fn list(&self, path: &Path) -> Result<Vec<FileStatus>> {
        let unlocated = |status| LocatedStatus { status, blocks: Vec::new() };
        let entries =
            self.listing(path, |fs, dir| Ok(fs.list(dir)?.into_iter().map(unlocated).collect()));
        Ok(entries?.into_iter().map(|entry| entry.status).collect())
    }

    fn list_located(&self, path: &Path) -> Result<Vec<LocatedStatus>> {
        self.listing(path, |fs, dir| fs.list_located(dir))
    }

    fn block_locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        if file.is_dir {
            return Ok(Vec::new());
        }
        let Mounted { fs, path, .. } = self.follow(&file.path)?;
        fs.block_locations(&FileStatus { path, ..file.clone() })
    }

    fn open_range(&self, path: &Path, range: Range<u64>) -> Result<Box<dyn FileReader>> {
        self.follow(path).and_then(|to| to.fs.open_range(&to.path, range))
    }

    fn create(&self, path: &Path, options: &CreateOptions) -> Result<Box<dyn FileWriter>> {
        self.follow_to_change(path).and_then(|to| to.fs.create(&to.path, options))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let (old, new) = (self.follow_to_change(from)?, self.follow_to_change(to)?);
        if old.point != new.point {
            return Err(Error::across_file_systems(from, to));
        }
        old.fs.rename(&old.path, &new.path)
    }

    fn delete(&self, path: &Path, recursive: bool) -> Result<bool> {
        self.follow_to_change(path).and_then(|to| to.fs.delete(&to.path, recursive))
    }

    fn mkdirs_with_permission(&self, path: &Path, permission: u16) -> Result<()> {
        let to = match optional(self.follow(path))? {
            Some(to) => to,
            None if !self.entries_of_table(path).is_empty() => return Ok(()),
            None => self.follow_to_change(path)?,
        };
        to.fs.mkdirs_with_permission(&to.path, permission)
    }

    fn set_permission(&self, path: &Path, permission: u16) -> Result<()> {
        self.follow(path).and_then(|to| to.fs.set_permission(&to.path, permission))
    }

    fn set_replication(&self, path: &Path, replication: u16) -> Result<()> {
        self.follow(path).and_then(|to| to.fs.set_replication(&to.path, replication))
    }

    fn check_supported(&self, path: &Path) -> Result<()> {
        optional(self.follow(path))?.map_or(Ok(()), |to| to.fs.check_supported(&to.path))
    }

    fn resolve(&self, path: &Path) -> Result<Path> {
        self.follow(path).map(|to| to.path)
    }

    /// As in Hadoop, for every target, since a job's own code may go anywhere in the view.
    fn add_tokens(&self, _: &Path, renewer: &str, credentials: &mut Credentials) -> Result<()> {
        for target in self.links.values() {
            match self.targets.get(target) {
                // The preflight lets no job run here whose own paths lead there.
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                fs => fs?.add_tokens(target, renewer, credentials)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_link_wins_and_the_table_itself_is_read_only() {
        let dir = tempfile::tempdir().unwrap();
        let link = |entry: &str, target: &str| {
            (format!("{TABLES}.v.{entry}"), Path::local(dir.path().join(target)))
        };
        let links =
            [link("link./a/b", "one"), link("link./a/b/c", "two"), link("linkFallback", "x")];
        let all = FileSystems::new(&Conf::from_iter(links), "ann");
        let at = |path| Path::new(SCHEME, "v", path);
        let view = all.get(&at("/")).unwrap();
        for (path, real) in [("/a/b/f", "one/f"), ("/a/b/c/g", "two/g"), ("/a/bc", "x/a/bc")] {
            view.write(&at(path), path.as_bytes(), &CreateOptions::default()).unwrap();
            assert_eq!(std::fs::read(dir.path().join(real)).unwrap(), path.as_bytes());
        }
        let list = |path| view.list(&at(path)).unwrap().into_iter().map(|entry| entry.path);
        assert!(list("/a").eq([at("/a/b"), at("/a/bc")]));
        assert!(list("/a/b").eq([at("/a/b/c"), at("/a/b/f")]));
        assert!(list("/a/b/f").eq([at("/a/b/f")]));

        for table in ["/", "/a", "/a/b/c"] {
            let refusal = view.delete(&at(table), true).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
        }
        let across = view.rename(&at("/a/b/f"), &at("/a/b/c/f")).unwrap_err();
        assert_eq!(across.kind(), ErrorKind::Invalid);
    }
}
