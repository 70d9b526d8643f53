//! JSON, read by a JSON parser: YAML parsers stumble on its tabs and surrogate pairs.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Entry, Fault, MAX_DEPTH, Node, Scalar, Source, Span, Value, check_unique};

/// `None` if the text should be read as YAML instead.
pub(super) fn parse(source: &Source) -> Option<Result<Node, Fault>> {
    let text = without_comments_and_trailing_commas(&source.text);
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let reader = Reader { source, text: &text };
    match reader.read::<&RawValue>(&text) {
        Ok(root) => Some(reader.node(root, 0)),
        Err(fault) => source.name().to_ascii_lowercase().ends_with(".json").then_some(Err(fault)),
    }
}

/// Blanks what editors allow in JSON files, leaving everything else at its offset.
fn without_comments_and_trailing_commas(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // The offset of the last character that is neither blank nor in a comment, and of the one before it.
    let (mut last, mut before_last) = (0, 0);
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let comment = match rest.as_bytes() {
            [b'/', b'/', ..] => Some(rest.find('\n').unwrap_or(rest.len())),
            // An unclosed comment is kept, along with all that follows, for the parser to refuse.
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(end) => Some(end + 4),
                None => return plain + rest,
            },
            _ => None,
        };
        let length = comment
            .unwrap_or_else(|| if first == '"' { string_length(rest) } else { first.len_utf8() });
        let (token, after) = rest.split_at(length);
        rest = after;
        if comment.is_some() {
            plain.extend(token.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            continue;
        }
        let byte = |offset: usize| plain.as_bytes().get(offset).copied();
        if matches!(first, '}' | ']')
            && byte(last) == Some(b',')
            && !matches!(byte(before_last), Some(b'{' | b'['))
        {
            plain.replace_range(last..=last, " ");
        }
        if !first.is_ascii_whitespace() {
            (before_last, last) = (last, plain.len());
        }
        plain.push_str(token);
    }
    plain
}

/// The length of the quoted string that `text` starts with.
fn string_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'"' => return offset + 1,
            b'\\' => drop(bytes.next()),
            _ => {}
        }
    }
    text.len()
}

struct Reader<'a> {
    source: &'a Source,
    text: &'a str,
}

impl<'a> Reader<'a> {
    /// A `RawValue` borrows from the text, so its address gives its position.
    fn span(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span { start, end: start + part.len() }
    }

    fn read<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T, Fault> {
        serde_json::from_str(part).map_err(|error| {
            let line: usize =
                part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let offset = self.span(part).start + (line + error.column()).saturating_sub(1);
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let help = match self.text.get(offset..).unwrap_or_default() {
                rest if rest.starts_with("NaN") || rest.starts_with("Infinity") => {
                    "JSON has no NaN or infinity"
                }
                _ => "check the commas, double quotes, backslashes and brackets up to here",
            };
            Fault::new(Span::point(offset), format!("not valid JSON: {cause}"), help)
        })
    }

    fn node(&self, raw: &'a RawValue, depth: usize) -> Result<Node, Fault> {
        let text = raw.get();
        let span = self.span(text);
        let value = match text.as_bytes() {
            [b'{' | b'[', ..] if depth == MAX_DEPTH => return Err(Fault::too_deep(span)),
            [b'{', ..] => {
                let entry = |(key, value): (&'a RawValue, &'a RawValue)| {
                    let (key_span, key) =
                        (self.span(key.get()), self.read::<String>(key.get())?.into());
                    Ok(Entry { key, key_span, value: self.node(value, depth + 1)? })
                };
                let entries = self
                    .read::<Members>(text)?
                    .0
                    .into_iter()
                    .map(entry)
                    .collect::<Result<Vec<_>, _>>()?;
                check_unique(self.source, &entries)?;
                Value::Map(entries.into())
            }
            [b'[', ..] => {
                let items = self.read::<Vec<&RawValue>>(text)?;
                Value::List(
                    items
                        .into_iter()
                        .map(|item| self.node(item, depth + 1))
                        .collect::<Result<_, _>>()?,
                )
            }
            [b'"', ..] => Value::Scalar(self.read::<String>(text)?.into(), Scalar::String),
            b"null" => Value::Scalar(text.into(), Scalar::Null),
            b"true" | b"false" => Value::Scalar(text.into(), Scalar::Bool(text == "true")),
            _ => Value::Scalar(text.into(), Scalar::Number(text.into())),
        };
        Ok(Node { span, value })
    }
}

/// An object's members in order, repeated keys included.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
