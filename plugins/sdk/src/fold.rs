//! The one case fold. The gateway compiles this file too, and the other SDKs follow it.

use std::borrow::Cow;

const DOT_ABOVE: char = '\u{307}';

/// One spelling for all that a server might take for the same word: `K`, `k` and the Kelvin
/// sign, `s` and `ſ`, `ß` and `ss`, the dotted and dotless `i`.
pub fn fold_case(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        Cow::Owned(fold(text).collect())
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

/// The letters of [`fold_case`].
pub fn fold(text: &str) -> impl Iterator<Item = char> {
    let mut follows_i = false;
    text.chars()
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        // The lower case of `İ` is `i` to some servers, and `i` with a second dot to others.
        .filter(move |&letter| {
            let is_second_dot = follows_i && letter == DOT_ABOVE;
            follows_i = is_second_dot || letter == 'i';
            !is_second_dot
        })
}

pub fn same_but_for_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold(a).eq(fold(b)) }
}
