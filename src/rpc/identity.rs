//! The user name that a cluster with Kerberos gives to this process.

use regex::{Captures, Regex};

use super::{Credentials, Error, Result, credentials, inherited_credentials, kerberos};
use crate::conf::Conf;
use crate::format::vint;

pub(super) const PROXY_USER_VARIABLE: &str = "HADOOP_PROXY_USER";
const RULES: &str = "hadoop.security.auth_to_local";
/// `RULE:[components:format](filter)s/pattern/replacement/g/L`, in which the last four are optional.
const RULE_SYNTAX: &str = r"^\s*(?:DEFAULT|RULE:\[(?<count>[0-9]+):(?<format>[^\]]*)\](?:\((?<filter>[^)]*)\))?(?:s/(?<pattern>[^/]*)/(?<replacement>[^/]*)/(?<all>g)?)?)/?(?<lower>L)?";

/// The short name of whom the daemons take us for. `None` with neither a token nor a ticket.
pub(crate) fn authenticated_user(conf: &Conf) -> Result<Option<String>> {
    let rules = conf.get_trimmed(RULES).unwrap_or_else(|| "DEFAULT".to_owned());
    // Tokens come without a word of the default realm, and their holder need not have Kerberos.
    let of_token = |owner: String| short_name(&owner, &rules, None);
    if let Some(owner) = token_owner(&inherited_credentials()?) {
        return of_token(owner).map(Some);
    }
    let Some(login) = kerberos::login() else {
        return token_owner(&credentials(conf)?).map(of_token).transpose();
    };
    let principal = std::env::var(PROXY_USER_VARIABLE).unwrap_or_else(|_| login.principal.clone());
    short_name(&principal, &rules, login.default_realm.as_deref()).map(Some)
}

/// A delegation token's identifier starts with a version byte and its owner.
fn token_owner(credentials: &Credentials) -> Option<String> {
    let token =
        credentials.tokens().iter().find(|token| token.kind() == "HDFS_DELEGATION_TOKEN")?;
    let fields = token.identifier().strip_prefix(&[0])?;
    let (len, start) = vint::decode(fields)?;
    String::from_utf8(fields[start..].get(..len.try_into().ok()?)?.to_vec()).ok()
}

/// Applies the first of `rules` that fits. A principal that none fits keeps its whole name.
fn short_name(principal: &str, rules: &str, default_realm: Option<&str>) -> Result<String> {
    let Some((name, realm)) = principal.rsplit_once('@') else { return Ok(principal.to_owned()) };
    let parts: Vec<&str> = [realm].into_iter().chain(name.split('/')).collect();
    let syntax = Regex::new(RULE_SYNTAX).expect("the syntax is well formed");
    let mut rest = rules;
    while !rest.is_empty() {
        let unusable = || {
            let rule = rest.split_whitespace().next().unwrap_or_default();
            Error::Setup(format!("the rule {rule} of {RULES}"))
        };
        let rule = syntax.captures(rest).ok_or_else(unusable)?;
        let found = match rule.name("count") {
            Some(_) => apply(&rule, &parts).map_err(|_| unusable())?,
            None => default_realm.is_none_or(|ours| ours == realm).then(|| parts[1].to_owned()),
        };
        if let Some(name) = found {
            return Ok(name);
        }
        rest = rest[rule[0].len()..].trim_start();
    }
    Ok(principal.to_owned())
}

/// `parts` are the realm and the components, which the rule's format calls `$0`, `$1` and `$2`.
fn apply(rule: &Captures, parts: &[&str]) -> Result<Option<String>, regex::Error> {
    if rule["count"].parse() != Ok(parts.len() - 1) {
        return Ok(None);
    }
    let reference = Regex::new(r"\$([0-9])")?;
    let part = |found: &Captures| found[1].parse().ok().and_then(|n: usize| parts.get(n).copied());
    let mut name = reference
        .replace_all(&rule["format"], |found: &Captures| part(found).unwrap_or_default())
        .into_owned();
    if let Some(filter) = rule.name("filter")
        && !Regex::new(&format!("^(?:{})$", literal_quotes(filter.as_str())))?.is_match(&name)
    {
        return Ok(None);
    }
    if let Some(pattern) = rule.name("pattern") {
        // To Java `$1_x` is group 1 and `_x`.
        let replacement = reference.replace_all(&rule["replacement"], "$${$1}");
        let limit = usize::from(rule.name("all").is_none());
        let pattern = Regex::new(&literal_quotes(pattern.as_str()))?;
        name = pattern.replacen(&name, limit, &*replacement).into_owned();
    }
    Ok(Some(if rule.name("lower").is_some() { name.to_lowercase() } else { name }))
}

/// Spells out Java's `\Q...\E`, in which cluster managers put the realm.
fn literal_quotes(pattern: &str) -> String {
    let mut pieces = pattern.split(r"\Q");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (quoted, rest) = piece.split_once(r"\E").unwrap_or((piece, ""));
        done + &regex::escape(quoted) + rest
    })
}

/// A daemon's principal as it is configured, with `_HOST` standing for the host of `address`.
pub(crate) fn server_principal(configured: &str, address: &str) -> String {
    let Some((service, realm)) = configured.split_once("/_HOST@") else {
        return configured.to_owned();
    };
    let (host, _) = super::split_port(address);
    let name = host.parse().ok().and_then(|ip| dns_lookup::lookup_addr(&ip).ok());
    format!("{service}/{}@{realm}", name.as_deref().unwrap_or(host).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_fits_names_the_user() {
        let rules = "RULE:[2:$1@$0]([nd]n@HOME)s/.*/hdfs/
            DEFAULT
            RULE:[1:$1@$0](.*@\\QAD.CORP\\E$)s/@\\QAD.CORP\\E$///L
            RULE:[2:$2-$1]s/(.*)-(.*)/$2_$1/";
        for (principal, user) in [
            ("nn/host@HOME", "hdfs"),
            ("ann/batch@HOME", "ann"),
            ("Bob@AD.CORP", "bob"),
            ("Bob@ADxCORP", "Bob@ADxCORP"),
            ("etl/night@AWAY", "etl_night"),
            ("proxied", "proxied"),
        ] {
            assert_eq!(short_name(principal, rules, Some("HOME")).unwrap(), user);
        }
        let error = short_name("a@B", "RULE:[1:$1](a++b{)", None).unwrap_err();
        assert!(error.to_string().contains("RULE:[1:$1](a++b{)"), "{error}");
    }
}
