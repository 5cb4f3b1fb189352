//! What a Java driver says of the job that it is submitting. Description.java writes it.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::conf::{Conf, Origin};
use crate::fs::Path;
use crate::job::{Failure, JobId};
use crate::operator::java::wire::Fields;
use crate::planner::Error;

pub struct Description {
    /// The settings as tasks see them.
    pub conf: Conf,
    /// What it takes a JVM to find out.
    facts: BTreeMap<String, String>,
}

impl Description {
    /// `site` is the configuration that this process has found, which need not be the driver's.
    pub fn read(message: &[u8], site: &Conf) -> Result<Description, Failure> {
        let mut fields = Fields(message);
        let (facts, chosen, defaults) = (fields.map()?, fields.map()?, fields.map()?);
        let mut conf = site.clone();
        for (key, value) in &defaults {
            if conf.origin(key) == Some(Origin::Site) {
                conf.set(key, value);
            }
        }
        for (key, value) in &chosen {
            if conf.origin(key) == Some(Origin::Default) || conf.get(key).as_deref() != Some(value)
            {
                conf.set(key, value);
            }
        }
        Ok(Description { conf: conf.as_submitted(), facts })
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.get(name).map(String::as_str)
    }

    pub(super) fn required<T: FromStr>(&self, name: &str) -> Result<T, Error> {
        self.fact(name).and_then(|text| text.parse().ok()).ok_or_else(|| untold(name))
    }

    /// The facts whose names start with `prefix`.
    pub(super) fn family(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        let facts = self.facts.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        facts.filter(move |(name, _)| name.starts_with(prefix))
    }

    pub fn job(&self) -> Result<JobId, Error> {
        self.fact("job").and_then(JobId::parse).ok_or_else(|| untold("job"))
    }

    pub fn staging(&self) -> Result<Path, Error> {
        self.fact("staging").and_then(Path::parse).ok_or_else(|| untold("staging"))
    }
}

fn untold(fact: &str) -> Error {
    Error::Unsupported(format!("the driver has not told stampede its {fact}"))
}
