//! What one request is answered with.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use bytestring::ByteString;
use tokio::sync::mpsc;

use super::generation::Guarded;
use super::{Generation, Session};
use crate::decision::categorize;
use crate::plugin::{Call, Category, Kind};
use crate::protocol::{Json, Response};
use crate::token;
use crate::upstream::{Cleared, Entry, Event, Exchange, Failure, Link, Origin, Unprompted};

#[derive(Debug, Clone)]
pub struct Caller {
    pub grant: Arc<str>,
    pub claims: ByteString,
}

impl Caller {
    pub fn local() -> Self {
        Self { grant: "local".into(), claims: Json::EMPTY_OBJECT.into_source() }
    }

    /// This caller's use of `name`, as plugins see it, without arguments.
    pub(super) fn call(
        &self,
        session: Option<&Session>,
        on: &Guarded,
        kind: Kind,
        name: &str,
        entry: Option<&Entry>,
    ) -> Call {
        Call {
            id: token::unique(),
            kind,
            server: on.server.name.clone(),
            name: name.into(),
            definition: entry.map(|entry| entry.definition.clone().into_source()),
            category: if kind == Kind::Tool {
                categorize(entry.map(Entry::tool))
            } else {
                Category::Read
            },
            grant: self.grant.clone(),
            session: session.map(|session| session.label.clone()),
            claims: self.claims.clone(),
            time: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()
                as u64,
            arguments: Json::EMPTY_OBJECT.into_source(),
        }
    }
}

/// Takes the messages that go to the client ahead of a request's response.
pub type Outlet = mpsc::Sender<Bytes>;

pub(super) struct Context {
    /// The one that was current when the request began.
    pub generation: Arc<Generation>,
    pub session: Arc<Session>,
    pub origin: Arc<Origin>,
    pub outlet: Option<Outlet>,
}

impl Context {
    pub fn server(&self) -> &Guarded {
        &self.generation.servers[0]
    }

    pub fn link(&self, to: &Guarded) -> Arc<Link> {
        self.session.link(&to.server)
    }

    /// Sends a request on, and relays what the server says until it responds.
    pub async fn forward(
        &self,
        to: &Guarded,
        link: Arc<Link>,
        request: Cleared,
        mut on_sign_of_work: impl FnMut(),
    ) -> Result<Response, Failure> {
        let mut exchange = Exchange::new(link, request, Some(self.origin.clone()), to.timeout);
        loop {
            match exchange.next().await? {
                Event::Response(response) => return Ok(response),
                Event::Unprompted(message) => {
                    if !matches!(&message, Unprompted::Notification(it) if it.method() != "notifications/progress")
                    {
                        on_sign_of_work();
                    }
                    let telling = self.tell(&to.server.name, message);
                    tokio::time::timeout_at(exchange.deadline(), telling)
                        .await
                        .map_err(|_| Failure::TimedOut(to.timeout))?;
                }
            }
        }
    }

    /// Uses the request's own stream, or the session's if the client does not read that.
    async fn tell(&self, server: &Arc<str>, message: Unprompted) {
        let Some(message) = self.session.address(server, message) else { return };
        match &self.outlet {
            Some(outlet) => {
                outlet.send(message).await.unwrap_or_else(|unsent| self.session.push(unsent.0))
            }
            None => self.session.push(message),
        }
    }
}
