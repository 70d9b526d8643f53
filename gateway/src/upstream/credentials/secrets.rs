//! Tells which of the values that a server is given are secrets.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use super::known::Known;
use crate::config::{HttpConfig, StdioConfig};

/// What parts a secret from a scheme, a name or its neighbours in a header.
const SEPARATORS: [char; 8] = [' ', '\t', ';', ',', '=', ':', '&', '"'];

/// How the names of credentials end, and of values that look like one but are found in data.
const CREDENTIAL_NAMES: &str = "auth authentication authorization cookie credential credentials \
    jwt key pass passphrase passwd password pat pwd secret session sessionid sig signature token";
const DATA_NAMES: &str = "account accounts commit id ids org orgs organization project projects \
    projectkey publickey ref sha spacekey team teams tenant tenants user users workspace workspaces";

/// A run of letters and digits that is this long, and has both, was not chosen by a person.
const MIN_GENERATED_BYTES: usize = 12;

/// A segment of a URL's path that is this long may be a key.
const MIN_SEGMENT_BYTES: usize = 16;

/// How long a file's `prefix` may be for the file's text to be recognised without it.
const MAX_PREFIX_BYTES: usize = 32;

/// The secrets in one value.
pub(super) type Parts = Vec<Known>;

pub(super) fn of_http(config: &HttpConfig) -> Vec<Parts> {
    let headers = config.headers.iter().map(|(name, value)| {
        let value = String::from_utf8_lossy(value.as_bytes());
        if !config.headers_from_files.contains(name) {
            return in_header(&value, is_credential(name.as_str(), &value));
        }
        let is_credential = !is_named(name.as_str(), DATA_NAMES);
        let tails = tails(&value).flat_map(|tail| known(tail, is_credential));
        in_header(&value, is_credential).into_iter().chain(tails).collect()
    });
    headers.chain([in_url(&config.url.to_string())]).collect()
}

/// Only credentials: a process's other settings are paths and names, which its errors need.
pub(super) fn of_process(config: &StdioConfig) -> Parts {
    let flags = config.command.iter().zip(&config.command[1..]).map(|(before, word)| {
        let flag = Some(&**before).filter(|it| it.starts_with('-') && !it.contains('='));
        let joined = word.split_once('=').filter(|_| word.starts_with('-'));
        joined.unwrap_or((flag.filter(|_| !word.starts_with('-')).unwrap_or_default(), word))
    });
    let variables = config.env.iter().map(|(name, value)| (&**name, &**value));
    let parts = variables.chain(flags).flat_map(|(name, value)| {
        let is_path = value.starts_with(['/', '.', '~']) && Path::new(value).exists();
        match Url::parse(value) {
            Ok(url) if url.has_host() => in_url(value),
            _ if name.is_empty() || is_path => Vec::new(),
            _ if is_named(name, CREDENTIAL_NAMES) => in_header(value, is_credential(name, value)),
            _ if value.contains('/') || name.starts_with('-') => Vec::new(),
            _ => generated(name, value),
        }
    });
    parts.filter(|known| known.is_credential).collect()
}

/// What follows a scheme such as `Bearer` or a name such as `key=`, and each word by itself.
pub(super) fn in_header(value: &str, is_credential: bool) -> Parts {
    let after_scheme = value.split_once(' ').map_or(value, |(_, rest)| rest.trim());
    let after_name = value.split_once(SEPARATORS).map(|(_, rest)| rest.trim());
    let mut parts: Parts =
        after_name.iter().chain([&after_scheme]).flat_map(|it| known(it, is_credential)).collect();
    for word in value.split_inclusive(SEPARATORS) {
        let text = word.trim_end_matches(SEPARATORS);
        let is_name = word.ends_with(['=', ' ', ':']) && !is_generated(text);
        parts.extend(known(text, is_credential && !is_name));
    }
    if parts.is_empty() {
        parts = known(value, is_credential);
    }
    let basic = value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    if let Some(pair) = basic.and_then(|(_, pair)| BASE64_STANDARD.decode(pair.trim()).ok())
        && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
    {
        parts.extend(known(password, true));
        parts.extend(known(user, password.is_empty() || is_generated(user)));
    }
    parts
}

fn in_url(text: &str) -> Parts {
    let Ok(url) = Url::parse(text) else { return Vec::new() };
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let mut parts = known(&decode(url.password().unwrap_or_default()), true);
    parts.extend(generated("", &decode(url.username())));
    let segments: Vec<_> = url.path().split('/').collect();
    for pair in segments.windows(2).filter(|pair| pair[1].len() >= MIN_SEGMENT_BYTES) {
        parts.extend(generated(pair[0], &decode(pair[1])));
    }
    for pair in url.query().unwrap_or_default().split('&') {
        let (name, sent) = pair.split_once('=').unwrap_or(("", pair));
        // A server may take a `+` for a space, or not.
        for read in [decode(sent).into_owned(), decode(sent).replace('+', " ")] {
            parts.extend(known(&read, is_credential(name, &read)));
        }
    }
    parts
}

/// Where the text of a file may begin, after a `prefix`.
fn tails(value: &str) -> impl Iterator<Item = &str> {
    let pairs = value.chars().zip(value.char_indices().skip(1));
    let pairs = pairs.take_while(|(_, (at, _))| *at <= MAX_PREFIX_BYTES);
    let tails = pairs.map(|(last, (at, _))| (last, &value[at..]));
    tails.filter(|(last, tail)| !last.is_alphanumeric() || is_generated(tail)).map(|it| it.1)
}

fn known(text: &str, is_credential: bool) -> Parts {
    match Known::new(text, is_credential) {
        Some(known) if known.is_credential => known.with_base64(),
        known => known.into_iter().collect(),
    }
}

/// The words of `value` that look like keys, unless `name` calls them data.
fn generated(name: &str, value: &str) -> Parts {
    let words = value.split(SEPARATORS).filter(|word| is_generated(word));
    words.flat_map(|word| known(word, is_credential(name, word))).collect()
}

fn is_credential(name: &str, value: &str) -> bool {
    match (ending(name, CREDENTIAL_NAMES), ending(name, DATA_NAMES)) {
        (None, None) => is_generated(value),
        (credential, data) => credential > data,
    }
}

fn is_named(name: &str, endings: &str) -> bool {
    ending(name, endings).is_some()
}

/// The length of the longest of `endings` that `name` has, its digits and punctuation aside.
fn ending(name: &str, endings: &str) -> Option<usize> {
    let letters = name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    endings.split(' ').filter(|ending| letters.ends_with(ending)).map(str::len).max()
}

fn is_generated(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= MIN_GENERATED_BYTES && (1..run.len()).contains(&digits)
    })
}
