//! One client's session: its links to servers, its requests in flight and its standing stream.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{Stream, stream};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Caller;
use crate::mailbox::{self, mailbox};
use crate::protocol::{Json, Notification, Object, Request, Response, Revision};
use crate::token;
use crate::upstream::{Ask, Link, Listener, Origin, Server, Unprompted};

/// What waits for a client that is not reading its standing stream.
const MAX_UNREAD_BYTES: usize = 1 << 20;

/// Servers' requests that the client has not answered. Past this the oldest is failed.
const MAX_ASKS: usize = 256;

pub struct Session {
    /// The secret by which the client names the session.
    pub id: Arc<str>,
    /// Names the session to plugins and in the audit log, where the secret must not appear.
    pub label: Arc<str>,
    pub caller: Caller,
    pub(super) revision: OnceLock<Revision>,
    initialize: Request,
    outbox: mailbox::Sender<Bytes>,
    inbox: tokio::sync::Mutex<mailbox::Receiver<Bytes>>,
    pub(super) ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    links: Vec<Arc<Link>>,
    requests: HashMap<u64, InFlight>,
    /// By the id under which the client was asked.
    asks: BTreeMap<u64, (Arc<str>, Ask)>,
    /// Ends the standing stream.
    stream: Option<CancellationToken>,
    last_active: Instant,
}

struct InFlight {
    id: Json,
    origin: Arc<Origin>,
    cancelled: CancellationToken,
}

/// A request's place in its session, given up on drop.
pub(super) struct Registration {
    session: Arc<Session>,
    key: u64,
    pub origin: Arc<Origin>,
    pub cancelled: CancellationToken,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut state = self.session.state.lock();
        state.requests.remove(&self.key);
        state.last_active = Instant::now();
    }
}

impl Session {
    pub(super) fn new(caller: Caller, initialize: Request) -> Arc<Self> {
        let (outbox, inbox) = mailbox(MAX_UNREAD_BYTES);
        Arc::new(Self {
            id: token::secret(),
            label: token::unique(),
            caller,
            revision: OnceLock::new(),
            initialize,
            outbox,
            inbox: inbox.into(),
            ended: CancellationToken::new(),
            state: Mutex::new(State {
                links: Vec::new(),
                requests: HashMap::new(),
                asks: BTreeMap::new(),
                stream: None,
                last_active: Instant::now(),
            }),
        })
    }

    pub fn revision(&self) -> Revision {
        self.revision.get().copied().unwrap_or(Revision::LATEST_WITH_SESSIONS)
    }

    pub(super) fn link(self: &Arc<Self>, server: &Arc<Server>) -> Arc<Link> {
        let links = &mut self.state.lock().links;
        if let Some(link) = links.iter().find(|link| Arc::ptr_eq(&link.server, server)) {
            return link.clone();
        }
        let link =
            Link::new(server.clone(), self.initialize.clone(), Arc::downgrade(self) as Weak<Self>);
        if !self.ended.is_cancelled() {
            links.retain(|other| other.server.name != server.name);
            links.push(link.clone());
        }
        link
    }

    pub(super) fn links(&self) -> Vec<Arc<Link>> {
        self.state.lock().links.clone()
    }

    /// A dropped link closes once its running calls have ended.
    pub(super) fn retain_links(&self, keep: impl Fn(&Link) -> bool) {
        self.state.lock().links.retain(|link| keep(link));
    }

    pub(super) fn register(self: &Arc<Self>, id: &Json) -> Registration {
        let (key, origin, cancelled) =
            (token::serial(), Arc::<Origin>::default(), self.ended.child_token());
        let request =
            InFlight { id: id.canonical(), origin: origin.clone(), cancelled: cancelled.clone() };
        self.state.lock().requests.insert(key, request);
        Registration { session: self.clone(), key, origin, cancelled }
    }

    /// Acts on the `params` of the client's `notifications/cancelled`.
    pub(super) fn cancel(&self, params: &Object) {
        let id = params.get("requestId").map(Json::canonical);
        for request in
            self.state.lock().requests.values().filter(|request| Some(&request.id) == id.as_ref())
        {
            let _ = request.origin.cancellation.set(params.clone());
            request.cancelled.cancel();
        }
    }

    /// Puts a server's message in the client's terms: each request gets an id that no other server uses.
    pub(super) fn address(&self, server: &Arc<str>, message: Unprompted) -> Option<Bytes> {
        let asks = &mut self.state.lock().asks;
        match message {
            Unprompted::Ask(ask) => {
                let id = token::serial();
                let message = ask.request.encode(&Json::of(&id));
                asks.insert(id, (server.clone(), ask));
                if asks.len() > MAX_ASKS {
                    asks.pop_first();
                }
                Some(message)
            }
            Unprompted::Notification(mut notification) => {
                if notification.method() == "notifications/cancelled" {
                    let named = notification.params.get("requestId")?.canonical();
                    let is_named = |_: &u64, (from, ask): &mut (Arc<str>, Ask)| {
                        from == server && ask.request.id().canonical() == named
                    };
                    let (id, (_, ask)) = asks.extract_if(.., is_named).next()?;
                    ask.withdraw();
                    notification.params.set("requestId", Json::of(&id));
                }
                Some(notification.encode())
            }
        }
    }

    /// Passes the client's answer to the server that asked. An answer to nothing goes nowhere.
    pub fn answer(&self, response: Response) {
        let asked = response.id().read().and_then(|id: u64| self.state.lock().asks.remove(&id));
        if let Some((_, ask)) = asked {
            ask.answer(response);
        }
    }

    pub(super) fn push(&self, message: Bytes) {
        let bytes = message.len();
        if !self.outbox.offer(message, bytes) {
            tracing::debug!(session = %self.label, "dropped a message for a client that is not reading");
        }
    }

    pub(super) fn announce(&self, method: &str) {
        self.push(Notification::new(method, Object::default()).encode());
    }

    /// The messages that belong to no request. A new stream takes over from the one before.
    pub fn stream(self: &Arc<Self>) -> impl Stream<Item = Bytes> + use<> {
        let over = self.ended.child_token();
        self.state.lock().stream.replace(over.clone()).inspect(|earlier| earlier.cancel());
        stream::unfold(
            (self.clone(), over.clone(), over.drop_guard()),
            |(session, over, guard)| async move {
                let message = over
                    .run_until_cancelled(async { session.inbox.lock().await.next().await })
                    .await??;
                Some((message, (session, over, guard)))
            },
        )
    }

    pub(super) fn idle_for(&self) -> Duration {
        let mut state = self.state.lock();
        if !state.requests.is_empty()
            || state.stream.as_ref().is_some_and(|stream| !stream.is_cancelled())
        {
            state.last_active = Instant::now();
        }
        state.last_active.elapsed()
    }

    pub(super) fn end(&self) {
        self.ended.cancel();
        let mut state = self.state.lock();
        state.asks.clear();
        state.links.clear();
    }
}

impl Listener for Session {
    fn hear(&self, server: &Arc<str>, message: Unprompted) {
        if let Some(message) = self.address(server, message) {
            self.push(message);
        }
    }
}
