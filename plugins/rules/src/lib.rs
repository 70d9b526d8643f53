//! The built-in plugin that enforces policy files.

use wicket_sdk::{Call, Plugin, Verdict};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    default: Option<Fallback>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fallback {
    Allow,
    Deny,
}

impl Plugin for Rules {
    fn on_call(&self, _call: &dyn Call) -> Verdict {
        match self.default {
            Some(Fallback::Deny) => Verdict::deny("default", "The policy does not list this tool."),
            Some(Fallback::Allow) | None => Verdict::Allow,
        }
    }
}

wicket_sdk::export!(Rules);
