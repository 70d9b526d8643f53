//! Shares, finds and ends the sessions of Streamable HTTP, whichever gateway has seen them before.

use super::Fleet;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use wicket_base::token;
use wicket_protocol::Json;
use wicket_protocol::Message;
use wicket_protocol::Revision;
use wicket_protocol::RpcError;
use wicket_protocol::meta::LogLevel;
use wicket_store::StoreError;

use super::record::{HOME, LOG_LEVEL, OPENING, Opening};
use super::{Record, SessionEvent, upkeep};
use crate::auth::Caller;
use crate::runtime::Gateway;
use crate::session::{ServerScope, Session};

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

impl Fleet {
    /// The record and the label of a new session, which only this gateway knows so far.
    pub fn new_record(self: &Arc<Self>) -> (Arc<Record>, Arc<str>) {
        (Record::new(self.clone(), token::secret(), false), token::unique())
    }

    /// Lets the other gateways serve a new session. Until the store is back, it is this one's alone.
    pub async fn share(&self, gateway: &Gateway, session: &Arc<Session>) {
        let Some(record) = &session.record else { return };
        self.copies.lock().insert(record.key.clone(), Arc::downgrade(session));
        let lifetime = upkeep::lifetime(&gateway.current().limits);
        if !gateway.store().is_reachable() || record.save(session, lifetime).await.is_err() {
            self.is_behind.notify_one();
        }
    }
}

/// Makes a copy of a session that [`Gateway::session`] does not find here.
pub async fn adopt(
    gateway: &Gateway,
    id: &str,
    caller: &Caller,
    scope: &ServerScope,
) -> Result<Arc<Session>, Unserved> {
    let fleet = gateway.fleet.as_ref().filter(|_| token::may_be_secret(id));
    let fleet = fleet.ok_or(Unserved::Ended)?;
    let record = Record::new(fleet.clone(), id.into(), true);
    let generation = gateway.current_for(caller);
    let lifetime = upkeep::lifetime(&generation.limits);
    let fields = fleet.store.load_session(&record.key, lifetime).await?;
    let session = copy_of(gateway, &record, &fields, caller, scope)?;
    if let Some(home) = fields.get(HOME) {
        let is_served = *home != *fleet.node && fleet.store.is_listening(home).await?;
        return Err(if is_served { Unserved::Elsewhere } else { Unserved::Ended });
    }
    let session = {
        // Held throughout, so that requests which arrive together get one copy.
        let mut copies = fleet.copies.lock();
        gateway.sessions.get(id).map_or_else(
            || {
                let inserted = gateway.sessions.insert(session.clone(), &generation.limits);
                inserted.map_err(Unserved::Full)?;
                copies.insert(record.key.clone(), Arc::downgrade(&session));
                Ok::<_, Unserved>(session)
            },
            Ok,
        )?
    };
    // A notification, a standing stream and DELETE reach only the servers that are connected.
    let links: Vec<_> = generation.servers_at(scope).iter().map(|it| session.link(it)).collect();
    let connecting: Vec<_> = links.iter().map(|link| link.peer()).collect();
    let _ = tokio::time::timeout(CONNECT_WAIT, join_all(connecting)).await;
    Ok(session)
}

fn copy_of(
    gateway: &Gateway,
    record: &Arc<Record>,
    fields: &HashMap<String, String>,
    caller: &Caller,
    scope: &ServerScope,
) -> Result<Arc<Session>, Unserved> {
    let unreadable = || Unserved::Unavailable("this gateway cannot read its record".into());
    let opening = fields.get(OPENING).ok_or(Unserved::Ended)?;
    let opening: Opening = serde_json::from_str(opening).map_err(|_| unreadable())?;
    if opening.grant != caller.grant
        || opening.issuer.as_ref() != caller.issuer()
        || opening.scope() != *scope
    {
        return Err(Unserved::Ended);
    }
    let Ok(Message::Request(initialize)) = Message::parse(opening.initialize.into()) else {
        return Err(unreadable());
    };
    let shared = Some((record.clone(), opening.label));
    let session =
        Session::new(caller.clone(), scope.clone(), initialize, gateway.tasks.clone(), shared)
            .map_err(|_| unreadable())?;
    session.set_revision(Revision::parse(&opening.revision).ok_or_else(unreadable)?);
    let level = fields.get(LOG_LEVEL).map(|level| Json::from(level.as_str()));
    if let Some(level) = level.and_then(|level| LogLevel::parse(Some(&level)).ok()) {
        session.set_log_level(level);
    }
    Ok(session)
}

/// Ends the session on every gateway and at its servers.
pub async fn delete(gateway: &Gateway, session: &Session) -> Result<(), Unserved> {
    if let Some(record) = session.roaming() {
        record.announce(SessionEvent::Ended).await?;
        record.note_finished();
    }
    gateway.end_session(session);
    Ok(())
}
