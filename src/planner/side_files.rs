//! The files and archives that tasks find in their working directory.

use percent_encoding::percent_decode_str;

use super::Error;
use crate::conf::Conf;
use crate::fs::{self, FileSystems, Path};
use crate::job::SideFile;

const ARCHIVE_SUFFIXES: [&str; 5] = [".jar", ".zip", ".tar", ".tar.gz", ".tgz"];

/// A setting that lists side files as URIs, each with an optional `#link`.
struct List {
    key: &'static str,
    option: &'static str,
    archives: bool,
    /// Files that are uploaded are local unless they name a scheme. The others are used in place,
    /// on the default file system.
    uploaded: bool,
}

/// In the order in which Hadoop makes the links, which decides a clash.
const LISTS: [List; 5] = [
    List {
        key: "mapreduce.job.cache.archives",
        option: "-cacheArchive",
        archives: true,
        uploaded: false,
    },
    List { key: "tmparchives", option: "-archives", archives: true, uploaded: true },
    List {
        key: "mapreduce.job.cache.files",
        option: "-cacheFile",
        archives: false,
        uploaded: false,
    },
    List { key: "tmpfiles", option: "-files", archives: false, uploaded: true },
    List { key: "tmpjars", option: "-libjars", archives: false, uploaded: true },
];

/// The side files that `conf` names. Each exists, and has a link of its own.
pub fn side_files(conf: &Conf, file_systems: &FileSystems) -> Result<Vec<SideFile>, Error> {
    let mut files: Vec<SideFile> = Vec::new();
    for list in &LISTS {
        for entry in conf.get_list(list.key) {
            for file in list.resolve(&entry, file_systems)? {
                match files.iter().find(|earlier| earlier.link == file.link) {
                    None => files.push(file),
                    Some(earlier) if *earlier == file => {}
                    Some(earlier) => tracing::warn!(
                        target: "mapreduce.JobResourceUploader",
                        "{} and {} are both named {}; tasks get the first",
                        earlier.source, file.source, file.link
                    ),
                }
            }
        }
    }
    Ok(files)
}

impl List {
    fn resolve(&self, entry: &str, file_systems: &FileSystems) -> Result<Vec<SideFile>, Error> {
        let (uri, link) = entry.split_once('#').unwrap_or((entry, ""));
        let (uri, link) = (decode(uri), decode(link));
        if self.key == "tmpjars"
            && let Some(dir) = uri.strip_suffix('*')
        {
            let dir = self.qualify(&format!("{dir}."), file_systems)?;
            let entries = file_systems.get(&dir)?.list(&dir).map_err(|error| self.failed(error))?;
            let paths = entries.into_iter().map(|status| status.path);
            let jars = paths.filter(|path| path.name().to_lowercase().ends_with(".jar"));
            return jars.map(|jar| self.side_file(jar, "")).collect();
        }
        let source = self.qualify(&uri, file_systems)?;
        file_systems.get(&source)?.status(&source).map_err(|error| self.failed(error))?;
        Ok(vec![self.side_file(source, &link)?])
    }

    fn qualify(&self, uri: &str, file_systems: &FileSystems) -> Result<Path, Error> {
        let path =
            if self.uploaded { file_systems.qualify_local(uri) } else { file_systems.qualify(uri) };
        path.map_err(|error| self.failed(error))
    }

    fn side_file(&self, source: Path, link: &str) -> Result<SideFile, Error> {
        let link = if link.is_empty() { source.name() } else { link };
        let parts: Vec<&str> = link.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if link.starts_with('/') || parts.is_empty() || parts.contains(&"..") {
            return Err(Error::Invalid(format!(
                "{} {source}: the link {link:?} must be a name inside the task's directory",
                self.option
            )));
        }
        let name = source.name().to_lowercase();
        let unpack = self.archives && ARCHIVE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        Ok(SideFile { link: parts.join("/"), unpack, source })
    }

    fn failed(&self, error: fs::Error) -> Error {
        let message = format!("{} {error}", self.option);
        match error.kind() {
            fs::ErrorKind::Unsupported => error.into(),
            _ if self.uploaded => Error::Invalid(message),
            fs::ErrorKind::NotFound => Error::MissingCacheFile(message),
            _ => Error::Launch(message),
        }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
