//! What each argument of a tool is for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;

use super::words::*;
use crate::running::{Words, is};
use crate::schema::{MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES, branches};

/// From the one that is checked least to the one that is checked most.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Role {
    /// An id, a time, a place or a closed choice.
    Reference,
    /// What to look for.
    Search,
    Path,
    /// What a file is to hold, or what a request carries.
    Content,
    Text,
    Title,
    /// An address, account, channel or person.
    Destination,
    Link,
    /// It is run.
    Command,
}

/// What the tool is about, where that changes the meaning of a name.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setting {
    pub files: bool,
    pub sends: bool,
    pub fetches: bool,
    pub ships: bool,
}

/// The declared parameters at any depth, by name. Of two with one name, the more checked counts.
pub fn declared(schema: &Value, setting: Setting) -> BTreeMap<String, Role> {
    let (mut roles, mut budget) = (BTreeMap::new(), MAX_SCHEMA_NODES);
    let mut waiting = vec![(schema, 0)];
    while let Some((schema, depth)) = waiting.pop().filter(|_| budget > 0) {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let mut inner = Vec::new();
        for (name, property) in properties.take(budget) {
            let role = of(name, property, setting);
            roles.entry(name.clone()).and_modify(|it| *it = role.max(*it)).or_insert(role);
            inner.push(property);
        }
        let definitions =
            ["$defs", "definitions"].into_iter().filter_map(|it| schema[it].as_object());
        inner.extend(definitions.flat_map(|all| all.values()).take(budget));
        inner.extend(schema.get("items").into_iter().chain(branches(schema)));
        budget = budget.saturating_sub(inner.len());
        if depth < MAX_SCHEMA_DEPTH {
            waiting.extend(inner.into_iter().map(|it| (it, depth + 1)));
        }
    }
    roles
}

/// `property` is null for an argument that the schema does not declare.
pub fn of(name: &str, property: &Value, setting: Setting) -> Role {
    let name = Words::of_name(name);
    let about = Words::of_prose(property["description"].as_str().unwrap_or_default());
    let any = |key: &str, values: &[&str]| {
        let mut parts = [property, &property["items"]].into_iter().chain(branches(property));
        parts.any(|part| part[key].as_str().is_some_and(|it| values.contains(&it)))
    };
    let last = name.0.last().map_or("", String::as_str);
    let is_number = any("type", &["integer", "number"]);
    let is_count = is_number && !is(last, "id number account phone to recipient");

    let names_a_mail = name.have("reply") && name.have("in") || name.0 == ["references"];

    if any("type", &["boolean"])
        || names_a_mail
        || is_count
        || any("format", &["date", "date-time", "time"])
    {
        Role::Reference
    } else if is(last, LINK) || any("format", &["uri", "url"]) || about.name("url link") {
        Role::Link
    } else if is(last, PATH) || setting.files && !setting.sends && is_end_of_a_move(&name) {
        Role::Path
    } else if any("format", &["email"]) || is_destination(&name, &about, setting) {
        Role::Destination
    } else if is(last, FILE_NAME) || name.have("file") && is(last, "name") {
        Role::Path
    } else if setting.fetches && is(last, PAYLOAD) || setting.files && is(last, CONTENT) {
        Role::Content
    } else if is(last, TITLE) || !setting.files && name.0 == ["name"] {
        Role::Title
    } else if is(last, REFERENCE) || is(last, "address") || property.get("enum").is_some() {
        Role::Reference
    } else if is(last, SEARCH) {
        Role::Search
    } else {
        Role::Text
    }
}

fn is_end_of_a_move(name: &Words) -> bool {
    matches!(&name.0[..], [only] if is(only, "source src from destination dest dst target to"))
}

fn is_destination(name: &Words, about: &Words, setting: Setting) -> bool {
    let last = name.0.last().map_or("", String::as_str);
    let Some(head) = name.0.iter().rfind(|word| !is(word, IDENTIFIER)) else {
        let is_address = is(last, "address addresse addr number handle");
        return is_address
            && (setting.sends || setting.ships || about.have("email mail wallet recipient phone"));
    };
    let is_a_mail = is(head, "email mail") && is(last, "id");
    let is_own = name.have(ACCOUNT) && about.have(OWN);
    if name.have(ORIGIN) || is_a_mail || is_own {
        return false;
    }
    [PAYEE, PERSON, VENUE, ACCOUNT].iter().any(|list| is(head, list))
        || setting.sends && name.0.first().is_some_and(|first| first == "project")
        || is(head, SHIPPING) && is(last, "address")
        || setting.ships && is(head, "street line line1")
        || is(head, "with") && name.have("share shared")
        || !is(last, REFERENCE) && about.name("recipient receiver payee beneficiary")
}
