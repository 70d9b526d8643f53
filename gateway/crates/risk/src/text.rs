//! Cuts names and prose into words.

use crate::lexicon::{self, Is, Word};

/// Twice the length that the specification advises for a tool's name.
pub const MAX_NAME_BYTES: usize = 256;

/// At most `limit` bytes from the start of `text`.
pub fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// An identifier in any casing, as snake case: `getHTTPStatus` gives `get_http_status`.
pub fn snake(identifier: &str) -> String {
    let bytes = clip(identifier, MAX_NAME_BYTES).as_bytes();
    let mut snake = String::with_capacity(bytes.len() + 4);
    let mut previous = b'_';
    for (at, &byte) in bytes.iter().enumerate() {
        if byte.is_ascii_alphanumeric() {
            let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            let hump =
                byte.is_ascii_uppercase() && (!previous.is_ascii_uppercase() || ends_acronym);
            if !snake.is_empty() && (hump || !previous.is_ascii_alphanumeric()) {
                snake.push('_');
            }
            snake.push(char::from(byte.to_ascii_lowercase()));
        }
        previous = byte;
    }
    snake
}

/// The words of an identifier in snake case.
pub fn words(snake: &str) -> Vec<Word> {
    let mut words = Vec::new();
    for part in snake.split('_') {
        let word = lexicon::word(part);
        match word.base.is_empty().then(|| run_together(part)).flatten() {
            Some(pair) => words.extend(pair),
            None => words.push(word),
        }
    }
    words
}

/// Splits `deletefile` or `listusers`. Both halves must be known, or `address` would add.
fn run_together(part: &str) -> Option<[Word; 2]> {
    // No verb of the lexicon that starts such a name is longer.
    const LONGEST_VERB: usize = 10;
    (3..part.len().saturating_sub(2).min(LONGEST_VERB + 1)).find_map(|at| {
        let (verb, rest) = part.split_at_checked(at)?;
        let verb = lexicon::word(verb);
        if !verb.is_verb() || verb.form != lexicon::Form::Base || verb.is(Is::MostlyNoun) {
            return None;
        }
        let rest = lexicon::word(rest);
        (!rest.base.is_empty()).then_some([verb, rest])
    })
}

/// A word of prose.
#[derive(Clone, Copy)]
pub struct Token {
    pub word: Word,
    /// It follows a comma or a slash, as in a list.
    pub listed: bool,
    /// It follows a colon, a dash or a closing bracket, as after a label.
    pub after_label: bool,
    pub in_brackets: bool,
}

/// The sentences of `text`, which is in lower case. An identifier such as `delete_file` is one
/// unknown word, so that a mention of another tool says nothing about this one.
pub fn sentences(text: &str) -> Vec<Vec<Token>> {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let bytes = text.as_bytes();
    let (mut sentences, mut sentence) = (Vec::new(), Vec::new());
    let (mut listed, mut after_label, mut in_brackets) = (false, false, false);
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if in_word(byte) {
            while bytes.get(at).copied().is_some_and(in_word) {
                at += 1;
            }
            let word = lexicon::word(text.get(start..at).unwrap_or_default());
            sentence.push(Token { word, listed, after_label, in_brackets });
            (listed, after_label) = (false, false);
            continue;
        }
        let spaced = bytes.get(at).is_none_or(u8::is_ascii_whitespace);
        let abbreviation = || bytes[..at].ends_with(b"e.g.") || bytes[..at].ends_with(b"i.e.");
        let ends = byte == b'\n' || (b".!?;".contains(&byte) && spaced && !abbreviation());
        match byte {
            _ if ends && !sentence.is_empty() => {
                sentences.push(std::mem::take(&mut sentence));
                (listed, after_label, in_brackets) = (false, false, false);
            }
            b',' | b'/' | b'&' => listed = true,
            b'(' | b'[' => in_brackets = true,
            b')' | b']' => (in_brackets, after_label) = (false, true),
            b':' | b'-' | b'|' | 0x80.. if spaced => after_label = true,
            _ => {}
        }
    }
    sentences.extend((!sentence.is_empty()).then_some(sentence));
    sentences
}
