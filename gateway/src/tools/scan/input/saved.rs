//! A saved answer to `tools/list`.

use std::path::Path;

use serde_json::Value;

use super::InputError;

/// Takes the response, its result or the array alone.
pub fn tools(path: &Path, text: &str) -> Result<Vec<Value>, InputError> {
    let refuse = |problem: String| Err(InputError::Content(path.to_owned(), problem));
    let mut value: Value = serde_json::from_str(text)
        .map_err(|error| InputError::Syntax(path.to_owned(), error.into()))?;
    for key in ["result", "tools"] {
        if value.get("nextCursor").is_some_and(|it| it.as_str().is_some_and(|it| !it.is_empty())) {
            return refuse(
                "is one page of a longer list: join the pages and remove `nextCursor`".into(),
            );
        }
        if let Some(inner) = value.get_mut(key) {
            value = inner.take();
        }
    }
    let Value::Array(tools) = value else {
        return refuse(
            "has no `tools`: save a response to tools/list, its result or its array".into(),
        );
    };
    match tools.iter().position(|tool| !tool["name"].is_string()) {
        Some(index) => refuse(format!("has no `name` for tool {}", index + 1)),
        None => Ok(tools),
    }
}
