//! The files that hand tokens and secrets to a process.

use std::path::Path;

use super::{Credentials, Error, Result};
use crate::conf::Conf;

const VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";
const SITE_FILES: &str = "hadoop.token.files";
/// What `-tokenCacheFile` sets.
const JOB_FILE: &str = "mapreduce.job.credentials.binary";

/// The settings that name token files. The files are the client's, so a job takes along what is
/// in them, and leaves these behind.
pub const TOKEN_FILE_SETTINGS: [&str; 2] = [SITE_FILES, JOB_FILE];

/// The tokens and secrets that this process was started with: a container's, or those that a
/// workflow engine hands to its child. Empty if there are none.
pub fn inherited_credentials() -> Result<Credentials> {
    let files = std::env::var(VARIABLE).unwrap_or_default();
    read_present(files.split(',').map(str::trim), VARIABLE)
}

/// [`inherited_credentials`], and those of the files that `conf` names.
pub fn credentials(conf: &Conf) -> Result<Credentials> {
    let mut all = read_present(conf.get_list(SITE_FILES).iter().map(String::as_str), SITE_FILES)?;
    all.merge(inherited_credentials()?);
    if let Some(file) = conf.get_trimmed(JOB_FILE) {
        all.merge(read(file.strip_prefix("file:").unwrap_or(&file), JOB_FILE)?);
    }
    Ok(all)
}

/// As in Hadoop, a missing file of a list is passed over.
fn read_present<'a>(files: impl Iterator<Item = &'a str>, source: &str) -> Result<Credentials> {
    let mut all = Credentials::new();
    for file in files.filter(|file| Path::new(file).is_file()) {
        all.merge(read(file, source)?);
    }
    Ok(all)
}

fn read(file: &str, source: &str) -> Result<Credentials> {
    Credentials::read_token_file(file.as_ref())
        .map_err(|error| Error::Setup(format!("cannot read {file}, named by {source}: {error}")))
}
