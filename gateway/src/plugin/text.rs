//! Makes text that a plugin chose safe to show.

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

/// Spells out the characters that could end a line, steer a terminal or reorder text.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// One bounded, escaped line, for an error message.
pub fn line(text: impl ToString) -> String {
    escape(&shorten(text.to_string(), MAX_LINE_BYTES))
}
