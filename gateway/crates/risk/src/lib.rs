//! Says from its definition what an MCP tool can do.
//!
//! `name`, `description` and `schema` read an entry of `tools/list` into `facts`; `category` and
//! `exposure` weigh them. The words are in `lexicon.txt`.

mod category;
mod description;
mod exposure;
mod facts;
mod labels;
mod lexicon;
mod model;
mod name;
mod running;
mod schema;
mod siblings;
mod text;

pub use labels::{Label, Labelling, Role};
pub use model::*;
pub use running::{Running, Step, running};
use serde_json::Value;
pub use siblings::Siblings;

/// `tool` is an entry of `tools/list`. Any part of it may be missing or of the wrong type.
pub fn classify(tool: &Value, siblings: &Siblings) -> Assessment {
    let facts = facts::Facts::read(tool, siblings);
    let (category, confidence, mut evidence) = category::decide(&facts);
    let (traits, severity) = exposure::assess(&facts, category, &mut evidence);
    Assessment { category, severity, confidence, evidence, traits }
}
