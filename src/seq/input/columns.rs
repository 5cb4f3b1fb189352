//! Which column of a table holds the keys, and which the values.

use anyhow::{Result, anyhow, bail};

use crate::seq::field::quote;
use crate::seq::options::InputOptions;

pub(super) const SIDES: [&str; 2] = ["key", "value"];

/// The positions among `names` of the key and the value. A side with none is a `NullWritable`.
///
/// The options come first, then the names `key` and `value`, then the order of what is left. No
/// column is dropped unless the user has chosen among them.
pub(super) fn choose(names: &[String], options: &InputOptions) -> Result<[Option<usize>; 2]> {
    let mut chosen = [None; 2];
    for (column, wanted) in chosen.iter_mut().zip([&options.key, &options.value]) {
        let Some(wanted) = wanted else { continue };
        let numbered = || wanted.parse().ok().filter(|n| (1..=names.len()).contains(n));
        let found = find(names, wanted)?.or_else(|| numbered().map(|number| number - 1));
        let missing = || anyhow!("there is no column {wanted:?} among {}", list(names));
        *column = Some(found.ok_or_else(missing)?);
    }
    for (side, name) in SIDES.into_iter().enumerate() {
        if chosen[side].is_none() {
            chosen[side] = find(names, name)?.filter(|&found| !chosen.contains(&Some(found)));
        }
    }
    let mut left: Vec<_> = (0..names.len()).filter(|&at| !chosen.contains(&Some(at))).collect();
    if left.len() <= chosen.iter().filter(|column| column.is_none()).count() {
        for column in chosen.iter_mut().rev().filter(|column| column.is_none()) {
            *column = left.pop();
        }
    } else if chosen[1].is_none() || !has_choice(options) {
        bail!("a record has two parts; choose among {} with --key and --value", list(names));
    }
    Ok(chosen)
}

/// Whether the user has named a column, and so knows that others may be dropped.
pub(super) fn has_choice(options: &InputOptions) -> bool {
    options.key.is_some() || options.value.is_some()
}

/// Looks for the very name, then for one that differs only in case or surrounding space.
pub(super) fn find(names: &[String], wanted: &str) -> Result<Option<usize>> {
    let is_exact = names.iter().any(|name| name == wanted);
    let mut matches = (0..names.len()).filter(|&at| match is_exact {
        true => names[at] == wanted,
        false => names[at].trim().eq_ignore_ascii_case(wanted.trim()),
    });
    match (matches.next(), matches.next()) {
        (Some(_), Some(_)) => bail!("two columns are named {wanted:?}; choose by number"),
        (found, _) => Ok(found),
    }
}

pub(super) fn list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| quote(name.as_bytes())).collect();
    shown.join(", ") + if names.len() > SHOWN { ", ..." } else { "" }
}
