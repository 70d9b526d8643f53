//! One request on a link, from sending to its response.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::HeaderMap;
use tokio::time::{Instant, timeout_at};

use super::connection::{Flight, Manner};
use super::{Cleared, Entry, Failure, Link, Unprompted};
use crate::protocol::meta::Profile;
use crate::protocol::{Object, Response, Revision};
use crate::telemetry::UpstreamWatch;

pub enum Event {
    Unprompted(Unprompted),
    Response(Response),
}

/// The client's side of a relayed request.
#[derive(Debug)]
pub struct Origin {
    /// Equal for requests that are known to come from one client.
    pub client: u64,
    /// Whose the request is: a session, or a grant where there are no sessions.
    pub party: Arc<str>,
    pub profile: Profile,
    pub param_headers: HeaderMap,
    /// The `params` of the client's `notifications/cancelled`, to be passed on.
    pub cancellation: OnceLock<Object>,
}

impl Origin {
    pub fn new(
        client: u64,
        party: Arc<str>,
        profile: Profile,
        param_headers: HeaderMap,
    ) -> Arc<Self> {
        Arc::new(Self { client, party, profile, param_headers, cancellation: OnceLock::new() })
    }
}

/// Dropping it before the response cancels the request.
pub struct Exchange {
    link: Arc<Link>,
    request: Cleared,
    origin: Option<Arc<Origin>>,
    entry: Option<Arc<Entry>>,
    flight: Option<Flight>,
    revision: Option<Revision>,
    timeout: Duration,
    deadline: Instant,
    watch: UpstreamWatch,
}

impl Exchange {
    /// Sends nothing until [`Self::next`] is called.
    pub fn new(
        link: Arc<Link>,
        request: Cleared,
        origin: Option<Arc<Origin>>,
        timeout: Duration,
    ) -> Self {
        let (now, server) = (Instant::now(), &link.server);
        let watch = UpstreamWatch::new(server.metrics, &server.name, request.0.method(), now);
        let deadline = now + timeout;
        Self {
            link,
            request,
            origin,
            entry: None,
            flight: None,
            revision: None,
            timeout,
            deadline,
            watch,
        }
    }

    /// Names the tool whose definition says which arguments also travel in headers.
    pub fn calling(self, entry: Option<Arc<Entry>>) -> Self {
        Self { entry, ..self }
    }

    /// The revision in which the request was sent.
    pub fn revision(&self) -> Option<Revision> {
        self.revision
    }

    /// Runs `work`, which is part of this request, within its time.
    pub async fn in_time<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Failure> {
        timeout_at(self.deadline, work).await.map_err(|_| {
            self.watch.finish("timeout");
            Failure::TimedOut(self.timeout)
        })
    }

    /// The time that a person took over a question does not count against the server.
    pub fn restart_clock(&mut self) {
        self.deadline = Instant::now() + self.timeout;
    }

    pub async fn next(&mut self) -> Result<Event, Failure> {
        let event = match timeout_at(self.deadline, self.advance()).await {
            Ok(event) => event,
            Err(_) if self.flight.is_some() => Err(Failure::TimedOut(self.timeout)),
            Err(_) => {
                Err(Failure::Unreachable("it timed out before the request could be sent".into()))
            }
        };
        match &event {
            Ok(Event::Response(_)) => self.link.server.health.note_answer(),
            // One slow call, or a full gateway, says little about the server.
            Ok(Event::Unprompted(_)) | Err(Failure::TimedOut(_) | Failure::NoRoom(_)) => {}
            Err(failure) => self.link.server.health.note_failure(failure),
        }
        match &event {
            Ok(Event::Unprompted(_)) => {}
            Ok(Event::Response(it)) if it.result().is_some() => self.watch.finish("ok"),
            Ok(Event::Response(_)) => self.watch.finish("error"),
            Err(Failure::TimedOut(_)) => self.watch.finish("timeout"),
            Err(failure) if failure.never_left() => self.watch.finish("unsent"),
            Err(_) => self.watch.finish("lost"),
        }
        event
    }

    /// The response alone. Other messages go to whoever listens to the link.
    pub async fn response(mut self) -> Result<Response, Failure> {
        loop {
            match self.next().await? {
                Event::Response(response) => return Ok(response),
                Event::Unprompted(message) => self.link.audience.tell(message),
            }
        }
    }

    async fn advance(&mut self) -> Result<Event, Failure> {
        if let Some(flight) = &mut self.flight {
            return flight.next().await;
        }
        // A connection may turn out to have ended. Only a request that provably did not run is sent again.
        let mut may_retry = true;
        loop {
            let peer = self.link.peer().await?;
            self.revision = Some(peer.revision);
            let origin = self.origin.as_ref();
            let client = origin.map_or(&peer.client, |origin| &origin.profile);
            let manner = Manner {
                revision: peer.revision,
                client,
                origin,
                tool: self.entry.as_deref().map(Entry::tool),
                span: self.watch.span(),
            };
            let event = match peer.connection.send(&self.request.0, manner).await {
                Ok(flight) => self.flight.insert(flight).next().await,
                Err(failure) => Err(failure),
            };
            match event {
                Err(failure)
                    if may_retry && failure.never_left() && peer.connection.is_closed() =>
                {
                    self.flight = None
                }
                event => return event,
            }
            may_retry = false;
        }
    }
}
