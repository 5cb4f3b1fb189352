//! Copies a job's side files, and for a local job unpacks its archives as a NodeManager would.

use std::fs::{self, Permissions};
use std::io::{self, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};

use flate2::bufread::MultiGzDecoder;

use crate::fs::{CreateOptions, Error, ErrorKind, FileStatus, FileSystem, FileSystems, Path};
use crate::job::{Failure, Plan, at};
use crate::operator::starts_children;
use crate::planner::streaming::OVERRIDING_FILES;

/// Deeper than this, a directory most likely holds a link to itself.
const MAX_DEPTH: usize = 32;

/// Puts each side file in `dir` under its link name. As in Hadoop's local mode, an entry of
/// the same name in the `caller`'s directory wins, unless the side file was given with `-file`.
pub(super) fn fetch_all(
    plan: &Plan,
    file_systems: &FileSystems,
    caller: Option<&std::path::Path>,
    dir: &std::path::Path,
) -> Result<(), Failure> {
    fs::create_dir(dir).map_err(at(dir))?;
    let overriding = plan.conf.get_list(OVERRIDING_FILES);
    // Only those count on the modes that YARN gives a copy.
    let starts_processes = plan.java.is_some() || starts_children(plan);
    for file in &plan.side_files {
        let from = file_systems.get(&file.source)?;
        let status = from.status(&file.source)?;
        let place = dir.join(&file.link);
        if let Some(Ok(rival)) = caller.map(|caller| caller.join(&file.link).canonicalize()) {
            let source = file.source.as_local().and_then(|path| path.canonicalize().ok());
            if source == Some(rival) {
                continue;
            } else if !overriding.contains(&file.link) {
                tracing::warn!("tasks will see ./{} rather than {}", file.link, file.source);
                continue;
            }
        }
        let archive = Archive::named(file.source.name()).filter(|_| file.unpack && !status.is_dir);
        let target = Path::local(&place);
        let in_place = file.source.as_local().filter(|_| !starts_processes);
        match (archive, in_place) {
            (None, Some(source)) => {
                symlink(source, &place).map_err(at(&place))?;
                continue;
            }
            (Some(archive), _) => {
                archive.unpack(from.open(&file.source)?, &place).map_err(|error| {
                    Failure::bad_job(format!("{}: cannot unpack the archive: {error}", file.source))
                })?
            }
            (None, None) => {
                let to = file_systems.get(&target)?;
                copy(&*from, &status, &*to, &target)?;
            }
        }
        seal(&place).map_err(at(&place))?;
    }
    Ok(())
}

/// Copies a file, or a directory with all that is in it.
pub(super) fn copy(
    from: &dyn FileSystem,
    source: &FileStatus,
    to: &dyn FileSystem,
    target: &Path,
) -> crate::fs::Result<()> {
    let mut pending = vec![(source.clone(), target.clone(), 0)];
    while let Some((source, target, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            let cause = format!("directories nest more than {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::Invalid, &source.path, cause));
        } else if source.is_dir {
            to.mkdirs(&target)?;
            for entry in from.list(&source.path)? {
                let target = target.join(entry.path.name());
                pending.push((entry, target, depth + 1));
            }
        } else {
            let mut reader = BufReader::with_capacity(1 << 20, from.open(&source.path)?);
            let mut writer = to.create(&target, &CreateOptions::default())?;
            let copied = io::copy(&mut reader, &mut writer);
            copied.map_err(|error| Error::from_io(&source.path, error))?;
            writer.close()?;
        }
    }
    Ok(())
}

enum Archive {
    Zip,
    Tar,
    TarGz,
}

impl Archive {
    fn named(name: &str) -> Option<Archive> {
        let name = name.to_ascii_lowercase();
        match name.rsplit_once('.')?.1 {
            "zip" | "jar" => Some(Archive::Zip),
            "tar" => Some(Archive::Tar),
            "tgz" => Some(Archive::TarGz),
            _ => name.ends_with(".tar.gz").then_some(Archive::TarGz),
        }
    }

    /// Neither library writes outside `dir`, whatever the names in the archive.
    fn unpack(self, content: impl io::Read + io::Seek, dir: &std::path::Path) -> io::Result<()> {
        let content = BufReader::with_capacity(256 << 10, content);
        fs::create_dir_all(dir)?;
        match self {
            Archive::Zip => Ok(zip::ZipArchive::new(content)?.extract(dir)?),
            Archive::Tar => tar::Archive::new(content).unpack(dir),
            Archive::TarGz => tar::Archive::new(MultiGzDecoder::new(content)).unpack(dir),
        }
    }
}

/// Makes files executable and read-only, as YARN does, and directories removable.
fn seal(path: &std::path::Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(path)?.file_type();
    if kind.is_dir() {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| seal(&entry?.path()))
    } else if kind.is_file() {
        fs::set_permissions(path, Permissions::from_mode(0o500))
    } else {
        Ok(())
    }
}
