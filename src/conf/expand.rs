//! `${key}`, `${env.NAME}`, `${env.NAME-default}` and `${env.NAME:-default}`.

use std::borrow::Cow;
use std::ops::Range;

use super::Conf;

/// Hadoop gives up on a value after this many substitutions.
const MAX_SUBSTITUTIONS: usize = 20;

impl Conf {
    /// Replaces references from the left, stopping at the first that has no value, as Hadoop does.
    /// `None` if they never end.
    pub(super) fn expand<'a>(&self, raw: &'a str) -> Option<Cow<'a, str>> {
        let mut text = Cow::Borrowed(raw);
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(name) = first_reference(&text) else { return Some(text) };
            let Some(value) = self.variable(&text[name.clone()]) else { return Some(text) };
            let reference = name.start - 2..name.end + 1;
            if value.contains(&text[reference.clone()]) {
                return Some(Cow::Borrowed(raw));
            }
            text.to_mut().replace_range(reference, &value);
        }
        None
    }

    fn variable(&self, name: &str) -> Option<Cow<'_, str>> {
        let outside = match name.strip_prefix("env.").filter(|rest| !rest.is_empty()) {
            Some(rest) => environment_variable(rest).map(Cow::Owned),
            None => self.system.get(name).map(|value| Cow::Borrowed(value.as_str())),
        };
        outside.or_else(|| self.get_raw(name).map(Cow::Borrowed))
    }
}

fn environment_variable(reference: &str) -> Option<String> {
    let Some((name, default)) = reference.split_once('-') else {
        return std::env::var(reference).ok();
    };
    let value = match name.strip_suffix(':') {
        Some(name) => std::env::var(name).ok().filter(|value| !value.is_empty()),
        None => std::env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

/// The position of the name in the leftmost `${name}` that holds no space or `$`.
fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(at, _)| {
        let start = at + 2;
        let end = start + text[start..].find(['}', ' ', '$'])?;
        (end > start && text.as_bytes()[end] == b'}').then_some(start..end)
    })
}
