//! The builds of this program that a user's jobs run, kept in `.staging/stampede/<week>/<hash>`.
//!
//! A job needs its build for as long as it may start containers, and nothing records when a build
//! was last used. So each week's jobs upload theirs afresh, and whole weeks are deleted.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use crc_fast::{CrcAlgorithm, Digest};

use super::staging::{JOB_FILE, Staging};
use crate::conf::Conf;
use crate::fs::{self, CreateOptions, ErrorKind, Path};
use crate::job::{Failure, at};
use crate::yarn::{LocalResource, ResourceKind, Visibility};

const CACHE_DIR: &str = "stampede";
const WEEK_MS: u64 = 7 * 24 * 3600 * 1000;

/// The build of this program that nodes are to run.
pub(super) struct Binary {
    source: PathBuf,
    /// The user's staging area.
    area: Path,
    name: String,
}

impl Binary {
    /// Nobody else can write to the cache, so the hash guards only against chance. CRC-64 does
    /// that at the speed of memory, which leaves no need to remember hashes between runs.
    pub fn identify(conf: &Conf, area: &Path) -> Result<Binary, Failure> {
        let source = PathBuf::from(&*conf.get_or("stampede.binary", "/proc/self/exe"));
        let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
        let file = File::open(&source).map_err(at(&source))?;
        let mut content = io::BufReader::with_capacity(256 << 10, file);
        let len = io::copy(&mut content, &mut digest).map_err(at(&source))?;
        Ok(Binary { source, area: area.clone(), name: format!("{:016x}-{len}", digest.finalize()) })
    }
}

impl Staging {
    /// Uploads the binary unless it is cached. It appears whole or not at all, and never changes.
    pub fn cache(&self, binary: &Binary, replication: u16) -> Result<LocalResource, Failure> {
        let Binary { source, area, name } = binary;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let week = now.as_millis() as u64 / WEEK_MS;
        let dir = area.join(format!("{CACHE_DIR}/{week}"));
        let cached = dir.join(name);
        let status = match self.fs.try_status(&cached)? {
            Some(status) => status,
            None => {
                if let Err(error) = self.delete_weeks_before(week.saturating_sub(1), area) {
                    tracing::warn!("old builds could not be deleted: {error}");
                }
                let upload = self.dir.join("binary");
                let content = std::fs::read(source).map_err(at(source))?;
                self.fs.write(&upload, &content, &CreateOptions::default())?;
                self.fs.set_replication(&upload, replication)?;
                self.fs.mkdirs(&dir)?;
                match self.fs.rename(&upload, &cached) {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error)?,
                    _ => self.fs.status(&cached)?,
                }
            }
        };
        Ok(LocalResource::new(&status, ResourceKind::File, Visibility::Private))
    }

    /// Spares the weeks in which a job was staged that is still there, and their neighbours, since
    /// its client's clock was not the file system's.
    fn delete_weeks_before(&self, limit: u64, area: &Path) -> fs::Result<()> {
        let cache = area.join(CACHE_DIR);
        if !self.fs.exists(&cache)? {
            return Ok(());
        }
        let weeks =
            self.fs.list(&cache)?.into_iter().filter_map(|dir| dir.path.name().parse().ok());
        let mut old: Vec<u64> = weeks.filter(|&week| week < limit).collect();
        if old.is_empty() {
            return Ok(());
        }
        let jobs = self.fs.list(area)?;
        let staged = fs::in_parallel(&jobs, |job| self.fs.try_status(&job.path.join(JOB_FILE)))?;
        for job in staged.into_iter().flatten() {
            old.retain(|week| week.abs_diff(job.modified_ms / WEEK_MS) > 1);
        }
        old.iter()
            .try_for_each(|week| self.fs.delete(&cache.join(week.to_string()), true).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::fs::FileSystems;

    #[test]
    fn an_upload_deletes_the_old_weeks_that_no_job_may_need() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path();
        let create = |name: &str| {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            File::create(root.join(name)).unwrap()
        };
        for name in ["build", "stampede/100/old", "stampede/200/in-use"] {
            create(name);
        }
        let long_ago = UNIX_EPOCH + Duration::from_millis(200 * WEEK_MS);
        create("job_1/job").set_modified(long_ago).unwrap();

        let conf = Conf::from_iter([("stampede.binary", root.join("build").to_str().unwrap())]);
        let file_systems = FileSystems::new(&conf, "user");
        let area = file_systems.qualify(root.to_str().unwrap()).unwrap();
        let staging = Staging::at(area.join("job_2"), &file_systems).unwrap();
        staging.cache(&Binary::identify(&conf, &area).unwrap(), 1).unwrap();

        assert!(!root.join("stampede/100").exists() && root.join("stampede/200/in-use").exists());
        assert_eq!(std::fs::read_dir(root.join("stampede")).unwrap().count(), 2);
    }
}
