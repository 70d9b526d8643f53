//! Calls that wait for a person, from the request until it is used or expires.

mod approvers;
mod json;
mod model;
mod revoked;
mod standing;
mod votes;

pub use approvers::{Approvers, required_in_words};
pub use model::*;
pub use standing::*;
pub use votes::{Ineligible, Requester, Vote, Voter, VoterKind};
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
        let request = self.seal_request(request, &row).await?;
        // Each further turn follows the closing of an approval, of which there are only so many.
        for _ in 0..=MAX_STANDING_PER_GRANT + 2 {
            let (request, row, charges) = (request.clone(), row.clone(), charges.clone());
            let found = match self.0.backend.request_approval(request, row, charges).await? {
                ApprovalLookup::Found(found) => found,
                other => return Ok(other),
            };
            if !self.review_approval(&found).await? && !self.end_if_voter_is_revoked(&found).await?
            {
                return Ok(ApprovalLookup::Found(self.unseal_approval(*found)?.into()));
            }
        }
        Ok(ApprovalLookup::Crowded)
    }

    /// Oldest first, without those of revoked or expired grants, which cannot run.
    pub async fn pending_approvals(&self) -> Result<Vec<Approval>, StoreError> {
        let pending = self.0.backend.pending_approvals(true).await?;
        pending.into_iter().map(|it| self.unseal_listed(it)).collect()
    }

    /// The same without their arguments, which may be large, and their extras. It needs no key.
    pub async fn approval_queue(&self) -> Result<Vec<Approval>, StoreError> {
        let mut pending = self.0.backend.pending_approvals(false).await?;
        pending.iter_mut().for_each(|it| it.coverage.extras = None);
        Ok(pending)
    }

    /// Whether it is revoked or has expired, so that no call of it can run.
    pub async fn has_grant_ended(&self, name: String) -> Result<bool, StoreError> {
        self.0.backend.has_grant_ended(name).await
    }

    /// Counts one vote, or a refusal. Of several at once, each sees those before it. Gives the
    /// approval as the voter was shown it, which stays pending while more votes are needed.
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
        // What cannot be read can be refused, but not approved. Reading also reviews its votes.
        if decision.approves {
            self.approval(id.clone()).await?;
        }
        let decided: Result<Approval, Undecidable> =
            self.0.backend.decide(id, decision.clone()).await?;
        if let Ok(approval) = &decided {
            self.collect(approval.decision_event(&decision));
            if approval.state == State::Denied {
                self.review_approval(approval).await?;
            }
            // The decision holds all the same, and they wait for one of their own.
            if let Err(error) = self.release_covered(approval).await {
                tracing::warn!("calls that a standing approval covers are still held: {error}");
            }
            self.sync().await;
        }
        Ok(decided.map(|it| self.unseal_or_omit(it)))
    }
}

impl Decision {
    fn kept_reason(&self) -> Option<String> {
        let given = self.reason.clone().filter(|it| !it.is_empty());
        given.map(|it| text::shorten(it, MAX_REASON_BYTES))
    }
}

impl Approval {
    pub(super) fn decided(mut self, decision: &Decision, now: u64) -> Result<Self, Undecidable> {
        match (self.state, self.approver.clone()) {
            (State::Pending, _) => {}
            (State::Expired, _) | (_, None) => return Err(Undecidable::Expired),
            (state, Some(approver)) => {
                return Err(Undecidable::Decided { approved: state != State::Denied, approver });
            }
        }
        let (state, approver) = if decision.approves {
            let (vote, is_last) = self.vote(&decision.approver, decision.standing, now)?;
            self.votes.push(vote);
            if !is_last {
                return Ok(self);
            }
            let all: Vec<_> = self.votes.iter().map(|vote| &*vote.approver).collect();
            (State::Approved, all.join(", "))
        } else {
            self.check_refusal(&decision.approver)?;
            (State::Denied, decision.approver.actor.clone())
        };
        Ok(Self { state, approver: Some(approver), reason: decision.kept_reason(), ..self })
    }

    /// For an approval as [`Self::decided`] left it.
    pub(super) fn decision_event(&self, decision: &Decision) -> Event {
        let Voter { actor, name, .. } = &decision.approver;
        let agreed = self.agreed_standing();
        let is_narrowed = self.state == State::Approved && agreed != decision.standing;
        let facts = [
            name.as_ref().map(|name| format!("by {name}")),
            decision.standing.map(|it| it.to_string()),
            is_narrowed.then(|| {
                format!("all agreed to: {}", agreed.map_or("once".into(), |it| it.to_string()))
            }),
            self.awaited().map(|who| format!("still needs {who}")),
        ];
        let facts = facts.into_iter().flatten().reduce(|all, fact| format!("{all}; {fact}"));
        let facts = facts.map(|it| text::shorten(it, MAX_REASON_BYTES));
        let detail = facts.into_iter().chain(decision.kept_reason());
        Event {
            outcome: if self.state == State::Pending { "voted" } else { self.state.into_str() },
            actor: Some(actor.clone()),
            detail: detail.reduce(|facts, reason| format!("{facts}: {reason}")),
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
            ..Event::default()
        }
    }

    pub(super) fn expiry(&self) -> Event {
        Event { outcome: State::Expired.into_str(), actor: None, detail: None, ..self.event() }
    }
}
