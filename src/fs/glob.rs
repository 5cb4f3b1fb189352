//! Hadoop's globs: `*`, `?`, `[a-z]`, `[^a]`, `[!a]`, `{a,b}` and `\`, matched per component.

use hadoop_native::glob::GlobPattern;

use super::error::optional;
use super::{Error, ErrorKind, FileStatus, FileSystem, Path, Result};

/// The most patterns that the braces of one glob may stand for.
const MAX_EXPANSIONS: usize = 100_000;

/// The files and directories that match `pattern`, hidden ones too, sorted by path.
///
/// A pattern that matches nothing gives an empty list, but a plain path that does not exist is
/// `NotFound`: Hadoop reports the two differently.
pub fn glob(fs: &dyn FileSystem, pattern: &Path) -> Result<Vec<FileStatus>> {
    let invalid = |why| Error::new(ErrorKind::Invalid, pattern, why);
    let alternatives = expand_braces(pattern.path()).map_err(invalid)?;
    let mut is_plain = alternatives.len() == 1;
    let mut matches = Vec::new();
    for alternative in &alternatives {
        let components = alternative.split('/').filter(|component| !component.is_empty());
        let steps: Result<Vec<_>, _> = components.map(Step::parse).collect();
        let steps = steps.map_err(invalid)?;
        is_plain &= steps.iter().all(|step| matches!(step, Step::Name(_)));
        matches.extend(walk(fs, pattern.with_path("/"), &steps)?);
    }
    if is_plain && matches.is_empty() {
        return Err(Error::not_found(pattern));
    }
    matches.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(matches)
}

/// One component of a glob.
enum Step {
    Name(String),
    Pattern(GlobPattern),
}

impl Step {
    fn parse(component: &str) -> Result<Self, String> {
        // Most components are plain names, which are not worth compiling.
        if !unescaped(component).any(|(_, c)| "*?[{".contains(c)) {
            return Ok(Self::Name(unescape_glob(component)));
        }
        GlobPattern::new(component).map(Self::Pattern).map_err(|error| {
            let detail = error.to_string();
            let detail = detail.lines().last().unwrap_or_default();
            let detail = detail.trim_start_matches("invalid path: ");
            format!("Illegal file pattern: {detail} in `{component}`")
        })
    }
}

/// Lists a directory only where a step has a wildcard.
fn walk(fs: &dyn FileSystem, root: Path, steps: &[Step]) -> Result<Vec<FileStatus>> {
    let mut candidates = vec![root];
    for (index, step) in steps.iter().enumerate() {
        match step {
            Step::Name(name) => candidates.iter_mut().for_each(|path| *path = path.join(name)),
            Step::Pattern(pattern) => {
                let mut entries = Vec::new();
                for dir in &candidates {
                    let listing = optional(fs.list(dir))?.unwrap_or_default();
                    let is_match = |entry: &FileStatus| {
                        entry.path != *dir && pattern.matches(entry.path.name())
                    };
                    entries.extend(listing.into_iter().filter(is_match));
                }
                if index + 1 == steps.len() {
                    return Ok(entries);
                }
                entries.retain(|entry| entry.is_dir);
                candidates = entries.into_iter().map(|entry| entry.path).collect();
            }
        }
    }
    candidates.iter().filter_map(|path| fs.try_status(path).transpose()).collect()
}

/// Multiplies out the braces that hold a `/`, so that what remains can be matched per component.
fn expand_braces(pattern: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let Some(cuts) = first_group_with_slash(&pattern) else {
            done.push(pattern);
            continue;
        };
        let (before, after) = (&pattern[..cuts[0]], &pattern[cuts[cuts.len() - 1] + 1..]);
        let choices = cuts.windows(2).map(|cut| &pattern[cut[0] + 1..cut[1]]);
        pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
        if pending.len() + done.len() > MAX_EXPANSIONS {
            return Err(format!("the braces stand for more than {MAX_EXPANSIONS} patterns"));
        }
    }
    Ok(done)
}

/// The positions of the group's opening brace, its own commas and its closing brace.
fn first_group_with_slash(pattern: &str) -> Option<Vec<usize>> {
    let (mut depth, mut has_slash, mut cuts) = (0, false, Vec::new());
    for (at, c) in unescaped(pattern) {
        match (c, depth) {
            ('{', 0) => (depth, has_slash, cuts) = (1, false, vec![at]),
            ('{', _) => depth += 1,
            (',', 1) => cuts.push(at),
            ('/', _) => has_slash = true,
            ('}', 1) if has_slash => return Some([cuts, vec![at]].concat()),
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The characters that no backslash protects, with their positions.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let is_special = !is_escaped;
        is_escaped = is_special && c == '\\';
        is_special
    })
}

/// The name that a glob without wildcards stands for.
pub fn unescape_glob(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| match chars.next()? {
        '\\' => chars.next().or(Some('\\')),
        c => Some(c),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_braces_with_a_slash_are_expanded() {
        let mut patterns = expand_braces(r"/{a,b}/{c/d,{e,f/g}h,\{}").unwrap();
        patterns.sort();
        assert_eq!(patterns, [r"/{a,b}/\{", "/{a,b}/c/d", "/{a,b}/eh", "/{a,b}/f/gh"]);
    }

    #[test]
    fn an_explosion_of_braces_is_refused() {
        assert!(expand_braces(&"{a/,b/,c/,d/}".repeat(20)).is_err());
    }
}
