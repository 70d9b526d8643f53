//! The parsed form of a document, and its JSON text.

use std::sync::Arc;

use crate::ConfigError;

/// A range of bytes in a [`Source`](super::Source).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn point(offset: usize) -> Self {
        Self { start: offset, end: offset }
    }
}

/// Cheap to clone. What came through an alias has the span of its anchor.
#[derive(Clone)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    /// The text as written, without quotes and escapes, and what it means.
    Scalar(Arc<str>, Scalar),
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub enum Scalar {
    Null,
    Bool(bool),
    /// In JSON's syntax. It never passes through a float, so every digit survives.
    Number(Arc<str>),
    String,
}

#[derive(Clone)]
pub struct Entry {
    pub key: Arc<str>,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| &*entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// None unless it is a mapping.
    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// None unless it is a list.
    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// The items of a list, or the one value that stands in its place.
    pub fn one_or_more(&self) -> &[Node] {
        if self.text().is_some() { std::slice::from_ref(self) } else { self.items() }
    }

    /// The spelling of a string, a number or a boolean.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, _) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Scalar(_, Scalar::Null))
    }

    pub fn kind(&self) -> &'static str {
        match self.value {
            Value::Scalar(_, Scalar::Null) => "nothing",
            Value::Scalar(_, Scalar::Bool(_)) => "a boolean",
            Value::Scalar(_, Scalar::Number(_)) => "a number",
            Value::Scalar(_, Scalar::String) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a mapping",
        }
    }

    /// Follows a JSON Pointer. Gives the node and, in a mapping, the span of its key.
    pub fn resolve(&self, pointer: &str) -> Option<(&Node, Option<Span>)> {
        let mut segments = pointer.split('/');
        if segments.next() != Some("") {
            return None;
        }
        segments.try_fold((self, None), |(node, _), segment| match &node.value {
            Value::List(items) => Some((items.get(segment.parse::<usize>().ok()?)?, None)),
            _ => {
                let entry = node.entry(&segment.replace("~1", "/").replace("~0", "~"))?;
                Some((&entry.value, Some(entry.key_span)))
            }
        })
    }

    /// Compact JSON, with each string value passed through `string`.
    pub fn to_json(
        &self,
        string: &mut impl FnMut(&str, Span) -> Result<String, ConfigError>,
    ) -> Result<String, ConfigError> {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        Ok(match &self.value {
            Value::Scalar(_, Scalar::Null) => "null".to_owned(),
            Value::Scalar(_, Scalar::Bool(value)) => value.to_string(),
            Value::Scalar(_, Scalar::Number(number)) => number.to_string(),
            Value::Scalar(text, Scalar::String) => quoted(&string(text, self.span)?),
            Value::List(items) => {
                let items: Result<Vec<_>, _> =
                    items.iter().map(|item| item.to_json(string)).collect();
                format!("[{}]", items?.join(","))
            }
            Value::Map(entries) => {
                let member = |entry: &Entry| {
                    Ok(format!("{}:{}", quoted(&entry.key), entry.value.to_json(string)?))
                };
                format!(
                    "{{{}}}",
                    entries.iter().map(member).collect::<Result<Vec<_>, ConfigError>>()?.join(",")
                )
            }
        })
    }
}
