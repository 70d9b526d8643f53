//! One conversation with a server, kept up across crashes and restarts.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::audience::Audience;
use super::catalog::Catalog;
use super::handshake::{Peer, greet};
use super::{Cleared, Failure, Listener, Server};
use crate::protocol::{Notification, Request, RpcError};

/// Long enough for a package runner to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A process that lasts this long has not been crashing in a loop.
const STABLE_AFTER: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(3);

/// Subscriptions and settings remembered for one link.
const MAX_STANDING: usize = 1000;

type Attempt = Shared<BoxFuture<'static, Result<Arc<Peer>, Failure>>>;

pub struct Link {
    pub server: Arc<Server>,
    pub(super) audience: Arc<Audience>,
    pub(super) catalog: Catalog,
    initialize: Request,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    attempt: Option<(Attempt, Instant)>,
    backoff: Duration,
    /// Requests whose effect lasts, sent again on each new connection.
    standing: IndexMap<String, Cleared>,
}

impl Link {
    pub fn new(
        server: Arc<Server>,
        initialize: Request,
        listener: Weak<dyn Listener>,
    ) -> Arc<Self> {
        let audience = Arc::new(Audience::new(listener));
        Arc::new(Self {
            server,
            audience,
            catalog: Catalog::default(),
            initialize,
            state: Mutex::default(),
        })
    }

    /// The live connection, opened first if there is none.
    pub async fn peer(&self) -> Result<Arc<Peer>, Failure> {
        let attempt = {
            let mut state = self.state.lock();
            match state
                .attempt
                .as_ref()
                .map(|(attempt, _)| (attempt, attempt.clone().now_or_never()))
            {
                Some((_, Some(Ok(peer)))) if !peer.connection.is_closed() => return Ok(peer),
                Some((attempt, None)) => attempt.clone(),
                _ => self.connect(&mut state),
            }
        };
        attempt.await
    }

    fn connected(&self) -> Option<Arc<Peer>> {
        self.state
            .lock()
            .attempt
            .as_ref()?
            .0
            .peek()?
            .clone()
            .ok()
            .filter(|peer| !peer.connection.is_closed())
    }

    /// Connects in a task of its own, so that a caller who gives up does not undo a slow start.
    fn connect(&self, state: &mut State) -> Attempt {
        let now = Instant::now();
        let start = match state.attempt {
            Some((_, last)) if self.server.is_process() && now < last + STABLE_AFTER => {
                state.backoff = (state.backoff * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF);
                now.max(last + state.backoff)
            }
            _ => {
                state.backoff = Duration::ZERO;
                now
            }
        };
        let (server, audience, initialize) =
            (self.server.clone(), self.audience.clone(), self.initialize.clone());
        let standing: Vec<Cleared> = state.standing.values().cloned().collect();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            if start > now {
                sleep_until(start).await;
            }
            let opening = open(&server, audience, &initialize, &standing);
            let peer = timeout(START_TIMEOUT, opening)
                .await
                .unwrap_or(Err(Failure::TimedOut(START_TIMEOUT)));
            peer.map(Arc::new).map_err(|failure| {
                tracing::warn!(server = %server.name, "no session: the server {}", failure.to_string().escape_debug());
                if failure.never_left() { failure } else { Failure::Unreachable(format!("it {failure}")) }
            })
        }));
        let attempt = task.map(|joined| {
            joined.unwrap_or_else(|error| Err(Failure::Unreachable(error.to_string())))
        });
        state.attempt.insert((attempt.boxed().shared(), start)).0.clone()
    }

    /// Passes on a client's notification. A server that is not running has nothing to be told.
    pub async fn notify(&self, notification: &Notification) -> Result<(), Failure> {
        match self.connected() {
            Some(peer) => peer.connection.wire.post(notification.encode()).await,
            None => Ok(()),
        }
    }

    /// Sends `request` again whenever the server restarts, until `key` is forgotten.
    pub fn remember(&self, key: &str, request: Cleared) -> Result<(), RpcError> {
        let standing = &mut self.state.lock().standing;
        if standing.len() >= MAX_STANDING && !standing.contains_key(key) {
            return Err(RpcError::invalid_params(format!(
                "At most {MAX_STANDING} subscriptions can be open"
            )));
        }
        standing.insert(key.into(), request);
        Ok(())
    }

    pub fn forget(&self, key: &str) {
        self.state.lock().standing.shift_remove(key);
    }
}

async fn open(
    server: &Server,
    audience: Arc<Audience>,
    initialize: &Request,
    standing: &[Cleared],
) -> Result<Peer, Failure> {
    audience.outdate_lists();
    let peer = greet(Arc::new(server.dial(audience).await?), initialize).await?;
    for request in standing {
        peer.connection.call(&request.0).await?;
    }
    Ok(peer)
}
