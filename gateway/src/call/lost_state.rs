//! Tells a client that its server has forgotten its earlier calls.

use serde_json::json;
use wicket_protocol::meta::LogLevel;
use wicket_protocol::{Notification, Object, RpcError};

use super::state::{CallState, Stop};
use crate::runtime::Context;
use crate::upstream::Loss;

const FORGOTTEN: &str = "It remembers nothing of this session's earlier calls";

/// Stops the call if the gateway took the state away, since the client could not have expected that.
pub(super) async fn tell(context: &Context, call: &CallState, loss: Loss) -> Result<(), Stop> {
    let server = &call.backend.server.name;
    if let Loss::Evicted = loss {
        let message = format!(
            "Server {server} was stopped to make room for others. {FORGOTTEN}. \
             The call did not run; the next one starts the server again"
        );
        return Err(RpcError::internal(message).into());
    }
    notify(context, call).await;
    Ok(())
}

pub(super) async fn notify(context: &Context, call: &CallState) {
    if context.client.profile().log_level.is_some_and(|wanted| wanted > LogLevel::WARNING) {
        return;
    }
    let server = &call.backend.server.name;
    let params = Object::default()
        .with("level", LogLevel::WARNING.as_str())
        .with("logger", "wicket")
        .with("data", json!(format!("Server {server} has started anew. {FORGOTTEN}")));
    context.send(Notification::new("notifications/message", params).encode()).await;
}
