//! Sorts the messages of a transport that has one channel for all requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::wire::{Context, Replies, Wire};
use super::{Failure, Origin};
use crate::mailbox::{Sender, mailbox};
use crate::protocol::{Frame, Glimpse, Json, Message, RpcError};

/// Requests in flight on one connection.
const MAX_WAITING: usize = 10_000;

/// What waits for one slow client: room for a burst of tens of thousands of notifications.
const MAX_UNREAD_BYTES: usize = 8 << 20;

/// How to recognise what belongs to a request.
pub(super) struct Ticket {
    pub id: u64,
    pub progress_token: Option<Json>,
    /// Absent for the gateway's own requests.
    pub origin: Option<Arc<Origin>>,
}

struct Waiter {
    ticket: Ticket,
    replies: Sender<Result<Message, Failure>>,
}

pub(super) struct Switchboard {
    pub context: Context,
    waiting: Mutex<BTreeMap<u64, Waiter>>,
}

/// Takes a request off the switchboard when its reader goes.
struct Line(Arc<Switchboard>, u64);

impl Drop for Line {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(&self.1);
    }
}

impl Switchboard {
    pub fn new(context: Context) -> Arc<Self> {
        Arc::new(Self { context, waiting: Mutex::default() })
    }

    pub fn expect(self: &Arc<Self>, ticket: Ticket) -> Result<Replies, Failure> {
        let mut waiting = self.waiting.lock();
        if self.context.closed.is_cancelled() {
            return Err(Failure::Unreachable("the connection has ended".into()));
        }
        if waiting.len() >= MAX_WAITING {
            return Err(Failure::Unreachable(format!("it has {MAX_WAITING} requests in flight")));
        }
        let (replies, receiver) = mailbox(MAX_UNREAD_BYTES);
        let line = Line(self.clone(), ticket.id);
        waiting.insert(ticket.id, Waiter { ticket, replies });
        let next = |(mut receiver, line): (crate::mailbox::Receiver<_>, Line)| async move {
            Some((receiver.next().await?, (receiver, line)))
        };
        Ok(stream::unfold((receiver, line), next).boxed())
    }

    pub fn dispatch(&self, frame: Frame, wire: &Wire) {
        match frame {
            Frame::Whole(bytes) => match Message::parse(bytes.clone()) {
                Ok(message) => self.deliver(message, bytes.len(), wire),
                Err(error) => self.reject(&bytes, error),
            },
            Frame::TooLarge(glimpse) => {
                let failure = Failure::too_large(self.context.upstreams.message_limit());
                tracing::warn!(server = %self.context.server, "the server {failure}");
                self.finish(glimpse.response_id(), Err(failure));
            }
        }
    }

    fn reject(&self, bytes: &Bytes, error: RpcError) {
        match Glimpse::of(bytes).response_id() {
            Some(id) => self.finish(Some(id), Err(Failure::Unreadable(error.message))),
            None => {
                let start = String::from_utf8_lossy(&bytes[..bytes.len().min(500)]);
                tracing::warn!(server = %self.context.server, line = ?start, "skipped output that is not JSON-RPC");
            }
        }
    }

    fn deliver(&self, message: Message, bytes: usize, wire: &Wire) {
        if let Message::Response(response) = &message {
            return self.finish(Some(response.id().clone()), Ok(message));
        }
        let waiting = self.waiting.lock();
        match addressee(&waiting, &message) {
            Some(waiter) => {
                if !waiter.replies.offer(Ok(message), bytes) {
                    tracing::debug!(server = %self.context.server, "dropped a message that a slow client had no room for");
                }
            }
            None => {
                drop(waiting);
                self.context.audience.overhear(message, wire);
            }
        }
    }

    fn finish(&self, id: Option<Json>, reply: Result<Message, Failure>) {
        let id = id.and_then(|id| id.read::<u64>());
        if let Some(waiter) = id.and_then(|id| self.waiting.lock().remove(&id)) {
            waiter.replies.finish(reply);
        }
    }

    /// Ends the connection and fails the requests in flight.
    pub fn close(&self, why: &str) {
        self.context.closed.cancel();
        for waiter in std::mem::take(&mut *self.waiting.lock()).into_values() {
            waiter.replies.finish(Err(Failure::Lost(why.into())));
        }
    }
}

/// The call on whose stream a server's notification or request travels.
fn addressee<'a>(waiting: &'a BTreeMap<u64, Waiter>, message: &Message) -> Option<&'a Waiter> {
    let mut calls = waiting.values().rev().filter(|waiter| waiter.ticket.origin.is_some());
    let Message::Notification(notification) = message else { return calls.next() };
    match notification.method() {
        "notifications/progress" => {
            let token = notification.params.get("progressToken")?.canonical();
            calls.find(|waiter| waiter.ticket.progress_token.as_ref() == Some(&token))
        }
        "notifications/message"
        | "notifications/cancelled"
        | "notifications/elicitation/complete" => calls.next(),
        _ => None,
    }
}
