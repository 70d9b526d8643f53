//! What the gateway reads from a tool's definition.

use super::Json;
use super::mirrors::{self, Mirror};
use super::parameters::Parameters;

#[derive(Debug, Default)]
pub struct Tool {
    pub parameters: Parameters,
    /// None if the tool asks for headers in a way that is not allowed.
    pub mirrors: Option<Vec<Mirror>>,
}

impl Tool {
    pub fn read(definition: &Json) -> Self {
        let definition = definition.object().unwrap_or_default();
        Self {
            mirrors: mirrors::read(definition.get("inputSchema").unwrap_or(&Json::NULL)),
            parameters: Parameters::read(definition.get("inputSchema").unwrap_or(&Json::NULL)),
        }
    }
}
