//! `stampede fs`: the common commands of `hadoop fs`, with its output and exit codes.
//!
//! Tools such as mrjob and Luigi make many of these calls around each job, and parse what they
//! print. Whatever is not here, usage errors included, is left to stock Hadoop.

mod change;
mod copy;
mod item;
mod shell;
mod show;

use self::shell::{Outcome, Shell, Stop};
use crate::conf::{self, Conf};
use crate::fs::{ErrorKind, FileSystems};

const MANY: usize = usize::MAX;

struct Command {
    /// Its names, without the dash.
    names: &'static [&'static str],
    flags: &'static [&'static str],
    /// The fewest and the most operands.
    operands: (usize, usize),
    run: fn(&mut Shell, &[String]) -> Outcome,
}

const fn command(
    names: &'static [&'static str],
    flags: &'static [&'static str],
    operands: (usize, usize),
    run: fn(&mut Shell, &[String]) -> Outcome,
) -> Command {
    Command { names, flags, operands, run }
}

const COMMANDS: &[Command] = &[
    command(&["cat"], &[], (1, MANY), show::cat),
    command(&["chmod"], &["R"], (2, MANY), change::chmod),
    command(&["count"], &[], (1, MANY), show::count),
    command(&["cp"], &["f"], (2, MANY), copy::cp),
    command(&["du"], &["s"], (0, MANY), show::du),
    command(&["get", "copyToLocal"], &["f"], (1, MANY), copy::get),
    command(&["getmerge"], &["nl"], (2, MANY), copy::getmerge),
    command(&["ls"], &["C", "d", "R"], (0, MANY), show::ls),
    command(&["mkdir"], &["p"], (1, MANY), change::mkdir),
    command(&["mv"], &[], (2, MANY), copy::mv),
    command(&["put", "copyFromLocal"], &["f"], (1, MANY), copy::put),
    command(&["rm"], &["f", "r", "R", "skipTrash"], (1, MANY), change::rm),
    command(&["stat"], &[], (1, MANY), show::stat),
    command(&["test"], &["d", "e", "f", "s", "z"], (1, 1), show::test),
    command(&["touchz"], &[], (1, MANY), change::touchz),
];

/// Runs the words after `fs` and its generic options, and returns the exit code. `None` means
/// that nothing was done, because the command, a flag or a file system is not implemented.
pub fn run(conf: &Conf, args: &[String]) -> Option<u8> {
    let (name, args) = args.split_first()?;
    let name = name.strip_prefix('-')?;
    let command = COMMANDS.iter().find(|command| command.names.contains(&name))?;
    let flag_count = args.iter().take_while(|arg| arg.starts_with('-') && *arg != "-").count();
    let (flags, operands) = args.split_at(flag_count);
    let flags: Vec<&str> = flags.iter().map(|flag| &flag[1..]).collect();
    let (fewest, most) = command.operands;
    if !flags.iter().all(|flag| command.flags.contains(flag))
        || !(fewest..=most).contains(&operands.len())
    {
        return None;
    }
    let file_systems = FileSystems::new(conf, &conf::user_name());
    let is_foreign = |operand: &str| {
        let Ok(path) = file_systems.qualify(operand) else { return false };
        // Hadoop's shell has ways of its own with mount points.
        path.scheme() == "viewfs"
            || file_systems.get(&path).is_err_and(|error| error.kind() == ErrorKind::Unsupported)
    };
    if operands.iter().any(|operand| is_foreign(operand)) || operands.is_empty() && is_foreign(".")
    {
        return None;
    }
    let mut shell = Shell::new(conf, file_systems, name, flags);
    let outcome = (command.run)(&mut shell, operands);
    match shell.recover(outcome).and_then(|()| shell.flush()) {
        Err(Stop::Declined) => None,
        Err(failure @ Stop::Failed(_)) => shell.recover(Err(failure)).ok().and(Some(1)),
        Ok(()) | Err(Stop::ClosedPipe) => Some(shell.has_failed.into()),
    }
}
