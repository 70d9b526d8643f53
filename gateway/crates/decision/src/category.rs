//! The category that plugins see for a tool.

use std::collections::HashMap;

use serde_json::json;
use wicket_host::Category;
use wicket_protocol::Json;
use wicket_protocol::strict::differs_only_by_case;
use wicket_risk::{Siblings, classify};

use crate::ListEntry;

/// The operator's word on some of a server's tools, and the classifier's on the rest.
#[derive(Debug, Clone, Default)]
pub struct Categories(pub HashMap<String, Category>);

impl Categories {
    /// The operator's word in place of `classified`. One in another letter case may be meant for
    /// another tool, so it can only raise the category.
    pub fn applied(&self, name: &str, classified: Category) -> Category {
        if let Some(set) = self.0.get(name) {
            return *set;
        }
        let alike = self.0.iter().filter(|(key, _)| differs_only_by_case(key, name));
        alike.map(|(_, set)| *set).fold(classified, Category::max)
    }

    /// The classifier's word. `entry` is the listed tool that the server could take `name` for.
    pub fn classified(name: &str, entry: Option<&ListEntry>) -> Category {
        // Nothing is known of a tool that its server does not list, so its name can only count against it.
        let unlisted = || alone(name, None).max(Category::Execute);
        entry.and_then(ListEntry::category).unwrap_or_else(unlisted)
    }

    /// For a tool that is taken to be listed, with no others beside it.
    pub fn of_supposed(&self, name: &str, definition: Option<&Json>) -> Category {
        self.applied(name, alone(name, definition))
    }
}

fn alone(name: &str, definition: Option<&Json>) -> Category {
    let mut tool = definition.filter(|it| it.is_object()).and_then(Json::read).unwrap_or(json!({}));
    tool["name"] = name.into();
    classify(&tool, &Siblings::default()).category
}
