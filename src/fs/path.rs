//! Qualified paths, written as Hadoop writes them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The scheme of local files.
pub const LOCAL_SCHEME: &str = "file";

/// An absolute, normalised path on one file system: `hdfs://host:8020/data`, `file:/tmp/in`.
///
/// As in Hadoop, the text is never percent-encoded: `%`, `?`, `#` and spaces stand for themselves.
/// [`FileSystems::qualify`](super::FileSystems::qualify) makes one from what a user typed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path {
    scheme: Arc<str>,
    authority: Arc<str>,
    /// Starts with `/`, and has no empty, `.` or `..` component.
    path: String,
}

impl Path {
    /// A path on the file system `scheme://authority`. `path` is taken from the root.
    pub fn new(scheme: &str, authority: &str, path: &str) -> Self {
        let scheme = scheme.to_ascii_lowercase();
        Self { scheme: scheme.into(), authority: authority.into(), path: normalise("", path) }
    }

    /// A local path. A relative one starts at the current directory.
    pub fn local(path: impl AsRef<std::path::Path>) -> Self {
        let path = path.as_ref();
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self::new(LOCAL_SCHEME, "", &absolute.to_string_lossy())
    }

    /// Reads back what `Display` wrote. `None` if `text` names no scheme.
    pub fn parse(text: &str) -> Option<Self> {
        let parts = Parts::of(text);
        Some(Self::new(parts.scheme?, parts.authority, parts.path))
    }

    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// `host:port` or a name service; empty for local files.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The path within its file system, starting with `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The last component; empty for the root.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The directory that holds this path; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        (self.path != "/").then(|| self.join(".."))
    }

    /// This path followed by `child`, which may have several components and is never a URI.
    #[must_use]
    pub fn join(&self, child: impl AsRef<str>) -> Self {
        self.with_normalised(normalise(&self.path, child.as_ref()))
    }

    /// Another path on the same file system, taken from its root.
    #[must_use]
    pub fn with_path(&self, path: &str) -> Self {
        self.with_normalised(normalise("", path))
    }

    /// Whether both paths are on one file system.
    pub fn same_file_system(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.authority == other.authority
    }

    /// What follows `base` in this path: empty if they are equal, `None` if it is not under `base`.
    pub fn strip_prefix(&self, base: &Self) -> Option<&str> {
        let rest = self.path.strip_prefix(base.path.trim_end_matches('/'))?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        self.same_file_system(base).then_some(rest)
    }

    /// Whether this is a `file:` path.
    pub fn is_local(&self) -> bool {
        &*self.scheme == LOCAL_SCHEME
    }

    /// The operating system's name for a `file:` path.
    pub fn as_local(&self) -> Option<&std::path::Path> {
        self.is_local().then(|| std::path::Path::new(&self.path))
    }

    fn with_normalised(&self, path: String) -> Self {
        Self { scheme: self.scheme.clone(), authority: self.authority.clone(), path }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slashes = if self.authority.is_empty() { "" } else { "//" };
        write!(f, "{}:{slashes}{}{}", self.scheme, self.authority, self.path)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The pieces of a path as a user typed it.
#[derive(Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    /// `None` unless the text starts with `scheme:/`, so that `12:30.log` is a file's name.
    pub scheme: Option<&'a str>,
    /// Empty if there is none.
    pub authority: &'a str,
    /// Not normalised. Relative only if there is neither scheme nor authority.
    pub path: &'a str,
}

impl<'a> Parts<'a> {
    /// Splits `text`.
    pub fn of(text: &'a str) -> Self {
        let (scheme, rest) = match text.split_once(':') {
            Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with('/') => {
                (Some(scheme), rest)
            }
            _ => (None, text),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)),
            None => ("", rest),
        };
        Self { scheme, authority, path }
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

/// Appends `child` to the normalised `base`. As in Hadoop, `..` is resolved by text alone.
fn normalise(base: &str, child: &str) -> String {
    let mut path = String::with_capacity(base.len() + child.len() + 1);
    path.push_str(base.trim_end_matches('/'));
    for component in child.split('/') {
        match component {
            "" | "." => {}
            ".." => path.truncate(path.rfind('/').unwrap_or(0)),
            name => path.extend(["/", name]),
        }
    }
    if path.is_empty() {
        path.push('/');
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_hadoop_does() {
        for (typed, printed) in [
            ("file:///tmp//a/./b/../c/", "file:/tmp/a/c"),
            ("HDFS://nn:8020", "hdfs://nn:8020/"),
            ("hdfs://ns/a b/50%25/é#1?", "hdfs://ns/a b/50%25/é#1?"),
            ("file:/12:30/../../..", "file:/"),
        ] {
            let path = Path::parse(typed).unwrap();
            assert_eq!(path.to_string(), printed);
            assert_eq!(Path::parse(printed), Some(path));
        }
    }

    #[test]
    fn a_colon_in_a_name_is_no_scheme() {
        for text in ["12:30.log", "a:b", "dir/a:/b", "/a:/b"] {
            assert_eq!(Parts::of(text), Parts { scheme: None, authority: "", path: text });
        }
        assert_eq!(Path::local("/d").join("a:b").name(), "a:b");
    }

    #[test]
    fn prefixes_end_at_components() {
        let path = Path::local("/out/part-0");
        assert_eq!(path.strip_prefix(&Path::local("/")), Some("out/part-0"));
        assert_eq!(path.strip_prefix(&Path::local("/out")), Some("part-0"));
        assert_eq!(path.strip_prefix(&path), Some(""));
        assert_eq!(path.strip_prefix(&Path::local("/ou")), None);
        assert_eq!(path.strip_prefix(&Path::new("hdfs", "nn", "/out")), None);
        assert_eq!(Path::local("/").parent(), None);
    }
}
