//! Why a call failed.

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A call that failed for good, after any retries. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No server answered, or none was active.
    #[error("cannot reach {service}: {cause}")]
    Unreachable {
        /// The daemon and its addresses.
        service: String,
        /// What the last try ran into.
        cause: String,
    },
    /// The call may or may not have taken effect, and is not safe to send twice.
    #[error("lost the reply from {service}: {cause}")]
    ReplyLost {
        /// The daemon and its addresses.
        service: String,
        /// What happened to the connection.
        cause: String,
    },
    /// The server did not accept who we are, or we did not accept the server.
    #[error("cannot authenticate to {service}: {cause}")]
    Authentication {
        /// The daemon and its addresses.
        service: String,
        /// What was refused.
        cause: String,
    },
    /// The server threw an exception.
    #[error("{message} ({})", simple_name(class))]
    Remote {
        /// The Java class, with its package.
        class: String,
        /// Its message, without the stack trace.
        message: String,
    },
    /// The settings or the credentials are unusable, or a reply made no sense.
    #[error("{0}")]
    Setup(String),
}

impl Error {
    /// A server's exception, from its class and its text with the stack trace.
    pub(crate) fn remote(class: String, text: &str) -> Self {
        let message = text.split("\n\tat ").next().unwrap_or_default();
        let message = message.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        Self::Remote { class, message: message.trim().to_owned() }
    }

    /// The name of the exception that the server threw, without its package or outer class.
    pub fn exception(&self) -> Option<&str> {
        match self {
            Self::Remote { class, .. } => Some(simple_name(class)),
            _ => None,
        }
    }
}

impl From<crate::conf::Error> for Error {
    fn from(error: crate::conf::Error) -> Self {
        Self::Setup(error.to_string())
    }
}

fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}
