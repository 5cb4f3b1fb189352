//! Where output goes. It appears whole under its name, or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anyhow::{Result, ensure};

use super::Session;
use crate::fs::{CreateOptions, FileSystems, Path, Reserving};

pub enum Target {
    Stdout,
    Path(Path),
}

impl Target {
    /// A path that is free, or standard output for `-`. A path is local unless it has a scheme.
    pub fn new(argument: &str, file_systems: &FileSystems) -> Result<Self> {
        if argument == "-" {
            return Ok(Self::Stdout);
        }
        let path = file_systems.qualify_local(argument)?;
        let is_taken = file_systems.get(&path)?.exists(&path)?;
        ensure!(!is_taken, "{argument} already exists; remove it or choose another name");
        Ok(Self::Path(path))
    }

    pub(super) fn file_name(&self) -> &str {
        match self {
            Self::Stdout => "",
            Self::Path(path) => path.name(),
        }
    }

    /// Makes the target a file with what `write` writes.
    pub(super) fn write_file(
        &self,
        session: &Session,
        write: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let Self::Path(path) = self else {
            // `Stdout` would search every part for its last line end.
            let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            return write(&mut Reserving::new(stdout));
        };
        stage(path, session, &mut |staged| {
            let mut file =
                session.file_systems.get(staged)?.create(staged, &CreateOptions::default())?;
            write(&mut file)?;
            Ok(file.close()?)
        })
    }
}

/// Lets `make` create a file or a directory under a hidden name, which then becomes `path`.
pub(super) fn stage(
    path: &Path,
    session: &Session,
    make: &mut dyn FnMut(&Path) -> Result<()>,
) -> Result<()> {
    let file_system = session.file_systems.get(path)?;
    let staged = path.join(format!("../.stampede-{:016x}.tmp", fastrand::u64(..)));
    // Ctrl-C also ends whatever feeds a pipe, which looks like the end of the input.
    let result = (make(&staged).and_then(|()| session.check_cancelled()))
        .and_then(|()| Ok(file_system.rename(&staged, path)?));
    if result.is_err() {
        // The first failure is the one to report.
        let _ = file_system.delete(&staged, true);
    }
    result
}
