//! Who hears what a server says outside any request.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wicket_base::shares::Account;
use wicket_decision::Chain;
use wicket_host::{Call, Kind};
use wicket_protocol::{
    Json, Listing, Message, Notification, Object, Response, RpcError, bridge, meta,
};

use super::multiplexer::UNROUTABLE_REQUEST;
use super::muting::mute;
use super::people::Wallet;
use super::roots::Roots;
use super::transport::Transport;
use super::{Health, Server, ServerRequest};

/// Requests outside any call that may wait for the result hooks at once. A further one is refused.
static REVIEWS: Semaphore = Semaphore::const_new(1024);

pub trait Listener: Send + Sync {
    /// Must not wait: the server's other messages are behind this one.
    fn hear(&self, source: &Source, message: ServerMessage);

    fn owns_task(&self, _source: &Source, _id: &str) -> bool {
        false
    }

    /// A server's request outside any call, as plugins see it. None if this takes no requests.
    fn describe(&self, _source: &Source, _method: &str) -> Option<Call> {
        None
    }
}

/// The link that a message came by.
#[derive(Debug, Clone)]
pub struct Source {
    pub server: Arc<str>,
    /// Whether it serves several clients. Each then hears every notification, and must pick its own.
    pub is_shared: bool,
    /// To which its process and its messages are charged.
    pub account: Account,
}

/// A message that a server sends of its own accord.
pub enum ServerMessage {
    Notification(Notification),
    ServerRequest(ServerRequest),
}

pub(super) struct Listeners {
    pub source: Source,
    listeners: Mutex<Vec<Weak<dyn Listener>>>,
    /// Rises whenever the server's lists may have changed.
    edition: AtomicU64,
    /// Whether a client has been answered without this server, which was too slow or down.
    pub was_missed: AtomicBool,
    /// Whether the server puts questions on a channel that all calls share.
    pub has_asked: AtomicBool,
    chain: Arc<ArcSwap<Chain>>,
    pub roots: Arc<Roots>,
    /// Each [`Hold`] has a clone.
    holds: Arc<()>,
    /// Present if the server is told who calls.
    pub wallet: Option<Arc<Wallet>>,
}

/// Keeps a link from being closed as idle while the server works for a client between requests.
#[derive(Clone)]
pub struct Hold {
    _counted: Arc<()>,
}

impl Listeners {
    pub fn new(source: Source, chain: Arc<ArcSwap<Chain>>, roots: Arc<Roots>) -> Self {
        let (listeners, edition, was_missed, has_asked, holds) = Default::default();
        Self {
            source,
            listeners,
            edition,
            was_missed,
            has_asked,
            chain,
            roots,
            holds,
            wallet: None,
        }
    }

    pub fn health<'a>(&'a self, server: &'a Server) -> &'a Health {
        self.wallet.as_ref().map_or(&server.health, |wallet| &wallet.person.health)
    }

    /// For when the link's person has connected or disconnected.
    pub fn announce_changes(&self) {
        self.outdate_lists();
        for listing in Listing::OFFERED {
            let changed = Notification::new(listing.changed(), Object::default());
            self.tell(ServerMessage::Notification(changed));
        }
    }

    pub fn join(&self, listener: Weak<dyn Listener>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&listener));
        listeners.push(listener);
    }

    pub fn hold(&self) -> Hold {
        Hold { _counted: self.holds.clone() }
    }

    pub fn is_held(&self) -> bool {
        Arc::strong_count(&self.holds) > 1
    }

    pub fn edition(&self) -> u64 {
        self.edition.load(Relaxed)
    }

    pub fn outdate_lists(&self) {
        self.edition.fetch_add(1, Relaxed);
    }

    /// Tells clients who went without this server that it is there now.
    pub fn announce_arrival(&self, capabilities: &Object) {
        if self.was_missed.swap(false, Relaxed) {
            for listing in Listing::OFFERED
                .into_iter()
                .filter(|listing| capabilities.has(listing.capability()))
            {
                self.tell(ServerMessage::Notification(Notification::new(
                    listing.changed(),
                    Object::default(),
                )));
            }
        }
    }

    /// Does the gateway's own part for a message, and returns it if a client should get it.
    pub fn receive(
        &self,
        message: Message,
        transport: &Transport,
        in_call: bool,
    ) -> Option<ServerMessage> {
        match message {
            Message::Response(_) => None,
            Message::Request(request) => {
                let mut ask =
                    ServerRequest { request, transport: Some(transport.clone()), inquiry: None };
                let own_answer = match ask.request.method() {
                    "ping" => Some(Json::EMPTY_OBJECT),
                    "roots/list" if !transport.context().closed.is_cancelled() => {
                        let (inquiry, kept) = self.roots.inquire(in_call, self.source.is_shared);
                        ask.inquiry = Some(inquiry);
                        kept
                    }
                    _ => None,
                };
                let Some(result) = own_answer else {
                    return Some(ServerMessage::ServerRequest(ask));
                };
                ask.answer(Response::success(result));
                None
            }
            Message::Notification(mut notification) => {
                if Listing::announced_by(notification.method()).is_some() {
                    self.outdate_lists();
                }
                bridge::remove_from_meta(&mut notification.params, &[meta::SUBSCRIPTION_ID]);
                if self.chain.load().reviews(Kind::Tool) {
                    notification = mute(notification)?;
                }
                Some(ServerMessage::Notification(notification))
            }
        }
    }

    pub fn tell(&self, message: ServerMessage) {
        let listeners: Vec<_> = self.listeners.lock().iter().filter_map(Weak::upgrade).collect();
        match message {
            ServerMessage::Notification(notification) => {
                for listener in listeners {
                    listener.hear(&self.source, ServerMessage::Notification(notification.clone()));
                }
            }
            ServerMessage::ServerRequest(mut ask) if self.source.is_shared => {
                let task = meta::related_task(&ask.request.params);
                if let Some(owner) =
                    task.and_then(|id| listeners.iter().find(|it| it.owns_task(&self.source, &id)))
                {
                    return self.ask(owner, ask);
                }
                let (server, method) = (&self.source.server, ask.request.method());
                // It is told to ask again once a call brings the roots.
                if ask.inquiry.is_none() {
                    tracing::warn!(%server, method, "refused a server's request that is not from one client's call");
                }
                ask.send(RpcError::internal(UNROUTABLE_REQUEST).into());
            }
            ServerMessage::ServerRequest(ask) => {
                if let Some(listener) = listeners.first() {
                    self.ask(listener, ask);
                }
            }
        }
    }

    fn ask(&self, listener: &Arc<dyn Listener>, ask: ServerRequest) {
        let chain = self.chain.load_full();
        if !ask.needs_review(&chain) {
            return listener.hear(&self.source, ServerMessage::ServerRequest(ask));
        }
        let Some(call) = listener.describe(&self.source, ask.request.method()) else { return };
        let Ok(turn) = REVIEWS.try_acquire() else { return };
        let (listener, source) = (listener.clone(), self.source.clone());
        tokio::spawn(async move {
            if let Some(ask) = ask.reviewed(&chain, &Arc::new(call)).await {
                listener.hear(&source, ServerMessage::ServerRequest(ask));
            }
            drop(turn);
        });
    }

    /// Takes a message that belongs to no request.
    pub fn overhear(&self, message: Message, transport: &Transport) {
        if let Some(message) = self.receive(message, transport, false) {
            self.tell(message);
        }
    }
}
