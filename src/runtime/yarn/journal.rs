//! What an ApplicationMaster leaves for its successor: the tasks that are done, whether the job's
//! commit has begun, and how the job ended.
//!
//! Each entry is a file, written once. One that a crash cut short does not decode, and so counts
//! as not written: its tasks run again, or the commit had not begun.

use std::thread;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender};
use serde::de::DeserializeOwned;

use super::channel::encode;
use super::staging::Staging;
use crate::fs::{CreateOptions, ErrorKind, Path};
use crate::job::{Counters, Failure, JobId};
use crate::output::Committer;
use crate::runtime::coordinator::{Achievement, abort_output};
use crate::runtime::{Outcome, Report};

/// Finished tasks are written this often, so a shorter job writes none.
const FLUSH_PERIOD: Duration = Duration::from_secs(3);
/// A directory, which takes one call to make.
const SUCCEEDED: &str = "succeeded";
const FAILED: &str = "failed";

#[derive(Clone)]
pub(super) struct Journal {
    pub staging: Staging,
    pub app_attempt: u32,
}

impl Journal {
    fn dir(&self) -> Path {
        self.staging.dir.join("journal")
    }

    /// Writes what is sent, in the background, until the recorder is stopped.
    pub fn start_recording(&self) -> (Sender<Achievement>, Recorder) {
        let (sender, achievements) = crossbeam_channel::unbounded();
        let (alive, dropped) = crossbeam_channel::bounded::<()>(0);
        let journal = self.clone();
        let thread = thread::spawn(move || {
            let mut number = 0;
            while dropped.recv_timeout(FLUSH_PERIOD) == Err(RecvTimeoutError::Timeout) {
                let batch: Vec<Achievement> = achievements.try_iter().collect();
                if batch.is_empty() {
                    continue;
                }
                number += 1;
                let path =
                    journal.dir().join(format!("tasks-{:04}-{number:08}", journal.app_attempt));
                let written = journal.staging.fs.write(&path, &encode(&batch), &Default::default());
                if let Err(error) = written {
                    tracing::warn!("a restart would run {} tasks again: {error}", batch.len());
                }
            }
        });
        (sender, Recorder { alive, thread })
    }

    /// What earlier ApplicationMasters got done, latest first.
    pub fn achievements(&self) -> Result<Vec<Achievement>, Failure> {
        let mut all = Vec::new();
        for batch in self.read_all::<Vec<Achievement>>("tasks-")? {
            all.extend(batch);
        }
        all.reverse();
        Ok(all)
    }

    /// Once this has returned, no successor runs any task again.
    pub fn begin_commit(&self, counters: &Counters) -> Result<(), Failure> {
        self.write_commit(Some((self.app_attempt, counters)))
    }

    /// Comes before a successor takes tasks over. A predecessor that was only cut off may yet say
    /// that it begins to commit, and nobody may finish a commit from which tasks were taken.
    pub fn void_earlier_commits(&self) -> Result<(), Failure> {
        if self.app_attempt == 1 { Ok(()) } else { self.write_commit(None) }
    }

    fn write_commit(&self, entry: Option<(u32, &Counters)>) -> Result<(), Failure> {
        let name = format!("commit-{:04}-{}", self.app_attempt, u8::from(entry.is_some()));
        Ok(self.staging.fs.write(&self.dir().join(name), &encode(&entry), &Default::default())?)
    }

    /// The ApplicationMaster that began to commit the job, if one did, and the job's counters.
    fn commit_begun(&self) -> Result<Option<(u32, Counters)>, Failure> {
        Ok(self.read_all("commit-")?.pop().flatten())
    }

    /// Finishes the job's commit, if an earlier ApplicationMaster began it.
    pub fn resume_commit(
        &self,
        job: JobId,
        committer: &dyn Committer,
    ) -> Result<Option<Report>, Failure> {
        let Some((predecessor, counters)) = self.commit_begun()? else { return Ok(None) };
        tracing::info!("finishing the commit that ApplicationMaster {predecessor} began");
        committer.resume_job_commit(predecessor)?;
        Ok(Some(Report { counters, ..Report::bare(job, Outcome::Succeeded) }))
    }

    /// Comes before the client is told. From then on the output directory is the user's, who may
    /// move it or start another job there, and a successor must leave it alone.
    pub fn end(&self, outcome: &Outcome) -> Result<(), Failure> {
        let fs = &self.staging.fs;
        Ok(match outcome {
            Outcome::Succeeded => fs.mkdirs(&self.dir().join(SUCCEEDED)),
            _ => fs.write(&self.dir().join(FAILED), &encode(outcome), &CreateOptions::OVERWRITE),
        }?)
    }

    /// How the job ended, if an earlier ApplicationMaster got that far.
    pub fn ending(&self, job: JobId) -> Result<Option<Report>, Failure> {
        if self.app_attempt != 1 && self.staging.fs.exists(&self.dir().join(SUCCEEDED))? {
            let (_, counters) = self.commit_begun()?.unwrap_or_default();
            return Ok(Some(Report { counters, ..Report::bare(job, Outcome::Succeeded) }));
        }
        Ok(self.read_all(FAILED)?.pop().map(|outcome| Report::bare(job, outcome)))
    }

    /// Must succeed before the output is aborted, which a successor would take for the last step
    /// of the commit.
    pub fn discard(&self) -> Result<(), Failure> {
        self.staging.fs.delete(&self.dir(), true)?;
        Ok(())
    }

    fn read_all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>, Failure> {
        if self.app_attempt == 1 {
            return Ok(Vec::new());
        }
        let files = match self.staging.fs.list(&self.dir()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listed => listed?,
        };
        let mut entries = Vec::new();
        for file in files.iter().filter(|file| file.path.name().starts_with(prefix)) {
            entries.extend(postcard::from_bytes(&self.staging.fs.read(&file.path)?));
        }
        Ok(entries)
    }
}

/// Does what is left of a job that gets no further ApplicationMaster, and that YARN says has ended
/// with `outcome`. The journal may know better. Only the job's own committer `may_commit`.
pub(super) fn wind_up(
    staging: &Staging,
    job: JobId,
    committer: &dyn Committer,
    may_commit: bool,
    mut outcome: Outcome,
) -> Report {
    // Whoever removed it has done all this, and the output directory may by now be another job's.
    if matches!(staging.fs.exists(&staging.dir), Ok(false)) {
        return Report::bare(job, outcome);
    }
    let journal = Journal { staging: staging.clone(), app_attempt: u32::MAX };
    let settled = match journal.ending(job) {
        Ok(None) if may_commit && outcome != Outcome::Killed => {
            journal.resume_commit(job, committer)
        }
        ending => ending,
    };
    if let (Err(failure), Outcome::Failed(cause)) = (&settled, &mut outcome) {
        cause.details.push(failure.message.clone());
    }
    let report = settled.ok().flatten().unwrap_or_else(|| {
        if journal.discard().is_ok() {
            abort_output(committer);
        }
        Report::bare(job, outcome)
    });
    staging.remove();
    report
}

/// The thread that writes finished tasks.
pub(super) struct Recorder {
    alive: Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl Recorder {
    /// Waits for a write that is under way, which would bring a removed staging directory back.
    pub fn stop(self) {
        drop(self.alive);
        let _ = self.thread.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conf::Conf;
    use crate::fs::FileSystems;
    use crate::output::FileCommitter;

    #[test]
    fn a_commit_is_finished_only_by_its_own_committer_and_while_no_successor_has_voided_it() {
        for (may_commit, voided) in [(true, false), (false, false), (true, true)] {
            let (root, conf) = (tempfile::tempdir().unwrap(), Conf::default());
            let file_systems = FileSystems::new(&conf, "user");
            let dir = file_systems.qualify(root.path().to_str().unwrap()).unwrap();
            let staging = Staging::at(dir.join("staging"), &file_systems).unwrap();
            let journal = |app_attempt| Journal { staging: staging.clone(), app_attempt };
            if voided {
                journal(2).void_earlier_commits().unwrap();
            }
            journal(1).begin_commit(&Counters::default()).unwrap();

            let committer = FileCommitter::new(dir, 0, &conf, &file_systems).unwrap();
            let failed = Outcome::Failed(Failure::node("it died"));
            let report = wind_up(&staging, JobId::default(), &committer, may_commit, failed);
            let finished = may_commit && !voided;
            assert_eq!(report.outcome == Outcome::Succeeded, finished);
            assert_eq!(root.path().join("_SUCCESS").exists(), finished);

            let rerun = root.path().join("_temporary");
            std::fs::create_dir(&rerun).unwrap();
            wind_up(&staging, JobId::default(), &committer, true, Outcome::Killed);
            assert!(rerun.exists(), "a latecomer must leave the next job alone");
        }
    }
}
