//! Who a token belongs to, and what that caller may use.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::rights::Rights;
use super::{Caller, Gateway, Generation, Session};
use crate::grants;
use crate::issuer::NAME_PREFIX;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refused {
    #[error("{0}")]
    Invalid(String),
    /// There is no telling, for now.
    #[error("{0}")]
    Unavailable(String),
}

fn invalid_token() -> Refused {
    Refused::Invalid("The bearer token is unknown, expired, replaced or revoked".into())
}

impl Gateway {
    pub async fn authenticate(&self, token: &str) -> Result<Caller, Refused> {
        let digest = grants::digest_of(token).ok_or_else(invalid_token)?;
        let member = self.roster.by_token(&digest).await?.ok_or_else(invalid_token)?;
        self.caller_with(member.rights, member.token_ended).await
    }

    /// A caller whom the operator names. It shows no token, so it outlasts a rotation.
    pub async fn caller_named(&self, name: &str) -> Result<Caller, Refused> {
        let unknown = || Refused::Invalid(format!("there is no active grant named {name:?}"));
        let rights = self.roster.by_name(name).await?.ok_or_else(unknown)?.rights;
        let ended = rights.ended.child_token();
        self.caller_with(rights, ended).await
    }

    async fn caller_with(
        &self,
        rights: Arc<Rights>,
        ended: CancellationToken,
    ) -> Result<Caller, Refused> {
        if !rights.are_ready() {
            Box::pin(rights.load_policy(&self.builder)).await?;
            if ended.is_cancelled() {
                return Err(invalid_token());
            }
        }
        Ok(Caller::granted(rights, ended))
    }

    /// Refuses an issuer's caller whom the operator has revoked.
    pub async fn check_subject(&self, caller: &Caller) -> Result<(), Refused> {
        self.roster.be_current().await?;
        if self.roster.bars(&caller.grant) { self.still_admits(caller) } else { Ok(()) }
    }

    /// Also if none of them is active any more.
    pub async fn has_had_grants(&self) -> Result<bool, Refused> {
        self.roster.has_had_grants().await
    }

    /// Fails while there is no telling who is revoked.
    pub async fn can_check_callers(&self) -> Result<(), Refused> {
        self.roster.be_current().await
    }

    /// Waits until the grants can be relied on. False if it had to wait, and the caller's access
    /// turns out to have ended.
    pub async fn confirm(&self, caller: &Caller) -> bool {
        if caller.is_local() || self.roster.is_trusted() {
            return true;
        }
        tokio::select! {
            _ = self.until_cut_off(caller) => false,
            () = self.roster.until_trusted() => self.until_cut_off(caller).now_or_never().is_none(),
        }
    }

    /// The same for an answer, which does not wait in the first seconds of an outage: it may be the
    /// very refusal that reports it.
    pub async fn may_answer(&self, caller: &Caller) -> bool {
        !self.roster.withholds_answers() || Box::pin(self.confirm(caller)).await
    }

    /// Returns when the caller's streams have waited for the grants for too long.
    pub async fn until_streams_end(&self, caller: &Caller) {
        if caller.is_local() {
            std::future::pending::<()>().await;
        }
        self.roster.until_cut_off().await;
    }

    /// The caller's servers, each behind the chain that judges this caller.
    pub fn current_for(&self, caller: &Caller) -> Arc<Generation> {
        self.current().seen_by(caller)
    }

    /// As [`current_for`](Self::current_for), if the caller is still admitted by all that the store holds now.
    pub async fn standing(&self, caller: &Caller) -> Result<Arc<Generation>, Refused> {
        if let Some(rights) = &caller.rights {
            self.roster.catch_up().await?;
            if !self.roster.upholds(rights) {
                return Err(Refused::Invalid("The grant has been revoked or has expired".into()));
            }
        }
        if caller.jwt.is_some() {
            self.roster.catch_up().await?;
        }
        self.still_admits(caller)?;
        Ok(self.current_for(caller))
    }

    /// Keeps the roster in step with the store until the gateway closes.
    pub(super) fn follow_grants(self: &Arc<Self>) {
        let (roster, store) = (self.roster.clone(), self.store().clone());
        let (weak, closing) = (Arc::downgrade(self), self.closing.clone());
        tokio::spawn(closing.run_until_cancelled_owned(async move {
            let ended = |gone: &[Arc<str>]| {
                if let Some(gateway) = weak.upgrade().filter(|_| !gone.is_empty()) {
                    gateway.see_off(gone);
                }
            };
            roster.follow(&store, ended).await;
        }));
    }

    /// Lets go of all that is held for grants that have ended.
    fn see_off(&self, gone: &[Arc<str>]) {
        gone.iter().for_each(|name| tracing::info!(grant = %name, "grant ended"));
        let gone: HashSet<&str> = gone.iter().map(Arc::as_ref).collect();
        self.forget(|name| gone.contains(name));
    }

    /// Another issuer's subjects are other people, whatever their names.
    pub(super) fn see_off_subjects(&self) {
        self.forget(|name| name.starts_with(NAME_PREFIX));
    }

    fn forget(&self, is_gone: impl Fn(&str) -> bool) {
        let generation = self.current();
        self.end_orphans(&generation);
        self.suspended.forget_each(&is_gone);
        self.tasks.0.forget_each(&is_gone);
        generation.servers.iter().for_each(|guarded| guarded.pool.forget_each(&is_gone));
    }

    pub(super) fn end_orphans(&self, generation: &Generation) {
        self.sessions.end_each(|session| {
            let is_orphan = self.is_orphan(session, generation);
            // A gateway that only cannot read the grants must leave the session to the others.
            if is_orphan && self.roster.has_dismissed(&session.grant) {
                session.roaming().inspect(|record| record.finish());
            }
            is_orphan
        });
    }

    /// Whether no token will ever be good for this session again.
    fn is_orphan(&self, session: &Session, generation: &Generation) -> bool {
        match session.issuer.as_deref() {
            Some(issuer) => generation.issuer() != Some(issuer) || self.roster.bars(&session.grant),
            None => session.caller().has_lost_its_grant(),
        }
    }
}
