//! One command's run: its operands, its output, and errors that do not stop it.

use std::fmt::Display;
use std::io::{self, BufWriter, Read, StdoutLock, Write};

use super::item::Item;
use crate::conf::Conf;
use crate::fs::{self, ErrorKind, FileSystems};

const COPY_BUFFER_BYTES: usize = 256 << 10;

pub(super) type Outcome<T = ()> = Result<T, Stop>;

/// Why a step did not finish.
pub(super) enum Stop {
    /// It failed with this message. The command goes on with its next operand.
    Failed(String),
    /// Stock Hadoop must run the command. Only returned before it has had any effect.
    Declined,
    /// Nobody reads the output any more.
    ClosedPipe,
}

impl From<fs::Error> for Stop {
    fn from(error: fs::Error) -> Self {
        // The NameNode's refusal names the path itself, and scripts look for its first words.
        let is_refusal = error.cause().starts_with("Permission denied: user=");
        Self::Failed(if is_refusal { error.cause().to_owned() } else { error.to_string() })
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        match fs::Error::inside(&error) {
            Some(error) => error.clone().into(),
            None if error.kind() == io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            None => Self::Failed(error.to_string()),
        }
    }
}

/// A failure about `path`, quoted as Hadoop quotes it.
pub(super) fn fail<T>(path: impl Display, reason: impl Display) -> Outcome<T> {
    Err(Stop::Failed(format!("`{path}': {reason}")))
}

pub(super) const NOT_FOUND: &str = "No such file or directory";
pub(super) const EXISTS: &str = "File exists";
pub(super) const IS_DIRECTORY: &str = "Is a directory";
pub(super) const NOT_DIRECTORY: &str = "Is not a directory";

pub(super) struct Shell<'a> {
    pub conf: &'a Conf,
    pub file_systems: FileSystems,
    pub flags: Vec<&'a str>,
    pub out: BufWriter<StdoutLock<'static>>,
    pub has_failed: bool,
    name: &'a str,
}

impl<'a> Shell<'a> {
    pub fn new(
        conf: &'a Conf,
        file_systems: FileSystems,
        name: &'a str,
        flags: Vec<&'a str>,
    ) -> Self {
        let out = BufWriter::new(io::stdout().lock());
        Self { conf, file_systems, flags, out, has_failed: false, name }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    pub fn print(&mut self, line: impl Display) -> Outcome {
        Ok(writeln!(self.out, "{line}")?)
    }

    pub fn flush(&mut self) -> Outcome {
        Ok(self.out.flush()?)
    }

    /// Reports a failure, which then only sets the exit code.
    pub fn recover(&mut self, outcome: Outcome) -> Outcome {
        let Err(Stop::Failed(message)) = outcome else { return outcome };
        self.has_failed = true;
        // Neither stream's own failure can be told to anybody.
        let _ = self.out.flush();
        let _ = writeln!(io::stderr(), "{}: {message}", self.name);
        Ok(())
    }

    /// What the globs in `operands` stand for; without any, the working directory.
    pub fn expand(&mut self, operands: &[String]) -> Outcome<Vec<Item>> {
        let (here, mut items) = ([".".to_owned()], Vec::new());
        for operand in if operands.is_empty() { &here } else { operands } {
            let outcome = match Item::expand(&self.file_systems, operand) {
                Ok(found) if found.is_empty() => fail(operand, NOT_FOUND),
                found => found.map(|found| items.extend(found)),
            };
            self.recover(outcome)?;
        }
        Ok(items)
    }

    /// Runs `step` on each item, whatever became of the ones before.
    pub fn each(
        &mut self,
        items: &[Item],
        mut step: impl FnMut(&mut Self, &Item) -> Outcome,
    ) -> Outcome {
        items.iter().try_for_each(|item| {
            let outcome = step(self, item);
            self.recover(outcome)
        })
    }

    /// Declines a command that would read or write the content of files where we cannot.
    pub fn check_supported<'i>(&self, items: impl IntoIterator<Item = &'i Item>) -> Outcome {
        let is_unsupported = |item: &Item| {
            item.fs.check_supported(&item.path).is_err_and(|e| e.kind() == ErrorKind::Unsupported)
        };
        // Once an error is printed, stock Hadoop would print it again.
        if !self.has_failed && items.into_iter().any(is_unsupported) {
            Err(Stop::Declined)
        } else {
            Ok(())
        }
    }
}

/// Copies in pieces large enough to be read in place.
pub(super) fn pump(from: impl Read, mut to: impl Write) -> Outcome {
    io::copy(&mut io::BufReader::with_capacity(COPY_BUFFER_BYTES, from), &mut to)?;
    Ok(())
}
