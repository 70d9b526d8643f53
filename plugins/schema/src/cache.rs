//! The validators that this instance has compiled.

use std::collections::HashMap;

use jsonschema::Validator;

use crate::compile::{self, Formats, SchemaError};

/// More tools than an agent uses at one time.
const MAX_ENTRIES: usize = 256;
/// Of definitions. A validator is several times its text, and the gateway drops an instance that
/// has grown by 16 MiB.
const MAX_BYTES: usize = 1 << 20;

/// Keyed by the whole definition, so a tool that changes is compiled again.
pub struct Cache {
    formats: Formats,
    entries: HashMap<String, Result<Validator, SchemaError>>,
    bytes: usize,
}

impl Cache {
    pub fn new(formats: Formats) -> Self {
        Self { formats, entries: HashMap::new(), bytes: 0 }
    }

    /// A full cache starts again: what is still in use soon comes back.
    pub fn validator(&mut self, definition: String) -> Result<&Validator, &SchemaError> {
        let full = self.entries.len() >= MAX_ENTRIES || self.bytes + definition.len() > MAX_BYTES;
        if full && !self.entries.contains_key(&definition) {
            self.entries.clear();
            self.bytes = 0;
        }
        let compiled = self.entries.entry(definition).or_insert_with_key(|definition| {
            self.bytes += definition.len();
            compile::definition(definition, self.formats)
        });
        compiled.as_ref()
    }
}
