//! Hadoop configuration: XML resources, `${var}`, `final`, includes and deprecated keys.

mod defaults;
mod deprecated;
mod expand;
mod generic;
mod secrets;
mod site;
#[cfg(test)]
mod tests;
mod xml;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use deprecated::{current_name, deprecated_names};
pub use generic::{GenericOptions, unquote};
pub use secrets::{HIDDEN, hide_secrets, is_secret};
pub use site::{find_site_dir, hadoop_commands, user_name};

/// A setting or a configuration file that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{key} is {value:?}, which is not {expected}")]
    Value { key: String, value: String, expected: &'static str },
    #[error("{key} cannot be expanded: its ${{...}} references are circular or more than 19")]
    Expansion { key: String },
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("-{0} needs a value")]
    MissingValue(&'static str),
}

/// Where a setting's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// Hadoop's own default.
    Default,
    /// A `*-site.xml` file, which speaks for every job on the cluster.
    Site,
    /// A file given to the job with `-conf`.
    Resource,
    /// An option of the job, or [`Conf::set`]. No file that is read later replaces it.
    Job,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Setting {
    value: String,
    origin: Origin,
}

type Settings = BTreeMap<String, Setting>;

/// Settings by name, as Hadoop's `Configuration` holds them. Clones share their storage.
///
/// A deprecated key and its successor are one setting. Reads expand `${key}` and `${env.NAME}`.
/// [`Conf::default`] is empty, so every typed read names its own default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conf {
    settings: Arc<Settings>,
    /// Keys that no later file may change.
    #[serde(skip)]
    finals: Arc<BTreeSet<String>>,
    /// The defaults and site files alone, with their own final keys: what a task starts from.
    #[serde(skip)]
    site: Option<Arc<Conf>>,
    /// Java's system properties (`user.name`, ...), which win over settings in a `${...}`.
    system: Arc<BTreeMap<String, String>>,
    site_dir: Option<PathBuf>,
}

impl Conf {
    /// Hadoop's defaults, overlaid with the site files in `site_dir` (see [`find_site_dir`]).
    pub fn load(site_dir: Option<&Path>) -> Result<Conf, Error> {
        let mut conf = Conf {
            system: Arc::new(site::system_properties(site_dir)),
            site_dir: site_dir.map(Path::to_owned),
            ..Conf::default()
        };
        for (defaults, file) in defaults::LAYERS {
            for (key, value) in defaults {
                conf.load_value(key, value, Origin::Default);
            }
            if let Some(path) = site_dir.map(|dir| dir.join(file)).filter(|path| path.exists()) {
                conf.load_file(&path, Origin::Site)?;
            }
        }
        conf.site = Some(Arc::new(conf.clone()));
        Ok(conf)
    }

    /// Reads one more XML file, as `-conf` does.
    pub fn add_resource(&mut self, path: &Path) -> Result<(), Error> {
        self.load_file(path, Origin::Resource)
    }

    fn load_file(&mut self, path: &Path, origin: Origin) -> Result<(), Error> {
        for property in xml::read(path, self.site_dir())? {
            let key = current_name(&property.name);
            if let Some(value) = &property.value {
                self.load_value(key, value, origin);
            }
            if property.is_final {
                Arc::make_mut(&mut self.finals).insert(key.to_owned());
            }
        }
        Ok(())
    }

    fn load_value(&mut self, key: &str, value: &str, origin: Origin) {
        if !self.finals.contains(key) && self.origin(key) != Some(Origin::Job) {
            let setting = Setting { value: value.to_owned(), origin };
            Arc::make_mut(&mut self.settings).insert(key.to_owned(), setting);
        }
    }

    /// The settings as tasks see them. Hadoop's tasks read `job.xml` on top of the site files, so
    /// an empty value gives way to the default, and the site's `final` values win after all.
    pub fn as_submitted(&self) -> Conf {
        let site = self.site.as_deref().cloned().unwrap_or_default();
        let mut settings = Arc::unwrap_or_clone(site.settings);
        for (key, setting) in self.settings.iter() {
            if site.finals.contains(key) {
                if settings.get(key).is_none_or(|fixed| fixed.value != setting.value) {
                    tracing::warn!(
                        target: "conf.Configuration",
                        "{key} is final in the site's configuration; tasks ignore the job's value"
                    );
                }
            } else if !setting.value.is_empty() {
                settings.insert(key.clone(), setting.clone());
            }
        }
        Conf { settings: Arc::new(settings), ..self.clone() }
    }

    /// The settings as a `job.xml`, unexpanded.
    pub fn to_xml(&self) -> String {
        xml::write(self.iter_raw())
    }

    /// The directory that the site files were read from.
    pub fn site_dir(&self) -> Option<&Path> {
        self.site_dir.as_deref()
    }

    /// The defaults and the site files alone, if these settings came from [`Conf::load`].
    pub fn site(&self) -> Option<&Conf> {
        self.site.as_deref()
    }

    /// Sets `key` for the job. A `final` value is overridden only until [`Conf::as_submitted`].
    pub fn set(&mut self, key: &str, value: impl ToString) {
        let setting = Setting { value: value.to_string(), origin: Origin::Job };
        Arc::make_mut(&mut self.settings).insert(current_name(key.trim()).to_owned(), setting);
    }

    /// Sets `key` unless it has a value.
    pub fn set_if_unset(&mut self, key: &str, value: impl ToString) {
        if self.setting(key).is_none() {
            self.set(key, value);
        }
    }

    pub fn unset(&mut self, key: &str) {
        Arc::make_mut(&mut self.settings).remove(current_name(key));
    }

    fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.get(current_name(key))
    }

    pub fn origin(&self, key: &str) -> Option<Origin> {
        self.setting(key).map(|setting| setting.origin)
    }

    /// The value as it was written, with no expansion.
    pub fn get_raw(&self, key: &str) -> Option<&str> {
        self.setting(key).map(|setting| setting.value.as_str())
    }

    /// The expanded value, untrimmed. One that [`Conf::check_expansions`] rejects is returned raw.
    pub fn get(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get_raw(key).map(|raw| self.expand_or_keep(raw))
    }

    pub fn get_or<'a>(&'a self, key: &str, default: &'a str) -> Cow<'a, str> {
        self.get(key).unwrap_or_else(|| self.expand_or_keep(default))
    }

    /// The expanded value without surrounding white space; `None` if nothing is left.
    pub fn get_trimmed(&self, key: &str) -> Option<String> {
        Some(trim(&self.get(key)?).to_owned()).filter(|value| !value.is_empty())
    }

    /// The trimmed, non-empty items of a list separated by commas or line feeds.
    pub fn get_list(&self, key: &str) -> Vec<String> {
        let value = self.get(key).unwrap_or_default();
        let items = value.split([',', '\n']).map(trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// As in Hadoop, anything but `true` or `false`, in any case, means the default.
    pub fn get_bool(&self, key: &str, default: bool) -> bool {
        let value = self.get_trimmed(key).and_then(|value| value.to_lowercase().parse().ok());
        value.unwrap_or(default)
    }

    /// A decimal or `0x` integer of any type.
    pub fn get_int<T: TryFrom<i64>>(&self, key: &str, default: T) -> Result<T, Error> {
        self.parse(key, default, "a whole number in this setting's range", |text| {
            parse_integer(text)?.try_into().ok()
        })
    }

    pub fn get_float(&self, key: &str, default: f64) -> Result<f64, Error> {
        self.parse(key, default, "a number", |text| {
            text.parse().or_else(|_| text.trim_end_matches(['f', 'F', 'd', 'D']).parse()).ok()
        })
    }

    /// A number of bytes, with an optional binary suffix such as `128m`.
    pub fn get_bytes(&self, key: &str, default: u64) -> Result<u64, Error> {
        self.parse(key, default, "a size such as 134217728 or 128m", |text| {
            let text = text.to_ascii_lowercase();
            let Some(power) = "kmgtpe".find(text.chars().last()?) else { return text.parse().ok() };
            text[..text.len() - 1].parse::<u64>().ok()?.checked_mul(1 << (10 * (power + 1)))
        })
    }

    fn parse<T>(
        &self,
        key: &str,
        default: T,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Error> {
        let Some(value) = self.get_trimmed(key) else { return Ok(default) };
        parse(&value).ok_or_else(|| Error::Value { key: key.to_owned(), value, expected })
    }

    /// Every setting with its expanded value, in key order, under its current name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.iter_raw().map(|(key, raw)| (key, self.expand_or_keep(raw)))
    }

    /// Every setting as it was written, in key order.
    pub fn iter_raw(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|(key, setting)| (key.as_str(), setting.value.as_str()))
    }

    /// Fails on the first setting whose references never come to an end.
    pub fn check_expansions(&self) -> Result<(), Error> {
        match self.iter_raw().find(|(_, raw)| self.expand(raw).is_none()) {
            Some((key, _)) => Err(Error::Expansion { key: key.to_owned() }),
            None => Ok(()),
        }
    }

    fn expand_or_keep<'a>(&self, raw: &'a str) -> Cow<'a, str> {
        self.expand(raw).unwrap_or(Cow::Borrowed(raw))
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Conf {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(settings: I) -> Conf {
        let mut conf = Conf::default();
        for (key, value) in settings {
            conf.set(key.as_ref(), value);
        }
        conf
    }
}

/// Java's `String.trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn parse_integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex, 16).ok()?.checked_mul(sign),
        None => text.parse().ok(),
    }
}
