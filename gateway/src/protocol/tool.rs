//! What the gateway reads from a tool's definition.

use super::Json;
use super::mirrors::{self, Mirror};
use super::parameters::Parameters;

#[derive(Debug, Default)]
pub struct Tool {
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub parameters: Parameters,
    /// None if the tool asks for headers in a way that is not allowed.
    pub mirrors: Option<Vec<Mirror>>,
}

impl Tool {
    pub fn read(definition: &Json) -> Self {
        let definition = definition.object().unwrap_or_default();
        let annotations = definition.object("annotations").unwrap_or_default();
        Self {
            mirrors: mirrors::read(definition.get("inputSchema").unwrap_or(&Json::NULL)),
            read_only: annotations.get("readOnlyHint").and_then(Json::read),
            destructive: annotations.get("destructiveHint").and_then(Json::read),
            parameters: Parameters::read(definition.get("inputSchema").unwrap_or(&Json::NULL)),
        }
    }
}
