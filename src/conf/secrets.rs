//! Keeps passwords and keys out of what is shown to people.

/// What is shown in place of a secret.
pub const HIDDEN: &str = "<hidden>";

/// Whether the name of a setting or of an environment variable suggests a password or a key.
pub fn is_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 5] = ["secret", "password", "passwd", "passphrase", "credential"];
    const WORDS: [&str; 7] = ["pass", "pwd", "pw", "token", "auth", "sas", "apikey"];
    const KEY_KINDS: [&str; 6] = ["access", "account", "api", "encryption", "license", "private"];
    let name = name.to_ascii_lowercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    ANYWHERE.iter().any(|part| name.contains(part))
        || words.iter().any(|word| WORDS.contains(word) || word.ends_with("token"))
        || words.windows(2).any(|pair| KEY_KINDS.contains(&pair[0]) && pair[1] == "key")
}

/// `text` without the passwords of its URLs, and cut after the first `NAME=` that is secret.
pub fn hide_secrets(text: &str) -> String {
    let mut shown = String::new();
    for piece in text.split_inclusive('=') {
        shown.push_str(piece);
        let name = piece.strip_suffix('=').and_then(|rest| rest.rsplit([' ', ',', '&']).next());
        if name.is_some_and(|name| is_secret(name.strip_prefix("-D").unwrap_or(name))) {
            shown.push_str(HIDDEN);
            break;
        }
    }
    let mut pieces = shown.split("://");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, url| text + "://" + &without_password(url))
}

/// Takes what follows a URL's scheme. A password may hold slashes, but is never a port's digits.
fn without_password(url: &str) -> String {
    let hide = || {
        let (user, rest) = url.split_once(':').filter(|(user, _)| !user.contains(['/', ' ']))?;
        let (password, host) = rest.rsplit_once('@')?;
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!is_port).then(|| format!("{user}:{HIDDEN}@{host}"))
    };
    hide().unwrap_or_else(|| url.to_owned())
}

impl super::Conf {
    /// Every setting as it was written, without the values that are or that hold secrets.
    pub fn iter_public(&self) -> impl Iterator<Item = (&str, String)> {
        let redacted = self.get_list("mapreduce.job.redacted-properties");
        self.iter_raw().map(move |(key, value)| {
            let hidden = is_secret(key) || redacted.iter().any(|name| name == key);
            (key, if hidden { HIDDEN.to_owned() } else { hide_encoded_secrets(value) })
        })
    }
}

/// Streaming stores its commands URL-encoded. One that holds a secret is shown decoded.
fn hide_encoded_secrets(value: &str) -> String {
    let spaced = value.replace('+', " ");
    let decoded = percent_encoding::percent_decode_str(&spaced).decode_utf8_lossy();
    let shown = hide_secrets(&decoded);
    if shown == decoded { hide_secrets(value) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_still_runs() {
        for (text, shown) in [
            ("-Dpass=x", "-Dpass=<hidden>"),
            ("MYSQL_PWD=x=y", "MYSQL_PWD=<hidden>"),
            ("mapreduce.map.env=A=1,API_KEY=x", "mapreduce.map.env=A=1,API_KEY=<hidden>"),
            ("URL=postgres://u:a/b@c@h/db", "URL=postgres://u:<hidden>@h/db"),
        ] {
            assert_eq!(hide_secrets(text), shown);
        }
        assert_eq!(hide_encoded_secrets("m.py+--token%3Dx"), "m.py --token=<hidden>");
        assert_eq!(hide_encoded_secrets("m.py+--n%3D3"), "m.py+--n%3D3");
        for text in
            ["tokenize.py --n=3", "map.output.key.class=x", "hdfs://nn:8020/a@b", "BYPASS=1"]
        {
            assert_eq!(hide_secrets(text), text);
        }
    }
}
