//! What a cluster can demand of its clients' security that we cannot give.

use std::env;

use super::identity::{PROXY_USER_VARIABLE, authenticated_user};
use super::{credentials, is_secure};
use crate::conf::Conf;

/// Each setting with the values, in any case, that we implement.
const SETTINGS: &[(&str, &[&str])] = &[
    ("hadoop.security.authentication", &["simple", "kerberos"]),
    ("hadoop.security.sasl.mechanism", &["DIGEST-MD5"]),
    ("hadoop.security.saslproperties.resolver.class", &[PLAIN_RESOLVER]),
    ("hadoop.tokens", &[]),
    ("dfs.data.transfer.saslproperties.resolver.class", &[PLAIN_RESOLVER]),
    ("dfs.trustedchannel.resolver.class", &[]),
    ("dfs.encrypt.data.transfer.cipher.suites", &["AES/CTR/NoPadding"]),
    ("dfs.namenode.send.qop.enabled", &["false"]),
];
const PLAIN_RESOLVER: &str = "org.apache.hadoop.security.SaslPropertiesResolver";

/// The first thing, if any, that keeps us from talking to the cluster as Hadoop's client would.
pub(crate) fn unmet_demand(conf: &Conf) -> Option<String> {
    for (key, implemented) in SETTINGS {
        let value = conf.get_trimmed(key);
        if value.is_some_and(|value| !implemented.iter().any(|v| v.eq_ignore_ascii_case(&value))) {
            return Some(format!("the setting {key}"));
        }
    }
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if !is_secure(conf) {
        return is_set(PROXY_USER_VARIABLE)
            .then(|| format!("{PROXY_USER_VARIABLE} without Kerberos"));
    }
    if let Some(name) = ["HADOOP_TOKEN", "KRB5KEYTAB"].into_iter().find(|name| is_set(name)) {
        return Some(format!("the variable {name}"));
    }
    // An unreadable token file is the user's mistake, which the first connection reports.
    credentials(conf).ok()?;
    authenticated_user(conf).err().map(|rule| rule.to_string())
}
