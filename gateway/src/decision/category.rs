//! The worst that a tool can do, as far as its own annotations say.

use crate::plugin::Category;
use crate::protocol::Tool;

pub fn categorize(tool: Option<&Tool>) -> Category {
    match tool.map(|tool| (tool.read_only, tool.destructive)) {
        Some((_, Some(true))) => Category::Destructive,
        Some((Some(true), _)) => Category::Read,
        Some((_, Some(false))) => Category::Write,
        // In MCP a tool that changes things is destructive unless it says otherwise.
        Some((Some(false), None)) => Category::Destructive,
        Some((None, None)) | None => Category::Execute,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_the_annotations_and_assumes_execute() {
        for (annotations, expected) in [
            (json!({"readOnlyHint": true}), Category::Read),
            (json!({"readOnlyHint": true, "destructiveHint": true}), Category::Destructive),
            (json!({"readOnlyHint": false, "destructiveHint": false}), Category::Write),
            (json!({"readOnlyHint": false}), Category::Destructive),
            (json!({"readOnlyHint": "yes"}), Category::Execute),
            (json!({}), Category::Execute),
        ] {
            let tool = Tool::read(&json!({"annotations": annotations}).into());
            assert_eq!(categorize(Some(&tool)), expected, "{annotations}");
        }
        assert_eq!(categorize(None), Category::Execute);
    }
}
