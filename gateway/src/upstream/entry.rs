//! One entry of a server's list, and what is worked out from it when first needed.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::Value;
use wicket_risk::{Category, Siblings, classify};

use crate::digest::Hashed;
use crate::protocol::{Json, Tool};

pub struct Entry {
    pub name: String,
    pub definition: Json,
    pub family: Arc<Family>,
    hashed: OnceLock<Hashed>,
    tool: OnceLock<Tool>,
    category: OnceLock<Option<Category>>,
}

/// The entries of one list. It is complete before any of them is used.
#[derive(Debug, Default)]
pub struct Family {
    definitions: Mutex<Vec<Json>>,
    siblings: OnceLock<Siblings>,
}

impl Entry {
    pub(super) fn new(name: String, definition: Json, family: Arc<Family>) -> Self {
        family.definitions.lock().push(definition.clone());
        let (hashed, tool, category) = Default::default();
        Self { name, definition, family, hashed, tool, category }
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
            Some(classify(&self.definition.read()?, self.family.siblings()).category)
        })
    }
}

impl Family {
    pub fn definitions(&self) -> Vec<Json> {
        self.definitions.lock().clone()
    }

    fn siblings(&self) -> &Siblings {
        self.siblings.get_or_init(|| {
            let definitions = self.definitions();
            Siblings::of(&definitions.iter().filter_map(Json::read).collect::<Vec<Value>>())
        })
    }
}
