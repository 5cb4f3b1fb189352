//! Streaming's own options, cut up by the rules of Hadoop's parser.

use crate::conf::{GenericOptions, unquote};
use crate::planner::Error;

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// One value. If the option is repeated, the first counts.
    One,
    /// One value each time that it is given.
    OneEach,
    /// Every word up to the next option.
    Many,
}

const OPTIONS: [(&str, Takes); 26] = [
    ("input", Takes::Many),
    ("output", Takes::One),
    ("mapper", Takes::One),
    ("combiner", Takes::One),
    ("reducer", Takes::One),
    ("numReduceTasks", Takes::One),
    ("inputformat", Takes::One),
    ("outputformat", Takes::One),
    ("partitioner", Takes::One),
    ("inputreader", Takes::One),
    ("io", Takes::One),
    ("cmdenv", Takes::OneEach),
    ("lazyOutput", Takes::Nothing),
    ("file", Takes::Many),
    ("cacheFile", Takes::Many),
    ("cacheArchive", Takes::Many),
    ("jobconf", Takes::OneEach),
    ("dfs", Takes::One),
    ("additionalconfspec", Takes::One),
    ("mapdebug", Takes::One),
    ("reducedebug", Takes::One),
    ("background", Takes::Nothing),
    ("verbose", Takes::Nothing),
    ("debug", Takes::Nothing),
    ("help", Takes::Nothing),
    ("info", Takes::Nothing),
];

/// The options that follow the generic ones.
#[derive(Debug)]
pub struct Options<'a> {
    args: &'a [String],
    /// Each value's option and position in `args`; for a flag, its own position.
    given: Vec<(&'static str, usize)>,
}

impl<'a> Options<'a> {
    pub fn parse(args: &'a [String]) -> Result<Options<'a>, Error> {
        let mut options = Options { args, given: Vec::new() };
        // Hadoop's parser of generic options drops every `--` from what it passes on.
        let mut words = args.iter().enumerate().filter(|(_, word)| *word != "--").peekable();
        while let Some((at, word)) = words.next() {
            let (name, takes) = option(word).ok_or_else(|| unexpected(word))?;
            if takes == Takes::Nothing {
                options.given.push((name, at));
                continue;
            }
            if takes == Takes::One && options.has(name) {
                warn(format_args!("-{name} is repeated, and only the first counts"));
            }
            let values = std::iter::from_fn(|| words.next_if(|(_, word)| option(word).is_none()));
            let most = if takes == Takes::Many { usize::MAX } else { 1 };
            let before = options.given.len();
            options.given.extend(values.take(most).map(|(position, _)| (name, position)));
            if options.given.len() == before {
                return Err(Error::Usage(format!("-{name} needs a value")));
            }
        }
        if let Some(word) = options.all("input").find(|word| GenericOptions::is_option(word)) {
            warn(format_args!("{word} is taken for an input path: generic options come first"));
        }
        Ok(options)
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    pub fn first(&self, name: &str) -> Option<&'a str> {
        self.all(name).next()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.positions(name).map(|position| unquote(&self.args[position]))
    }

    /// Where among the arguments the value of [`first`](Self::first) stands.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions(name).next()
    }

    fn positions(&self, name: &str) -> impl Iterator<Item = usize> {
        debug_assert!(OPTIONS.iter().any(|(known, _)| *known == name));
        self.given.iter().filter(move |(given, _)| *given == name).map(|(_, position)| *position)
    }
}

fn option(word: &str) -> Option<(&'static str, Takes)> {
    let name = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    OPTIONS.into_iter().find(|(known, _)| *known == name)
}

fn unexpected(word: &str) -> Error {
    let bare = word.trim_start_matches('-');
    let similar = OPTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(bare));
    // What follows a `=` may be a password.
    let name = word.split('=').next().unwrap_or(word);
    Error::Usage(if GenericOptions::is_option(word) {
        format!("{name} is a generic option, and must come before all Streaming options")
    } else if let Some((known, _)) = similar {
        format!("unknown option {word}; did you mean -{known}?")
    } else if word.starts_with('-') {
        format!("unknown option {name}")
    } else if word.starts_with(['\u{2013}', '\u{2014}']) {
        format!("{name} starts with a typographic dash; type a plain - instead")
    } else {
        format!("unexpected argument {name:?}; a command with arguments needs quotes around it")
    })
}

pub(super) fn warn(message: std::fmt::Arguments) {
    tracing::warn!(target: "streaming.StreamJob", "{message}");
}
