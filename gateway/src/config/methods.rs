//! The names that `allow_methods` may hold.

use wicket_protocol::strict::fold;

/// Every method of every revision, and of the tasks extension.
const MCP_METHODS: &[&str] = &[
    "completion/complete",
    "elicitation/create",
    "initialize",
    "logging/setLevel",
    "notifications/cancelled",
    "notifications/elicitation/complete",
    "notifications/initialized",
    "notifications/message",
    "notifications/progress",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/roots/list_changed",
    "notifications/subscriptions/acknowledged",
    "notifications/tasks",
    "notifications/tasks/status",
    "notifications/tools/list_changed",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "roots/list",
    "sampling/createMessage",
    "server/discover",
    "subscriptions/listen",
    "tasks/cancel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
    "tools/call",
    "tools/list",
];

/// A server that ignores case or trims names would run a look-alike with none of the checks.
pub(super) fn parse_unknown_method(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '*') {
        return Err("write one method's exact name, with no space or wildcard".to_owned());
    }
    if MCP_METHODS.iter().any(|known| fold(known).eq(fold(text))) {
        return Err("a method of MCP has its own checks, in any letter case; remove it".to_owned());
    }
    Ok(text.to_owned())
}
