//! Makes text that an agent, a server or a plugin chose safe to show.

use serde::Serialize;
use unicode_general_category::{GeneralCategory, get_general_category};

/// Room for any useful diagnostic on one line.
const MAX_LINE_BYTES: usize = 1024;

/// Cuts `text` to at most `max` bytes, and marks the cut.
pub fn shorten(mut text: String, max: usize) -> String {
    if text.len() > max {
        text.truncate(text.floor_char_boundary(max - '…'.len_utf8()));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}

/// Spells out the characters that could end a line, steer a terminal, reorder text or hide in it.
pub fn visible(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unseen(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// One bounded, escaped line, for an error message.
pub fn line(text: impl ToString) -> String {
    visible(&shorten(text.to_string(), MAX_LINE_BYTES))
}

/// JSON on one line, with what a reader could miss as escapes.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        match c {
            // Unescaped, these stand only between the tokens of JSON that is passed on as it came.
            '\n' | '\r' | '\t' => line.push(' '),
            c if is_unseen(c) => {
                line.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
            }
            c => line.push(c),
        }
    }
    Ok(line)
}

/// Whether a reader could miss the character, or take it for a plain space.
pub fn is_unseen(c: char) -> bool {
    use GeneralCategory::*;
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    // Unicode counts these as letters, marks and symbols, but they draw nothing.
    let is_blank = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}');
    is_blank
        || matches!(
            get_general_category(c),
            Control
                | Format
                | LineSeparator
                | ParagraphSeparator
                | SpaceSeparator
                | PrivateUse
                | Unassigned
        )
}
