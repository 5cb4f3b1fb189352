//! What an ApplicationMaster leaves for its successor: the tasks that are done, and whether the
//! job's commit has begun.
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
use crate::job::{Counters, Failure};
use crate::runtime::coordinator::Achievement;

/// Finished tasks are written this often, so a shorter job writes none.
const FLUSH_PERIOD: Duration = Duration::from_secs(3);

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
        let path = self.dir().join(format!("commit-{:04}", self.app_attempt));
        let entry = encode(&(self.app_attempt, counters));
        Ok(self.staging.fs.write(&path, &entry, &CreateOptions::default())?)
    }

    /// The ApplicationMaster that began to commit the job, if one did, and the job's counters.
    pub fn commit_begun(&self) -> Result<Option<(u32, Counters)>, Failure> {
        Ok(self.read_all("commit-")?.pop())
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
