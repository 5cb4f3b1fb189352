//! What is known of a job once it has ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::job::{AttemptId, Counters, Failure, FailureKind, JobId};
use crate::schedule::Locality;
use crate::task::AttemptReport;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub job: JobId,
    pub outcome: Outcome,
    /// The Job Counters, and those of one successful attempt of each task.
    pub counters: Counters,
    /// In the order in which they ended.
    pub attempts: Vec<AttemptRecord>,
    pub elapsed: Duration,
    /// The job's page, if `stampede.report` asks for it.
    pub page: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    Failed(Failure),
    Killed,
    /// It was left to run in the background.
    Submitted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub attempt: AttemptId,
    pub host: String,
    /// `None` for a reduce, and for a split that lies nowhere in particular.
    pub locality: Option<Locality>,
    /// Both since the job began to run, which on YARN is when its ApplicationMaster did.
    pub started: Duration,
    pub finished: Duration,
    /// `None` if it was committed. Of kind `Killed` if the attempt was not to blame.
    pub failure: Option<Failure>,
    /// A map's counters are left out, since a job may have very many maps.
    pub report: AttemptReport,
}

impl Report {
    /// Of a job of which no more is known.
    pub(super) fn bare(job: JobId, outcome: Outcome) -> Report {
        let (counters, attempts, elapsed, page) = Default::default();
        Report { job, outcome, counters, attempts, elapsed, page }
    }
}

impl From<Result<(), Failure>> for Outcome {
    fn from(result: Result<(), Failure>) -> Outcome {
        match result {
            Ok(()) => Outcome::Succeeded,
            Err(failure) if failure.kind == FailureKind::Killed => Outcome::Killed,
            Err(failure) => Outcome::Failed(failure),
        }
    }
}
