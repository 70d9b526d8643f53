//! Takes the text out of notifications, which would otherwise be a way round the result hooks.

use wicket_protocol::meta::LogLevel;
use wicket_protocol::{Json, Listing, Notification, Object, meta};

const WITHHELD: &str =
    "[withheld: the gateway checks this server's results, and cannot check its log]";

const TASK_KEYS: &[&str] = &[
    "taskId",
    "status",
    "createdAt",
    "lastUpdatedAt",
    "ttl",
    "ttlMs",
    "pollInterval",
    "pollIntervalMs",
];

/// None for a notification of an unknown kind, of which any part could be text.
pub(super) fn mute(mut notification: Notification) -> Option<Notification> {
    let method = notification.method().to_owned();
    let params = &mut notification.params;
    let mut muted = match method.as_str() {
        "notifications/progress" => {
            let mut kept = only(params, &["progress", "total"], Json::is_number);
            kept.set("progressToken", params.get("progressToken")?.clone());
            kept
        }
        "notifications/message" => {
            LogLevel::parse(params.get("level")).ok()?;
            only(params, &["level"], Json::is_string).with("data", WITHHELD)
        }
        "notifications/cancelled" => only(params, &["requestId"], |_| true),
        "notifications/resources/updated" => only(params, &["uri"], Json::is_string),
        "notifications/elicitation/complete" => only(params, &["elicitationId"], Json::is_string),
        "notifications/tasks/status" => only(params, TASK_KEYS, |_| true),
        // The hooks see this result or error later.
        "notifications/tasks" => {
            only(params, &[TASK_KEYS, &["result", "error", "inputRequests"]].concat(), |_| true)
        }
        // It goes no further than the gateway.
        "notifications/subscriptions/acknowledged" => return Some(notification),
        method => Listing::announced_by(method).map(|_| Object::default())?,
    };
    if let Some(task) = meta::related_task(params) {
        let related = Object::default().with("taskId", &*task);
        muted.set("_meta", Object::default().with(meta::RELATED_TASK, related));
    }
    *params = muted;
    Some(notification)
}

fn only(params: &Object, keys: &[&str], is_fit: impl Fn(&Json) -> bool) -> Object {
    let kept = params.iter().filter(|(key, value)| keys.contains(key) && is_fit(value));
    kept.fold(Object::default(), |object, (key, value)| object.with(key, value.clone()))
}
