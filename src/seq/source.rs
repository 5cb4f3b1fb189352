//! What is read: paths, globs and directories as a list of files.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::{Observer, Session};
use crate::format::map_file;
use crate::format::sequence::Header;
use crate::fs::{self, FileStatus, FileSystem, FileSystems, Path};
use crate::job::FileRange;

/// One file, one split of a file, or standard input.
#[derive(Clone, Debug)]
pub struct Source {
    /// As messages show it.
    pub name: String,
    /// `None` for standard input.
    pub(super) path: Option<Path>,
    /// `None` for a pipe, which can be read only once.
    pub len: Option<u64>,
    pub(super) split: Range<u64>,
    /// Its path below the directory that the user named, if they named one.
    pub(super) below: Option<String>,
}

pub(super) type Stream = Box<dyn Read + Send>;

/// What the names begin with that Hadoop hides.
const HIDDEN: [char; 2] = ['_', '.'];
const WHOLE: Range<u64> = 0..u64::MAX;

impl Source {
    /// The files behind `arguments`, in order. A path is local unless it has a scheme, and `-` is
    /// standard input. Unless `is_everything`, what Hadoop hides and MapFiles' indexes are left out.
    pub fn list(
        arguments: &[String],
        is_everything: bool,
        file_systems: &FileSystems,
    ) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for argument in arguments {
            if argument == "-" {
                let name = "standard input".to_owned();
                sources.push(Self { name, path: None, len: None, split: WHOLE, below: None });
                continue;
            }
            let path = file_systems.qualify_local(argument)?;
            let file_system = file_systems.get(&path)?;
            let mut lister = Lister {
                file_system: &*file_system,
                is_everything,
                current_dir: (!argument.starts_with('/')).then(|| Path::local(".")),
                sources: &mut sources,
            };
            // A name that exists is no pattern, whatever characters it has.
            if let Some(status) = file_system.try_status(&path)? {
                // The shell expands `out/*` to `_SUCCESS` too.
                let is_marker = is_hidden(&status) && !status.is_dir && status.len == 0;
                if is_everything || !is_marker || arguments.len() == 1 {
                    lister.add(status, &path)?;
                }
                continue;
            }
            let matches = fs::glob(&*file_system, &path)?;
            ensure!(!matches.is_empty(), "{argument} matches no files");
            for status in matches.into_iter().filter(|found| is_everything || !is_hidden(found)) {
                let root = status.path.clone();
                lister.add(status, &root)?;
            }
        }
        ensure!(!sources.is_empty(), "there are no files in {}", arguments.join(", "));
        Ok(sources)
    }

    pub(super) fn of_split(range: &FileRange) -> Self {
        let (name, path) = (range.path.to_string(), Some(range.path.clone()));
        Self { name, path, len: Some(range.len), split: range.start..range.end(), below: None }
    }

    /// Whether it was found in a directory that the user named.
    pub fn is_in_directory(&self) -> bool {
        self.below.is_some()
    }

    pub(super) fn file_name(&self) -> &str {
        self.path.as_ref().map_or("", Path::name)
    }

    /// Its name as a record's key.
    pub(super) fn key(&self) -> &str {
        self.below.as_deref().unwrap_or(self.file_name())
    }

    /// Opens the file at `range.start`. The end of the range only limits read-ahead.
    fn open_range(&self, range: Range<u64>, session: &Session) -> Result<Stream> {
        let input: Stream = match &self.path {
            Some(path) => session.file_systems.get(path)?.open_range(path, range)?,
            None => Box::new(io::stdin()),
        };
        Ok(Box::new(Observed { input, observer: session.observer.clone() }))
    }

    pub(super) fn open(&self, session: &Session) -> Result<Stream> {
        self.open_range(WHOLE, session)
    }

    /// Opens a file that may be damaged. A local one is read whatever its checksums say, and comes
    /// with the ranges that fail them.
    pub(super) fn open_damaged(&self, session: &Session) -> Result<(Stream, Vec<Range<u64>>)> {
        match self.path.as_ref().filter(|path| path.is_local() && self.len.is_some()) {
            Some(path) => {
                let file = std::fs::File::open(path.path()).map_err(|error| self.blame(error))?;
                let input = Observed { input: Box::new(file), observer: session.observer.clone() };
                Ok((Box::new(input), fs::damaged_chunks(path)?))
            }
            None => Ok((self.open(session)?, Vec::new())),
        }
    }

    /// Reads a SequenceFile's header, and leaves the stream where the split begins.
    pub(super) fn open_sequence(&self, session: &Session) -> Result<(Header, Stream)> {
        if self.split.start > 0 {
            let header = self.header(session)?;
            let rest = self.split.start.max(header.end)..self.split.end;
            return Ok((header, self.open_range(rest, session)?));
        }
        let mut input = self.open_range(self.split.clone(), session)?;
        Ok((Header::read(&mut input).map_err(|error| self.blame(error))?, input))
    }

    /// Reads a SequenceFile's header and little else.
    pub(super) fn header(&self, session: &Session) -> Result<Header> {
        let mut input = io::BufReader::new(self.open_range(0..8 << 10, session)?);
        Header::read(&mut input).map_err(|error| self.blame(error))
    }

    /// Names this source in an error that does not name it yet.
    pub(super) fn blame(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        match error.downcast_ref().and_then(fs::Error::inside).or(error.downcast_ref()) {
            Some(named) => anyhow!(named.clone()),
            None => error.context(self.name.clone()),
        }
    }
}

struct Lister<'a> {
    file_system: &'a dyn FileSystem,
    is_everything: bool,
    /// Set if names are to be shown relative to it.
    current_dir: Option<Path>,
    sources: &'a mut Vec<Source>,
}

impl Lister<'_> {
    /// Fails on what a listing would pass over in silence or under another name.
    fn check_entries(&self, dir: &Path) -> Result<()> {
        let Some(dir) = dir.as_local() else { return Ok(()) };
        for entry in std::fs::read_dir(dir).with_context(|| dir.display().to_string())? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), entry.path());
            if self.is_everything || !name.to_string_lossy().starts_with(HIDDEN) {
                ensure!(name.to_str().is_some(), "the name of {path:?} is not UTF-8");
                let is_broken = entry.file_type()?.is_symlink() && !path.exists();
                ensure!(!is_broken, "{} is a link to nothing", path.display());
            }
        }
        Ok(())
    }

    fn add(&mut self, status: FileStatus, root: &Path) -> Result<()> {
        if status.is_dir {
            self.check_entries(&status.path)?;
            let mut entries = self.file_system.list(&status.path)?;
            if !self.is_everything {
                let has_data = entries.iter().any(|entry| is_file_named(entry, map_file::DATA));
                entries.retain(|entry| {
                    !(is_hidden(entry) || has_data && MAP_FILE_EXTRAS.contains(&entry.path.name()))
                });
            }
            return entries.into_iter().try_for_each(|entry| self.add(entry, root));
        }
        let path = status.path;
        let is_pipe = path.as_local().is_some_and(|local| !local.is_file());
        let below = path.strip_prefix(root).filter(|below| !below.is_empty()).map(str::to_owned);
        let name = match self.current_dir.as_ref().and_then(|dir| path.strip_prefix(dir)) {
            Some(relative) => relative.to_owned(),
            None if path.is_local() => path.path().to_owned(),
            None => path.to_string(),
        };
        ensure!(!is_pipe || below.is_none(), "{name} is not a regular file");
        let len = (!is_pipe).then_some(status.len);
        self.sources.push(Source { name, path: Some(path), len, split: WHOLE, below });
        Ok(())
    }
}

/// What a MapFile or a BloomMapFile keeps beside its data.
const MAP_FILE_EXTRAS: [&str; 2] = [map_file::INDEX, "bloom"];

fn is_file_named(status: &FileStatus, name: &str) -> bool {
    !status.is_dir && status.path.name() == name
}

fn is_hidden(status: &FileStatus) -> bool {
    status.path.name().starts_with(HIDDEN)
}

struct Observed {
    input: Stream,
    observer: Arc<dyn Observer>,
}

impl Read for Observed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        self.observer.advance(len as u64);
        Ok(len)
    }
}
