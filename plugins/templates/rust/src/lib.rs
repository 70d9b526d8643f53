//! Denies forbidden commands, and paces every other call.

use serde::Deserialize;
use wicket_sdk::{Call, Json, JsonError, Plugin, Quota, Reason, Scope, Verdict, Window};

/// The fields are the plugin's `config`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Policy {
    forbidden: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self { forbidden: vec!["rm -rf".into()] }
    }
}

impl Plugin for Policy {
    fn on_call(&self, call: &dyn Call) -> Verdict {
        let command = match command(&call.arguments()) {
            Ok(command) => command.unwrap_or_default(),
            Err(error) => return Verdict::deny("unreadable", error.to_string()),
        };
        if let Some(word) = self.forbidden.iter().find(|word| command.contains(*word)) {
            return Verdict::deny("forbidden-command", format!("Do not use `{word}`."));
        }
        call.charge(&Quota {
            counter: "calls".into(),
            scope: Scope::Grant,
            window: Window::Sliding(60),
            amount: 1,
            max: 30,
            when_exceeded: Reason::new("pace", "At most 30 calls a minute."),
        });
        Verdict::Allow
    }
}

/// `get` also refuses a key such as `Command`, which some servers would take for `command`.
fn command(arguments: &str) -> Result<Option<String>, JsonError> {
    Json::parse(arguments)?.get("command")?.map(Json::decode).transpose()
}

wicket_sdk::export!(Policy);
