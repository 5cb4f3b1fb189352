//! Making a job's output appear: version 1 of Hadoop's `FileOutputCommitter`.
//!
//! ```text
//! out/_temporary/<app attempt>/_temporary/<attempt>/   an attempt writes here
//! out/_temporary/<app attempt>/<task>/                 one rename commits it
//! out/                                                 the job's commit moves each entry here
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::settings::MARK_SUCCESS;
use crate::conf::Conf;
use crate::fs::{self, CreateOptions, ErrorKind, FileStatus, FileSystem, FileSystems, Path};
use crate::job::{AttemptId, Failure, TaskId};

/// The empty file that says that a directory holds a job's whole output.
pub const SUCCESS_FILE: &str = "_SUCCESS";

const TEMPORARY: &str = "_temporary";

/// The steps by which the output of one attempt for each task becomes the job's.
pub trait Committer: Send + Sync {
    /// Runs before any attempt.
    fn setup_job(&self) -> Result<(), Failure>;

    /// Where an attempt writes. It is created with its first file.
    fn attempt_dir(&self, attempt: AttemptId) -> Path;

    fn setup_attempt(&self, attempt: AttemptId) -> Result<(), Failure>;

    /// Whether the attempt has written anything.
    fn needs_commit(&self, attempt: AttemptId) -> Result<bool, Failure>;

    /// Makes the attempt's files its task's, in place of any that an earlier attempt committed.
    fn commit_attempt(&self, attempt: AttemptId) -> Result<(), Failure>;

    fn abort_attempt(&self, attempt: AttemptId) -> Result<(), Failure>;

    /// Takes over what `task` committed under an earlier ApplicationMaster, and says whether there
    /// was anything. Runs after [`setup_job`](Self::setup_job).
    fn recover_task(&self, task: TaskId) -> Result<bool, Failure>;

    /// Publishes what the tasks committed. If it fails, it can be called again.
    fn commit_job(&self) -> Result<(), Failure>;

    /// Finishes a [`commit_job`](Self::commit_job) that the ApplicationMaster of `app_attempt` is
    /// known to have begun, however far it got.
    fn resume_job_commit(&self, app_attempt: u32) -> Result<(), Failure>;

    /// Removes all that has not been published.
    fn abort_job(&self) -> Result<(), Failure>;

    /// Tells a committer that wants to know. It must not block.
    fn notice(&self, _setback: Setback) {}
}

/// What a committer cannot tell from the calls that it gets.
#[derive(Clone, Copy, Debug)]
pub enum Setback {
    /// The attempt has failed or been killed, perhaps with no chance to clean up.
    Attempt(AttemptId),
    /// The abort that follows is for a kill, not for a failure.
    JobKilled,
}

/// Commits by renaming, so it needs a file system that renames a directory in one step.
pub struct FileCommitter {
    fs: Arc<dyn FileSystem>,
    dir: Path,
    app_attempt: u32,
    marks_success: bool,
    /// The tasks that have committed or been recovered, whose files the job must not end without.
    committed: Mutex<BTreeSet<TaskId>>,
    /// Whether every entry has been moved, after which `_temporary` may be gone.
    has_published: AtomicBool,
}

impl FileCommitter {
    /// `app_attempt` is 0 for a local job, and counts from 1 on YARN.
    pub fn new(
        dir: Path,
        app_attempt: u32,
        conf: &Conf,
        file_systems: &FileSystems,
    ) -> Result<Self, Failure> {
        let marks_success = conf.get_bool(MARK_SUCCESS, true);
        let fs = file_systems.get(&dir)?;
        Ok(Self {
            fs,
            dir,
            app_attempt,
            marks_success,
            committed: Mutex::default(),
            has_published: false.into(),
        })
    }

    fn committed(&self) -> MutexGuard<'_, BTreeSet<TaskId>> {
        self.committed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn job_dir(&self, app_attempt: u32) -> Path {
        self.dir.join(format!("{TEMPORARY}/{app_attempt}"))
    }

    fn task_dir(&self, app_attempt: u32, task: TaskId) -> Path {
        self.job_dir(app_attempt).join(task.to_string())
    }

    /// Moves the entries of every committed task into the output directory.
    fn publish(&self, app_attempt: u32) -> fs::Result<()> {
        let mut tasks = self.fs.list(&self.job_dir(app_attempt))?;
        tasks.retain(|task| task.path.name() != TEMPORARY);
        let found: BTreeSet<_> = tasks.iter().map(|task| task.path.name()).collect();
        if let Some(&lost) =
            self.committed().iter().find(|task| !found.contains(&*task.to_string()))
        {
            let cause = "this task's output was removed while the job ran; \
                         does another job write to the same directory?";
            return Err(fs::Error::new(
                ErrorKind::NotFound,
                self.task_dir(app_attempt, lost),
                cause,
            ));
        }
        // Entries of one name move in task order, so that the last task's wins, as in Hadoop.
        let mut by_name = BTreeMap::<String, Vec<FileStatus>>::new();
        for entry in fs::in_parallel(&tasks, |task| self.fs.list(&task.path))?.into_iter().flatten()
        {
            by_name.entry(entry.path.name().to_owned()).or_default().push(entry);
        }
        fs::in_parallel(&Vec::from_iter(by_name), |(name, entries)| {
            entries.iter().try_for_each(|entry| self.merge(entry, &self.dir.join(name)))
        })?;
        Ok(())
    }

    /// Moves `from` to `to`. Two directories are merged; otherwise what was there is replaced.
    fn merge(&self, from: &FileStatus, to: &Path) -> fs::Result<()> {
        match self.fs.rename(&from.path, to) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return result,
        }
        if from.is_dir && self.fs.status(to)?.is_dir {
            let entries = self.fs.list(&from.path)?;
            return entries
                .iter()
                .try_for_each(|entry| self.merge(entry, &to.join(entry.path.name())));
        }
        self.replace(&from.path, to)
    }

    fn replace(&self, from: &Path, to: &Path) -> fs::Result<()> {
        // Nothing is deleted unless there is something to put in its place.
        self.fs.status(from)?;
        self.fs.delete(to, true)?;
        self.fs.rename(from, to)
    }

    fn finish(&self) -> Result<(), Failure> {
        self.abort_job()?;
        if self.marks_success {
            self.fs.write(&self.dir.join(SUCCESS_FILE), &[], &CreateOptions::OVERWRITE)?;
        }
        Ok(())
    }
}

impl Committer for FileCommitter {
    fn setup_job(&self) -> Result<(), Failure> {
        Ok(self.fs.mkdirs(&self.job_dir(self.app_attempt))?)
    }

    fn attempt_dir(&self, attempt: AttemptId) -> Path {
        self.job_dir(self.app_attempt).join(format!("{TEMPORARY}/{attempt}"))
    }

    fn setup_attempt(&self, _: AttemptId) -> Result<(), Failure> {
        Ok(())
    }

    fn needs_commit(&self, attempt: AttemptId) -> Result<bool, Failure> {
        Ok(self.fs.exists(&self.attempt_dir(attempt))?)
    }

    fn commit_attempt(&self, attempt: AttemptId) -> Result<(), Failure> {
        let (from, to) = (self.attempt_dir(attempt), self.task_dir(self.app_attempt, attempt.task));
        match self.fs.rename(&from, &to) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => self.replace(&from, &to),
            result => result,
        }?;
        self.committed().insert(attempt.task);
        Ok(())
    }

    fn abort_attempt(&self, attempt: AttemptId) -> Result<(), Failure> {
        self.fs.delete(&self.attempt_dir(attempt), true)?;
        Ok(())
    }

    fn recover_task(&self, task: TaskId) -> Result<bool, Failure> {
        // An ApplicationMaster may have died before it took the task over in its turn.
        for earlier in (0..self.app_attempt).rev() {
            let from = self.task_dir(earlier, task);
            match self.fs.rename(&from, &self.task_dir(self.app_attempt, task)) {
                Err(error) if error.kind() == ErrorKind::NotFound && !self.fs.exists(&from)? => {}
                result => {
                    result?;
                    self.committed().insert(task);
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn commit_job(&self) -> Result<(), Failure> {
        if !self.has_published.load(Relaxed) {
            self.publish(self.app_attempt)?;
            self.has_published.store(true, Relaxed);
        }
        self.finish()
    }

    fn resume_job_commit(&self, app_attempt: u32) -> Result<(), Failure> {
        if self.fs.exists(&self.job_dir(app_attempt))? {
            self.publish(app_attempt)?;
        } else {
            // The commit got as far as cleaning up, unless the whole output has been removed.
            self.fs.status(&self.dir)?;
        }
        self.finish()
    }

    fn abort_job(&self) -> Result<(), Failure> {
        self.fs.delete(&self.dir.join(TEMPORARY), true)?;
        Ok(())
    }
}
