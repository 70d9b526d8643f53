//! Who a token belongs to, and what that caller may use.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::rights::Rights;
use super::{Caller, Gateway, Generation};
use crate::{clock, grants};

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

    /// Also if none of them is active any more.
    pub async fn has_had_grants(&self) -> Result<bool, Refused> {
        self.roster.has_had_grants().await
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
        if caller.ended.is_cancelled() || caller.expires.is_some_and(|at| at <= clock::now()) {
            return Err(Refused::Invalid("The caller's token is no longer valid".into()));
        }
        Ok(self.current_for(caller))
    }

    /// Keeps the roster in step with the store until the gateway closes.
    pub(super) fn follow_grants(self: &Arc<Self>) {
        let (roster, store) = (self.roster.clone(), self.store().clone());
        let (weak, closing) = (Arc::downgrade(self), self.closing.clone());
        tokio::spawn(closing.run_until_cancelled_owned(async move {
            let ended = |gone: &[Arc<Rights>]| {
                if let Some(gateway) = weak.upgrade().filter(|_| !gone.is_empty()) {
                    gateway.see_off(gone);
                }
            };
            roster.follow(&store, ended).await;
        }));
    }

    /// Lets go of all that is held for grants that have ended.
    fn see_off(&self, gone: &[Arc<Rights>]) {
        self.sessions.end_each(|session| session.caller().has_lost_its_grant());
        let generation = self.current();
        for Rights { name, .. } in gone.iter().map(Arc::as_ref) {
            tracing::info!(grant = %name, "grant ended");
            self.suspended.forget(name);
            self.tasks.0.forget(name);
            generation.servers.iter().for_each(|guarded| guarded.pool.forget(name));
        }
    }
}
