//! What a JVM on YARN finds in its directory, beyond the files that the NodeManager has fetched.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use regex::Regex;

use crate::job::{Failure, JavaPlan, Plan, at};

/// The bridge's jar, which `jvm/build` makes.
pub const BRIDGE: &[u8] = include_bytes!("../../../jvm/bridge.jar");

/// With no `.jar`, so that it is not among the job's own.
pub(super) const BRIDGE_NAME: &str = ".stampede-bridge";

/// Adds the bridge and the directory `job.jar` to `dir`, which holds the side files.
pub fn furnish(plan: &Plan, dir: &Path) -> Result<(), Failure> {
    if plan.java.is_none() {
        return Ok(());
    }
    fs::write(dir.join(BRIDGE_NAME), BRIDGE).map_err(at(dir))?;
    let jar = dir.join(JavaPlan::JOB_JAR);
    if !jar.exists() {
        return Ok(());
    }
    let pattern = plan.conf.get_or("mapreduce.job.jar.unpack.pattern", "(?:classes/|lib/).*");
    let pattern = Regex::new(&format!("^(?:{pattern})$")).map_err(Failure::bad_job)?;
    unpack(&jar, &pattern, &dir.join("job.jar"))
        .map_err(|error| Failure::node(format!("cannot unpack the job's jar: {error}")))
}

/// As a NodeManager does, leaves the jar itself beside the entries that match.
fn unpack(jar: &Path, pattern: &Regex, dir: &Path) -> io::Result<()> {
    fs::create_dir(dir)?;
    let mut archive = zip::ZipArchive::new(BufReader::new(File::open(jar)?))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().filter(|name| {
            entry.is_file()
                && name.to_str().is_some_and(|it| it != "job.jar" && pattern.is_match(it))
        });
        if let Some(path) = name.map(|name| dir.join(name)) {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            let mut file =
                File::options().write(true).create(true).truncate(true).mode(0o700).open(path)?;
            io::copy(&mut entry, &mut file)?;
        }
    }
    symlink(jar, dir.join("job.jar"))
}
