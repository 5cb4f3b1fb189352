//! The reasons why a job has no plan.

use crate::job::{Failure, FailureKind};
use crate::{conf, fs};

/// Why a job cannot start. Hadoop's exit code follows from the variant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The command line is malformed.
    #[error("{0}")]
    Usage(String),
    /// The job may be sound, but needs something that only stock Hadoop has.
    #[error("{0}")]
    Unsupported(String),
    /// The job would fail on Hadoop too.
    #[error("{0}")]
    Invalid(String),
    /// A file that is named in place, and not uploaded, is missing.
    #[error("{0}")]
    MissingCacheFile(String),
    /// The input is missing, the output exists, or the cluster does not answer.
    #[error("{0}")]
    Launch(String),
}

impl Error {
    pub(super) fn lacking(what: impl std::fmt::Display) -> Error {
        Error::Unsupported(format!("stampede does not implement {what}"))
    }

    /// For a fault that we find before the job starts, and Hadoop only in a task.
    pub fn of_task(failure: Failure) -> Error {
        match Error::from(failure) {
            Error::Launch(message) => Error::Invalid(message),
            other => other,
        }
    }
}

impl From<conf::Error> for Error {
    fn from(error: conf::Error) -> Error {
        match error {
            conf::Error::MissingValue(_) => Error::Usage(error.to_string()),
            _ => Error::Invalid(error.to_string()),
        }
    }
}

impl From<fs::Error> for Error {
    fn from(error: fs::Error) -> Error {
        match error.kind() {
            fs::ErrorKind::Unsupported => Error::Unsupported(error.to_string()),
            _ => Error::Launch(error.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        let message = failure.in_full("\n");
        match failure.kind {
            FailureKind::Unsupported => Error::Unsupported(message),
            FailureKind::BadJob => Error::Invalid(message),
            _ => Error::Launch(message),
        }
    }
}
