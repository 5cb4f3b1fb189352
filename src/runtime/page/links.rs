//! Where a container's logs can be read.

use std::fmt::Display;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::conf::Conf;
use crate::runtime::chronicle::{Entry, Place, Story};
use crate::runtime::history;

/// The NodeManager's page for a container's logs.
pub fn node_log_url(
    conf: &Conf,
    Place { container, node, http_port }: &Place,
    user: &str,
) -> String {
    let scheme = web_scheme(conf);
    let user = utf8_percent_encode(user, NON_ALPHANUMERIC);
    format!("{scheme}://{}:{http_port}/node/containerlogs/{container}/{user}", node.host)
}

/// That of the ResourceManager's and the NodeManagers' pages.
pub fn web_scheme(conf: &Conf) -> &'static str {
    let policy = conf.get_trimmed("yarn.http.policy");
    if policy.as_deref() == Some("HTTPS_ONLY") { "https" } else { "http" }
}

pub struct Logs<'a> {
    story: &'a Story,
    /// The JobHistory server, if the logs have left their nodes for it.
    archive: Option<String>,
}

impl Logs<'_> {
    pub fn of(story: &Story) -> Logs<'_> {
        let moved =
            story.end.is_some() && story.conf.get_bool("yarn.log-aggregation-enable", false);
        let master = story.master.as_ref().filter(|_| moved);
        let archive = master.map(|master| history::server_url(&story.conf, &master.node.host));
        Logs { story, archive }
    }

    /// `subject` is the job or the attempt whose logs these are.
    pub fn url(&self, place: &Place, subject: impl Display) -> String {
        let Some(archive) = &self.archive else {
            return node_log_url(&self.story.conf, place, &self.story.user);
        };
        let user = utf8_percent_encode(&self.story.user, NON_ALPHANUMERIC);
        format!("{archive}/logs/{}/{}/{subject}/{user}", place.node, place.container)
    }

    pub fn of_attempt(&self, entry: &Entry) -> Option<String> {
        entry.stay.place.as_ref().map(|place| self.url(place, entry.attempt))
    }
}
