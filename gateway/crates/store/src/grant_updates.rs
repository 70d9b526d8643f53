//! Changes to a grant's servers, policy and expiry.

use serde::{Deserialize, Serialize};
use serde_json::json;
use wicket_base::clock;
use wicket_base::digest::sha256;

use super::Store;
use super::audit::Event;
use super::grants::{ChangeError, Grant, GrantPolicy, event, next_change};
use super::revocations::Entry;

/// The outer `None` keeps what the grant has, and the inner one lifts the limit.
#[derive(Clone, Default)]
pub struct GrantEdit {
    pub servers: Option<Option<Vec<String>>>,
    pub expires: Option<Option<u64>>,
    pub policy: Option<Option<GrantPolicy>>,
    /// The [revision](Grant::revision) that it was worked out from.
    pub if_revision: Option<String>,
}

/// What an update left a grant with.
#[derive(Clone, Serialize, Deserialize)]
pub struct GrantUpdate {
    /// Tells the grant from another of the same name, made after the store had lost this one.
    pub created: u64,
    pub time: u64,
    pub servers: Option<Vec<String>>,
    pub expires: Option<u64>,
    pub has_policy: bool,
    pub policy_digest: Option<String>,
}

pub fn policy_digest(json: &str) -> String {
    hex::encode(sha256(json))
}

impl GrantEdit {
    /// The grant as this leaves it.
    pub(super) fn applied_to(&self, grant: &Grant, now: u64) -> Result<Grant, ChangeError> {
        if grant.revoked.is_some() {
            return Err(ChangeError::Revoked(grant.name.clone()));
        }
        if self.if_revision.as_ref().is_some_and(|it| *it != grant.revision()) {
            return Err(ChangeError::Changed(grant.name.clone()));
        }
        if grant.has_expired(now) && self.expires.is_none() {
            return Err(ChangeError::Expired(grant.name.clone()));
        }
        let mut edited = Grant {
            updated: Some(next_change(grant.rotated.max(grant.updated), now)),
            servers: self.servers.as_ref().unwrap_or(&grant.servers).clone(),
            expires: self.expires.unwrap_or(grant.expires),
            ..grant.clone()
        };
        if let Some(policy) = &self.policy {
            edited.has_policy = policy.is_some();
            edited.policy_digest = policy.as_ref().map(|it| policy_digest(&it.json));
        }
        Ok(edited)
    }

    pub(super) fn new_policy(&self) -> Option<&GrantPolicy> {
        self.policy.as_ref()?.as_ref()
    }
}

impl GrantUpdate {
    pub fn of(grant: &Grant) -> Option<Self> {
        grant.updated.map(|time| Self {
            created: grant.created,
            time,
            servers: grant.servers.clone(),
            expires: grant.expires,
            has_policy: grant.has_policy,
            policy_digest: grant.policy_digest.clone(),
        })
    }

    /// Whether it is a later state of this grant.
    pub fn overtakes(&self, grant: &Grant) -> bool {
        grant.revoked.is_none() && self.created == grant.created && Some(self.time) > grant.updated
    }

    pub fn apply(&self, grant: &mut Grant) {
        if Some(self.time) > grant.rotated {
            grant.expires = self.expires;
        }
        (grant.updated, grant.servers) = (Some(self.time), self.servers.clone());
        (grant.has_policy, grant.policy_digest) = (self.has_policy, self.policy_digest.clone());
    }
}

impl Store {
    /// Keeps the token. Gives the grant as it is now.
    pub async fn update_grant(
        &self,
        name: String,
        edit: GrantEdit,
        actor: String,
    ) -> Result<Grant, ChangeError> {
        self.restore_grants().await?;
        let (before, after) =
            self.0.backend.update_grant(name.clone(), edit, actor.clone()).await?;
        self.collect(update_event(&before, &after, &actor));
        self.remember(GrantUpdate::of(&after).map(|update| Entry::UpdatedGrant { name, update }))
            .await;
        self.sync().await;
        Ok(after)
    }
}

pub(super) fn update_event(before: &Grant, after: &Grant, actor: &str) -> Event {
    let terms = |grant: &Grant| {
        json!({
            "servers": grant.servers,
            "expires": grant.expires.map(clock::rfc3339),
            "has_policy": grant.has_policy,
            "policy_digest": grant.policy_digest,
        })
    };
    let mut detail = terms(after);
    detail["before"] = terms(before);
    Event { detail: Some(detail.to_string()), ..event("updated", &after.name, actor) }
}
