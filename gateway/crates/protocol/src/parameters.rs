//! The argument names that a tool's schema declares, to tell them from other spellings.

use std::collections::HashMap;

use serde_json::Value;

use super::{Json, JsonError, Object, strict};

/// How deep into the arguments names are known. A schema may refer to itself.
const MAX_DEPTH: usize = 8;

/// Subschemas visited for one tool, since references can multiply them.
const MAX_VISITS: usize = 20_000;

/// The names declared for one value, and for the values in it.
#[derive(Debug, Default)]
pub struct Parameters {
    declared: HashMap<String, Parameters>,
    by_folded_name: HashMap<String, String>,
    items: Option<Box<Parameters>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Ambiguity {
    #[error(
        "The argument {given:?} differs from {declared:?} only by letter case. Use {declared:?} alone."
    )]
    OtherCase { given: String, declared: String },
    #[error("The arguments cannot be read: {0}")]
    Unreadable(#[from] JsonError),
}

impl Parameters {
    pub(super) fn read(schema: &Json) -> Self {
        let root: Value = schema.read().unwrap_or_default();
        let mut parameters = Self::default();
        // Breadth first, so that the names nearest the top are known even if the visits run out.
        let mut unvisited = std::collections::VecDeque::from([(&root, Vec::new())]);
        let mut visits = 0;
        while let Some((schema, path)) = unvisited.pop_front() {
            let referred =
                schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
            let alternatives = ["anyOf", "oneOf", "allOf"]
                .into_iter()
                .flat_map(|key| schema[key].as_array())
                .flatten();
            let same_place = referred.into_iter().chain(alternatives).map(|schema| (schema, None));
            let properties = schema["properties"].as_object().into_iter().flatten();
            let inner = properties
                .map(|(name, schema)| (schema, Some(Some(name.as_str()))))
                .chain(schema.get("items").map(|schema| (schema, Some(None))))
                .filter(|_| path.len() < MAX_DEPTH);
            for (schema, step) in same_place.chain(inner).take(MAX_VISITS - visits) {
                visits += 1;
                let path: Vec<Option<&str>> = path.iter().copied().chain(step).collect();
                parameters.declare(&path);
                unvisited.push_back((schema, path));
            }
        }
        parameters
    }

    /// Each step of `path` is a key, or none for the elements of a list.
    fn declare(&mut self, path: &[Option<&str>]) {
        match path {
            [] => {}
            [None, rest @ ..] => self.items.get_or_insert_default().declare(rest),
            [Some(name), rest @ ..] => {
                self.by_folded_name.insert(strict::fold_case(name).into(), name.to_string());
                self.declared.entry(name.to_string()).or_default().declare(rest);
            }
        }
    }

    /// Refuses a key that is a declared name in another letter case. A plugin that checks `path`
    /// does not see `Path`, but a server that ignores case would use it.
    pub fn check(&self, arguments: &Object) -> Result<(), Ambiguity> {
        for (key, value) in arguments.iter() {
            if let Some(inner) = self.declared.get(key) {
                inner.check_value(value)?;
            } else if let Some(declared) = self.by_folded_name.get(&*strict::fold_case(key)) {
                return Err(Ambiguity::OtherCase { given: key.into(), declared: declared.clone() });
            }
        }
        Ok(())
    }

    fn has_names(&self) -> bool {
        !self.declared.is_empty() || self.items.as_ref().is_some_and(|items| items.has_names())
    }

    fn check_value(&self, value: &Json) -> Result<(), Ambiguity> {
        match &self.items {
            Some(items) if items.has_names() && value.as_str().starts_with('[') => {
                value.elements()?.iter().try_for_each(|element| items.check_value(element))
            }
            _ if !self.declared.is_empty() && value.is_object() => self.check(&value.object()?),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn other_case(arguments: Value) -> Option<String> {
        let order =
            json!({"properties": {"cents": {}, "parts": {"items": {"$ref": "#/$defs/order"}}}});
        let optional = json!({"anyOf": [{"$ref": "#/$defs/order"}, {"type": "null"}]});
        let schema = json!({"properties": {"a": {}, "A": {}, "env": {}, "order": optional}, "$defs": {"order": order}});
        match Parameters::read(&schema.into()).check(&Json::of(&arguments).object().unwrap()) {
            Ok(()) => None,
            Err(Ambiguity::OtherCase { given, .. }) => Some(given),
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn leaves_declared_and_unknown_names_alone() {
        assert_eq!(
            other_case(json!({"a": 1, "A": 2, "env": {"path": 1, "PATH": 2}, "x": 1, "X": 2})),
            None
        );
    }

    #[test]
    fn follows_references_alternatives_and_lists() {
        assert_eq!(other_case(json!({"ENV": 1})).unwrap(), "ENV");
        assert_eq!(other_case(json!({"order": {"cents": 1, "Cents": 2}})).unwrap(), "Cents");
        assert_eq!(other_case(json!({"order": {"parts": [{}, {"CENTS": 2}]}})).unwrap(), "CENTS");
    }
}
