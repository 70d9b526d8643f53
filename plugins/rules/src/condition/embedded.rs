//! JSON inside a string argument. Python's FastMCP passes such a string through `json.loads`
//! unless the parameter is a plain `str`, and gives the tool the list, object or null it finds.

use std::borrow::Cow;

use wicket_sdk::{Json, JsonError, JsonType};

/// Python's additions to JSON, each with a stand-in that equals no value in a policy. The spaces
/// keep a stand-in from joining digits beside it, and equal lengths keep replacing linear.
const CONSTANTS: [(&str, &str); 3] =
    [("NaN", "{ }"), ("Infinity", " 1e9999 "), ("-Infinity", " -1e9999 ")];

/// What a string would be, if it proved to be JSON. Only its first letters are read for this.
pub fn likely_type(string: Json) -> Option<JsonType> {
    let mut letters = letters(string)?.skip_while(is_space);
    match letters.next()? {
        b'[' => Some(JsonType::List),
        b'{' => Some(JsonType::Object),
        b'n' if letters.by_ref().take(3).eq(*b"ull") && letters.all(|b| is_space(&b)) => {
            Some(JsonType::Null)
        }
        _ => None,
    }
}

/// Whether a server may take the string for a list, an object or null.
pub fn holds_json(string: Json) -> bool {
    likely_type(string).is_some() && judge(string, |_| ()) != Ok(None)
}

/// Judges the value that `json.loads` finds in a string, if it finds one.
pub fn judge<T>(string: Json, judge: impl FnOnce(Json) -> T) -> Result<Option<T>, JsonError> {
    let text = string.string()?;
    if let Ok(value) = Json::parse(&text) {
        return Ok(Some(judge(value)));
    }
    if !CONSTANTS.iter().any(|(name, _)| text.contains(name)) {
        return Ok(None);
    }
    Ok(Json::parse(&without_constants(text)).ok().map(judge))
}

fn is_space(letter: &u8) -> bool {
    matches!(letter, b' ' | b'\t' | b'\n' | b'\r')
}

/// The bytes of a string, decoded just far enough to tell spaces, brackets and `null`.
fn letters(string: Json<'_>) -> Option<impl Iterator<Item = u8>> {
    let mut bytes = string.text().strip_prefix('"')?.strip_suffix('"')?.bytes();
    Some(std::iter::from_fn(move || {
        Some(match bytes.next()? {
            b'\\' => match bytes.next()? {
                b't' => b'\t',
                b'n' => b'\n',
                b'r' => b'\r',
                b'u' => {
                    let digits = bytes.by_ref().take(4).filter_map(|b| char::from(b).to_digit(16));
                    u8::try_from(digits.fold(0, |code, digit| code * 16 + digit)).unwrap_or(b'?')
                }
                _ => b'?',
            },
            byte => byte,
        })
    }))
}

/// Works in place, since an argument may be a good part of the plugin's memory.
fn without_constants(text: Cow<str>) -> String {
    let mut text = text.into_owned();
    let (mut at, mut in_string) = (0, false);
    while let Some(rest @ [first, ..]) = text.as_bytes().get(at..) {
        match first {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'N' | b'I' | b'-' if !in_string => {
                let constant = CONSTANTS.iter().find(|(name, _)| rest.starts_with(name.as_bytes()));
                if let Some((name, stand_in)) = constant {
                    text.replace_range(at..at + name.len(), stand_in);
                }
            }
            _ => {}
        }
        at += 1;
    }
    text
}
