//! Finds where values end in JSON that is known to be valid, which is much quicker than parsing it.

use std::ops::Range;

/// The elements of a list, or the keys and values of an object in turn.
pub fn items(container: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (container.as_bytes(), 1);
    std::iter::from_fn(move || {
        while is_separator(bytes[at]) {
            at += 1;
        }
        let start = at;
        at = match bytes[at] {
            b'}' | b']' => return None,
            b'"' => end_of_string(bytes, at),
            b'{' | b'[' => end_of_container(bytes, at),
            _ => end_of_scalar(bytes, at),
        };
        Some(start..at)
    })
}

/// The place after the quote that closes the one at `opening`.
pub fn end_of_string(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    loop {
        at += next_special(&bytes[at..]);
        if bytes[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
}

/// Most strings are keys, and so short that a vector search would cost more to set up than it saves.
fn next_special(rest: &[u8]) -> usize {
    let near = rest.iter().take(12).position(|byte| matches!(byte, b'"' | b'\\'));
    near.or_else(|| memchr::memchr2(b'"', b'\\', rest)).expect("strings end in valid JSON")
}

fn end_of_container(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    loop {
        match bytes[at] {
            b'"' => at = end_of_string(bytes, at) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn end_of_scalar(bytes: &[u8], mut at: usize) -> usize {
    while !is_separator(bytes[at]) && !matches!(bytes[at], b'}' | b']') {
        at += 1;
    }
    at
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':' | b' ' | b'\n' | b'\r' | b'\t')
}

#[cfg(test)]
mod tests {
    fn items(text: &str) -> Vec<&str> {
        super::items(text).map(|span| &text[span]).collect()
    }

    #[test]
    fn brackets_and_quotes_in_strings_end_nothing() {
        let expected = [r#""a\"}""#, r#"[{"]":"\\"},[]]"#, r#""é""#, "-1e5", r#""""#, "null"];
        assert_eq!(items("{ \"a\\\"}\" :[{\"]\":\"\\\\\"},[]],\n\"é\":-1e5 ,\"\":null}"), expected);
        assert_eq!(items("[true,{},\t0]"), ["true", "{}", "0"]);
        assert!(items("[ ]").is_empty() && items("{}").is_empty());
    }
}
