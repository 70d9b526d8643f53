//! One request on a link, from sending to its response.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::connection::Flight;
use super::{Cleared, Failure, Link, Unprompted};
use crate::protocol::{Object, Response};

pub enum Event {
    Unprompted(Unprompted),
    Response(Response),
}

/// The client's side of a relayed request.
#[derive(Debug, Default)]
pub struct Origin {
    /// The `params` of the client's `notifications/cancelled`, to be passed on.
    pub cancellation: OnceLock<Object>,
}

/// Dropping it before the response cancels the request.
pub struct Exchange {
    link: Arc<Link>,
    request: Cleared,
    origin: Option<Arc<Origin>>,
    flight: Option<Flight>,
    timeout: Duration,
    deadline: Instant,
}

impl Exchange {
    /// Sends nothing until [`Self::next`] is called.
    pub fn new(
        link: Arc<Link>,
        request: Cleared,
        origin: Option<Arc<Origin>>,
        timeout: Duration,
    ) -> Self {
        Self { link, request, origin, flight: None, timeout, deadline: Instant::now() + timeout }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub async fn next(&mut self) -> Result<Event, Failure> {
        match timeout_at(self.deadline, self.advance()).await {
            Ok(event) => event,
            Err(_) if self.flight.is_some() => Err(Failure::TimedOut(self.timeout)),
            Err(_) => {
                Err(Failure::Unreachable("it timed out before the request could be sent".into()))
            }
        }
    }

    /// The response alone, for a request with no client to take other messages.
    pub async fn response(mut self) -> Result<Response, Failure> {
        loop {
            if let Event::Response(response) = self.next().await? {
                return Ok(response);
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
            let event = match peer.connection.send(&self.request.0, self.origin.clone()).await {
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
