//! From a job's input paths to its files.

use super::settings::RECURSIVE;
use crate::conf::Conf;
use crate::fs::{self, FileStatus, FileSystem, FileSystems, LocatedStatus, Path};
use crate::job::{Failure, FailureKind};

/// Deeper than any real tree. Only a loop of symbolic links gets there.
const MAX_DEPTH: usize = 1000;

/// What each pattern matches, with each directory replaced by its entries, less the hidden ones.
/// Subdirectories stay in the list unless `conf` asks for recursion.
pub(super) fn list(
    patterns: &[Path],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<LocatedStatus>, Failure> {
    if patterns.is_empty() {
        return Err(no_input("No input paths specified in job"));
    }
    let (mut matches, mut problems) = (Vec::new(), Vec::new());
    for found in fs::in_parallel(patterns, |pattern| expand(pattern, file_systems))? {
        match found {
            Ok(found) => matches.extend(found),
            Err(problem) => problems.push(problem),
        }
    }
    if !problems.is_empty() {
        return Err(no_input(problems.join("; ")));
    }
    let depth = conf.get_bool(RECURSIVE, false).then_some(MAX_DEPTH);
    let listings = fs::in_parallel(&matches, |status| {
        let fs = file_systems.get(&status.path)?;
        let mut files = Vec::new();
        if status.is_dir {
            add_entries(&*fs, &status.path, depth, &mut files)?;
        } else {
            files.push(locate(&*fs, status.clone())?);
        }
        Ok::<_, fs::Error>(files)
    })?;
    let files: Vec<_> = listings.into_iter().flatten().collect();
    match files.iter().find(|file| is_stream(&file.status)) {
        Some(file) => Err(no_input(format!(
            "{} is a pipe or a device, which has no splits: save its content to a file first",
            file.status.path
        ))),
        None => Ok(files),
    }
}

/// Whether this is a local file that only seems to be empty. `/dev/null` really is.
fn is_stream(file: &FileStatus) -> bool {
    let seemingly_empty = file.path.as_local().filter(|_| file.len == 0 && !file.is_dir);
    seemingly_empty.is_some_and(|path| {
        !path.is_file() && !path.canonicalize().is_ok_and(|real| real == *"/dev/null")
    })
}

pub(super) fn locate(fs: &dyn FileSystem, status: FileStatus) -> fs::Result<LocatedStatus> {
    Ok(LocatedStatus { blocks: fs.block_locations(&status)?, status })
}

/// The visible matches of `pattern`, or Hadoop's words for why there are none.
fn expand(
    pattern: &Path,
    file_systems: &FileSystems,
) -> fs::Result<Result<Vec<FileStatus>, String>> {
    let missing = || format!("Input path does not exist: {pattern}");
    let mut matches = match fs::glob(&*file_systems.get(pattern)?, pattern) {
        Err(error) if error.kind() == fs::ErrorKind::NotFound => return Ok(Err(missing())),
        matches => matches?,
    };
    if is_hidden(pattern) && matches.iter().any(|found| found.path == *pattern) {
        return Ok(Err(format!("{} (a name that starts with _ or . is hidden)", missing())));
    }
    matches.retain(|found| !is_hidden(&found.path));
    if matches.is_empty() {
        return Ok(Err(format!("Input Pattern {pattern} matches 0 files")));
    }
    Ok(Ok(matches))
}

/// `depth` is how much further to descend; `None` keeps subdirectories as entries.
fn add_entries(
    fs: &dyn FileSystem,
    dir: &Path,
    depth: Option<usize>,
    files: &mut Vec<LocatedStatus>,
) -> fs::Result<()> {
    for entry in fs.list_located(dir)? {
        let path = &entry.status.path;
        match depth.filter(|_| entry.status.is_dir) {
            _ if is_hidden(path) => {}
            Some(0) => {
                return Err(fs::Error::new(fs::ErrorKind::Invalid, path, "nested too deeply"));
            }
            Some(depth) => add_entries(fs, path, Some(depth - 1), files)?,
            None => files.push(entry),
        }
    }
    Ok(())
}

fn is_hidden(path: &Path) -> bool {
    path.name().starts_with(['_', '.'])
}

/// The failure for a subdirectory among the input files.
pub(super) fn not_a_file(path: &Path) -> Failure {
    no_input(format!("Not a file: {path} (to read subdirectories too, give -D {RECURSIVE}=true)"))
}

/// Hadoop exits for these as it does for any other fault of the file system.
fn no_input(message: impl ToString) -> Failure {
    Failure::new(FailureKind::Storage, message)
}
