//! What one request is answered with.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::generation::Guarded;
use super::pool::Lane;
use super::{Gateway, Generation};
use crate::capacity;
use crate::protocol::meta::LogLevel;
use crate::protocol::{Json, Listing, Notification, Response, Revision, RpcError, code};
use crate::telemetry::Parent;
use crate::upstream::{Cleared, Event, Exchange, Failure, Link, Unprompted};

/// How long one server may hold up an answer that several contribute to.
const PATIENCE: Duration = Duration::from_millis(4500);

/// The way to whoever waits for a request's response. It closes when they go.
#[derive(Clone)]
pub struct Outlet {
    pub sender: mpsc::Sender<Bytes>,
    /// Whether they can read messages ahead of the response.
    pub is_stream: bool,
    /// Cancelled when they say that they are going, as by closing the gateway's input.
    pub leaving: Option<CancellationToken>,
    /// Cancelled when their transport waits for no more answers.
    pub closed: Option<CancellationToken>,
    /// The span that their transport named.
    pub parent: Parent,
}

pub(super) struct Context {
    pub gateway: Arc<Gateway>,
    /// The one that was current when the request began.
    pub generation: Arc<Generation>,
    pub client: Client,
    pub outlet: Option<Outlet>,
    /// The approval that the request has been held for.
    pub waited_for: Option<Box<str>>,
    pub progress_token: Option<Json>,
    /// Whether it is a stateless HTTP request, which mirrors arguments in headers and may be from anyone.
    pub has_headers: bool,
    /// The newest revision among the servers that answered.
    pub answered_in: Mutex<Option<Revision>>,
}

impl Context {
    /// The same request, to be judged afresh by `generation`.
    pub fn after_waiting(&self, approval: &str, generation: Arc<Generation>) -> Self {
        Self {
            gateway: self.gateway.clone(),
            generation,
            client: self.client.clone(),
            outlet: self.outlet.clone(),
            waited_for: Some(approval.into()),
            progress_token: self.progress_token.clone(),
            has_headers: self.has_headers,
            answered_in: Mutex::default(),
        }
    }

    pub fn stream(&self) -> Option<&mpsc::Sender<Bytes>> {
        self.outlet.as_ref().filter(|outlet| outlet.is_stream).map(|outlet| &outlet.sender)
    }

    pub async fn caller_gone(&self) {
        if let Some(Outlet { sender, leaving, .. }) = &self.outlet {
            leaving.clone().unwrap_or_default().run_until_cancelled(sender.closed()).await;
        }
    }

    pub fn servers(&self) -> &[Guarded] {
        self.generation.servers_at(&self.client.route)
    }

    /// The server, if the endpoint stands for just one. Its names are then used as they are.
    pub fn only_server(&self) -> Option<&Guarded> {
        self.generation.only_server_at(&self.client.route)
    }

    /// The link for a call in which the server may ask the client something.
    pub fn lane(&self, to: &Guarded, roots: Option<&Json>) -> Lane {
        match &self.client.session {
            Some(session) => Lane::of(session.link(to)),
            None => {
                let apart = self.has_headers.then_some(&*self.client.origin);
                to.pool.lane(&self.client.caller, self.client.profile(), apart, roots)
            }
        }
    }

    pub fn note_revision(&self, revision: Option<Revision>) {
        let mut newest = self.answered_in.lock();
        *newest = revision.max(*newest);
    }

    /// Does `work` with each of `servers` at once. Where there are several, a slow one is left out.
    pub async fn gather<'a, T, F: Future<Output = Result<T, RpcError>>>(
        &'a self,
        servers: impl IntoIterator<Item = &'a Guarded>,
        work: impl Fn(&'a Guarded, Arc<Link>) -> F,
    ) -> Vec<(&'a Guarded, Result<T, RpcError>)> {
        let is_alone = self.only_server().is_some();
        let mut working = Vec::new();
        for guarded in servers {
            let link = self.client.link(guarded);
            let patience = if is_alone { guarded.timeout } else { guarded.timeout.min(PATIENCE) };
            let work = tokio::time::timeout(patience, work(guarded, link.clone()));
            working.push(async move {
                let outcome = work.await.unwrap_or_else(|_| Err(guarded.error(Failure::TimedOut(patience))));
                if !is_alone {
                    link.set_lagging(outcome.is_err());
                    if let Err(error) = &outcome {
                        tracing::warn!(server = %guarded.server.name, "left out: {}", error.message.escape_debug());
                    }
                }
                self.note_revision(link.connected().map(|peer| peer.revision));
                (guarded, outcome)
            });
        }
        join_all(working).await
    }

    pub fn exchange(&self, to: &Guarded, link: &Arc<Link>, request: Cleared) -> Exchange {
        Exchange::new(link.clone(), request, Some(self.client.origin.clone()), to.timeout)
    }

    /// Sends on a request that has no rounds, and relays what the server says until it responds.
    pub async fn forward(
        &self,
        to: &Guarded,
        link: &Arc<Link>,
        request: Cleared,
    ) -> Result<Response, Failure> {
        let mut exchange = self.exchange(to, link, request);
        loop {
            match exchange.next().await? {
                Event::Response(response) => {
                    self.note_revision(exchange.revision());
                    return Ok(response);
                }
                Event::Unprompted(message) => exchange.in_time(self.tell(link, message)).await?,
            }
        }
    }

    /// Relays what a server says in the course of this request.
    pub async fn tell(&self, link: &Link, message: Unprompted) {
        let message = match message {
            _ if !link.source().is_shared => Some(message),
            Unprompted::Notification(notification) => {
                self.pick(link, notification).map(Unprompted::Notification)
            }
            Unprompted::Ask(ask) => {
                match self.client.profile().check_can_answer(ask.request.method()) {
                    Ok(()) => Some(Unprompted::Ask(ask)),
                    Err(error) => {
                        return ask
                            .answer(RpcError::new(code::METHOD_NOT_FOUND, error.message).into());
                    }
                }
            }
        };
        let encoded = match (message, &self.client.session) {
            (Some(message), Some(session)) => session.address(link.source(), message),
            (Some(Unprompted::Notification(notification)), None) => Some(notification.encode()),
            _ => None,
        };
        if let Some(encoded) = encoded {
            self.send(encoded).await;
        }
    }

    /// What this client should get of a notification on a link that others use too.
    fn pick(&self, link: &Link, mut notification: Notification) -> Option<Notification> {
        let is_stateless = self.client.session.is_none();
        match notification.method() {
            "notifications/progress" => {
                notification.params.set("progressToken", self.progress_token.clone()?)
            }
            "notifications/message" => {
                let level = LogLevel::parse(notification.params.get("level")).ok()?;
                self.client.profile().log_level.filter(|wanted| level >= *wanted)?;
            }
            "notifications/cancelled" | "notifications/elicitation/complete" if is_stateless => {
                return None;
            }
            method
                if method.starts_with("notifications/tasks")
                    || method.starts_with("notifications/resources/")
                    || Listing::announced_by(method).is_some() =>
            {
                link.broadcast(notification);
                return None;
            }
            _ => {}
        }
        Some(notification)
    }

    /// Uses the request's own stream, or the session's if the client does not read that.
    pub async fn send(&self, message: Bytes) {
        let unsent = match self.stream() {
            Some(stream) => {
                stream.send(capacity::counted(message)).await.err().map(|unsent| unsent.0)
            }
            None => Some(message),
        };
        if let Some((message, session)) = unsent.zip(self.client.session.as_ref()) {
            session.push(message);
        }
    }
}
