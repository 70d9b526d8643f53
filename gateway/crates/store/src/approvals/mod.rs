//! Calls that wait for a person, from the request until it is used or expires.

mod json;
mod model;
mod standing;

pub use model::*;
pub use standing::*;
use wicket_base::text;

use super::audit::Event;
use super::{AuditRow, Cause, Charge, Store, StoreError};

/// A reason goes to the agent and into the audit log.
const MAX_REASON_BYTES: usize = 2048;

/// How long past its expiry a row stays, so that someone who decides too late is told what happened.
pub(super) const KEPT_PAST_EXPIRY_MILLIS: i64 = 3_600_000;

/// Of all grants together, since an issuer can vouch for any number of them.
pub(super) const MAX_PENDING: i64 = 10_000;
pub(super) const MAX_PENDING_BYTES: i64 = 256 << 20;
/// Two of the largest messages, and a quarter of the whole.
pub(super) const MAX_PENDING_BYTES_PER_GRANT: i64 = 64 << 20;

/// Short enough to type. An id is a name, and gives no right to decide.
pub(super) const ID_DIGITS: usize = 12;

impl Store {
    /// Takes no quota. Writes `row`, with the approval's id, if the call has to wait.
    pub async fn request_approval(
        &self,
        request: ApprovalRequest,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<ApprovalLookup, StoreError> {
        Charge::check_windows(&charges)?;
        let lookup =
            self.0.backend.request_approval(request.clone(), row.clone(), charges.clone()).await?;
        match &lookup {
            ApprovalLookup::Found(found) if self.review_approval(found).await? => {
                self.0.backend.request_approval(request, row, charges).await
            }
            _ => Ok(lookup),
        }
    }

    /// Oldest first, without those of revoked grants, which can never run.
    pub async fn pending_approvals(&self) -> Result<Vec<Approval>, StoreError> {
        self.0.backend.pending_approvals(true).await
    }

    /// The same without their arguments, which may be large.
    pub async fn approval_queue(&self) -> Result<Vec<Approval>, StoreError> {
        self.0.backend.pending_approvals(false).await
    }

    /// Of several who decide at once, one does. Gives the approval as that one was shown it.
    pub async fn decide(
        &self,
        id: String,
        decision: Decision,
    ) -> Result<Result<Approval, Undecidable>, StoreError> {
        let standing = decision.standing;
        if standing.is_some_and(|it| !decision.approves || !it.is_valid()) {
            return Ok(Err(Undecidable::InvalidStanding));
        }
        self.close_again(&id).await?;
        let decided: Result<Approval, Undecidable> = self.0.backend.decide(id, decision).await?;
        if let Ok(approval) = &decided {
            self.collect(approval.decision_event(standing));
            if approval.state == State::Denied {
                self.review_approval(approval).await?;
            }
            // The decision holds all the same, and they wait for one of their own.
            if let Err(error) = self.release_covered(approval).await {
                tracing::warn!("calls that a standing approval covers are still held: {error}");
            }
            self.sync().await;
        }
        Ok(decided)
    }
}

impl Approval {
    pub(super) fn decided(
        self,
        Decision { approves, approver, reason, .. }: Decision,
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

    pub(super) fn decision_event(&self, standing: Option<Standing>) -> Event {
        let detail = standing.map(|it| it.to_string()).into_iter().chain(self.reason.clone());
        Event {
            detail: detail.reduce(|terms, reason| format!("{terms}: {reason}")),
            ..self.event()
        }
    }

    /// The event of its coming into its present state.
    pub(super) fn event(&self) -> Event {
        Event {
            kind: "approval",
            outcome: self.state.into_str(),
            name: self.name.clone(),
            actor: self.approver.clone(),
            grant: Some(self.grant.clone()),
            server: Some(self.server.clone()),
            approval: Some(self.id.clone()),
            detail: self.reason.clone(),
        }
    }

    pub(super) fn expiry(&self) -> Event {
        Event { outcome: State::Expired.into_str(), actor: None, detail: None, ..self.event() }
    }
}
