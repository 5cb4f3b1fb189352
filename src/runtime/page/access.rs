//! Who may see a job's page: only callers that come through YARN's proxy, which says who they
//! are, and of those only the ones that the job's lists admit.

use std::net::{IpAddr, ToSocketAddrs};
use std::process::Command;

use super::links::web_scheme;
use crate::conf::Conf;
use crate::rpc::{split_port, with_default_port};

/// The web proxy, which is part of each ResourceManager unless the cluster runs one of its own.
pub struct Proxies {
    scheme: &'static str,
    /// `host:port`.
    addresses: Vec<String>,
}

impl Proxies {
    pub fn of(conf: &Conf) -> Proxies {
        let scheme = web_scheme(conf);
        let (key, port) = if scheme == "https" {
            ("webapp.https.address", 8090)
        } else {
            ("webapp.address", 8088)
        };
        let manager = |suffix: &str| {
            let setting = |name| conf.get_trimmed(&format!("yarn.resourcemanager.{name}{suffix}"));
            setting(key).or_else(|| setting("hostname")).map(|host| with_default_port(&host, port))
        };
        let mut addresses = Vec::from_iter(conf.get_trimmed("yarn.web-proxy.address"));
        if addresses.is_empty() && conf.get_bool("yarn.resourcemanager.ha.enabled", false) {
            let ids = conf.get_list("yarn.resourcemanager.ha.rm-ids");
            addresses.extend(ids.iter().filter_map(|id| manager(&format!(".{id}"))));
        }
        if addresses.is_empty() {
            addresses.extend(manager(""));
        }
        Proxies { scheme, addresses }
    }

    /// The addresses from which the proxies call. This asks the name service.
    pub fn resolve(&self) -> Vec<IpAddr> {
        let lookup = |host: &str| {
            let found = (host.trim_matches(['[', ']']), 0).to_socket_addrs().into_iter().flatten();
            found.map(|address| address.ip().to_canonical()).collect::<Vec<_>>()
        };
        let hosts = self.addresses.iter().map(|address| split_port(address).0);
        let mut found: Vec<IpAddr> = hosts.flat_map(lookup).collect();
        // Such a proxy shares our machine, and calls from the address of its name.
        if found.iter().any(|address| address.is_loopback() || address.is_unspecified()) {
            found.extend(lookup(&rustix::system::uname().nodename().to_string_lossy()));
        }
        found
    }

    /// Where a caller that came directly is sent. With `redirect` in the path, a proxy that finds
    /// itself turned away shows an error and does not loop.
    pub fn entrance(&self, application: &str) -> Option<String> {
        let address = self.addresses.first()?;
        Some(format!("{}://{address}/proxy/redirect/{application}/", self.scheme))
    }
}

/// The user that the proxy names in a `Cookie` header.
pub fn proxy_user(cookies: &str) -> Option<String> {
    let encoded =
        cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix("proxy-user="))?;
    let spaced = encoded.replace('+', " ");
    Some(percent_encoding::percent_decode_str(&spaced).decode_utf8().ok()?.into_owned())
}

/// The page shows what MapReduce guards, and logs, which YARN guards. So a user must pass the
/// checks of both, where they are turned on.
pub fn may_view(conf: &Conf, owner: &str, user: Option<&str>) -> bool {
    let checks = [
        ("mapreduce.cluster.acls.enabled", "mapreduce.cluster.administrators", " "),
        ("yarn.acl.enable", "yarn.admin.acl", "*"),
    ];
    checks.into_iter().filter(|check| conf.get_bool(check.0, false)).all(|(_, admins, default)| {
        let lists = [conf.get_or("mapreduce.job.acl-view-job", " "), conf.get_or(admins, default)];
        user == Some(owner) || lists.iter().any(|list| admits(list, user))
    })
}

/// A list is `users groups`, each separated by commas, or `*`.
fn admits(list: &str, user: Option<&str>) -> bool {
    let (users, groups) = list.split_once(' ').unwrap_or((list, ""));
    let names = |list: &str, name: &str| list.split(',').any(|listed| listed.trim() == name);
    let is_listed = |user: &str| {
        names(users, user)
            || !groups.trim().is_empty() && groups_of(user).iter().any(|group| names(groups, group))
    };
    [users, groups].iter().any(|part| part.trim() == "*")
        || user.filter(|user| !user.is_empty()).is_some_and(is_listed)
}

/// As this machine knows them, which is also Hadoop's default.
fn groups_of(user: &str) -> Vec<String> {
    // `id` would take a number for the account of that id.
    if user.bytes().all(|byte| byte.is_ascii_digit() || byte == b'+') {
        return Vec::new();
    }
    let output = Command::new("id").args(["-Gnz", "--", user]).output();
    let names = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_of_its_own_comes_before_the_resource_managers() {
        let mut conf = Conf::from_iter([
            ("yarn.resourcemanager.hostname", "single"),
            ("yarn.resourcemanager.ha.rm-ids", "a,b"),
            ("yarn.resourcemanager.hostname.a", "one"),
            ("yarn.resourcemanager.webapp.address.b", "two:99"),
        ]);
        assert_eq!(Proxies::of(&conf).addresses, ["single:8088"]);
        conf.set("yarn.resourcemanager.ha.enabled", true);
        assert_eq!(Proxies::of(&conf).addresses, ["one:8088", "two:99"]);
        conf.set("yarn.http.policy", "HTTPS_ONLY");
        assert_eq!(Proxies::of(&conf).addresses, ["one:8090"]);
        conf.set("yarn.web-proxy.address", "gate:9046");
        assert_eq!(
            Proxies::of(&conf).entrance("app").unwrap(),
            "https://gate:9046/proxy/redirect/app/"
        );
    }

    #[test]
    fn each_check_that_is_on_must_be_passed() {
        let mut conf = Conf::from_iter([("mapreduce.job.acl-view-job", "bob,cy root")]);
        let viewers = |conf: &Conf| {
            let users = [None, Some("ann"), Some("bob"), Some("eve"), Some("root"), Some("0")];
            users.map(|user| u8::from(may_view(conf, "ann", user)))
        };
        assert_eq!(viewers(&conf), [1, 1, 1, 1, 1, 1]);
        conf.set("yarn.acl.enable", true);
        assert_eq!(viewers(&conf), [1, 1, 1, 1, 1, 1]);
        conf.set("mapreduce.cluster.acls.enabled", true);
        assert_eq!(viewers(&conf), [0, 1, 1, 0, 1, 0]);
        conf.set("mapreduce.cluster.administrators", "eve");
        conf.unset("mapreduce.job.acl-view-job");
        assert_eq!(viewers(&conf), [0, 1, 0, 1, 0, 0]);
        conf.set("yarn.admin.acl", "yarn");
        assert_eq!(viewers(&conf), [0, 1, 0, 0, 0, 0]);
        assert_eq!(proxy_user("a=b; proxy-user=ann%40X+y").as_deref(), Some("ann@X y"));
    }
}
