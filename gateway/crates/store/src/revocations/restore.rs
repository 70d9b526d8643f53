//! Holds the store to the revocations file, and gives it back what it has lost.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use wicket_base::clock;

use super::{ACTOR, Entry, Revocations};
use crate::admins::{Admin, AdminError};
use crate::approvals::{Approval, Closing, State};
use crate::grants::{ChangeError, TokenDigest};
use crate::{Moment, Store, StoreError};

/// How often a gateway looks for something to write back, and for admins revoked elsewhere.
const RESTORE_EVERY: Duration = Duration::from_millis(250);

/// The approvals in one transaction or script.
const PAGE: usize = 500;

impl Store {
    /// Whether a grant was ever made in this state, whatever the store says.
    pub fn remembers_grants(&self) -> bool {
        self.revocations().is_some_and(|revocations| {
            let list = revocations.list.read();
            !list.grants.is_empty() || !list.revoked.is_empty() || list.has_gaps
        })
    }

    /// The names that are revoked by the file, after the first `known`.
    pub fn revoked_after(&self, known: usize) -> Vec<Arc<str>> {
        let Some(revocations) = self.revocations() else { return Vec::new() };
        let list = revocations.list.read();
        list.revoked.keys().skip(known).map(|name| name.as_str().into()).collect()
    }

    /// For a gateway, whose readings of the grants find what is lost.
    pub async fn keep_restoring(&self) -> Infallible {
        if let Some(revocations) = self.revocations() {
            revocations.is_in_use.store(true, Relaxed);
        }
        let mut checked_on = None;
        loop {
            let connections = Some(self.connections());
            let restoring = async {
                self.write_back_grants().await?;
                self.restore_admins().await?;
                if checked_on != connections {
                    self.restore_approvals().await?;
                    checked_on = connections;
                }
                Ok::<_, StoreError>(())
            };
            // A store that fails says so itself, and these attempts would only hold up its calls.
            if self.revocations().is_some()
                && self.obstacle().is_none()
                && let Err(error) = restoring.await
            {
                tracing::debug!("revocations cannot be written back yet: {error}");
            }
            tokio::time::sleep(RESTORE_EVERY).await;
        }
    }

    /// For a command, which has not been following the grants.
    pub async fn restore_grants(&self) -> Result<(), StoreError> {
        if self.revocations().is_some() {
            self.grants_since(0).await?;
        }
        self.write_back_grants().await
    }

    async fn write_back_grants(&self) -> Result<(), StoreError> {
        let Some(revocations) = self.revocations() else { return Ok(()) };
        let owed: Vec<_> = revocations.owed.lock().iter().cloned().collect();
        for name in owed {
            // Before the list is read, so that a change in between is owed again.
            revocations.owed.lock().remove(&name);
            match self.write_back_grant(revocations, &name).await {
                Ok(true) => tracing::warn!(grant = %name, "the store lacked a change: made again"),
                Ok(false) => {}
                Err(ChangeError::Store(error)) => {
                    revocations.owed.lock().insert(name);
                    return Err(error);
                }
                Err(error) => tracing::error!(grant = %name, "cannot be written back: {error}"),
            }
        }
        Ok(())
    }

    async fn write_back_grant(
        &self,
        revocations: &Revocations,
        name: &str,
    ) -> Result<bool, ChangeError> {
        let (revocation, rotation, update) = {
            let list = revocations.list.read();
            let (revoked, rotated) = (list.revoked.get(name), list.rotated.get(name));
            (revoked.cloned(), rotated.cloned(), list.updated.get(name).cloned())
        };
        let backend = &self.0.backend;
        if let Some(revocation) = revocation {
            let actor = revocation.actor.unwrap_or_else(|| ACTOR.into());
            return backend.revoke_grant(name.into(), actor, Some(revocation.time)).await;
        }
        let mut was_lost = false;
        if let Some(rotation) = rotation {
            was_lost |= backend.rotate_again(name.into(), rotation, ACTOR).await?;
        }
        if let Some(update) = update {
            was_lost |= backend.update_again(name.into(), update, ACTOR).await?;
        }
        Ok(was_lost)
    }

    async fn restore_admins(&self) -> Result<(), StoreError> {
        let stored = self.0.backend.admins().await?;
        let mut reviewed = stored.clone();
        self.review_admins(&mut reviewed).await;
        for (stored, Admin { name, revoked, .. }) in stored.into_iter().zip(reviewed) {
            if stored.revoked != revoked
                && let Err(AdminError::Store(error)) =
                    self.0.backend.revoke_admin(name, ACTOR.into()).await
            {
                return Err(error);
            }
        }
        Ok(())
    }

    async fn restore_approvals(&self) -> Result<(), StoreError> {
        let Some(revocations) = self.revocations() else { return Ok(()) };
        let (closed, now) = (revocations.list.read().closed.clone(), clock::now());
        let may_stand = |(_, it): &(String, Closing)| it.expires.is_none_or(|time| time > now);
        let closed: Vec<_> = closed.into_iter().filter(may_stand).collect();
        for page in closed.chunks(PAGE) {
            self.0.backend.close_approvals(page.to_vec()).await?;
        }
        Ok(())
    }

    /// Does nothing for scratch state. With no entries, it catches up with the file.
    pub(crate) async fn remember(&self, entries: impl IntoIterator<Item = Entry>) -> bool {
        let Some(revocations) = self.revocations() else { return false };
        revocations.note(entries.into_iter().collect()).await
    }

    pub(crate) fn remembers(&self, entry: &Entry) -> bool {
        self.revocations().is_some_and(|it| it.list.read().has(entry))
    }

    /// As [`Self::sync`], but whoever revokes must know if it may not last.
    pub(crate) async fn sync_revocation(&self) -> Result<(), StoreError> {
        let synced = self.0.backend.sync().await;
        synced.map_err(|cause| StoreError::RevokedUnconfirmed(Box::new(cause)))
    }

    /// Learns from what the store says of admins, and corrects it.
    pub(crate) async fn review_admins(&self, admins: &mut [Admin]) {
        let entry = |admin: &Admin| Entry::RevokedAdmin { name: admin.name.clone() };
        let mut seen = Vec::new();
        for admin in admins.iter() {
            let active = Entry::Admin { name: admin.name.clone() };
            seen.push(if admin.revoked.is_some() { entry(admin) } else { active });
        }
        self.remember(seen).await;
        for admin in admins {
            if admin.revoked.is_none() && self.remembers(&entry(admin)) {
                admin.revoked = Some(Moment::now());
            }
        }
    }

    /// Learns from what the store says of an approval. True if the store had to be corrected.
    pub(crate) async fn review_approval(&self, approval: &Approval) -> Result<bool, StoreError> {
        match approval.state {
            State::Pending | State::Approved => return self.close_again(&approval.id).await,
            State::Expired => {}
            State::Denied | State::Used => {
                let closing = Closing {
                    is_denied: approval.state == State::Denied,
                    approver: approval.approver.clone(),
                    expires: Some(approval.expires),
                    is_withdrawn: false,
                };
                self.remember([Entry::ClosedApproval { id: approval.id.clone(), closing }]).await;
            }
        }
        Ok(false)
    }

    /// If the approval is known to have ended, sees that the store has it so, and gives true.
    pub(crate) async fn close_again(&self, id: &str) -> Result<bool, StoreError> {
        self.remember([]).await;
        let known = self.revocations().and_then(|it| it.list.read().closed.get(id).cloned());
        let Some(closing) = known else { return Ok(false) };
        self.0.backend.close_approvals(vec![(id.into(), closing)]).await.map(|()| true)
    }
}

impl Entry {
    pub(crate) fn signed_out(cookie: TokenDigest) -> Self {
        Self::SignedOut { cookie: hex::encode(cookie) }
    }
}
