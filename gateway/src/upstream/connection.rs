//! One process or HTTP session, and the requests in flight on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::StreamExt;
use tokio_util::sync::DropGuard;

use super::switchboard::Ticket;
use super::wire::{Replies, Wire};
use super::{Event, Failure, Origin};
use crate::protocol::{Json, Message, Notification, Object, Request, Response};

/// Closes when the last link or request that uses it is gone.
pub(super) struct Connection {
    pub wire: Wire,
    /// Ids are never reused, so a late reply cannot be taken for another request's.
    next_id: AtomicU64,
    _close: DropGuard,
}

impl Connection {
    pub fn new(wire: Wire, close: DropGuard) -> Self {
        Self { wire, next_id: AtomicU64::new(1), _close: close }
    }

    pub fn is_closed(&self) -> bool {
        self.wire.context().closed.is_cancelled()
    }

    pub async fn send(
        self: &Arc<Self>,
        request: &Request,
        origin: Option<Arc<Origin>>,
    ) -> Result<Flight, Failure> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let progress_token = request.meta().get("progressToken").map(Json::canonical);
        let ticket = Ticket { id, progress_token, origin: origin.clone() };
        let replies = self.wire.request(request.encode(&Json::of(&id)), ticket).await?;
        let needs_cancelling = request.method() != "initialize";
        Ok(Flight { connection: self.clone(), id, replies, origin, needs_cancelling })
    }

    /// Sends a request of the gateway's own and waits for the response.
    pub async fn call(self: &Arc<Self>, request: &Request) -> Result<Response, Failure> {
        let mut flight = self.send(request, None).await?;
        loop {
            if let Event::Response(response) = flight.next().await? {
                return Ok(response);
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
        let context = wire.context();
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
                Ok(message) => match context.audience.receive(message, wire) {
                    Some(message) if self.origin.is_some() => {
                        return Ok(Event::Unprompted(message));
                    }
                    Some(message) => context.audience.tell(&context.server, message),
                    None => {}
                },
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
            let params = given
                .unwrap_or_else(|| Object::default().with("reason", "The gateway stopped waiting"));
            let cancelled = Notification::new(
                "notifications/cancelled",
                params.with("requestId", Json::of(&self.id)),
            );
            self.connection.wire.post_later(cancelled.encode());
        }
    }
}
