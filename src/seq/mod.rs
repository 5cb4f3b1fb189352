//! The SequenceFile tool.
//!
//! A [`Conversion`] reads [`Source`]s in pieces on one thread (`input`), decodes and encodes the
//! pieces on all cores (`output`), and writes the results in order (`pipeline`). `cat` is a
//! conversion to standard output, `verify` is one to nowhere, and a job runs one in each task.

mod annotation;
mod convert;
mod field;
mod input;
mod inspect;
pub mod job;
mod options;
mod output;
mod pipeline;
mod recover;
mod source;
mod target;

use std::sync::Arc;

pub use convert::{Conversion, Summary};
pub use inspect::{Info, count, verify};
pub use options::{Format, InputOptions, Options, Style};
pub use recover::recover;
pub use source::Source;
pub use target::Target;

use crate::fs::FileSystems;

/// Whoever waits for the work.
pub trait Observer: Send + Sync {
    /// This many more bytes of input have been read.
    fn advance(&self, bytes: u64);

    /// Whether to give up, leaving no output.
    fn is_cancelled(&self) -> bool;
}

/// What every command works with.
#[derive(Clone)]
pub struct Session {
    pub file_systems: FileSystems,
    pub observer: Arc<dyn Observer>,
    /// How many threads decode and encode.
    pub threads: usize,
}

impl Session {
    fn check_cancelled(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.observer.is_cancelled(), "interrupted");
        Ok(())
    }
}
