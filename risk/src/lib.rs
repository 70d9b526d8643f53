//! Says from its definition what an MCP tool can do.

mod model;

pub use model::*;
use serde_json::Value;

/// What the other tools of a server say about each of them.
#[derive(Debug, Default)]
pub struct Siblings {}

impl Siblings {
    pub fn of<'a>(_tools: impl IntoIterator<Item = &'a Value>) -> Self {
        Self {}
    }
}

/// `tool` is an entry of `tools/list`.
pub fn classify(tool: &Value, _siblings: &Siblings) -> Assessment {
    let hint = |name: &str| tool["annotations"][name].as_bool();
    let category = match (hint("readOnlyHint"), hint("destructiveHint")) {
        (_, Some(true)) | (Some(false), None) => Category::Destructive,
        (Some(true), _) => Category::Read,
        (_, Some(false)) => Category::Write,
        (None, None) => Category::Execute,
    };
    let (evidence, traits) = Default::default();
    Assessment {
        category,
        severity: category.risk(),
        confidence: Confidence::Low,
        evidence,
        traits,
    }
}
