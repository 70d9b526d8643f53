//! Calls that wait for a person, from the request until it is used or expires.

mod json;
mod model;

use std::time::Duration;

pub use model::*;

use super::audit::Event;
use super::{AuditRow, Cause, Charge, Store, StoreError};
use crate::text;

/// A reason goes to the agent and into the audit log.
const MAX_REASON_BYTES: usize = 2048;

/// How long past its expiry a row stays, so that someone who decides too late is told what happened.
pub(super) const AFTERLIFE_MILLIS: i64 = 3_600_000;

/// Of all grants together, since an issuer can vouch for any number of them.
pub(super) const MAX_PENDING: i64 = 10_000;
pub(super) const MAX_PENDING_BYTES: i64 = 256 << 20;
/// Two of the largest messages, and a quarter of the whole.
pub(super) const MAX_PENDING_BYTES_PER_GRANT: i64 = 64 << 20;

/// Short enough to type. An id is a name, and gives no right to decide.
pub(super) const ID_DIGITS: usize = 12;

impl Store {
    /// The id that plugins saw for the call when its approval was asked for.
    pub async fn held_call(&self, fingerprint: [u8; 32]) -> Result<Option<String>, StoreError> {
        forward!(self.held_call(fingerprint))
    }

    /// Takes no quota. Writes `row`, with the approval's id, if the call has to wait.
    pub async fn petition(
        &self,
        petition: Petition,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Standing, StoreError> {
        Charge::check_windows(&charges)?;
        let standing = forward!(self.petition(petition.clone(), row.clone(), charges.clone()))?;
        match &standing {
            Standing::Found(found) if self.review_approval(found).await? => {
                forward!(self.petition(petition, row, charges))
            }
            _ => Ok(standing),
        }
    }

    /// Oldest first, without those of revoked grants, which can never run.
    pub async fn pending_approvals(&self) -> Result<Vec<Approval>, StoreError> {
        forward!(self.pending_approvals())
    }

    /// The same without their arguments, which may be large.
    pub async fn approval_queue(&self) -> Result<Vec<Approval>, StoreError> {
        forward!(self.approval_queue())
    }

    pub async fn approval(&self, id: String) -> Result<Option<Approval>, StoreError> {
        forward!(self.approval(id))
    }

    /// Those of `ids` that no longer wait for a person.
    pub async fn settled_approvals(&self, ids: Vec<String>) -> Result<Vec<String>, StoreError> {
        forward!(self.settled_approvals(ids))
    }

    /// Of several who decide at once, one does. Gives the approval as that one was shown it.
    pub async fn decide(
        &self,
        id: String,
        decision: Decision,
    ) -> Result<Result<Approval, Undecidable>, StoreError> {
        self.close_again(&id).await?;
        let decided: Result<Approval, Undecidable> = forward!(self.decide(id, decision))?;
        if let Ok(approval) = &decided {
            self.collect(approval.event());
            if approval.state == State::Denied {
                self.review_approval(approval).await?;
            }
            self.sync().await;
        }
        Ok(decided)
    }

    /// Up to `limit` that are due, each with the number of this attempt. Other gateways leave
    /// them alone for `lease`.
    pub async fn claim_announcements(
        &self,
        webhook: String,
        limit: u32,
        lease: Duration,
    ) -> Result<Vec<(Approval, u32)>, StoreError> {
        forward!(self.claim_announcements(webhook, limit, lease))
    }

    /// Ends an attempt, and with no `retry_in` the announcement too.
    pub async fn release_announcement(
        &self,
        id: String,
        retry_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        forward!(self.release_announcement(id, retry_in))
    }
}

impl Approval {
    pub(super) fn decided(
        self,
        Decision { approves, approver, reason }: Decision,
    ) -> Result<Self, Undecidable> {
        match (self.state, self.approver.clone()) {
            (State::Pending, _) => {}
            (State::Expired, _) | (_, None) => return Err(Undecidable::Expired),
            (state, Some(approver)) => {
                return Err(Undecidable::Decided { approved: state != State::Denied, approver });
            }
        }
        Ok(Self {
            state: if approves { State::Approved } else { State::Denied },
            approver: Some(approver),
            reason: reason
                .filter(|it| !it.is_empty())
                .map(|it| text::shorten(it, MAX_REASON_BYTES)),
            ..self
        })
    }

    /// The event of its coming into its present state.
    pub(super) fn event(&self) -> Event {
        Event {
            kind: "approval",
            outcome: self.state.as_str(),
            name: self.name.clone(),
            actor: self.approver.clone(),
            grant: Some(self.grant.clone()),
            server: Some(self.server.clone()),
            approval: Some(self.id.clone()),
            detail: self.reason.clone(),
        }
    }

    pub(super) fn expiry(&self) -> Event {
        Event { outcome: State::Expired.as_str(), actor: None, detail: None, ..self.event() }
    }
}
