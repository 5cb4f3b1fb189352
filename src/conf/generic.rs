//! Hadoop's generic options (`-D`, `-conf`, `-fs`, `-files`, ...), which come before a tool's own.

use std::path::Path;

use super::{Conf, Error};

const OPTIONS: [&str; 8] =
    ["D", "conf", "fs", "jt", "files", "archives", "libjars", "tokenCacheFile"];

/// Options whose first value is stored as it is. The planner checks the files that they name.
const STORED: [(&str, &str); 4] = [
    ("files", "tmpfiles"),
    ("archives", "tmparchives"),
    ("libjars", "tmpjars"),
    ("tokenCacheFile", "mapreduce.job.credentials.binary"),
];

/// The generic options at the start of a command line.
#[derive(Debug, Default)]
pub struct GenericOptions<'a> {
    values: Vec<(&'static str, &'a str)>,
    /// The tool's own arguments: all from the first word that is no generic option.
    pub rest: &'a [String],
}

impl<'a> GenericOptions<'a> {
    pub fn parse(mut args: &'a [String]) -> Result<GenericOptions<'a>, Error> {
        let mut values = Vec::new();
        while let Some((word, after)) = args.split_first() {
            if word == "--" {
                args = after;
                break;
            }
            let Some((name, attached)) = split_option(word) else { break };
            args = after;
            let value = match attached {
                Some(value) => value,
                None => args.split_off_first().ok_or(Error::MissingValue(name))?,
            };
            if attached.is_none() && split_option(value).is_some() {
                return Err(Error::MissingValue(name));
            }
            values.push((name, unquote(value)));
        }
        Ok(GenericOptions { values, rest: args })
    }

    /// Whether `word` is a generic option, for telling users that it came too late.
    pub fn is_option(word: &str) -> bool {
        split_option(word).is_some()
    }

    pub fn apply(&self, conf: &mut Conf) -> Result<(), Error> {
        if let Some(uri) = self.first("fs") {
            conf.set("fs.defaultFS", uri);
        }
        if let Some(address) = self.first("jt") {
            if address.eq_ignore_ascii_case("local") {
                conf.set("mapreduce.framework.name", address);
            }
            conf.set("yarn.resourcemanager.address", address);
        }
        for path in self.all("conf") {
            conf.add_resource(Path::new(path.strip_prefix("file:").unwrap_or(path)))?;
        }
        for definition in self.all("D") {
            match definition.split_once('=') {
                Some((key, value)) => conf.set(key, value),
                None => tracing::warn!(target: LOGGER, "-D {definition} has no = and is ignored"),
            }
        }
        conf.set("mapreduce.client.genericoptionsparser.used", true);
        for (option, key) in STORED {
            if let Some(value) = self.first(option) {
                conf.set(key, value);
            }
        }
        Ok(())
    }

    fn all(&self, option: &str) -> impl Iterator<Item = &'a str> {
        self.values.iter().filter(move |(name, _)| *name == option).map(|(_, value)| *value)
    }

    fn first(&self, option: &str) -> Option<&'a str> {
        if self.all(option).count() > 1 {
            tracing::warn!(target: LOGGER, "-{option} is repeated, and only the first counts");
        }
        self.all(option).next()
    }
}

const LOGGER: &str = "util.GenericOptionsParser";

/// The option that `word` names, with its value if it is written `-name=value` or `-Dkey=value`.
fn split_option(word: &str) -> Option<(&'static str, Option<&str>)> {
    let text = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    let (name, value) = text.split_once('=').map_or((text, None), |(name, v)| (name, Some(v)));
    match OPTIONS.iter().find(|option| **option == name) {
        Some(option) => Some((option, value)),
        None => word.strip_prefix("-D").map(|definition| ("D", Some(definition))),
    }
}

/// Hadoop's option parser drops double quotes that wrap a whole value and hold no others.
pub fn unquote(value: &str) -> &str {
    let inner = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).unwrap_or(value)
}
