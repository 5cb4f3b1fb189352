//! The commands that only look: `ls`, `stat`, `test`, `du`, `count` and `cat`.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::item::Item;
use super::shell::{Outcome, Shell, Stop, pump};
use crate::fs::{FileStatus, Usage};

/// A recursive listing widens its columns after each so many entries.
const LISTING_GROUP: usize = 100;

pub(super) fn ls(shell: &mut Shell, operands: &[String]) -> Outcome {
    if !shell.has("C") {
        decline_local_owners(shell, operands)?;
    }
    let (items, mut columns) = (shell.expand(operands)?, Columns::new());
    shell.each(&items, |shell, item| match item.is_dir() && !shell.has("d") {
        true => columns.list_dir(shell, item),
        false => columns.list(shell, std::slice::from_ref(item)),
    })
}

/// We know the owners of local files only by number.
fn decline_local_owners(shell: &Shell, operands: &[String]) -> Outcome {
    let is_local = |text: &str| shell.file_systems.qualify(text).is_ok_and(|path| path.is_local());
    let any_local =
        operands.iter().any(|text| is_local(text)) || operands.is_empty() && is_local(".");
    if any_local { Err(Stop::Declined) } else { Ok(()) }
}

/// The widths of a listing's replication, owner, group and length, which only ever grow.
struct Columns([usize; 4]);

impl Columns {
    fn new() -> Self {
        Self([3, 0, 0, 10])
    }

    fn list_dir(&mut self, shell: &mut Shell, dir: &Item) -> Outcome {
        let entries = dir.children()?;
        if shell.has("R") {
            return entries.chunks(LISTING_GROUP).try_for_each(|group| self.list(shell, group));
        }
        if !entries.is_empty() && !shell.has("C") {
            shell.print(format_args!("Found {} items", entries.len()))?;
        }
        self.list(shell, &entries)
    }

    fn list(&mut self, shell: &mut Shell, items: &[Item]) -> Outcome {
        for status in items.iter().filter_map(|item| item.status.as_ref()) {
            let (copies, len) = (status.replication.to_string(), status.len.to_string());
            for (width, cell) in
                self.0.iter_mut().zip([&copies, &status.owner, &status.group, &len])
            {
                *width = cell.chars().count().max(*width);
            }
        }
        shell.each(items, |shell, item| {
            let status = item.existing()?;
            let details = if shell.has("C") { String::new() } else { self.details(status) };
            shell.print(format_args!("{details}{item}"))?;
            let descends = status.is_dir && shell.has("R") && !shell.has("d");
            if descends { self.list_dir(shell, item) } else { Ok(()) }
        })
    }

    fn details(&self, status: &FileStatus) -> String {
        let [copies_width, owner_width, group_width, len_width] = self.0;
        let FileStatus { owner, group, len, .. } = status;
        let (kind, copies) =
            if status.is_dir { ('d', "-".into()) } else { ('-', status.replication.to_string()) };
        format!(
            "{kind}{}{}{copies:>copies_width$} {owner:owner_width$} {group:group_width$} {len:>len_width$} {} ",
            symbolic(status.permission),
            if status.has_acl { '+' } else { ' ' },
            modified(status, "%F %R"),
        )
    }
}

/// `rwxr-xr-t`.
fn symbolic(permission: u16) -> String {
    let letter =
        |(index, letter)| if permission & (0o400_u16 >> index) != 0 { letter } else { '-' };
    let mut text: String = "rwxrwxrwx".chars().enumerate().map(letter).collect();
    if permission & 0o1000 != 0 {
        text.replace_range(8.., if permission & 1 != 0 { "t" } else { "T" });
    }
    text
}

fn modified(status: &FileStatus, format: &str) -> String {
    let time = Timestamp::from_millisecond(status.modified_ms as i64).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

pub(super) fn stat(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (format, operands) = match operands {
        [format, rest @ ..] if format.contains('%') => (format.as_str(), rest),
        all => ("%y", all),
    };
    if operands.is_empty() || format.contains("%x") || format.contains("%X") {
        return Err(Stop::Declined);
    }
    if format.contains("%u") || format.contains("%g") {
        decline_local_owners(shell, operands)?;
    }
    let items = shell.expand(operands)?;
    shell.each(&items, |shell, item| {
        let (status, mut letters, mut line) = (item.existing()?, format.chars(), String::new());
        while let Some(letter) = letters.next() {
            match letter {
                '%' => line.extend(letters.next().map(|letter| stat_field(status, letter))),
                _ => line.push(letter),
            }
        }
        shell.print(line)
    })
}

fn stat_field(status: &FileStatus, letter: char) -> String {
    match letter {
        'a' => format!("{:o}", status.permission),
        'A' => symbolic(status.permission),
        'b' => status.len.to_string(),
        'F' => if status.is_dir { "directory" } else { "regular file" }.to_owned(),
        'g' => status.group.clone(),
        'n' => status.path.name().to_owned(),
        'o' => status.block_size.to_string(),
        'r' => status.replication.to_string(),
        'u' => status.owner.clone(),
        'y' => modified(status, "%F %T"),
        'Y' => status.modified_ms.to_string(),
        other => other.to_string(),
    }
}

pub(super) fn test(shell: &mut Shell, operands: &[String]) -> Outcome {
    let holds: fn(&FileStatus) -> bool = match shell.flags[..] {
        ["d"] => |status| status.is_dir,
        ["e"] => |_| true,
        ["f"] => |status| !status.is_dir,
        ["s"] => |status| status.len > 0,
        ["z"] => |status| status.len == 0,
        _ => return Err(Stop::Declined),
    };
    let items = shell.expand(operands)?;
    shell.has_failed |= !items.iter().all(|item| item.status.as_ref().is_some_and(holds));
    Ok(())
}

pub(super) fn du(shell: &mut Shell, operands: &[String]) -> Outcome {
    let (items, mut rows) = (shell.expand(operands)?, Vec::new());
    shell.each(&items, |shell, item| {
        let is_whole = !item.existing()?.is_dir || shell.has("s");
        shell.each(&if is_whole { vec![item.clone()] } else { item.children()? }, |_, part| {
            let Usage { len, space, .. } = part.fs.usage(&part.path)?;
            rows.push([len.to_string(), space.to_string(), part.to_string()]);
            Ok(())
        })
    })?;
    let [len_width, space_width] =
        [0, 1].map(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|[len, space, path]| {
        shell.print(format_args!("{len:len_width$}  {space:space_width$}  {path}"))
    })
}

pub(super) fn count(shell: &mut Shell, operands: &[String]) -> Outcome {
    let items = shell.expand(operands)?;
    shell.each(&items, |shell, item| {
        let Usage { directories, files, len, .. } = item.fs.usage(&item.existing()?.path)?;
        shell.print(format_args!("{directories:12} {files:12} {len:18} {item}"))
    })
}

pub(super) fn cat(shell: &mut Shell, operands: &[String]) -> Outcome {
    let items = shell.expand(operands)?;
    shell.check_supported(&items)?;
    shell.each(&items, |shell, item| pump(item.fs.open(&item.file()?.path)?, &mut shell.out))
}
