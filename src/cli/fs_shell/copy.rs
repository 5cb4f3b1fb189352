//! The commands that have a destination: `put`, `get`, `cp`, `mv` and `getmerge`.

use std::io::{self, Read};

use super::item::Item;
use super::shell::{
    EXISTS, IS_DIRECTORY, NOT_DIRECTORY, NOT_FOUND, Outcome, Shell, Stop, fail, pump,
};
use crate::fs::{CreateOptions, ErrorKind, FileWriter, Path};

pub(super) fn put(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (sources, destination) = split(operands);
    let destination = remote_destination(shell, destination)?;
    shell.check_supported([&destination])?;
    if sources == ["-"] {
        return write_file(shell, io::stdin().lock(), &target_in(&destination, "-")?);
    }
    let sources: Outcome<Vec<_>> =
        sources.iter().map(|text| Item::local(&shell.file_systems, text)).collect();
    transfer(shell, &sources?, &destination, copy)
}

pub(super) fn get(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (sources, destination) = split(operands);
    let destination = Item::local(&shell.file_systems, destination)?;
    let sources = shell.expand(sources)?;
    shell.check_supported(&sources)?;
    transfer(shell, &sources, &destination, copy)
}

pub(super) fn cp(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (sources, destination) = split(operands);
    let (destination, sources) = (remote_destination(shell, destination)?, shell.expand(sources)?);
    shell.check_supported(sources.iter().chain([&destination]))?;
    transfer(shell, &sources, &destination, copy)
}

pub(super) fn mv(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (sources, destination) = split(operands);
    // Between local disks Hadoop falls back on copying.
    if shell.file_systems.qualify(destination)?.is_local() {
        return Err(Stop::Declined);
    }
    let (destination, sources) = (remote_destination(shell, destination)?, shell.expand(sources)?);
    transfer(shell, &sources, &destination, |_, source, target| {
        match source.fs.rename(&source.path, &target.path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => fail(target, EXISTS),
            Err(error)
                if error.kind() == ErrorKind::Invalid
                    && !source.path.same_file_system(&target.path) =>
            {
                fail(source, "Does not match target filesystem")
            }
            other => Ok(other?),
        }
    })
}

pub(super) fn getmerge(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (sources, destination) = split(operands);
    let mut destination = Item::local(&shell.file_systems, destination)?;
    if destination.is_dir() {
        return fail(destination, IS_DIRECTORY);
    }
    if destination.status.is_some() {
        // A link is written through. A pipe or a device cannot be replaced by a finished file.
        let real =
            std::fs::canonicalize(destination.path.path()).ok().filter(|real| real.is_file());
        destination.path = Path::local(real.ok_or(Stop::Declined)?);
    }
    let (sources, mut files) = (shell.expand(sources)?, Vec::new());
    shell.check_supported(&sources)?;
    shell.each(&sources, |_, source| {
        let entries =
            if source.existing()?.is_dir { source.children()? } else { vec![source.clone()] };
        files.extend(entries.into_iter().filter(|entry| !entry.is_dir()));
        Ok(())
    })?;
    if shell.has_failed {
        return Ok(());
    }
    replace(&destination, |writer| {
        files.iter().try_for_each(|file| {
            pump(file.fs.open(&file.path)?, &mut *writer)?;
            Ok(writer.write_all(if shell.has("nl") { b"\n" } else { b"" })?)
        })
    })
}

/// The sources and the destination, which is the working directory if there is one operand.
fn split(operands: &[String]) -> (&[String], &str) {
    match operands {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

fn remote_destination(shell: &Shell, typed: &str) -> Outcome<Item> {
    match <[Item; 1]>::try_from(Item::expand(&shell.file_systems, typed)?) {
        Ok([item]) => Ok(item),
        Err(items) => fail(typed, if items.is_empty() { NOT_FOUND } else { "Too many matches" }),
    }
}

/// Runs `step` on each source, with the path that it is to have.
fn transfer(
    shell: &mut Shell,
    sources: &[Item],
    destination: &Item,
    step: fn(&mut Shell, &Item, &Item) -> Outcome,
) -> Outcome {
    match &destination.status {
        Some(status) if status.is_dir => {}
        None if sources.len() > 1 => return fail(destination, NOT_FOUND),
        Some(_) if sources.len() > 1 => return fail(destination, NOT_DIRECTORY),
        Some(_) if !shell.has("f") => return fail(destination, EXISTS),
        Some(_) => {}
        None => destination.check_parent()?,
    }
    shell.each(sources, |shell, source| {
        let target = target_in(destination, source.existing()?.path.name())?;
        match target.path.strip_prefix(&source.path).filter(|_| source.is_dir()) {
            Some("") => fail(format!("{source}' to `{}", target.path), "are identical"),
            Some(_) => fail(format!("{source}' to `{target}"), "is a subdirectory of itself"),
            None => step(shell, source, &target),
        }
    })
}

fn target_in(destination: &Item, name: &str) -> Outcome<Item> {
    if !destination.is_dir() && !destination.is_typed_as_dir() {
        return Ok(destination.clone());
    }
    destination.existing()?;
    destination.child(name)
}

fn copy(shell: &mut Shell, source: &Item, target: &Item) -> Outcome {
    if !source.is_dir() {
        return write_file(shell, source.fs.open(&source.path)?, target);
    }
    if target.status.is_some() && !target.is_dir() {
        return fail(target, NOT_DIRECTORY);
    }
    let children = source.children()?;
    target.fs.mkdirs(&target.path)?;
    shell.each(&children, |shell, child| copy(shell, child, &target.child(child.path.name())?))
}

fn write_file(shell: &Shell, content: impl Read, target: &Item) -> Outcome {
    if target.is_dir() || target.status.is_some() && !shell.has("f") {
        return fail(target, EXISTS);
    }
    replace(target, |writer| pump(content, writer))
}

/// The file takes its name only when it is whole, so it may be made from the one that it replaces.
fn replace(target: &Item, fill: impl FnOnce(&mut dyn FileWriter) -> Outcome) -> Outcome {
    let partial = target.path.with_path(&format!("{}._COPYING_", target.path.path()));
    let mut writer = target.fs.create(&partial, &CreateOptions::OVERWRITE)?;
    let outcome = fill(&mut *writer).and_then(|()| {
        writer.close()?;
        if target.status.is_some() {
            target.fs.delete(&target.path, false)?;
        }
        Ok(target.fs.rename(&partial, &target.path)?)
    });
    if outcome.is_err() {
        // The first failure is the one to report.
        let _ = target.fs.delete(&partial, false);
    }
    outcome
}
