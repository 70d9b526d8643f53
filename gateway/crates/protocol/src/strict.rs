//! Finds JSON that two parsers could read in two ways.

// Shared, so that the gateway and its plugins take the same spellings for one name.
#[path = "../../../../plugins/sdk/src/fold.rs"]
mod case;

use std::borrow::Cow;

pub use case::{fold, fold_case};

use super::{Json, JsonError, split};

/// Refuses a key repeated at any depth, and nesting deeper than `max_depth`.
pub fn check(value: &Json, max_depth: usize) -> Result<(), JsonError> {
    let text = value.as_str();
    let bytes = text.as_bytes();
    let mut keys: Vec<Cow<str>> = Vec::with_capacity(16);
    // For each open object or list, where its keys start in `keys`.
    let mut open: Vec<usize> = Vec::with_capacity(8);
    let mut last_string = 0..0;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => {
                last_string = at..split::end_of_string(bytes, at);
                at = last_string.end - 1;
            }
            b':' => keys.push(unquote(&text[last_string.clone()])?),
            b'{' | b'[' if open.len() == max_depth => return Err(JsonError::TooDeep(max_depth)),
            b'{' | b'[' => open.push(keys.len()),
            b'}' | b']' => {
                let first = open.pop().unwrap_or_default();
                // Any order will do, and most keys differ in length.
                keys[first..].sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
                if let Some(pair) = keys[first..].windows(2).find(|pair| pair[0] == pair[1]) {
                    return Err(JsonError::RepeatedKey(Json::of(&pair[0])));
                }
                keys.truncate(first);
            }
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

fn unquote(string: &str) -> Result<Cow<'_, str>, serde_json::Error> {
    if string.contains('\\') {
        serde_json::from_str(string).map(Cow::Owned)
    } else {
        Ok(Cow::Borrowed(&string[1..string.len() - 1]))
    }
}

pub fn differs_only_by_case(one: &str, other: &str) -> bool {
    one != other && case::same_but_for_case(one, other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(text: &'static str, max_depth: usize) -> Result<(), String> {
        check(&Json::parse(text.into()).unwrap(), max_depth).map_err(|error| error.to_string())
    }

    #[test]
    fn finds_a_repeated_key_however_it_is_escaped() {
        let repeated = Err(r#"the key "a" appears twice in one object"#.into());
        assert_eq!(verdict(r#"[{"x":{"a":1,"b":[{"a":0}],"\u0061":2}}]"#, 9), repeated);
        assert_eq!(verdict(r#"{"a":{"a":"\"a\":"},"b":[{"a":1},{"a":"\\"}]}"#, 9), Ok(()));
    }

    #[test]
    fn counts_depth_outside_strings() {
        assert_eq!(verdict(r#"[{"a":"[[[["}]"#, 2), Ok(()));
        assert_eq!(verdict(r#"[{"a":[]}]"#, 2), Err("it is nested more than 2 deep".into()));
    }

    #[test]
    fn folds_the_letters_that_servers_fold() {
        let vectors = include_str!("../../../../plugins/sdk/tests/fold.json");
        let vectors: serde_json::Value = serde_json::from_str(vectors).unwrap();
        let groups: Vec<Vec<String>> = serde_json::from_value(vectors["groups"].clone()).unwrap();
        for group in groups {
            for other in &group[1..] {
                assert_eq!(fold(other).collect::<String>(), group[0]);
                assert!(differs_only_by_case(&group[0], other), "{other}");
            }
        }
        assert!(!differs_only_by_case("name", "name"));
        assert!(!differs_only_by_case("name", "names"));
    }
}
