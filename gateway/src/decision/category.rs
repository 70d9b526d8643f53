//! The category that plugins see for a tool.

use std::collections::HashMap;

use serde_json::json;
use wicket_risk::{self as risk, Siblings, classify};

use crate::plugin::Category;
use crate::protocol::Json;
use crate::protocol::strict::differs_only_by_case;
use crate::upstream::Entry;

/// The operator's word on some of a server's tools, and the classifier's on the rest.
#[derive(Debug, Clone, Default)]
pub struct Categories(pub HashMap<String, risk::Category>);

impl Categories {
    /// `entry` is the listed tool that the server could take `name` for.
    pub fn of(&self, name: &str, entry: Option<&Entry>) -> Category {
        self.applied(entry.map_or(name, |entry| &entry.name), Self::classified(name, entry))
    }

    /// The operator's word in place of `classified`. One in another letter case may be meant for
    /// another tool, so it can only raise the category.
    pub fn applied(&self, name: &str, classified: Category) -> Category {
        if let Some(set) = self.0.get(name) {
            return for_plugins(*set);
        }
        let alike = self.0.iter().filter(|(key, _)| differs_only_by_case(key, name));
        let all = alike.map(|(_, set)| for_plugins(*set)).chain([classified]);
        all.max_by_key(|category| *category as u8).unwrap_or(classified)
    }

    /// The same without the operator's word.
    pub fn classified(name: &str, entry: Option<&Entry>) -> Category {
        // Nothing is known of a tool that its server does not list, so its name can only count against it.
        let unlisted = || alone(name, None).max(risk::Category::Execute);
        for_plugins(entry.and_then(Entry::category).unwrap_or_else(unlisted))
    }

    /// For a tool that is taken to be listed, with no others beside it.
    pub fn of_supposed(&self, name: &str, definition: Option<&Json>) -> Category {
        self.applied(name, for_plugins(alone(name, definition)))
    }
}

fn alone(name: &str, definition: Option<&Json>) -> risk::Category {
    let mut tool = definition.filter(|it| it.is_object()).and_then(Json::read).unwrap_or(json!({}));
    tool["name"] = name.into();
    classify(&tool, &Siblings::default()).category
}

fn for_plugins(category: risk::Category) -> Category {
    match category {
        risk::Category::Read => Category::Read,
        risk::Category::Write => Category::Write,
        risk::Category::Execute => Category::Execute,
        risk::Category::Destructive => Category::Destructive,
        risk::Category::Financial => Category::Financial,
    }
}
