//! Runs a Java driver under the stock `hadoop`, with our bridge in place to take its jobs.

use std::env;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::Site;
use super::command::JobCommand;
use super::stock::Hadoop;
use crate::conf;
use crate::fs::FileSystems;
use crate::operator::java::{BRIDGE, LATE_COMPILER};
use crate::planner::java::Verdict;

/// Names a file for the verdict on a driver's first job, which is then not run.
pub const EXPLAIN_TO: &str = "STAMPEDE_EXPLAIN_TO";

const OPTIONS: &str = "HADOOP_CLIENT_OPTS";

/// How much is shown of the log of a driver that submits no job.
const LOG_TAIL: usize = 8;

/// Puts the bridge's jar in the user's cache, beside a link by which it finds this program.
pub fn install() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let home = || env::home_dir().map(|home| home.join(".cache"));
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let cache = cache.or_else(home).context("there is no home directory to keep the bridge in")?;
    let digest = Sha256::new().chain_update(BRIDGE).chain_update(program.as_os_str().as_bytes());
    let dir = cache.join("stampede").join(hex::encode(&digest.finalize()[..8]));
    let jar = dir.join("stampede-bridge.jar");
    let write = || {
        fs::create_dir_all(&dir)?;
        match symlink(&program, dir.join("stampede")) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let mut file = tempfile::NamedTempFile::new_in(&dir)?;
        file.write_all(BRIDGE)?;
        file.persist(&jar).map(drop).map_err(io::Error::from)
    };
    if !fs::read(&jar).is_ok_and(|found| found == BRIDGE) {
        write().with_context(|| format!("cannot write {}", jar.display()))?;
    }
    Ok(jar)
}

/// Makes the driver that `hadoop` starts hand its jobs to us.
pub fn attach(hadoop: &mut Command) -> Result<()> {
    let jar = install()?.display().to_string();
    if jar.contains(|c: char| c.is_whitespace() || c == '=') {
        bail!("hadoop cannot be given the path {jar}; set XDG_CACHE_HOME to a plainer one");
    }
    let (agent, options) = (format!("-javaagent:{jar}"), env::var(OPTIONS).unwrap_or_default());
    if !options.contains(&agent) {
        hadoop.env(OPTIONS, format!("{LATE_COMPILER} {options} {agent}"));
    }
    Ok(())
}

/// Whether there is a driver to run. If not, Hadoop has its own way of saying so.
pub fn is_jar(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| zip::ZipArchive::new(io::BufReader::new(file)).is_ok())
}

/// Runs the driver up to its first job, with a scratch directory as its output.
pub fn plan(site: &Site, command: &JobCommand) -> Result<Verdict> {
    let hadoop = Hadoop::find()?;
    // The verdict holds the job's settings, with any secrets among them.
    let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let file_systems = FileSystems::new(&site.conf, &conf::user_name());
    let scratch = match file_systems.default_root()?.is_local() {
        true => crate::fs::Path::local(private.path().join("out")),
        false => file_systems.qualify(&format!("stampede-explain-{:016x}", fastrand::u64(..)))?,
    };
    let mut driver = hadoop.command_for(site, &command.with_output(&scratch.to_string())?)?;
    attach(&mut driver)?;
    let file = private.path().join("verdict");
    let run = driver.env(EXPLAIN_TO, &file).stdin(Stdio::null()).output()?;
    file_systems.get(&scratch)?.delete(&scratch, true)?;
    let Ok(verdict) = fs::read(file) else {
        let log = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with('\t')).collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL)..].join("\n  ");
        bail!("the driver submitted no job, and ended with {}:\n  {tail}", run.status);
    };
    Ok(postcard::from_bytes(&verdict)?)
}
