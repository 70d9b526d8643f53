//! Everything read from one tool's entry, before any of it is weighed.

use serde_json::Value;

use crate::Siblings;
use crate::description::Description;
use crate::lexicon::{self, Is};
use crate::name::Name;
use crate::schema::Schema;

pub struct Facts {
    pub name: Name,
    pub description: Description,
    pub schema: Schema,
    /// What the tool or its server drives by input, such as a terminal.
    pub controls: Option<&'static str>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

impl Facts {
    pub fn read(tool: &Value, siblings: &Siblings) -> Self {
        let text = |key: &str| tool[key].as_str().unwrap_or_default();
        let hint = |key: &str| tool["annotations"][key].as_bool();
        let name = Name::read(text("name"), siblings);
        Self {
            controls: lexicon::first(&name.words, Is::Controlled).or(siblings.controls()),
            name,
            description: Description::read(text("description")),
            schema: Schema::read(&tool["inputSchema"]),
            read_only_hint: hint("readOnlyHint"),
            destructive_hint: hint("destructiveHint"),
            open_world_hint: hint("openWorldHint"),
        }
    }

    pub fn described(&self) -> bool {
        !self.description.opening.is_empty()
    }

    pub fn named(&self, section: Is) -> Option<&'static str> {
        lexicon::first(&self.name.words, section)
    }

    /// A word of `section` in the name or in the description's first sentence.
    pub fn mentions(&self, section: Is) -> Option<&'static str> {
        self.named(section).or_else(|| lexicon::first(&self.description.opening, section))
    }
}
