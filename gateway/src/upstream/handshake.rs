//! Opens a conversation on a new connection.

use std::sync::Arc;

use super::Failure;
use super::connection::Connection;
use super::wire::Wire;
use crate::protocol::{Notification, Object, Request, Response, Revision};

/// A connection whose server has said what it is.
pub struct Peer {
    pub(super) connection: Arc<Connection>,
    pub revision: Revision,
    /// The server's answer to `initialize`.
    pub welcome: Response,
}

pub(super) async fn greet(
    connection: Arc<Connection>,
    initialize: &Request,
) -> Result<Peer, Failure> {
    let welcome = connection.call(initialize).await?;
    let result = welcome.open().map_err(Failure::Declined)?;
    let version = result.text("protocolVersion").unwrap_or_default();
    let revision = Revision::parse(&version).ok_or_else(|| {
        Failure::Unreachable(format!("it speaks the unknown protocol version {version:.40?}"))
    })?;
    if let Wire::Http(streamable) = &connection.wire {
        streamable.set_revision(revision);
    }
    connection
        .wire
        .post(Notification::new("notifications/initialized", Object::default()).encode())
        .await?;
    if let Wire::Http(streamable) = &connection.wire {
        streamable.listen().await;
    }
    Ok(Peer { connection, revision, welcome })
}
