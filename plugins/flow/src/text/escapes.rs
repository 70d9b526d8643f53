//! Undoes backslash escapes however often they were applied: a result is JSON, and its text is often
//! JSON or YAML in turn.

/// Adds to `plain`. A backslash that begins no escape becomes a space.
pub fn unescape(mut text: &str, plain: &mut String) {
    while let Some(at) = text.bytes().position(|it| it == b'\\') {
        plain.push_str(&text[..at]);
        text = text[at..].trim_start_matches('\\');
        let code = || u32::from_str_radix(text.get(1..5)?, 16).ok();
        let (letter, length) = match text.as_bytes().first() {
            Some(b'n' | b'r' | b't') => ('\n', 1),
            Some(b'u') if code().is_some() => (code().and_then(char::from_u32).unwrap_or(' '), 5),
            Some(b'"' | b'\'' | b'/') => continue,
            _ => (' ', 0),
        };
        plain.push(letter);
        text = &text[length..];
    }
    plain.push_str(text);
}
