//! One process or HTTP session, and the requests in flight on it.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::StreamExt;
use http::HeaderMap;
use tokio_util::sync::DropGuard;

use super::switchboard::Ticket;
use super::wire::{Attempt, Replies, Wire};
use super::{Event, Failure, Origin};
use crate::protocol::meta::Profile;
use crate::protocol::{
    Json, Message, Notification, Object, Request, Response, Revision, Tool, bridge, headers,
};
use crate::telemetry::Span;
use crate::token;

/// Closes when the last link or request that uses it is gone.
pub(super) struct Connection {
    pub wire: Wire,
    /// Added to each id.
    first_id: AtomicU64,
    _close: DropGuard,
}

/// How a request is to be sent.
#[derive(Clone, Copy)]
pub(super) struct Manner<'a> {
    pub revision: Revision,
    /// Whom a stateless server is told that the request is from.
    pub client: &'a Profile,
    pub origin: Option<&'a Arc<Origin>>,
    /// The client's own `Mcp-Param-*` headers, if they are to be passed on.
    pub param_headers: Option<&'a HeaderMap>,
    pub tool: Option<&'a Tool>,
    pub span: Option<&'a Span>,
    pub attempt: Attempt,
}

impl Connection {
    pub fn new(wire: Wire, close: DropGuard) -> Arc<Self> {
        Arc::new(Self { wire, first_id: AtomicU64::new(0), _close: close })
    }

    /// For a session in which other gateways send requests too.
    pub fn number_from(&self, id: u64) {
        self.first_id.store(id, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.wire.context().closed.is_cancelled()
    }

    pub async fn send(
        self: &Arc<Self>,
        request: &Request,
        manner: Manner<'_>,
    ) -> Result<Flight, Failure> {
        // Sessions share pooled connections, so no two use one id, or a late reply could pass for another's.
        let id = self.first_id.load(Relaxed) + token::serial();
        let mut request = Cow::Borrowed(request);
        bridge::request_for_server(&mut request, manner.client, manner.revision);
        let mut progress_token = request.meta().get("progressToken").map(Json::canonical);
        if let Some(token) =
            progress_token.as_mut().filter(|_| self.wire.context().audience.source.is_shared)
        {
            *token = Json::of(&id);
            request.to_mut().params.edit("_meta", |meta| meta.set("progressToken", token.clone()));
        }
        let stateless_http = manner.revision.is_stateless() && matches!(self.wire, Wire::Http(_));
        let mut extra = HeaderMap::new();
        if stateless_http {
            extra = manner.param_headers.cloned().unwrap_or_default();
            headers::mirror(&mut extra, &request, manner.revision, manner.tool);
        }
        if let Some(span) = manner.span {
            span.pass_on(&mut request.to_mut().params, &mut extra);
        }
        let origin = manner.origin.cloned();
        let is_listen = request.method() == "subscriptions/listen";
        let task = request.params.text("taskId").filter(|_| request.method().starts_with("tasks/"));
        let attempt = manner.attempt;
        let ticket =
            Ticket { id, progress_token, origin: origin.clone(), task, is_listen, attempt };
        let replies = self.wire.request(request.encode(&Json::of(&id)), extra, ticket).await?;
        // Over stateless HTTP, hanging up is the cancellation.
        let needs_cancelling =
            !stateless_http && !matches!(request.method(), "initialize" | "server/discover");
        Ok(Flight { connection: self.clone(), id, replies, origin, needs_cancelling })
    }

    /// Sends a request of the gateway's own and waits for the response.
    pub async fn call(
        self: &Arc<Self>,
        request: &Request,
        manner: Manner<'_>,
    ) -> Result<Response, Failure> {
        let mut flight = self.send(request, manner).await?;
        loop {
            match flight.next().await? {
                Event::Response(response) => return Ok(response),
                Event::Unprompted(message) => self.wire.context().audience.tell(message),
            }
        }
    }
}

/// A request that has been sent. Dropping it before its response cancels it at the server.
pub(super) struct Flight {
    connection: Arc<Connection>,
    id: u64,
    replies: Replies,
    origin: Option<Arc<Origin>>,
    needs_cancelling: bool,
}

impl Flight {
    pub async fn next(&mut self) -> Result<Event, Failure> {
        let wire = &self.connection.wire;
        loop {
            let reply = self
                .replies
                .next()
                .await
                .unwrap_or_else(|| Err(Failure::Lost("the reply ended".into())));
            match reply {
                Ok(Message::Response(response)) => {
                    self.needs_cancelling = false;
                    return Ok(Event::Response(response));
                }
                Ok(message) => {
                    let in_call = self.origin.is_some();
                    if let Some(message) = wire.context().audience.receive(message, wire, in_call) {
                        return Ok(Event::Unprompted(message));
                    }
                }
                Err(failure) => {
                    self.needs_cancelling &= matches!(failure, Failure::Lost(_));
                    return Err(failure);
                }
            }
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        if self.needs_cancelling {
            let given = self.origin.as_ref().and_then(|origin| origin.cancellation.get().cloned());
            let mut params = given.unwrap_or_else(|| {
                Object::default().with("reason", "Nobody waits for it any more")
            });
            params.set("requestId", Json::of(&self.id));
            let message = Notification::new("notifications/cancelled", params).encode();
            // This may be the connection's last user, and it must not close before the server hears.
            self.connection.wire.post_holding(message, self.connection.clone());
        }
    }
}
