//! Writes a JSON value afresh. Strings get one spelling and numbers keep theirs, since servers see it.

use super::Json;

impl Json {
    /// The same text for two values that differ only in key order, spacing and escapes.
    pub fn sorted(&self) -> String {
        Layout { sorts: true, levels: 0 }.text(self)
    }

    /// On one line, with keys in their order.
    pub fn compact(&self) -> String {
        Layout { sorts: false, levels: 0 }.text(self)
    }

    /// Indenting can multiply its size, so of a large value only the top level gets lines.
    pub fn indented(&self) -> String {
        let levels = if self.as_str().len() <= MAX_INDENTED_BYTES { MAX_LEVELS } else { 1 };
        Layout { sorts: false, levels }.text(self)
    }
}

const MAX_INDENTED_BYTES: usize = 32 << 10;
const MAX_LEVELS: usize = 16;

/// Each level reads its part again and takes stack, so what lies deeper is copied as it came.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy)]
struct Layout {
    sorts: bool,
    /// How many levels have a line for each member.
    levels: usize,
}

impl Layout {
    fn text(self, value: &Json) -> String {
        let mut text = String::with_capacity(value.as_str().len());
        self.write(value, 0, &mut text);
        text
    }

    fn write(self, value: &Json, depth: usize, out: &mut String) {
        let Some((brackets, mut members)) = members(value).filter(|_| depth < MAX_DEPTH) else {
            return out.push_str(value.canonical().as_str());
        };
        if self.sorts {
            members.sort_by(|one, other| one.0.cmp(&other.0));
        }
        let indents = depth < self.levels;
        let new_line = |depth, out: &mut String| {
            if indents {
                out.push('\n');
                out.extend(std::iter::repeat_n("  ", depth));
            }
        };
        out.push(brackets[0]);
        for (index, (key, member)) in members.iter().enumerate() {
            out.extend((index > 0).then_some(','));
            new_line(depth + 1, out);
            if let Some(key) = key {
                out.extend([Json::of(key).as_str(), if indents { ": " } else { ":" }]);
            }
            self.write(member, depth + 1, out);
        }
        if !members.is_empty() {
            new_line(depth, out);
        }
        out.push(brackets[1]);
    }
}

type Member = (Option<String>, Json);

fn members(value: &Json) -> Option<([char; 2], Vec<Member>)> {
    if value.is_object() {
        let object = value.object().ok()?;
        Some((['{', '}'], object.iter().map(|(key, it)| (Some(key.into()), it.clone())).collect()))
    } else if value.as_str().starts_with('[') {
        Some((['[', ']'], value.elements().ok()?.into_iter().map(|it| (None, it)).collect()))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_leaves_each_argument_its_own_line() {
        let padding = "x".repeat(MAX_INDENTED_BYTES);
        let value = Json::parse(format!(r#"{{"a":[1,"{padding}"],"b":2}}"#).into()).unwrap();
        assert_eq!(value.indented(), format!("{{\n  \"a\": [1,\"{padding}\"],\n  \"b\": 2\n}}"));
    }

    #[test]
    fn order_spacing_and_escapes_go_and_numbers_stay() {
        let value = Json::parse(r#"{ "b": [2.50, 1e3, {}], "\u0061": "\u0072m" }"#.into()).unwrap();
        assert_eq!(value.sorted(), r#"{"a":"rm","b":[2.50,1e3,{}]}"#);
        assert_eq!(value.compact(), r#"{"b":[2.50,1e3,{}],"a":"rm"}"#);
        assert_eq!(
            value.indented(),
            "{\n  \"b\": [\n    2.50,\n    1e3,\n    {}\n  ],\n  \"a\": \"rm\"\n}"
        );
    }
}
