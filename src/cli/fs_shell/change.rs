//! The commands that change paths in place: `mkdir`, `touchz`, `chmod` and `rm`.

use super::item::Item;
use super::shell::{EXISTS, NOT_DIRECTORY, NOT_FOUND, Outcome, Shell, Stop, fail};
use crate::fs::CreateOptions;

pub(super) fn mkdir(shell: &mut Shell, operands: &[String]) -> Outcome {
    let items = shell.expand(operands)?;
    shell.each(&items, |shell, item| match (&item.status, item.path.parent()) {
        (Some(status), _) if !status.is_dir => fail(item, NOT_DIRECTORY),
        (Some(_), _) if shell.has("p") => Ok(()),
        (Some(_), _) => fail(item, EXISTS),
        (None, Some(parent)) if !shell.has("p") && !item.fs.exists(&parent)? => {
            fail(parent, NOT_FOUND)
        }
        (None, _) => Ok(item.fs.mkdirs(&item.path)?),
    })
}

pub(super) fn touchz(shell: &mut Shell, operands: &[String]) -> Outcome {
    let items = shell.expand(operands)?;
    shell.check_supported(&items)?;
    shell.each(&items, |_, item| {
        match item.status {
            Some(_) if item.file()?.len > 0 => return fail(item, "Not a zero-length file"),
            Some(_) => {}
            None => item.check_parent()?,
        }
        let options = CreateOptions { overwrite: item.status.is_some(), ..Default::default() };
        Ok(item.fs.write(&item.path, b"", &options)?)
    })
}

/// Only octal modes; symbolic ones are left to Hadoop.
pub(super) fn chmod(shell: &mut Shell, operands: &[String]) -> Outcome {
    fn apply(shell: &mut Shell, item: &Item, mode: u16) -> Outcome {
        if item.existing()?.permission != mode {
            item.fs.set_permission(&item.path, mode)?;
        }
        let children = if item.is_dir() && shell.has("R") { item.children()? } else { Vec::new() };
        shell.each(&children, |shell, child| apply(shell, child, mode))
    }
    let mode = u16::from_str_radix(&operands[0], 8).ok();
    let is_plain = matches!(operands[0].as_bytes(), [b'0'..=b'7', _, _] | [b'0' | b'1', _, _, _]);
    let mode = mode.filter(|_| is_plain).ok_or(Stop::Declined)?;
    let items = shell.expand(&operands[1..])?;
    shell.each(&items, |shell, item| apply(shell, item, mode))
}

pub(super) fn rm(shell: &mut Shell, operands: &[String]) -> Outcome {
    if !shell.has("skipTrash") && may_have_trash(shell, operands)? {
        return Err(Stop::Declined);
    }
    let (recursive, mut items) = (shell.has("r") || shell.has("R"), Vec::new());
    if shell.has("f") {
        for operand in operands {
            let found = Item::expand(&shell.file_systems, operand).map(|found| items.extend(found));
            shell.recover(found)?;
        }
        items.retain(|item| item.status.is_some());
    } else {
        items = shell.expand(operands)?;
    }
    shell.each(&items, |shell, item| {
        let status = if recursive { item.existing()? } else { item.file()? };
        if status.path.parent().is_none() {
            return fail(item, "Will not remove the root");
        }
        if !item.fs.delete(&item.path, recursive)? {
            return fail(item, "Input/output error");
        }
        // Whether anybody reads this must not decide how much is removed.
        shell.print(format_args!("Deleted {item}")).or(Ok(()))
    })
}

/// We keep no trash, so where the user or the cluster wants one, Hadoop does the removing.
fn may_have_trash(shell: &Shell, operands: &[String]) -> Outcome<bool> {
    let mut is_wanted =
        shell.conf.get_float("fs.trash.interval", 0.0).map_or(true, |minutes| minutes != 0.0);
    for operand in operands {
        let path = shell.file_systems.qualify(operand)?;
        is_wanted |= shell.file_systems.get(&path)?.has_trash(&path)?;
    }
    Ok(is_wanted)
}
