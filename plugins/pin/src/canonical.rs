//! One text for all the ways to write a definition: key order, spacing and escapes go.

use sha2::{Digest, Sha256};
use wicket_sdk::Json;

/// Each level takes stack. A deeper definition is compared as it was written.
const MAX_DEPTH: usize = 128;

pub struct Definition {
    pub name: String,
    pub text: String,
    /// The SHA-256 of `text`.
    pub digest: String,
}

impl Definition {
    pub fn read(json: &str) -> Option<Self> {
        // Also proves that the text is well formed, which `write` relies on.
        let name = Json::parse(json).ok()?.field("name").ok()??;
        let mut text = String::with_capacity(json.len());
        if write(&mut &*json, 0, &mut text).is_none() {
            text = json.into();
        }
        Some(Self { name, digest: digest(&text), text })
    }
}

pub fn digest(text: &str) -> String {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Moves one value from `rest` to `out`. It reads each byte once, so that a list of megabytes fits
/// in a hook's time, and keeps what a parsed value would lose: repeated keys and every digit.
fn write(rest: &mut &str, depth: usize, out: &mut String) -> Option<()> {
    *rest = rest.trim_ascii_start();
    match rest.as_bytes().first()? {
        b'[' | b'{' if depth == MAX_DEPTH => return None,
        b'[' => {
            out.push('[');
            let start = out.len();
            while has_next(rest, ']')? {
                out.extend((out.len() > start).then_some(','));
                write(rest, depth + 1, out)?;
            }
            out.push(']');
        }
        b'{' => {
            let (start, mut members) = (out.len(), Vec::new());
            while has_next(rest, '}')? {
                let key = out.len() - start;
                write(rest, depth + 1, out)?;
                let colon = out.len() - start;
                *rest = rest.trim_ascii_start().strip_prefix(':')?;
                out.push(':');
                write(rest, depth + 1, out)?;
                members.push((key, colon, out.len() - start));
            }
            let written = out.split_off(start);
            members.sort_by_key(|&(key, colon, _)| &written[key..colon]);
            out.push('{');
            for (index, &(key, _, end)) in members.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                out.push_str(&written[key..end]);
            }
            out.push('}');
        }
        b'"' => write_string(rest, out)?,
        _ => {
            let end = rest.bytes().position(|it| b",]}".contains(&it))?;
            out.push_str(rest[..end].trim_ascii_end());
            *rest = &rest[end..];
        }
    }
    Some(())
}

/// Steps over an opening bracket or a comma, and over `close` if that comes instead of a value.
fn has_next(rest: &mut &str, close: char) -> Option<bool> {
    *rest = rest.trim_ascii_start();
    if !rest.starts_with(close) {
        *rest = rest.get(1..)?.trim_ascii_start();
    }
    let after = rest.strip_prefix(close);
    *rest = after.unwrap_or(rest);
    Some(after.is_none())
}

fn write_string(rest: &mut &str, out: &mut String) -> Option<()> {
    let (mut end, mut has_escapes) = (1, false);
    loop {
        match rest.as_bytes().get(end)? {
            b'"' => break,
            b'\\' => (end, has_escapes) = (end + 2, true),
            _ => end += 1,
        }
    }
    let (literal, after) = rest.split_at(end + 1);
    // Half a surrogate pair cannot be decoded, so its string keeps its spelling.
    match has_escapes.then(|| serde_json::from_str::<String>(literal)) {
        Some(Ok(text)) => out.push_str(&serde_json::to_string(&text).ok()?),
        _ => out.push_str(literal),
    }
    *rest = after;
    Some(())
}
