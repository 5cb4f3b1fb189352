//! A path on the command line, which is printed back in the style in which it was typed.

use std::fmt;
use std::sync::Arc;

use super::shell::{IS_DIRECTORY, NOT_FOUND, Outcome, Stop, fail};
use crate::fs::{self, ErrorKind, FileStatus, FileSystem, FileSystems, Parts, Path};

#[derive(Clone)]
pub(super) struct Item {
    shown: String,
    pub path: Path,
    pub fs: Arc<dyn FileSystem>,
    /// `None` if nothing is there.
    pub status: Option<FileStatus>,
}

impl Item {
    /// The matches of a glob. A plain path gives one item, even if it does not exist.
    pub fn expand(file_systems: &FileSystems, typed: &str) -> Outcome<Vec<Self>> {
        let pattern = file_systems.qualify(typed)?;
        let fs = file_systems.get(&pattern)?;
        let matches = match fs::glob(&*fs, &pattern) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let shown = fs::unescape_glob(typed);
                return Ok(vec![Self {
                    path: file_systems.qualify(&shown)?,
                    shown,
                    fs,
                    status: None,
                }]);
            }
            matches => matches?,
        };
        let (parts, working_dir) = (Parts::of(typed), file_systems.working_dir(&pattern)?);
        let item = |status: FileStatus| {
            let path = status.path.clone();
            let shown = match parts.scheme {
                Some(scheme) => format!("{scheme}://{}{}", parts.authority, path.path()),
                None if typed.starts_with('/') => path.path().to_owned(),
                None => relative(&working_dir, &path),
            };
            Self { shown, path, fs: fs.clone(), status: Some(status) }
        };
        Ok(matches.into_iter().map(item).collect())
    }

    /// A local path, which is no glob. Hadoop reads it as a URI, so it is left to Hadoop if that
    /// could change its meaning.
    pub fn local(file_systems: &FileSystems, typed: &str) -> Outcome<Self> {
        let (path, parts) = (file_systems.qualify_local(typed)?, Parts::of(typed));
        if !path.is_local() || typed.contains(['%', '?', '#']) {
            return Err(Stop::Declined);
        }
        let fs = file_systems.get(&path)?;
        Ok(Self { shown: parts.path.to_owned(), status: fs.try_status(&path)?, path, fs })
    }

    /// The status of an item that must exist.
    pub fn existing(&self) -> Outcome<&FileStatus> {
        self.status.as_ref().map_or_else(|| fail(self, NOT_FOUND), Ok)
    }

    /// The status of an item that must be a file.
    pub fn file(&self) -> Outcome<&FileStatus> {
        if self.is_dir() { fail(self, IS_DIRECTORY) } else { self.existing() }
    }

    pub fn is_dir(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.is_dir)
    }

    /// Whether it was typed as only a directory can be: `out/` or `.`.
    pub fn is_typed_as_dir(&self) -> bool {
        matches!(self.shown.rsplit('/').next(), Some("" | "." | ".."))
    }

    /// Fails unless the directory that would hold a new file of this name exists.
    pub fn check_parent(&self) -> Outcome {
        let parent = self.path.parent().filter(|_| !self.is_typed_as_dir());
        if self.fs.exists(parent.as_ref().unwrap_or(&self.path))? {
            return Ok(());
        }
        let uri = self.path.to_string();
        if uri == self.shown {
            fail(self, NOT_FOUND)
        } else {
            fail(self, format!("{NOT_FOUND}: `{uri}'"))
        }
    }

    pub fn children(&self) -> Outcome<Vec<Self>> {
        let listing = self.fs.list(&self.path)?.into_iter();
        Ok(listing.map(|status| self.with_entry(status.path.clone(), Some(status))).collect())
    }

    pub fn child(&self, name: &str) -> Outcome<Self> {
        let path = self.path.join(name);
        let status = self.fs.try_status(&path)?;
        Ok(self.with_entry(path, status))
    }

    fn with_entry(&self, path: Path, status: Option<FileStatus>) -> Self {
        let shown = match self.shown.as_str() {
            "." => path.name().to_owned(),
            dir => format!("{}/{}", dir.strip_suffix('/').unwrap_or(dir), path.name()),
        };
        Self { shown, path, fs: self.fs.clone(), status }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// The way from `base` to `path`.
fn relative(base: &Path, path: &Path) -> String {
    let (mut base, mut steps) = (base.clone(), Vec::new());
    let rest = loop {
        match (path.strip_prefix(&base), base.parent()) {
            (None, Some(parent)) => base = parent,
            (rest, _) => break rest.unwrap_or_default(),
        }
        steps.push("..");
    };
    steps.extend((!rest.is_empty()).then_some(rest));
    if steps.is_empty() { ".".to_owned() } else { steps.join("/") }
}
