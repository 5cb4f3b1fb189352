//! Finds the file system behind a path.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::hdfs::Hdfs;
use super::local::LocalFileSystem;
use super::path::LOCAL_SCHEME;
use super::view::{self, View};
use super::{Error, ErrorKind, FileSystem, Parts, Path, Result};
use crate::conf::Conf;
use crate::rpc::{self, Patience};

const DEFAULT_FS: &str = "fs.defaultFS";
const UMASK: &str = "fs.permissions.umask-mode";

/// The file systems that one user reaches under one configuration.
///
/// Making one costs nothing: each file system is set up on first use, and clones share them.
#[derive(Clone)]
pub struct FileSystems {
    conf: Conf,
    user: Arc<str>,
    patience: Patience,
    /// Keyed by root.
    opened: Arc<Mutex<HashMap<Path, Arc<dyn FileSystem>>>>,
}

impl FileSystems {
    /// Acts as `user`, where the cluster takes a client's word for it, and under Kerberos as the
    /// owner of the ticket or the tokens. An unreachable cluster is reported within seconds.
    pub fn new(conf: &Conf, user: &str) -> Self {
        // If there is no telling who that is, the first use of HDFS says why.
        let proven = rpc::is_secure(conf).then(|| rpc::authenticated_user(conf).ok().flatten());
        Self {
            conf: conf.clone(),
            user: proven.flatten().as_deref().unwrap_or(user).into(),
            patience: Patience::Submitting,
            opened: Arc::default(),
        }
    }

    /// The same file systems for a job that is under way: from the first call on, they wait for a
    /// NameNode that is restarting or failing over.
    #[must_use]
    pub fn patient(&self) -> Self {
        Self { patience: Patience::Running, ..self.unshared() }
    }

    fn unshared(&self) -> Self {
        Self { opened: Arc::default(), ..self.clone() }
    }

    /// The user that this acts as.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The root of `fs.defaultFS`.
    pub fn default_root(&self) -> Result<Path> {
        let name = self.conf.get_trimmed(DEFAULT_FS).unwrap_or_default();
        match Path::parse(&name) {
            Some(path) => Ok(path.with_path("/")),
            None if name.is_empty() || name == "local" => Ok(Path::local("/")),
            // An old spelling, which Hadoop still accepts.
            None if !name.contains('/') => Ok(Path::new("hdfs", &name, "/")),
            None => Err(Error::new(ErrorKind::Invalid, DEFAULT_FS, format!("`{name}` is no URI"))),
        }
    }

    /// Completes what a user typed. Without a scheme it is on `fs.defaultFS`; if relative, it is
    /// under the current directory there, which on HDFS is the user's home.
    pub fn qualify(&self, text: &str) -> Result<Path> {
        self.qualify_on(&self.default_root()?, text)
    }

    /// Like [`qualify`](Self::qualify), for a path that is local unless it names a scheme.
    pub fn qualify_local(&self, text: &str) -> Result<Path> {
        match Parts::of(text).scheme {
            Some(_) => self.qualify(text),
            None => self.qualify_on(&Path::local("/"), text),
        }
    }

    fn qualify_on(&self, root: &Path, text: &str) -> Result<Path> {
        if text.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "``", "a path cannot be empty"));
        }
        let parts = Parts::of(text);
        if parts.scheme.is_none() && !text.starts_with('/') {
            return Ok(self.working_dir(root)?.join(text));
        }
        let scheme = parts.scheme.unwrap_or(root.scheme());
        let inherits = parts.authority.is_empty() && scheme.eq_ignore_ascii_case(root.scheme());
        Ok(Path::new(scheme, if inherits { root.authority() } else { parts.authority }, parts.path))
    }

    /// Where relative paths start on the file system of `path`.
    pub fn working_dir(&self, path: &Path) -> Result<Path> {
        if path.is_local() {
            return std::env::current_dir().map(Path::local).map_err(|e| Error::from_io(".", e));
        }
        let homes = match path.scheme() {
            view::SCHEME => view::table_prefix(&self.conf, path) + "homedir",
            _ => "dfs.user.home.dir.prefix".to_owned(),
        };
        Ok(path.with_path(&self.conf.get_or(&homes, "/user")).join(&self.user))
    }

    /// The path on the store that really holds `path`: the same, unless it is in a ViewFs.
    pub fn resolve(&self, path: &Path) -> Result<Path> {
        self.get(path)?.resolve(path)
    }

    /// The file system that holds `path`; `Unsupported` for a scheme that we do not implement.
    pub fn get(&self, path: &Path) -> Result<Arc<dyn FileSystem>> {
        let root = path.with_path("/");
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = opened.get(&root) {
            return Ok(found.clone());
        }
        let file_system = self.open(path)?;
        opened.insert(root, file_system.clone());
        Ok(file_system)
    }

    fn open(&self, path: &Path) -> Result<Arc<dyn FileSystem>> {
        let invalid = |cause: String| Error::new(ErrorKind::Invalid, path, cause);
        let umask = self.conf.get_trimmed(UMASK).unwrap_or_else(|| "022".to_owned());
        let umask = parse_umask(&umask)
            .ok_or_else(|| invalid(format!("{UMASK} is `{umask}`, not a mask such as 022")))?;
        match path.scheme() {
            LOCAL_SCHEME if !path.authority().is_empty() => {
                Err(invalid("a local path names no host: write file:///directory".to_owned()))
            }
            LOCAL_SCHEME => {
                let block_size = self.conf.get_int("fs.local.block.size", 32 << 20);
                let block_size = block_size.map_err(|error| invalid(error.to_string()))?;
                Ok(Arc::new(LocalFileSystem { block_size, umask }))
            }
            "hdfs" => Ok(Arc::new(Hdfs::new(&self.conf, path, &self.user, umask, self.patience)?)),
            // Its targets are its own, or it would hold the map that holds it.
            view::SCHEME => Ok(Arc::new(View::new(&self.conf, path, self.unshared())?)),
            other => {
                let cause = format!("the `{other}` file system is not supported");
                Err(Error::new(ErrorKind::Unsupported, path, cause))
            }
        }
    }
}

/// Reads `022`, or `u=rwx,g=rx,o=`, which names the bits to keep.
fn parse_umask(text: &str) -> Option<u16> {
    if let Ok(octal) = u16::from_str_radix(text, 8) {
        return (octal <= 0o777).then_some(octal);
    }
    let mask_of = |letters: &str, masks: &[(char, u16)]| {
        letters.chars().try_fold(0, |mask, c| Some(mask | masks.iter().find(|m| m.0 == c)?.1))
    };
    let mut kept = 0;
    for clause in text.split(',') {
        let (who, rights) = clause.trim().split_once('=')?;
        let who = if who.is_empty() { "a" } else { who };
        kept |= mask_of(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?
            & mask_of(rights, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
    }
    Some(!kept & 0o777)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualifies_against_the_default_file_system() {
        let all = FileSystems::new(&Conf::from_iter([(DEFAULT_FS, "hdfs://nn:9000/")]), "ann");
        for (typed, qualified) in [
            ("in", "hdfs://nn:9000/user/ann/in"),
            (".", "hdfs://nn:9000/user/ann"),
            ("../12:30", "hdfs://nn:9000/user/12:30"),
            ("/a//b/", "hdfs://nn:9000/a/b"),
            ("hdfs:///a", "hdfs://nn:9000/a"),
            ("hdfs://other/a", "hdfs://other/a"),
            ("file:///a b", "file:/a b"),
        ] {
            assert_eq!(all.qualify(typed).unwrap().to_string(), qualified);
        }
        assert_eq!(all.qualify_local("in").unwrap(), Path::local("in"));
        assert_eq!(all.qualify("").unwrap_err().kind(), ErrorKind::Invalid);
    }

    #[test]
    fn refuses_what_it_cannot_open() {
        let all = FileSystems::new(&Conf::default(), "ann");
        let kind = |text| all.get(&all.qualify(text).unwrap()).err().map(|error| error.kind());
        assert_eq!(kind("s3a://bucket/key"), Some(ErrorKind::Unsupported));
        assert_eq!(kind("file://tmp/in"), Some(ErrorKind::Invalid));
        let secured = Conf::from_iter([("hadoop.security.sasl.mechanism", "SCRAM-SHA-256")]);
        let refusal = FileSystems::new(&secured, "ann").get(&Path::new("hdfs", "127.0.0.1:1", "/"));
        assert_eq!(refusal.err().map(|error| error.kind()), Some(ErrorKind::Unsupported));
    }

    #[test]
    fn reads_both_spellings_of_a_umask() {
        assert_eq!(parse_umask("027"), Some(0o027));
        assert_eq!(parse_umask("u=rwx,g=rx,o="), Some(0o027));
        assert_eq!(parse_umask("099"), None);
    }
}
