//! Opens, finds and ends the sessions of Streamable HTTP, whichever gateway has seen them before.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use super::record::{HOME, LOG_LEVEL, OPENING, Opening};
use super::{News, Record, upkeep};
use crate::protocol::meta::LogLevel;
use crate::protocol::{Json, Message, Request, Response, Revision, RpcError};
use crate::relay::{Caller, Gateway, Route, Session};
use crate::store::StoreError;
use crate::token;

/// How long a new copy waits for its servers. A slower one connects in its own time.
const CONNECT_WAIT: Duration = Duration::from_secs(1);

/// Why a message in a session is not taken.
#[derive(Debug, thiserror::Error)]
pub enum Unserved {
    #[error("The session has ended: send initialize again")]
    Ended,
    #[error(
        "Another gateway holds this session's stdio or HTTP+SSE server: the load balancer must keep the session there"
    )]
    Elsewhere,
    #[error("The session cannot be served for now: {0}")]
    Unavailable(String),
    #[error("The message is for another gateway, and too large to pass on: {0}")]
    TooLarge(StoreError),
    /// This gateway has no room for a copy.
    #[error("{}", .0.message)]
    Full(RpcError),
}

impl From<StoreError> for Unserved {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::TooLarge { .. } => Self::TooLarge(error),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl Gateway {
    /// As [`initialize`](Self::initialize), for a client whose next request may reach another gateway.
    pub async fn open_session(
        self: &Arc<Self>,
        caller: Caller,
        route: Route,
        request: Request,
    ) -> Result<(Arc<Session>, Response), RpcError> {
        let Some(fleet) = &self.fleet else { return self.initialize(caller, route, request).await };
        let record = Record::new(fleet.clone(), token::secret(), false);
        let shared = Some((record.clone(), token::unique()));
        let session = Session::new(caller, route, request.to_keep()?, self.tasks.clone(), shared)?;
        let response = self.welcome(&session, &request).await?;
        fleet.copies.lock().insert(record.key.clone(), Arc::downgrade(&session));
        // Until the store is back, the session is this gateway's alone.
        let lifetime = upkeep::lifetime(&self.current().limits);
        if !self.store().is_reachable() || record.save(&session, lifetime).await.is_err() {
            fleet.is_behind.notify_one();
        }
        Ok((session, response))
    }

    /// Makes a copy of a session that [`session`](Self::session) does not find here.
    pub async fn adopt_session(
        &self,
        id: &str,
        caller: &Caller,
        route: &Route,
    ) -> Result<Arc<Session>, Unserved> {
        let fleet = self.fleet.as_ref().filter(|_| token::may_be_secret(id));
        let fleet = fleet.ok_or(Unserved::Ended)?;
        let record = Record::new(fleet.clone(), id.into(), true);
        let generation = self.current_for(caller);
        let lifetime = upkeep::lifetime(&generation.limits);
        let fields = fleet.store.load_session(&record.key, lifetime).await?;
        let session = self.copy_of(&record, &fields, caller, route)?;
        if let Some(home) = fields.get(HOME) {
            let is_served = *home != *fleet.node && fleet.store.is_listening(home).await?;
            return Err(if is_served { Unserved::Elsewhere } else { Unserved::Ended });
        }
        let session = {
            // Held throughout, so that requests which arrive together get one copy.
            let mut copies = fleet.copies.lock();
            self.sessions.get(id).map_or_else(
                || {
                    let inserted = self.sessions.insert(session.clone(), &generation.limits);
                    inserted.map_err(Unserved::Full)?;
                    copies.insert(record.key.clone(), Arc::downgrade(&session));
                    Ok::<_, Unserved>(session)
                },
                Ok,
            )?
        };
        // A notification, a standing stream and DELETE reach only the servers that are connected.
        let links: Vec<_> =
            generation.servers_at(route).iter().map(|it| session.link(it)).collect();
        let connecting: Vec<_> = links.iter().map(|link| link.peer()).collect();
        let _ = tokio::time::timeout(CONNECT_WAIT, join_all(connecting)).await;
        Ok(session)
    }

    fn copy_of(
        &self,
        record: &Arc<Record>,
        fields: &HashMap<String, String>,
        caller: &Caller,
        route: &Route,
    ) -> Result<Arc<Session>, Unserved> {
        let unreadable = || Unserved::Unavailable("this gateway cannot read its record".into());
        let opening = fields.get(OPENING).ok_or(Unserved::Ended)?;
        let opening: Opening = serde_json::from_str(opening).map_err(|_| unreadable())?;
        if opening.grant != caller.grant
            || opening.issuer.as_ref() != caller.issuer()
            || opening.route() != *route
        {
            return Err(Unserved::Ended);
        }
        let Ok(Message::Request(initialize)) = Message::parse(opening.initialize.into()) else {
            return Err(unreadable());
        };
        let shared = Some((record.clone(), opening.label));
        let session =
            Session::new(caller.clone(), route.clone(), initialize, self.tasks.clone(), shared)
                .map_err(|_| unreadable())?;
        session.set_revision(Revision::parse(&opening.revision).ok_or_else(unreadable)?);
        let level = fields.get(LOG_LEVEL).map(|level| Json::from(level.as_str()));
        if let Some(level) = level.and_then(|level| LogLevel::parse(Some(&level)).ok()) {
            session.set_log_level(level);
        }
        Ok(session)
    }

    /// Ends the session on every gateway and at its servers.
    pub async fn delete_session(&self, session: &Session) -> Result<(), Unserved> {
        if let Some(record) = session.roaming() {
            record.announce(News::Ended).await?;
            record.note_finished();
        }
        self.end_session(session);
        Ok(())
    }
}
