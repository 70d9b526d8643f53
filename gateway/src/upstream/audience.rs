//! Who hears what a server says outside any request.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::wire::Wire;
use crate::protocol::{Json, Listing, Message, Notification, Request, Response, RpcError};

pub trait Listener: Send + Sync {
    /// Must not wait: the server's other messages are behind this one.
    fn hear(&self, server: &Arc<str>, message: Unprompted);
}

/// A message that a server sends of its own accord.
pub enum Unprompted {
    Notification(Notification),
    Ask(Ask),
}

/// A request from a server to a client. Dropping it answers with an error, so that no server waits for ever.
pub struct Ask {
    pub request: Request,
    wire: Option<Wire>,
}

impl Ask {
    pub fn answer(mut self, response: Response) {
        self.send(response);
    }

    /// For a request that the server has cancelled, and wants no answer to.
    pub fn withdraw(mut self) {
        self.wire = None;
    }

    fn send(&mut self, response: Response) {
        if let Some(wire) = self.wire.take() {
            wire.post_later(response.encode(self.request.id()));
        }
    }
}

impl Drop for Ask {
    fn drop(&mut self) {
        if self.wire.is_some() {
            self.send(
                RpcError::internal("The gateway has no client that can answer this request").into(),
            );
        }
    }
}

pub(super) struct Audience {
    listener: Weak<dyn Listener>,
    /// Rises whenever the server's lists may have changed.
    edition: AtomicU64,
}

impl Audience {
    pub fn new(listener: Weak<dyn Listener>) -> Self {
        Self { listener, edition: AtomicU64::new(0) }
    }

    pub fn edition(&self) -> u64 {
        self.edition.load(Relaxed)
    }

    pub fn outdate_lists(&self) {
        self.edition.fetch_add(1, Relaxed);
    }

    /// Does the gateway's own part for a message, and returns it if a client should get it.
    pub fn receive(&self, message: Message, wire: &Wire) -> Option<Unprompted> {
        match message {
            Message::Response(_) => None,
            Message::Request(request) => {
                let ask = Ask { request, wire: Some(wire.clone()) };
                if ask.request.method() != "ping" {
                    return Some(Unprompted::Ask(ask));
                }
                ask.answer(Response::success(Json::EMPTY_OBJECT));
                None
            }
            Message::Notification(notification) => {
                if Listing::ALL.iter().any(|listing| listing.changed() == notification.method()) {
                    self.outdate_lists();
                }
                Some(Unprompted::Notification(notification))
            }
        }
    }

    pub fn tell(&self, server: &Arc<str>, message: Unprompted) {
        if let Some(listener) = self.listener.upgrade() {
            listener.hear(server, message);
        }
    }

    /// Takes a message that belongs to no request.
    pub fn overhear(&self, message: Message, wire: &Wire) {
        if let Some(message) = self.receive(message, wire) {
            self.tell(&wire.context().server, message);
        }
    }
}
