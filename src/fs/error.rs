//! What can go wrong with a file.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of a file system call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kinds of failure that a caller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// There is no such file or directory.
    NotFound,
    /// The path is taken.
    AlreadyExists,
    /// The user may not do this, or could not prove who they are.
    PermissionDenied,
    /// A parent of the path is a file.
    NotADirectory,
    /// A file was expected.
    IsADirectory,
    /// The directory still has entries.
    NotEmpty,
    /// The disk is full, or a quota is reached.
    NoSpace,
    /// The data does not match its checksums.
    Corrupt,
    /// The cluster does not answer, or cannot serve this now.
    Unavailable,
    /// The path, the glob or a setting is malformed.
    Invalid,
    /// The scheme or the feature is not implemented.
    Unsupported,
    /// Anything else.
    Other,
}

/// Each kind beside the `io::ErrorKind` that stands for it.
const IO_KINDS: [(ErrorKind, io::ErrorKind); 11] = [
    (ErrorKind::NotFound, io::ErrorKind::NotFound),
    (ErrorKind::AlreadyExists, io::ErrorKind::AlreadyExists),
    (ErrorKind::PermissionDenied, io::ErrorKind::PermissionDenied),
    (ErrorKind::PermissionDenied, io::ErrorKind::ReadOnlyFilesystem),
    (ErrorKind::NotADirectory, io::ErrorKind::NotADirectory),
    (ErrorKind::IsADirectory, io::ErrorKind::IsADirectory),
    (ErrorKind::NotEmpty, io::ErrorKind::DirectoryNotEmpty),
    (ErrorKind::NoSpace, io::ErrorKind::StorageFull),
    (ErrorKind::NoSpace, io::ErrorKind::QuotaExceeded),
    (ErrorKind::Invalid, io::ErrorKind::InvalidFilename),
    (ErrorKind::Unsupported, io::ErrorKind::Unsupported),
];

/// A failure, with the path that it concerns. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct Error {
    kind: ErrorKind,
    path: String,
    cause: String,
}

impl Error {
    /// A failure of `kind` at `path`.
    pub fn new(kind: ErrorKind, path: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { kind, path: path.to_string(), cause: cause.to_string() }
    }

    /// `path` does not exist.
    pub fn not_found(path: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, path, "No such file or directory")
    }

    pub(super) fn across_file_systems(from: impl fmt::Display, to: impl fmt::Display) -> Self {
        Self::new(
            ErrorKind::Invalid,
            from,
            format!("cannot be renamed to {to}, on another file system"),
        )
    }

    /// Types an I/O error. One that came out of a [`FileReader`](super::FileReader) or a
    /// [`FileWriter`](super::FileWriter) gets its own kind and path back.
    pub fn from_io(path: impl fmt::Display, error: io::Error) -> Self {
        Self::inside(&error).cloned().unwrap_or_else(|| {
            let known = IO_KINDS.iter().find(|(_, io_kind)| *io_kind == error.kind());
            Self::new(known.map_or(ErrorKind::Other, |(kind, _)| *kind), path, error)
        })
    }

    /// The file system's failure that `error` carries, if it came from a reader or a writer.
    pub fn inside(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The path, as it is printed.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The message without the path.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let known = IO_KINDS.iter().find(|(kind, _)| *kind == error.kind);
        Self::new(known.map_or(io::ErrorKind::Other, |(_, io_kind)| *io_kind), error)
    }
}

/// Turns `NotFound` into `None`.
pub(super) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
