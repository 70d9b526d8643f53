//! The arguments of a held call, as lines for the person who decides it.
//!
//! ```text
//! path: "Makefile"
//! edits:
//!   [0]:
//!     oldText → newText:
//!       - all: build
//!       + all: build test
//! then:
//!   | make all
//!   | echo "done"
//! ```
//!
//! A key is a plain word or stands in quotes, and every line of a text has a mark before it. So
//! neither can pose as the other, or as a line of whoever shows them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use similar::TextDiff;
use wicket_base::text::{is_unseen, visible};
use wicket_protocol::{Json, Object};

/// A longer string or list gets lines of its own, after the short values.
const MAX_SHORT_BYTES: usize = 100;
/// What lies deeper is shown as JSON.
const MAX_DEPTH: usize = 12;
/// For all differences of one call. Past it, more lines count as changed than have to.
const MAX_DIFFERENCE_TIME: Duration = Duration::from_secs(1);
/// Two keys that differ only in these words hold a text and what replaces it.
const OLD_AND_NEW: [(&str, &str); 3] = [("old", "new"), ("Old", "New"), ("OLD", "NEW")];

/// Every key and value of `json`, whole. No line holds a character that a reader could miss.
pub fn arguments(json: &str) -> Vec<String> {
    let layout = Layout { deadline: Instant::now() + MAX_DIFFERENCE_TIME };
    let lines = match Json::parse(json.to_owned().into()).and_then(|json| json.object()) {
        Ok(object) if !object.is_empty() => layout.members(&object, 0),
        Ok(_) => vec!["(none)".into()],
        Err(_) => json.split('\n').map(|line| format!("| {line}")).collect(),
    };
    lines.iter().map(|line| visible(line)).collect()
}

struct Layout {
    deadline: Instant,
}

impl Layout {
    fn members(&self, object: &Object, depth: usize) -> Vec<String> {
        let texts: HashMap<_, _> =
            object.iter().filter_map(|(key, value)| Some((key, value.text()?))).collect();
        let mut paired = HashSet::new();
        let mut edits = Vec::new();
        for (key, _) in object.iter() {
            if let Some(new_key) = replacement_key(key)
                && let (Some(old), Some((&new_key, new))) =
                    (texts.get(key), texts.get_key_value(new_key.as_str()))
                // Names and paths, as of a file that moves, are clearer side by side.
                && (holds_text(key) || !is_short(old) || !is_short(new))
                && !paired.contains(key)
                && paired.insert(new_key)
            {
                paired.insert(key);
                let label = format!("{} → {}", name(key), name(new_key));
                edits.push(self.difference(&label, old, new));
            }
        }
        let others = object.iter().filter(|(key, _)| !paired.contains(key));
        let mut parts: Vec<_> =
            others.map(|(key, value)| self.value(&name(key), value, depth)).chain(edits).collect();
        parts.sort_by_key(|lines| lines.len() > 1);
        parts.concat()
    }

    fn value(&self, label: &str, value: &Json, depth: usize) -> Vec<String> {
        if let Some(short) = on_one_line(value) {
            return vec![format!("{label}: {short}")];
        }
        if let Some(text) = value.text() {
            let lines = text.split('\n').map(|line| format!("| {line}"));
            return under(&format!("{label}:{}", note(&[&text])), lines);
        }
        let inner = if depth >= MAX_DEPTH {
            Vec::new()
        } else if let Ok(object) = value.object() {
            self.members(&object, depth + 1)
        } else {
            let items = value.elements().unwrap_or_default().into_iter().enumerate();
            items.flat_map(|(at, item)| self.value(&format!("[{at}]"), &item, depth + 1)).collect()
        };
        if inner.is_empty() {
            return vec![format!("{label}: {value}")];
        }
        under(&format!("{label}:"), inner)
    }

    /// Unchanged lines are shown too, and so is a change in nothing but the ends of lines.
    fn difference(&self, label: &str, old: &str, new: &str) -> Vec<String> {
        fn lines(text: &str) -> Vec<&str> {
            if text.is_empty() { Vec::new() } else { text.split('\n').collect() }
        }
        let (old_lines, new_lines) = (lines(old), lines(new));
        let diff =
            TextDiff::configure().deadline(self.deadline).diff_slices(&old_lines, &new_lines);
        let marked = diff.iter_all_changes().map(|change| match change.tag() {
            similar::ChangeTag::Equal => format!("| {}", change.value()),
            tag => format!("{tag} {}", change.value()),
        });
        under(&format!("{label}:{}", note(&[old, new])), marked)
    }
}

fn under(heading: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    [heading.into()].into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

/// Otherwise a carriage return could not be told from a backslash and an `r`.
fn note(texts: &[&str]) -> &'static str {
    let is_hidden = |c| c != '\n' && is_unseen(c);
    match texts.iter().any(|text| text.contains(is_hidden)) {
        true => " (has control or invisible characters, spelled out with \\)",
        false => "",
    }
}

fn name(key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let is_word = key.chars().all(is_plain) && key.starts_with(|c| c != '-');
    if is_word { key.into() } else { Json::of(key).to_string() }
}

fn replacement_key(key: &str) -> Option<String> {
    let (old, new) = OLD_AND_NEW.iter().find(|(old, _)| key.contains(old))?;
    Some(key.replacen(old, new, 1))
}

fn holds_text(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key == "old" || ["text", "str", "content", "code"].iter().any(|word| key.contains(word))
}

/// Whether it reads the same between quotes.
fn is_short(text: &str) -> bool {
    text.len() <= MAX_SHORT_BYTES && !text.contains(['\n', '"', '\\'])
}

fn on_one_line(value: &Json) -> Option<String> {
    let scalar = |value: &Json| match value.text() {
        Some(text) => is_short(&text).then(|| format!("\"{text}\"")),
        None => (!value.as_str().starts_with(['{', '['])).then(|| value.to_string()),
    };
    if value.as_str().starts_with('[') && value.as_str().len() <= MAX_SHORT_BYTES {
        let items: Option<Vec<_>> = value.elements().ok()?.iter().map(scalar).collect();
        return Some(format!("[{}]", items?.join(", ")));
    }
    scalar(value)
}

#[cfg(test)]
mod tests {
    use super::arguments;

    #[test]
    fn short_values_come_first_and_scripts_are_text() {
        let json = r#"{"run": "make\necho \"a\"", "n": 5.0, "s": "5", "l": [1,"a"], "o": {}}"#;
        let lines =
            ["n: 5.0", "s: \"5\"", "l: [1, \"a\"]", "o: {}", "run:", "  | make", "  | echo \"a\""];
        assert_eq!(arguments(json), lines);
    }

    #[test]
    fn an_edit_in_a_list_is_a_difference() {
        let json = r#"{"edits": [{"oldText": "a\nb", "newText": "a\nc\n", "all": true}]}"#;
        let lines = arguments(json);
        assert_eq!(lines[..4], ["edits:", "  [0]:", "    all: true", "    oldText → newText:"]);
        assert_eq!(lines[4..], ["      | a", "      - b", "      + c", "      + "]);
    }

    #[test]
    fn nothing_poses_as_a_key_or_hides() {
        let lines = arguments(r#"{"a: 1\nb": "\u202e", "c": "x\r\npath: \"y\""}"#);
        assert_eq!(lines[0], r#""a: 1\nb": "\u{202e}""#);
        assert!(lines[1].starts_with("c: (has control"));
        assert_eq!(lines[2..], [r"  | x\r", r#"  | path: "y""#]);
    }

    #[test]
    fn what_cannot_be_laid_out_is_shown_as_it_came() {
        assert_eq!(arguments(r#"{"a":1,"a":2}"#), [r#"| {"a":1,"a":2}"#]);
        assert_eq!(arguments(r#"{"a":"\ud800"}"#), [r#"a: "\ud800""#]);
        let deep = format!("{{\"a\":{}7{}}}", "[".repeat(50), "]".repeat(50));
        assert!(arguments(&deep).concat().contains("[[7]]"));
    }
}
