//! JSON with comments and trailing commas, as editors allow it.

use serde_json::Value;

/// Blanks them out, so that an error's line and column are the file's.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut comma) = (0, None);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'/', b'/', ..] => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', body @ ..] => match memchr::memmem::find(body, b"*/") {
                Some(length) => length + 4,
                None => break,
            },
            _ => 0,
        };
        if comment > 0 {
            bytes[at..at + comment].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
            at += comment;
            continue;
        }
        let (byte, length) = (rest[0], if rest[0] == b'"' { string_length(rest) } else { 1 });
        if let (b'}' | b']', Some(comma)) = (byte, comma) {
            bytes[comma] = b' ';
        }
        if !byte.is_ascii_whitespace() {
            comma = (byte == b',').then_some(at);
        }
        at += length;
    }
    serde_json::from_slice(&bytes)
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}
