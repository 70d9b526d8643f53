//! One entry of a server's list, and what is worked out from it when first needed.

use std::sync::{Arc, OnceLock};

use bytestring::ByteString;
use parking_lot::Mutex;
use serde_json::Value;
use wicket_base::digest::Hashed;
use wicket_host::Catalog;
use wicket_protocol::{Json, Tool};
use wicket_risk::{Category, Siblings, classify};

pub struct ListEntry {
    pub name: String,
    pub definition: Json,
    pub definitions: Arc<Definitions>,
    hashed: OnceLock<Hashed>,
    tool: OnceLock<Tool>,
    category: OnceLock<Option<Category>>,
}

/// The entries of one list. It is complete before any of them is used.
#[derive(Debug, Default)]
pub struct Definitions {
    all: Mutex<Vec<Json>>,
    siblings: OnceLock<Siblings>,
}

impl ListEntry {
    pub fn new(name: String, definition: Json, definitions: Arc<Definitions>) -> Self {
        definitions.all.lock().push(definition.clone());
        let (hashed, tool, category) = Default::default();
        Self { name, definition, definitions, hashed, tool, category }
    }

    pub fn hashed_definition(&self) -> Hashed {
        self.hashed.get_or_init(|| self.definition.clone().into_source().into()).clone()
    }

    pub fn tool(&self) -> &Tool {
        self.tool.get_or_init(|| Tool::read(&self.definition))
    }

    /// None if the definition is nested too deeply to read.
    pub fn category(&self) -> Option<Category> {
        *self.category.get_or_init(|| {
            Some(classify(&self.definition.read()?, self.definitions.siblings()).category)
        })
    }
}

impl Definitions {
    fn siblings(&self) -> &Siblings {
        self.siblings.get_or_init(|| {
            Siblings::of(&self.all.lock().iter().filter_map(Json::read).collect::<Vec<Value>>())
        })
    }
}

impl PartialEq for Definitions {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || *self.all.lock() == *other.all.lock()
    }
}

impl Catalog for Definitions {
    fn definitions(&self) -> Vec<ByteString> {
        self.all.lock().iter().cloned().map(Json::into_source).collect()
    }
}
