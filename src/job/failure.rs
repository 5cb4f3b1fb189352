//! Why an attempt or a job failed, in a form that keeps its type all the way to the scheduler.

use serde::{Deserialize, Serialize};

use super::AttemptId;
use crate::fs;

/// What went wrong, as far as it decides who is to blame and what is tried next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// The job's own code failed: a script's exit code, an operator's error or panic.
    User,
    /// The input is not what its format says.
    BadInput,
    /// The job is described wrongly, so that no retry can help.
    BadJob,
    /// The job needs something that we have not built, and stock Hadoop may run it.
    Unsupported,
    /// The job's file system refused or failed.
    Storage,
    /// This machine failed us: a full or faulty local disk, no memory, no threads.
    Node,
    /// The output of this map attempt cannot be fetched or is damaged. The reducer is blameless.
    MapOutputLost(AttemptId),
    /// The attempt showed no progress for too long.
    TimedOut,
    /// The attempt was told to stop.
    Killed,
}

/// A cause in one line, with any further lines that help to mend it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// Such as a script's last lines of stderr.
    pub details: Vec<String>,
}

/// Turns an error of the local disk into a failure that names the path.
pub fn at(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Failure {
    move |error| Failure::node(format!("{}: {error}", path.display()))
}

impl Failure {
    /// The message, then each line of the details after `separator`.
    pub fn in_full(&self, separator: &str) -> String {
        self.details.iter().fold(self.message.clone(), |text, line| text + separator + line)
    }

    /// `what`, with the panic's message; or the failure that the panic carries.
    pub fn of_panic(what: &str, payload: &(dyn std::any::Any + Send)) -> Failure {
        payload.downcast_ref().cloned().unwrap_or_else(|| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Failure::user(format!("{what}: {text}"))
        })
    }

    pub fn new(kind: FailureKind, message: impl ToString) -> Failure {
        Failure { kind, message: message.to_string(), details: Vec::new() }
    }

    pub fn user(message: impl ToString) -> Failure {
        Failure::new(FailureKind::User, message)
    }

    pub fn bad_input(message: impl ToString) -> Failure {
        Failure::new(FailureKind::BadInput, message)
    }

    pub fn bad_job(message: impl ToString) -> Failure {
        Failure::new(FailureKind::BadJob, message)
    }

    pub fn unsupported(message: impl ToString) -> Failure {
        Failure::new(FailureKind::Unsupported, message)
    }

    pub fn node(message: impl ToString) -> Failure {
        Failure::new(FailureKind::Node, message)
    }

    pub fn killed() -> Failure {
        Failure::new(FailureKind::Killed, "the attempt was killed")
    }

    pub fn with_details(mut self, lines: impl IntoIterator<Item = String>) -> Failure {
        self.details.extend(lines);
        self
    }
}

impl From<fs::Error> for Failure {
    fn from(error: fs::Error) -> Failure {
        match error.kind() {
            fs::ErrorKind::Unsupported => Failure::unsupported(error),
            _ => Failure::new(FailureKind::Storage, error),
        }
    }
}

impl From<crate::conf::Error> for Failure {
    fn from(error: crate::conf::Error) -> Failure {
        Failure::bad_job(error)
    }
}

impl From<crate::sort::Error> for Failure {
    fn from(error: crate::sort::Error) -> Failure {
        match error {
            crate::sort::Error::RecordTooLarge { .. } => Failure::user(error),
            _ => Failure::node(error),
        }
    }
}
