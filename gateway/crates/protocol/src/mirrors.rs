//! Reads the `x-mcp-header` annotations of a tool's input schema.

use http::HeaderName;
use serde_json::Value;

use super::Json;
use super::headers::PARAM_PREFIX;

const ANNOTATION: &str = "x-mcp-header";

/// Each becomes a header of every call.
const MAX_MIRRORS: usize = 64;

/// An argument that travels in a header too.
#[derive(Debug, PartialEq, Eq)]
pub struct Mirror {
    pub(super) header: HeaderName,
    pub(super) path: Vec<String>,
    pub(super) is_integer: bool,
}

/// None if an annotation breaks the rules, which makes the tool unusable over HTTP.
pub(super) fn read(schema: &Json) -> Option<Vec<Mirror>> {
    let mut mirrors = Vec::new();
    if schema.as_str().contains(ANNOTATION) {
        collect(&schema.read()?, &mut Vec::new(), &mut mirrors)?;
    }
    Some(mirrors)
}

fn collect(schema: &Value, path: &mut Vec<String>, mirrors: &mut Vec<Mirror>) -> Option<()> {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            ANNOTATION => {
                let name = value.as_str().filter(|name| !name.is_empty() && !path.is_empty())?;
                let header = HeaderName::try_from([PARAM_PREFIX, name].concat()).ok()?;
                let kind = primitive_type(&schema["type"])?;
                if mirrors.len() == MAX_MIRRORS
                    || mirrors.iter().any(|other| other.header == header)
                {
                    return None;
                }
                mirrors.push(Mirror { header, path: path.clone(), is_integer: kind == "integer" });
            }
            "properties" => {
                for (name, property) in value.as_object().into_iter().flatten() {
                    path.push(name.clone());
                    collect(property, path, mirrors)?;
                    path.pop();
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ if is_annotated(value) => return None,
            _ => {}
        }
    }
    Some(())
}

fn primitive_type(declared: &Value) -> Option<&str> {
    let listed = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    let mut kinds = listed.iter().filter_map(Value::as_str).filter(|kind| *kind != "null");
    kinds
        .next()
        .filter(|kind| ["string", "integer", "boolean"].contains(kind) && kinds.next().is_none())
}

fn is_annotated(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            members.get(ANNOTATION).is_some_and(Value::is_string)
                || members.values().any(is_annotated)
        }
        Value::Array(elements) => elements.iter().any(is_annotated),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(properties: Value) -> Option<Vec<Mirror>> {
        read(&json!({"properties": properties}).into())
    }

    #[test]
    fn follows_properties() {
        let mirrors =
            of(json!({"a": {"properties": {"b": {"type": "integer", ANNOTATION: "Shard"}}}}));
        let header = HeaderName::from_static("mcp-param-shard");
        assert_eq!(
            mirrors,
            Some(vec![Mirror { header, path: vec!["a".into(), "b".into()], is_integer: true }])
        );
    }

    #[test]
    fn refuses_what_the_specification_forbids() {
        let text = |name| json!({"type": "string", ANNOTATION: name});
        for properties in [
            json!({"a": text("")}),
            json!({"a": text("two words")}),
            json!({"a": text("x"), "b": text("X")}),
            json!({"a": {"type": "number", ANNOTATION: "x"}}),
            json!({"a": {"type": "array", "items": text("x")}}),
            json!({"a": {"anyOf": [text("x")]}}),
        ] {
            assert_eq!(of(properties.clone()), None, "{properties}");
        }
    }
}
