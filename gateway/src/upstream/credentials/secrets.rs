//! Tells which of the values that a server is given are secrets.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use super::known::Known;
use crate::config::{HttpConfig, StdioConfig};

/// What parts a secret from a scheme, a name or its neighbours in a header.
const SEPARATORS: [char; 8] = [' ', '\t', ';', ',', '=', ':', '&', '"'];

/// How the names of credentials end.
const CREDENTIAL_NAMES: &str = "accesskey apikey authentication authorization cookie credential \
    credentials jwt passphrase passwd password privatekey secret secretkey signature token";

/// These count only as a whole last word, since `BYPASS` and `COMPAT` end in them too.
const CREDENTIAL_WORDS: [&str; 4] = ["pass", "pat", "pwd", "sig"];

/// These count only with a random value, since `PARTITION_KEY` and `TMUX_SESSION` name data.
const AMBIGUOUS_NAMES: &str = "auth key session sessionid";

/// How the tokens of well-known issuers begin.
const TOKEN_PREFIXES: &str = "AIza AKIA ASIA eyJ gho_ ghp_ ghr_ ghs_ ghu_ github_pat_ glpat- hf_ \
    npm_ rk_live_ sk- sk_live_ sk_test_ xapp- xoxa- xoxb- xoxp-";

/// How the names of values end that look like a credential but are found in data.
const DATA_NAMES: &str = "account accounts commit id ids org orgs organization project projects \
    projectkey publickey ref sha spacekey team teams tenant tenants user users workspace workspaces";

/// A run of letters and digits that is this long, and has both, was not chosen by a person.
const MIN_GENERATED_BYTES: usize = 12;

/// A word that is this long, and has digits and both cases, is random whatever its punctuation.
const MIN_MIXED_BYTES: usize = 20;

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
            let mut parts = in_header(&value, is_credential(name.as_str(), &value));
            parts.extend(in_pairs(&value));
            return parts;
        }
        let is_credential = !is_named(name.as_str(), DATA_NAMES);
        let tails = tails(&value).flat_map(|tail| known(tail, is_credential));
        in_header(&value, is_credential).into_iter().chain(tails).collect()
    });
    headers.chain([in_url(&config.url.to_string())]).collect()
}

/// Only what may be a credential: a process's errors need its paths and names.
pub(super) fn of_process(config: &StdioConfig) -> Parts {
    let flags = config.command.iter().zip(&config.command[1..]).map(|(before, word)| {
        let flag = Some(&**before).filter(|it| it.starts_with('-') && !it.contains('='));
        let joined = word.split_once('=').filter(|_| word.starts_with('-'));
        joined.unwrap_or((flag.filter(|_| !word.starts_with('-')).unwrap_or_default(), word))
    });
    let variables = config.env.iter().map(|(name, value)| (&**name, &**value));
    let parts = variables
        .chain(flags)
        .flat_map(|(name, value)| in_setting(name, value).into_iter().chain(in_pairs(value)));
    parts.filter(|known| known.is_credential || is_generated(&known.text)).collect()
}

fn in_setting(name: &str, value: &str) -> Parts {
    let is_path = value.starts_with(['/', '.', '~']) && Path::new(value).exists();
    let is_argument = name.is_empty() || name.starts_with('-');
    match Url::parse(value) {
        Ok(url) if url.has_host() => in_url(value),
        _ if is_path => Vec::new(),
        _ if is_credential(name, value) => in_header(value, true),
        _ if is_argument || value.contains('/') || is_named(name, DATA_NAMES) => {
            generated(value).into_iter().filter(|known| known.is_credential).collect()
        }
        _ => generated(value),
    }
}

/// The settings within a value, as in `-e NAME=value`, `Name: value` or a connection string.
fn in_pairs(text: &str) -> Parts {
    let mut parts = Vec::new();
    for pair in text.split(';') {
        let Some(at) = pair.find('=').into_iter().chain(pair.find(": ")).min() else { continue };
        let (name, rest) = (&pair[..at], pair[at + 1..].trim().trim_start_matches(['"', '\'']));
        // A URL's query has its own rules.
        if name.contains("://") {
            continue;
        }
        // In a shell's command line, what follows the value is no secret.
        let has_scheme = rest.split_once(' ').is_some_and(|(first, _)| is_scheme(first));
        let end =
            rest.match_indices(' ').nth(usize::from(has_scheme)).map_or(rest.len(), |it| it.0);
        let value = rest[..end].trim_end_matches(['"', '\'', '}', ',']);
        parts.extend(in_setting(name, value));
        if end < rest.len() && is_credential(name, value) {
            parts.extend(known(rest, true));
        }
    }
    parts.extend(named_credentials(text).flat_map(|(name, value)| in_setting(name, value)));
    parts
}

/// Each `name=value` or `name:value` that is one, wherever it stands, as in JSON or a list of options.
fn named_credentials(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.match_indices(['=', ':']).filter_map(|(at, _)| {
        let before = text[..at].trim_end_matches(['"', '\'', ' ']);
        let name =
            before.rsplit(|it: char| !it.is_ascii_alphanumeric() && !"_-".contains(it)).next()?;
        let mut words = text[at + 1..].split([' ', '"', '\'', ';', ',', '}', '&']);
        let value = words.find(|word| !word.is_empty() && !is_scheme(word))?;
        Some((name, value))
    });
    pairs.filter(|(name, value)| !value.starts_with("//") && is_credential(name, value))
}

fn is_scheme(word: &str) -> bool {
    ["basic", "bearer", "token"].iter().any(|it| word.eq_ignore_ascii_case(it))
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
    parts.extend(generated(&decode(url.username())));
    for segment in url.path().split('/').filter(|it| it.len() >= MIN_SEGMENT_BYTES) {
        parts.extend(generated(&decode(segment)));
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
    match Known::new(text, is_credential || is_token(text)) {
        Some(known) if known.is_credential => known.with_base64(),
        known => known.into_iter().collect(),
    }
}

/// The words of `value` that look like keys. So do ids and names, so results lose only tokens.
fn generated(value: &str) -> Parts {
    let words = value.split(SEPARATORS).filter(|word| is_generated(word) || is_token(word));
    words.flat_map(|word| known(word, false)).collect()
}

fn is_token(text: &str) -> bool {
    TOKEN_PREFIXES.split(' ').any(|prefix| text.starts_with(prefix)) && is_random(text)
}

fn is_credential(name: &str, value: &str) -> bool {
    let ambiguous = ending(name, AMBIGUOUS_NAMES).filter(|_| is_random(value));
    ending(name, CREDENTIAL_NAMES).max(ambiguous) > ending(name, DATA_NAMES)
        || CREDENTIAL_WORDS.iter().any(|word| last_word(name).eq_ignore_ascii_case(word))
        || is_random(value) && !is_named(name, DATA_NAMES) && hints_at_credential(name)
}

/// As `API_KEY_PROD` and `PGPASS` do.
fn hints_at_credential(name: &str) -> bool {
    let letters = name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    let is_within = ["apikey", "password", "secret", "token"].iter().any(|it| letters.contains(it));
    is_within || letters.ends_with("pass")
}

/// Of `DB_PASS`, `db-pass2` or `dbPass`.
fn last_word(name: &str) -> &str {
    let word = name.rsplit(|c: char| !c.is_ascii_alphabetic()).find(|it| !it.is_empty());
    let word = word.unwrap_or_default();
    let is_boundary = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    &word[word.as_bytes().windows(2).rposition(is_boundary).map_or(0, |at| at + 1)..]
}

fn is_named(name: &str, endings: &str) -> bool {
    ending(name, endings).is_some()
}

/// The length of the longest of `endings` that `name` has, its digits and punctuation aside.
fn ending(name: &str, endings: &str) -> Option<usize> {
    let letters = name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    endings.split(' ').filter(|ending| letters.ends_with(ending)).map(str::len).max()
}

fn is_random(text: &str) -> bool {
    let is_mixed = |word: &str| {
        word.len() >= MIN_MIXED_BYTES
            && word.bytes().any(|it| it.is_ascii_digit())
            && word.bytes().any(|it| it.is_ascii_lowercase())
            && word.bytes().any(|it| it.is_ascii_uppercase())
    };
    is_generated(text) || text.split(' ').any(is_mixed)
}

fn is_generated(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= MIN_GENERATED_BYTES && (1..run.len()).contains(&digits)
    })
}
