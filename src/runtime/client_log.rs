//! The lines that Hadoop's client logs while it watches a job. Other tools parse them.

use serde::{Deserialize, Serialize};
use tracing::info;

use super::{Listener, News, Observer, Outcome, Report};
use crate::job::{AttemptId, Failure, JobId};
use crate::schedule::{PhaseProgress, Progress};

const JOB: &str = "mapreduce.Job";

/// News of a running job, for whoever watches it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Notice {
    Progress(Progress),
    AttemptFailed(AttemptId, Failure),
}

impl Notice {
    pub fn is_failure(&self) -> bool {
        matches!(self, Notice::AttemptFailed(..))
    }
}

pub(super) struct ClientLog {
    job: JobId,
    observer: Option<Observer>,
    listener: Option<Listener>,
    /// The percentages of maps and reduces last logged.
    logged: Option<(u32, u32)>,
}

impl ClientLog {
    pub fn start(job: JobId, observer: Option<Observer>) -> ClientLog {
        info!(target: JOB, "Running job: {job}");
        ClientLog { job, observer, listener: None, logged: None }
    }

    pub fn with_listener(mut self, listener: Option<Listener>, url: &str) -> ClientLog {
        self.listener = listener;
        self.tell(News::Started { url });
        self
    }

    fn tell(&mut self, news: News) {
        if let Some(listener) = &mut self.listener {
            listener(news);
        }
    }

    pub fn running(&mut self, uber: bool) {
        if self.logged.is_none() {
            info!(target: JOB, "Job {} running in uber mode : {uber}", self.job);
            self.percentages((0, 0));
        }
    }

    pub fn notice(&mut self, notice: Notice) {
        match notice {
            Notice::Progress(progress) => {
                self.tell(News::Progress(&progress));
                self.percentages((percent(progress.maps), percent(progress.reduces)));
                if let Some(observer) = &mut self.observer {
                    observer(&progress);
                }
            }
            Notice::AttemptFailed(attempt, failure) => {
                self.tell(News::AttemptFailed(attempt, &failure));
                let cause = failure.in_full("\n");
                info!(target: JOB, "Task Id : {attempt}, Status : FAILED\nError: {cause}");
            }
        }
    }

    fn percentages(&mut self, (maps, reduces): (u32, u32)) {
        if self.logged.replace((maps, reduces)) != Some((maps, reduces)) {
            info!(target: JOB, " map {maps}% reduce {reduces}%");
        }
    }

    pub fn finish(self, report: &Report) {
        let job = self.job;
        match &report.outcome {
            Outcome::Succeeded => info!(target: JOB, "Job {job} completed successfully"),
            Outcome::Failed(cause) => {
                info!(target: JOB, "Job {job} failed with state FAILED due to: {cause}");
            }
            Outcome::Killed => {
                info!(target: JOB, "Job {job} failed with state KILLED due to: the job was killed");
            }
            Outcome::Submitted => return,
        }
        info!(target: JOB, "{}", report.counters);
    }
}

/// Hadoop shows a phase with no tasks at 0% throughout.
fn percent(phase: PhaseProgress) -> u32 {
    if phase.total == 0 { 0 } else { (phase.fraction * 100.0).round() as u32 }
}
