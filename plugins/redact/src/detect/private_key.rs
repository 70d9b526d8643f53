//! Private keys in PEM and PGP armour, also with one end cut off.

use std::ops::Range;

use super::{run_end, run_start, up_to};

/// Base64 of this length is taken for a line of the key, even in a narrow terminal.
const LEAST_LINE: usize = 20;
/// Room between two lines of a key, for the headers of an encrypted one or a log's prefixes.
const MAX_GAP: usize = 160;

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub fn is_line(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|&it| is_base64(it))
}

pub fn is_opening(text: &[u8]) -> bool {
    let line = text.trim_ascii();
    line.starts_with(b"-----BEGIN ") && marker_end(line, 5) == Some(line.len())
}

/// The key that the `BEGIN` or `END` at `word` belongs to. It starts no earlier than `floor`.
pub fn around(text: &[u8], word: usize, floor: usize) -> Option<Range<usize>> {
    let start = text[..word].strip_suffix(b"-----")?.len();
    let end = marker_end(text, word)?;
    if text[word] == b'B' {
        Some(start..forwards(text, end)?)
    } else {
        Some(floor + backwards(text.get(floor..start)?)?..end)
    }
}

fn marker_end(text: &[u8], word: usize) -> Option<usize> {
    let end = run_end(up_to(text, word + 48), word, |it| it == b' ' || it.is_ascii_alphanumeric());
    let label = &text[word..end];
    let is_private = label.ends_with(b"PRIVATE KEY") || label.ends_with(b"PRIVATE KEY BLOCK");
    (is_private && text[end..].starts_with(b"-----")).then_some(end + 5)
}

fn is_full_line(run: &[u8]) -> bool {
    run.len() >= LEAST_LINE && run.iter().any(u8::is_ascii_uppercase)
}

fn forwards(text: &[u8], body: usize) -> Option<usize> {
    let (mut end, mut at) = (body, body);
    while at < text.len() && at - end < MAX_GAP {
        if text[at..].starts_with(b"-----BEGIN ") {
            break;
        }
        if text[at..].starts_with(b"-----END ") {
            if end > body {
                return marker_end(text, at + 5).or(Some(at));
            }
            break;
        }
        let run = run_end(text, at, is_base64);
        if is_full_line(&text[at..run]) {
            end = run;
        }
        at = run.max(at + 1);
    }
    // The line at which the key was cut off.
    let line = run_end(text, end, |it| it.is_ascii_whitespace());
    let cut = run_end(text, line, is_base64);
    if cut > line && !matches!(text.get(cut), Some(b' ' | b':' | b'@')) {
        end = cut;
    }
    (end > body).then_some(end)
}

fn backwards(text: &[u8]) -> Option<usize> {
    let (mut start, mut at) = (text.len(), text.len());
    while at > 0 && start - at < MAX_GAP && !text[..at].ends_with(b"-----") {
        let run = run_start(text, at, is_base64);
        if is_full_line(&text[run..at]) {
            start = run;
        }
        at = run.min(at - 1);
    }
    // The line at which the key was cut off, or a last line that is all there is.
    let line = run_start(text, start, |it| it.is_ascii_whitespace());
    let cut = run_start(text, line, is_base64);
    if cut < line && (cut == 0 || text[cut - 1] == b'\n') {
        start = cut;
    }
    (start < text.len()).then_some(start)
}
