//! Grants: who may call, with which token, and until when.

use serde::{Deserialize, Serialize};
use serde_json::json;
use wicket_base::clock;

use super::audit::Event;
use super::grant_updates::policy_digest;
use super::revocations::Entry;
use super::{Store, StoreError};

/// Grants that are neither revoked nor expired. One with a policy holds a plugin once it is used.
pub(super) const MAX_ACTIVE: i64 = 1000;

/// All grants ever made: 50 a day for five years. A starting gateway reads them all.
pub(super) const MAX_EVER: i64 = 100_000;

/// The SHA-256 of a token.
pub type TokenDigest = [u8; 32];

/// Times are in milliseconds since 1970.
#[derive(Debug, Clone)]
pub struct Grant {
    pub name: String,
    /// Above 0, and higher than that of every earlier change to any grant.
    pub change: i64,
    pub token: TokenDigest,
    /// `None` means every server.
    pub servers: Option<Vec<String>>,
    pub created: u64,
    pub rotated: Option<u64>,
    pub expires: Option<u64>,
    pub revoked: Option<u64>,
    pub has_policy: bool,
    /// When its servers, policy or expiry were last changed.
    pub updated: Option<u64>,
    /// Of the policy's JSON, in hex, if an update set it.
    pub policy_digest: Option<String>,
}

#[derive(Debug, Clone)]
pub struct GrantPolicy {
    /// The configuration of the `rules` plugin.
    pub json: String,
    /// As its author wrote it, if that is all of it.
    pub text: Option<String>,
}

pub struct NewGrant {
    pub name: String,
    pub token: TokenDigest,
    pub servers: Option<Vec<String>>,
    pub expires: Option<u64>,
    pub policy: Option<GrantPolicy>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rotation {
    /// Tells the grant from another of the same name, made after the store had lost this one.
    pub created: u64,
    pub time: u64,
    /// The new token's digest, in hex.
    pub token: String,
    pub expires: Option<u64>,
}

impl Rotation {
    pub fn of(grant: &Grant) -> Option<Self> {
        let (created, expires) = (grant.created, grant.expires);
        grant.rotated.map(|time| Self { created, time, token: hex::encode(grant.token), expires })
    }

    /// Whether it is a later state of this grant.
    pub fn overtakes(&self, grant: &Grant) -> bool {
        grant.revoked.is_none() && self.created == grant.created && Some(self.time) > grant.rotated
    }

    pub fn apply(&self, grant: &mut Grant) {
        if Some(self.time) > grant.updated {
            grant.expires = self.expires;
        }
        grant.rotated = Some(self.time);
        if hex::decode_to_slice(&self.token, &mut grant.token).is_err() {
            grant.token = Default::default();
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no grant named {0:?}")]
    Unknown(String),
    #[error("a grant named {0:?} exists; rotate it for a new token, or choose another name")]
    Exists(String),
    #[error("the grant {0:?} is revoked, and a name is never used again; choose another")]
    Revoked(String),
    #[error("the grant {0:?} has expired; give it a new expiry to renew it")]
    Expired(String),
    #[error("the grant {0:?} has been changed since that revision; look at it again")]
    Changed(String),
    #[error("the limit of {MAX_ACTIVE} active grants is reached; revoke one")]
    TooManyActive,
    #[error("the limit of {MAX_EVER} grants in one state is reached")]
    TooManyEver,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Grant {
    pub fn has_expired(&self, now: u64) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Differs after each update and rotation.
    pub fn revision(&self) -> String {
        self.rotated.max(self.updated).unwrap_or_default().to_string()
    }
}

impl Store {
    pub async fn create_grant(&self, grant: NewGrant, actor: String) -> Result<(), ChangeError> {
        let (event, name) = (grant.event(&actor), grant.name.clone());
        self.remember([]).await;
        if self.revocations().is_some_and(|it| it.has_revoked(&name)) {
            return Err(ChangeError::Revoked(name));
        }
        self.0.backend.create_grant(grant, actor).await?;
        self.collect(event);
        self.remember([Entry::Grant { name }]).await;
        self.sync().await;
        Ok(())
    }

    /// Replaces the token, and the expiry if one is given.
    pub async fn rotate_grant(
        &self,
        name: String,
        token: TokenDigest,
        expires: Option<u64>,
        actor: String,
    ) -> Result<(), ChangeError> {
        let event = rotation(&name, &actor, expires);
        self.restore_grants().await?;
        let rotation = self.0.backend.rotate_grant(name.clone(), token, expires, actor).await?;
        self.collect(event);
        self.remember([Entry::RotatedGrant { name, rotation }]).await;
        self.sync().await;
        Ok(())
    }

    /// False if it was revoked already. It needs no room in the store.
    pub async fn revoke_grant(&self, name: String, actor: String) -> Result<bool, ChangeError> {
        // A grant that the store has lost could come back with a backup.
        self.remember([]).await;
        let is_known = self.revocations().is_some_and(|it| it.knows_grant(&name));
        let logins = match self.audit_file().filter(|_| self.obstacle().is_none()) {
            Some(_) => self.0.backend.logins_of(&name).await.unwrap_or_default(),
            None => Vec::new(),
        };
        let revoked = match self.0.backend.revoke_grant(name.clone(), actor.clone(), None).await {
            Err(ChangeError::Unknown(_)) if is_known => {
                self.0.backend.revoke_grant(name.clone(), actor.clone(), Some(clock::now())).await
            }
            revoked => revoked,
        };
        let (is_news, synced) = match (revoked, self.revocations()) {
            (Err(ChangeError::Store(cause)), Some(revocations)) => {
                (revocations.revoke_alone(&name, &actor, cause).await?, Ok(()))
            }
            (revoked, revocations) => {
                let is_news = revoked?;
                if let Some(revocations) = revocations {
                    revocations.note_revoked(&name, &actor).await;
                }
                if names_a_subject(&name) {
                    self.end_approvals_by(&name).await;
                }
                (is_news, self.sync_revocation().await)
            }
        };
        if is_news {
            self.collect(revocation(&name, &actor));
            logins.iter().for_each(|login| self.collect(login.ending(&actor)));
        }
        synced?;
        Ok(is_news)
    }

    /// None unless the store holds the policy that `grant` is to have.
    pub async fn policy_of(&self, grant: &Grant) -> Result<Option<GrantPolicy>, StoreError> {
        let stored = self.0.backend.stored_policy(grant.name.clone()).await?;
        Ok(stored.filter(|policy| {
            let is_it = |digest: &String| *digest == policy_digest(&policy.json);
            grant.has_policy && grant.policy_digest.as_ref().is_none_or(is_it)
        }))
    }

    /// As JSON. Fails unless the grant has one.
    pub async fn grant_policy(&self, name: String) -> Result<String, StoreError> {
        let policy = self.0.backend.stored_policy(name).await?;
        policy.map(|it| it.json).ok_or(StoreError::Unreadable("the grant has no policy".into()))
    }

    /// The grants whose last change came after `change`, in that order. 0 gives them all.
    pub async fn grants_since(&self, change: i64) -> Result<Vec<Grant>, StoreError> {
        let mut grants = self.0.backend.grants_since(change).await;
        match (&mut grants, self.revocations()) {
            (Ok(grants), Some(revocations)) => revocations.review(grants, change == 0).await,
            _ => drop(self.remember([]).await),
        }
        grants
    }
}

impl NewGrant {
    pub(super) fn event(&self, actor: &str) -> Event {
        let detail = json!({
            "servers": self.servers,
            "expires": self.expires.map(clock::rfc3339),
            "has_policy": self.policy.is_some(),
        });
        Event { detail: Some(detail.to_string()), ..event("created", &self.name, actor) }
    }
}

/// Later than the last rotation or update whatever the clock says, so that the latest can be told.
pub(super) fn next_change(last: Option<u64>, now: u64) -> u64 {
    last.map_or(now, |last| now.max(last + 1))
}

pub(super) fn rotation(name: &str, actor: &str, expires: Option<u64>) -> Event {
    let detail = json!({"expires": expires.map(clock::rfc3339)});
    Event { detail: Some(detail.to_string()), ..event("rotated", name, actor) }
}

pub(super) fn revocation(name: &str, actor: &str) -> Event {
    event("revoked", name, actor)
}

/// OpenID Connect's bound. The subject goes into every counter key and audit row.
const MAX_SUBJECT: usize = 255;

/// What stands before the subject in a caller's name.
pub const SUBJECT_PREFIX: &str = "oauth:";

/// Whether an issuer's `sub` can name a caller.
pub fn is_subject(text: &str) -> bool {
    (1..=MAX_SUBJECT).contains(&text.len()) && !text.contains(char::is_control)
}

/// Whether it is the name of a caller that an issuer vouches for.
pub(super) fn names_a_subject(name: &str) -> bool {
    name.strip_prefix(SUBJECT_PREFIX).is_some_and(is_subject)
}

pub(super) fn event(outcome: &'static str, name: &str, actor: &str) -> Event {
    let (grant, actor) = (Some(name.into()), Some(actor.into()));
    Event { kind: "grant", outcome, name: name.into(), grant, actor, ..Event::default() }
}
