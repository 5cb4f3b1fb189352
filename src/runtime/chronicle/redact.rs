//! Takes a job's secrets out of what its tasks print, before that is shown to others.

use crate::conf::{Conf, HIDDEN, hide_secrets, is_secret};
use crate::job::Failure;

/// Shorter values, such as `true`, would match text that has nothing to do with them.
const SHORTEST_SECRET: usize = 6;

pub(super) struct Redactor {
    /// Longest first, since one may be part of another.
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(conf: &Conf) -> Redactor {
        let listed = conf.get_list("mapreduce.job.redacted-properties");
        let mut secrets = Vec::new();
        for (key, value) in conf.iter() {
            if is_secret(key) || listed.iter().any(|name| name == key) {
                secrets.push(value.trim().to_owned());
            }
            // Lists of environment variables.
            let pairs = value.split([' ', ',']).filter_map(|word| word.split_once('='));
            secrets.extend(pairs.filter(|pair| is_secret(pair.0)).map(|pair| pair.1.to_owned()));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Redactor { secrets }
    }

    pub fn text(&self, text: &str) -> String {
        let hide = |text: String, secret: &String| text.replace(secret.as_str(), HIDDEN);
        let text = self.secrets.iter().fold(text.to_owned(), hide);
        // `hide_secrets` cuts off what follows a secret, since it cannot tell where that ends.
        let done = format!("={HIDDEN}");
        let line = |line: &str| line.split(&done).map(hide_secrets).collect::<Vec<_>>().join(&done);
        text.lines().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn failure(&self, failure: &Failure) -> Failure {
        Failure::new(failure.kind, self.text(&failure.message))
            .with_details(failure.details.iter().map(|line| self.text(line)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_secret_settings_and_variables_are_hidden_wherever_they_turn_up() {
        let redactor = Redactor::new(&Conf::from_iter([
            ("db.password", "hunter22"),
            ("my.pin", "31415926"),
            ("mapreduce.job.redacted-properties", "my.pin"),
            ("stream.addenvironment", "MODE=careful API_KEY=hunter22-and-more"),
            ("dfs.block.access.token.enable", "true"),
        ]));
        assert_eq!(
            redactor.text(
                "hunter22-and-more, hunter22, 31415926: careful, true\nPW=x y\nPW=hunter22 end"
            ),
            "<hidden>, <hidden>, <hidden>: careful, true\nPW=<hidden>\nPW=<hidden> end"
        );
    }
}
