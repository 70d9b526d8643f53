//! Another program's JSON or TOML file, which is read for its values and edited in place.

mod edit;
mod parse;

use std::ops::Range;

pub use edit::{Edit, EditError};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// With comments and trailing commas.
    Json,
    Toml,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

#[derive(Clone)]
pub struct ForeignFile {
    text: String,
    syntax: Syntax,
    root: Part,
}

/// A value, and where it is written.
#[derive(Clone)]
struct Part {
    /// In a mapping.
    key: Option<(String, Range<usize>)>,
    span: Range<usize>,
    /// A list or a mapping is empty here.
    value: Value,
    /// In the order in which they are written.
    children: Vec<Part>,
}

impl ForeignFile {
    pub fn parse(text: String, syntax: Syntax) -> Result<Self, SyntaxError> {
        let root = match syntax {
            Syntax::Json => parse::json(&text),
            Syntax::Toml => parse::toml(&text),
        };
        Ok(Self { root: root.map_err(SyntaxError)?, text, syntax })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// What is at these keys and positions, or null.
    pub fn value(&self, path: &[String]) -> Value {
        self.root.find(path).map(Part::to_value).unwrap_or_default()
    }
}

impl Part {
    /// Of a repeated key the last counts, as in JavaScript.
    fn position(&self, step: &str) -> Option<usize> {
        match self.value {
            Value::Array(_) => step.parse().ok().filter(|at| *at < self.children.len()),
            _ => {
                self.children.iter().rposition(|it| it.key.as_ref().is_some_and(|it| it.0 == step))
            }
        }
    }

    fn find(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |part, step| part.children.get(part.position(step)?))
    }

    /// With its key.
    fn start(&self) -> usize {
        self.key.as_ref().map_or(self.span.start, |(_, span)| span.start)
    }

    fn to_value(&self) -> Value {
        let member = |part: &Self| Some((part.key.as_ref()?.0.clone(), part.to_value()));
        match &self.value {
            Value::Array(_) => self.children.iter().map(Self::to_value).collect(),
            Value::Object(_) => self.children.iter().filter_map(member).collect(),
            scalar => scalar.clone(),
        }
    }
}
