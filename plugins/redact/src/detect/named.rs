//! Secrets that are known by the name they are given.

use std::ops::Range;

use super::{is_word, looks_random, run_end, run_start, up_to};
use crate::escapes::escape;

/// A value is judged by this much of it, so that turning one down takes bounded time.
const HEAD: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    /// Chosen by a person, so it may look like anything.
    Password,
    /// Generated. Parsers have tokens too, so a plain word does not count.
    Key,
}

/// How names end, in lower case and without `_` and `-`. The first that fits decides.
const ENDINGS: &[(&str, Option<Name>)] = &[
    ("pagetoken", None),
    ("nexttoken", None),
    ("continuationtoken", None),
    ("progresstoken", None),
    ("password", Some(Name::Password)),
    ("passwords", Some(Name::Password)),
    ("passwd", Some(Name::Password)),
    ("passphrase", Some(Name::Password)),
    ("dbpass", Some(Name::Password)),
    ("secret", Some(Name::Password)),
    ("secretkey", Some(Name::Password)),
    ("apikey", Some(Name::Password)),
    ("pwd", Some(Name::Key)),
    ("token", Some(Name::Key)),
    ("secrets", Some(Name::Key)),
    ("apikeys", Some(Name::Key)),
    ("accesskey", Some(Name::Key)),
    ("accountkey", Some(Name::Key)),
    ("privatekey", Some(Name::Key)),
    ("signingkey", Some(Name::Key)),
    ("encryptionkey", Some(Name::Key)),
    ("masterkey", Some(Name::Key)),
    ("secretkeybase", Some(Name::Key)),
    ("clientkeydata", Some(Name::Key)),
    ("secretstring", Some(Name::Key)),
    ("authorization", Some(Name::Key)),
    ("auth", Some(Name::Key)),
];

/// What stands where a value is missing, or its type is given.
const NO_VALUES: &[&str] = &[
    "null",
    "none",
    "nil",
    "true",
    "false",
    "yes",
    "undefined",
    "string",
    "str",
    "bytes",
    "bool",
    "any",
];

impl Name {
    pub fn of(name: &[u8]) -> Option<Self> {
        if name.ends_with(b"_PASS") || name.ends_with(b"_PWD") {
            return Some(Self::Password);
        }
        let [.., before_last, last] = name else { return None };
        // How the endings end: this turns most names away at once. PWD is the shell's folder.
        let pair = [before_last | 0x20, last | 0x20];
        let is_near = matches!(
            &pair,
            b"en"
                | b"rd"
                | b"ds"
                | b"wd"
                | b"se"
                | b"ss"
                | b"et"
                | b"ey"
                | b"ts"
                | b"ys"
                | b"ta"
                | b"ng"
                | b"on"
                | b"th"
        );
        if !is_near || name.ends_with(b"PWD") {
            return None;
        }
        // Read backwards, and as far as the longest ending.
        let (mut tail, mut start) = ([0; 20], 20);
        for &byte in name.iter().rev().take(tail.len()).take_while(|&&it| is_word(it)) {
            if byte != b'_' && byte != b'-' {
                start -= 1;
                tail[start] = byte.to_ascii_lowercase();
            }
        }
        let fits = |ending: &[u8]| ending[ending.len() - 3] == tail[17] && tail.ends_with(ending);
        ENDINGS.iter().find(|(ending, _)| fits(ending.as_bytes()))?.1
    }

    pub fn fits(self, value: &[u8]) -> bool {
        (self == Self::Password || (value.len() >= 8 && looks_random(value)))
            && !is_placeholder(value)
    }
}

pub fn is_placeholder(value: &[u8]) -> bool {
    match up_to(value, HEAD) {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'%', b's'] | [b'%', b'(', ..] => true,
        [b'<', .., b'>'] => true,
        [b'{', name @ .., b'}'] => name.iter().all(|&it| is_word(it) || it == b'.'),
        [b'$', name @ ..] if name.iter().all(|&it| it.is_ascii_uppercase() || it == b'_') => true,
        head => {
            head.iter().all(|it| b"*xX. ".contains(it))
                || head == b"[REDACTED]"
                || NO_VALUES.iter().any(|it| head.eq_ignore_ascii_case(it.as_bytes()))
        }
    }
}

/// The secret that the `=` or `:` at `sign` assigns.
pub fn assigned(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let is_blank = |byte| byte == b' ' || byte == b'\t';
    let before = run_start(text, sign, is_blank);
    let label = text[..before].strip_suffix(b"]").unwrap_or(&text[..before]);
    let is_quoted = matches!(label.last(), Some(b'"' | b'\''));
    let label = &label[..label.len() - usize::from(is_quoted)];
    let name = Name::of(label)?;
    let after = match text[sign..] {
        [b':', b'=', ..] | [b'=', b'>', ..] => sign + 2,
        [_, b':' | b'=', ..] => return None,
        _ => sign + 1,
    };
    let mut start = run_end(text, after, is_blank);
    if text[sign] == b':' {
        start = after_type(text, start).map_or(start, |value| run_end(text, value, is_blank));
    }
    match text[start..] {
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => return quoted(text, start + 2, name),
        [b'"' | b'\'', ..] => return quoted(text, start, name),
        [b'b' | b'r', b'"' | b'\'', ..] => return quoted(text, start + 1, name),
        _ => {}
    }
    let is_tight = text[sign] == b'=' && before == sign && start == after;
    let is_variable = is_tight && label.last().is_some_and(u8::is_ascii_uppercase);
    let mut near = up_to(text, start + HEAD);
    if name == Name::Key {
        // A generated value has no `=` but its padding, so `token=token=…` is not read over again.
        near = &near[..run_end(near, start, |it| it > b' ' && it != b'=')];
    }
    let head = &text[start..bare_end(near, start, is_variable)];
    let is_code = || {
        // A reference, or a YAML anchor.
        let head = head.strip_prefix(b"&").unwrap_or(head);
        let is_name = head.iter().all(|&it| it.is_ascii_alphabetic() || b"_.:*".contains(&it));
        let ends_line = matches!(text.get(start + head.len()), None | Some(b'\n' | b'\r' | b'&'));
        // As in a connection string, where another setting follows.
        let is_listed = is_tight && matches!(text.get(start + head.len()), Some(b';' | b' '));
        // `password: letmein` and `?password=letmein` are settings; `password = given` is code.
        let is_setting = (is_tight || text[sign] == b':')
            && (ends_line || is_listed)
            && head.iter().all(u8::is_ascii_alphabetic)
            && Name::of(head).is_none();
        let word = run_end(head, 0, |it| is_word(it) || b".:".contains(&it));
        let is_call = matches!(head.get(word), Some(b'(' | b'[' | b'<' | b'{'))
            && !(is_tight && ends_line && head.last().is_some_and(u8::is_ascii_alphanumeric));
        let is_typed = text[sign] == b':' && text[start + head.len()..].starts_with(b" = ");
        is_call || is_typed || (is_name && !is_setting && !looks_random(head))
    };
    (head.len() >= 3 && name.fits(head) && (is_variable || !is_code()))
        .then(|| start..bare_end(text, start, is_variable))
}

/// In `key: &str = "…"`, the place after the `=`.
fn after_type(text: &[u8], start: usize) -> Option<usize> {
    let is_in_type = |byte: u8| is_word(byte) || b"&'[]<>.|? ".contains(&byte);
    let end = run_end(up_to(text, start + HEAD), start, is_in_type);
    let is_assigned = text[start..end].ends_with(b" ") && text[end..].starts_with(b"= ");
    (is_assigned && matches!(text.get(end + 2), Some(b'"' | b'\''))).then_some(end + 1)
}

/// The value after a flag such as `--password`.
pub fn flag(text: &[u8], start: usize) -> Option<Range<usize>> {
    if matches!(text.get(start)?, b'"' | b'\'') {
        return quoted(text, start, Name::Password);
    }
    let end = bare_end(text, start, true);
    (text[start] != b'-' && Name::Key.fits(&text[start..end])).then_some(start..end)
}

fn quoted(text: &[u8], opening: usize, name: Name) -> Option<Range<usize>> {
    let start = opening + 1;
    // In `input("Password: ")` the quote closes a string.
    if matches!(text.get(start)?, b')' | b',' | b'}' | b']' | b' ' | b';') {
        return None;
    }
    let mut end = start;
    while end < text.len() && text[end] != text[opening] && text[end] != b'\n' {
        end += escape(&text[end..]).map_or(1, |(length, _)| length);
    }
    name.fits(&text[start..end]).then_some(start..end)
}

/// A variable's value goes on to the next space. Elsewhere, what parts a list or a query ends it.
fn bare_end(text: &[u8], start: usize, is_variable: bool) -> usize {
    let ends = |at: usize| match text[at] {
        ..=b' ' | b'"' | b'\'' | b'`' => true,
        b'\\' => escape(&text[at..]).is_some(),
        b',' | b';' | b')' | b'}' | b']' | b'&' if !is_variable => {
            let next = run_end(up_to(text, at + HEAD), at + 1, is_word);
            text.get(at + 1).is_none_or(|it| b" \r\n\",;:)}]".contains(it))
                || text.get(next) == Some(&b'=')
        }
        _ => false,
    };
    (start..text.len()).find(|&at| ends(at)).unwrap_or(text.len())
}
