//! Plans and runs one job for the Java driver that has started this process, and keeps it posted.
//!
//! The driver speaks on our standard input, and listens on a named pipe in a private directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, process, thread};

use anyhow::Result;

use super::{Site, bridge, submit, summary};
use crate::conf;
use crate::fs::FileSystems;
use crate::job::{AttemptId, Failure, FailureKind, Job, JobId};
use crate::operator::java::wire::{self, Outgoing, tag};
use crate::planner::java::{self, Description, Verdict};
use crate::runtime::{self, AttemptRecord, Cancel, News, Outcome, Report, RunOptions};

/// The private directory, which also holds the job's credentials.
#[derive(Clone)]
struct Driver {
    dir: PathBuf,
    pipe: Arc<File>,
}

pub fn serve(site: &Site, dir: &Path) -> Result<u8> {
    let pipe = Arc::new(File::options().write(true).open(dir.join("answers"))?);
    let driver = Driver { dir: dir.to_owned(), pipe };
    if let Err(error) = driver.serve(site) {
        driver.tell(Outgoing::new(tag::FAILED).string(&format!("{error:#}")));
    }
    driver.remove_dir();
    Ok(0)
}

impl Driver {
    fn serve(&self, site: &Site) -> Result<()> {
        let mut message = Vec::new();
        wire::receive(io::stdin(), &mut message)?;
        let description = Description::read(&message, &site.conf)?;
        let file_systems = FileSystems::new(&description.conf, &conf::user_name());
        let verdict = java::plan(&description, &super::registry(), &file_systems)?;
        if let Some(path) = env::var_os(bridge::EXPLAIN_TO) {
            File::create_new(path)?.write_all(&postcard::to_stdvec(&verdict)?)?;
            anyhow::bail!("stampede was asked only to explain it");
        }
        let Verdict { level, reason, job } = verdict;
        self.tell(Outgoing::new(tag::LEVEL).string(&level.to_string()).string(&reason));
        let Some(job) = job else { return Ok(()) };
        let (id, has_tasks) = (description.job()?, !job.splits.is_empty());
        let report = self.run(job, id, &file_systems);
        if let (true, Some(staging)) = (id.local, description.staging()?.as_local()) {
            let _ = fs::remove_dir_all(staging);
        }
        self.conclude(&report?, has_tasks);
        Ok(())
    }

    fn run(&self, job: Job, id: JobId, file_systems: &FileSystems) -> Result<Report, Failure> {
        // As on Hadoop, a local job ends with its driver, and one on YARN outlives it.
        let cancel = if id.local { submit::cancel_on_signal(true)? } else { Cancel::default() };
        let (killer, driver) = (cancel.clone(), self.clone());
        thread::spawn(move || {
            let is_gone = wire::receive(io::stdin(), &mut Vec::new()).is_err();
            if is_gone && !id.local {
                driver.remove_dir();
                process::exit(0);
            }
            killer.cancel();
        });
        let driver = self.clone();
        let listener = Box::new(move |news: News| match news {
            News::Started { url } => {
                driver.tell(Outgoing::new(tag::STARTED).string(url));
                if !id.local {
                    driver.remove_dir();
                }
            }
            News::Progress(progress) => driver.tell(
                Outgoing::new(tag::PROGRESS)
                    .float(fraction(progress.maps))
                    .float(fraction(progress.reduces)),
            ),
            News::AttemptFailed(attempt, failure) => {
                driver.tell(attempt_message(attempt, Some(failure)).long(0).long(0));
            }
        });
        let options =
            RunOptions { id: Some(id), listener: Some(listener), cancel, ..RunOptions::default() };
        runtime::run(job, &super::registry(), file_systems, options)
    }

    fn conclude(&self, report: &Report, has_tasks: bool) {
        // Those that failed have been told of.
        let is_news = |record: &&AttemptRecord| {
            record.failure.as_ref().is_none_or(|failure| failure.kind == FailureKind::Killed)
        };
        for record in report.attempts.iter().filter(is_news) {
            let mut message = attempt_message(record.attempt, record.failure.as_ref());
            message.long(record.started.as_millis() as u64);
            message.long(record.finished.as_millis() as u64);
            self.tell(message.counters(&record.report.counters));
        }
        let (state, cause) = match &report.outcome {
            Outcome::Succeeded | Outcome::Submitted => {
                summary::log(report);
                ("SUCCEEDED", "NA".to_owned())
            }
            Outcome::Failed(cause) => ("FAILED", with_details(cause)),
            Outcome::Killed => ("KILLED", "the job was killed".to_owned()),
        };
        let mut message = Outgoing::new(tag::DONE);
        // A driver that acts on a counter must not take one that was never reported for zero.
        let are_known = !has_tasks || !report.counters.groups().is_empty();
        self.tell(
            message.string(state).string(&cause).int(are_known.into()).counters(&report.counters),
        );
    }

    /// A driver that has gone shows itself on our standard input.
    fn tell(&self, message: &mut Outgoing) {
        let _ = message.send(&*self.pipe);
    }

    fn remove_dir(&self) {
        for name in ["answers", "credentials"] {
            let _ = fs::remove_file(self.dir.join(name));
        }
        let _ = fs::remove_dir(&self.dir);
    }
}

/// Hadoop shows a phase with no tasks at 0% throughout.
fn fraction(phase: runtime::PhaseProgress) -> f32 {
    if phase.total == 0 { 0.0 } else { phase.fraction }
}

fn attempt_message(attempt: AttemptId, failure: Option<&Failure>) -> Outgoing {
    let status = match failure {
        None => "SUCCEEDED",
        Some(failure) if failure.kind == FailureKind::Killed => "KILLED",
        Some(_) => "FAILED",
    };
    let mut message = Outgoing::new(tag::ATTEMPT);
    message.string(&attempt.to_string()).string(status);
    message.string(&failure.map(with_details).unwrap_or_default());
    message
}

fn with_details(failure: &Failure) -> String {
    super::log::printable(&failure.in_full("\n"))
}
