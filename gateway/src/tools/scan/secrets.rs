//! Keeps what a server is given in confidence out of everything that a scan prints.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;

use crate::config::UpstreamConfig;
use crate::tools::clients::input_variable;

const MASK: &str = "[redacted]";

/// A shorter value would match ordinary words, and is masked only if its name calls it a secret.
const MIN_BYTES: usize = 8;
const MIN_NAMED_BYTES: usize = 4;

/// A segment of a URL's path that is this long may be a key.
const MIN_SEGMENT_BYTES: usize = 16;

const SECRET_NAMES: &[&str] =
    &["key", "token", "secret", "pass", "auth", "credential", "header", "cookie", "dsn"];

#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// `file` is the text of the file that names the server, if one does.
    pub fn of(upstream: &UpstreamConfig, file: &str) -> Self {
        let mut secrets = Self::default();
        for reference in file.split("${").skip(1) {
            let name = match reference.strip_prefix("input:") {
                Some(id) => id.split('}').next().map(input_variable),
                None => {
                    reference.trim_start_matches("env:").split(['}', ':']).next().map(Into::into)
                }
            };
            if let Some(name) = name
                && let Ok(value) = std::env::var(&name)
            {
                secrets.add(&name, &value);
            }
        }
        match upstream {
            UpstreamConfig::Stdio(stdio) => {
                for (name, value) in std::env::vars_os() {
                    secrets.add_if_secret(&name.to_string_lossy(), &value.to_string_lossy());
                }
                stdio.env.iter().for_each(|(name, value)| secrets.add(name, value));
                for (before, word) in stdio.command.iter().zip(&stdio.command[1..]) {
                    let is_value =
                        before.starts_with('-') && !before.contains('=') && !word.starts_with('-');
                    secrets.add_if_secret(if is_value { before } else { "" }, word);
                    let value = word.split_once('=').map_or(&**word, |(_, value)| value);
                    if looks_generated(value) {
                        secrets.add("", value);
                    }
                    if let Some((name, value)) = word.split_once('=') {
                        secrets.add_if_secret(name, value);
                    }
                }
            }
            UpstreamConfig::Http(http) => {
                secrets.add_url(&http.url.to_string());
                for (name, value) in &http.headers {
                    secrets.add(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
                }
            }
        }
        secrets.0.retain(|value| value.parse::<bool>().is_err());
        secrets.0.sort_by_key(|secret| Reverse(secret.len()));
        secrets
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    fn add(&mut self, name: &str, value: &str) {
        let least = if is_secret_name(name) { MIN_NAMED_BYTES } else { MIN_BYTES };
        // A server may repeat it without its scheme, or a line at a time.
        let parts = value.lines().chain(value.rsplit([' ', ':']).next()).chain([value]);
        self.0.extend(parts.filter(|part| part.len() >= least).map(str::to_owned));
        self.add_url(value);
    }

    fn add_if_secret(&mut self, name: &str, value: &str) {
        if is_secret_name(name) { self.add(name, value) } else { self.add_url(value) }
    }

    fn add_url(&mut self, text: &str) {
        let Some(url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return };
        let query = url.query().unwrap_or_default().split('&');
        let query = query.map(|pair| pair.split_once('=').unwrap_or(("", pair)));
        let path = url.path().split('/').filter(|segment| segment.len() >= MIN_SEGMENT_BYTES);
        let user = url.password().map_or(("", url.username()), |password| ("password", password));
        for (name, value) in query.chain(path.map(|segment| ("", segment))).chain([user]) {
            let least = if is_secret_name(name) { MIN_NAMED_BYTES } else { MIN_BYTES };
            if value.len() >= least {
                self.0.extend([value.into(), percent_decode_str(value).decode_utf8_lossy().into()]);
            }
        }
    }
}

/// A key has a long run of letters and digits. A path or a package's name has `/`, `.` or `@`.
fn looks_generated(word: &str) -> bool {
    let is_mixed = |run: &str| {
        run.len() >= MIN_SEGMENT_BYTES
            && run.contains(|it: char| it.is_ascii_digit())
            && run.contains(|it: char| it.is_ascii_alphabetic())
    };
    word.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'))
        && word.split(['-', '_']).any(is_mixed)
}

fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    name == "-H" || SECRET_NAMES.iter().any(|word| lower.contains(word))
}
