//! What the gateway reads from a tool's definition.

use std::collections::HashMap;

use super::{Json, Object, strict};

/// How far `properties` are followed into a schema.
const MAX_SCHEMA_DEPTH: usize = 16;

#[derive(Debug, Default)]
pub struct Tool {
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub parameters: Parameters,
}

impl Tool {
    pub fn read(definition: &Json) -> Self {
        let definition = definition.object().unwrap_or_default();
        let annotations = definition.object("annotations").unwrap_or_default();
        Self {
            read_only: annotations.get("readOnlyHint").and_then(Json::read),
            destructive: annotations.get("destructiveHint").and_then(Json::read),
            parameters: Parameters::read(
                &definition.object("inputSchema").unwrap_or_default(),
                MAX_SCHEMA_DEPTH,
            ),
        }
    }
}

/// The names that a schema declares for one object, and for the objects in it.
#[derive(Debug, Default)]
pub struct Parameters {
    declared: HashMap<String, Parameters>,
    by_folded_name: HashMap<String, String>,
}

impl Parameters {
    fn read(schema: &Object, depth: usize) -> Self {
        let mut parameters = Self::default();
        for (name, schema) in
            schema.object("properties").filter(|_| depth > 0).unwrap_or_default().iter()
        {
            parameters
                .declared
                .insert(name.into(), Self::read(&schema.object().unwrap_or_default(), depth - 1));
            parameters.by_folded_name.insert(strict::fold(name).collect(), name.into());
        }
        parameters
    }

    /// A key of `arguments` that is a declared name in another letter case, and that name.
    pub fn find_other_case(&self, arguments: &Object) -> Option<(String, &str)> {
        arguments.iter().find_map(|(key, value)| match self.declared.get(key) {
            Some(inner) if inner.declared.is_empty() => None,
            Some(inner) => inner.find_other_case(&value.object().ok()?),
            None => {
                Some((key.into(), self.by_folded_name.get(&strict::fold(key).collect::<String>())?))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_undeclared_spellings_of_declared_names_are_found() {
        let properties =
            json!({"a": {}, "A": {}, "env": {}, "order": {"properties": {"cents": {}}}});
        let tool = Tool::read(&json!({"inputSchema": {"properties": properties}}).into());
        let find =
            |arguments| tool.parameters.find_other_case(&Json::of(&arguments).object().unwrap());
        assert_eq!(
            find(json!({"a": 1, "A": 2, "env": {"path": 1, "PATH": 2}, "x": 1, "X": 2})),
            None
        );
        assert_eq!(
            find(json!({"order": {"cents": 1, "Cents": 2}})),
            Some(("Cents".into(), "cents"))
        );
    }
}
