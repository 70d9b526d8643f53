//! Follows a policy's path through a tool's JSON Schema.

use serde_json::Value;

/// A schema with more branches at one step, or one that refers to itself, is taken to allow anything.
const MAX_BRANCHES: usize = 256;

/// The step at which a path leaves a schema.
pub struct DeadEnd<'a> {
    pub depth: usize,
    /// The steps that could be taken there.
    pub known: Vec<&'a str>,
}

/// None if the path may lead somewhere.
pub fn dead_end<'a>(root: &'a Value, steps: &[String]) -> Option<DeadEnd<'a>> {
    let mut schemas = vec![root];
    for (depth, step) in steps.iter().enumerate() {
        let (mut next, mut known) = (Vec::new(), Vec::new());
        let is_position = step == "*" || step.parse::<usize>().is_ok();
        for schema in branches(root, schemas)? {
            let may_be = |kind: &str| match &schema["type"] {
                Value::Array(kinds) => kinds.iter().any(|it| it == kind),
                Value::Null => {
                    !is_composed(schema) && schema.get("enum").or(schema.get("const")).is_none()
                }
                one => one == kind,
            };
            // At the top an empty list of properties means no arguments. Below, it means any.
            let properties =
                schema["properties"].as_object().filter(|it| depth == 0 || !it.is_empty());
            if let Some(properties) = properties {
                next.extend(properties.get(step));
                known.extend(properties.keys().map(String::as_str));
                let takes_others =
                    !matches!(schema["additionalProperties"], Value::Null | Value::Bool(false));
                if !properties.contains_key(step)
                    && (takes_others || schema.get("patternProperties").is_some())
                {
                    return None;
                }
            } else if may_be("object")
                && !is_composed(schema)
                && schema["additionalProperties"] != false
            {
                return None;
            } else if may_be("array") && is_position {
                next.push(schema.get("items").filter(|_| schema.get("prefixItems").is_none())?);
            } else if may_be("array") {
                known.push("*");
            }
        }
        if next.is_empty() {
            return Some(DeadEnd { depth, known });
        }
        schemas = next;
    }
    None
}

const COMPOSERS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

fn is_composed(schema: &Value) -> bool {
    COMPOSERS.iter().chain(&["$ref"]).any(|key| schema.get(key).is_some())
}

/// The schemas, and all that they are made of. None if one cannot be found.
fn branches<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Option<Vec<&'a Value>> {
    let mut next = 0;
    while let Some(&schema) = schemas.get(next) {
        if let Some(reference) = schema["$ref"].as_str() {
            schemas.push(root.pointer(reference.strip_prefix('#')?)?);
        }
        schemas.extend(COMPOSERS.iter().filter_map(|key| schema[key].as_array()).flatten());
        schemas.extend(["then", "else"].iter().filter_map(|key| schema.get(key)));
        next += 1;
        if schemas.len() > MAX_BRANCHES {
            return None;
        }
    }
    Some(schemas)
}
