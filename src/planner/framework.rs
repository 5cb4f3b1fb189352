//! Whether a job runs in this process or on YARN.

use super::Error;
use crate::conf::Conf;

const FRAMEWORK: &str = "mapreduce.framework.name";
const RUNTIME: &str = "stampede.runtime";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Local,
    Yarn,
}

impl Framework {
    /// What `mapreduce.framework.name` says. The value `stampede` defers to `stampede.runtime`,
    /// then to the site files, and means YARN if they say `stampede` too.
    pub fn of(conf: &Conf) -> Result<Framework, Error> {
        let choices = [
            (FRAMEWORK, conf.get_trimmed(FRAMEWORK).or(Some("local".to_owned()))),
            (RUNTIME, conf.get_trimmed(RUNTIME)),
            (FRAMEWORK, conf.site().and_then(|site| site.get_trimmed(FRAMEWORK))),
        ];
        for (key, name) in choices {
            match name.as_deref() {
                Some("local") => return Ok(Framework::Local),
                Some("yarn") => return Ok(Framework::Yarn),
                Some("stampede") | None => {}
                Some(other) if key == RUNTIME => {
                    return Err(Error::Invalid(format!("{key} is {other}, not local or yarn")));
                }
                Some(other) => return Err(Error::lacking(format_args!("{key}={other}"))),
            }
        }
        Ok(Framework::Yarn)
    }

    pub fn name(self) -> &'static str {
        match self {
            Framework::Local => "local",
            Framework::Yarn => "yarn",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_stampede_defers_to_the_runtime_and_then_to_the_site() {
        let mut conf = Conf::load(None).unwrap();
        conf.set(FRAMEWORK, "stampede");
        assert_eq!(Framework::of(&conf), Ok(Framework::Local));
        conf.set(RUNTIME, "yarn");
        assert_eq!(Framework::of(&conf), Ok(Framework::Yarn));
        conf.set(FRAMEWORK, "yarn-tez");
        assert!(matches!(Framework::of(&conf), Err(Error::Unsupported(_))));
        assert_eq!(Framework::of(&Conf::from_iter([(FRAMEWORK, "stampede")])), Ok(Framework::Yarn));
    }
}
