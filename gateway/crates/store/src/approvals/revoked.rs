//! Ends the approvals that rest on the vote of someone who has been revoked.

use super::{Approval, Closing, State};
use crate::audit::Event;
use crate::grants::names_a_subject;
use crate::revocations::ACTOR;
use crate::{Store, StoreError};

impl Store {
    /// Keeps the lists right. If it fails, each is still ended when it is next looked up.
    pub(crate) async fn end_approvals_by(&self, voter: &str) {
        let ending = async {
            let backend = &self.0.backend;
            let mut approvals = backend.pending_approvals(false).await?;
            for standing in backend.standing_approvals().await? {
                if standing.approver.contains(voter) {
                    approvals.extend(backend.approval(standing.id).await?);
                }
            }
            approvals.retain(|it| it.votes.iter().any(|vote| vote.approver == voter));
            for approval in &approvals {
                self.end_for(approval, voter).await?;
            }
            Ok::<_, StoreError>(())
        };
        if let Err(error) = ending.await {
            tracing::debug!("a revoked person's approvals are still listed: {error}");
        }
    }

    /// True if it was ended just now.
    pub(crate) async fn end_if_voter_is_revoked(
        &self,
        approval: &Approval,
    ) -> Result<bool, StoreError> {
        if !matches!(approval.state, State::Pending | State::Approved) {
            return Ok(false);
        }
        for vote in &approval.votes {
            if self.is_revoked(&vote.approver).await? {
                return self.end_for(approval, &vote.approver).await.map(|()| true);
            }
        }
        Ok(false)
    }

    async fn is_revoked(&self, voter: &str) -> Result<bool, StoreError> {
        if let Some(name) = voter.strip_prefix(crate::admins::ACTOR_PREFIX) {
            let admins = self.admins().await?;
            return Ok(admins.iter().any(|it| it.name == name && it.revoked.is_some()));
        }
        if !names_a_subject(voter) {
            return Ok(false);
        }
        self.remember([]).await;
        let is_remembered = self.revocations().is_some_and(|it| it.has_revoked(voter));
        Ok(is_remembered || self.has_grant_ended(voter.into()).await?)
    }

    async fn end_for(&self, approval: &Approval, voter: &str) -> Result<(), StoreError> {
        let closing = Closing { is_withdrawn: true, ..Closing::default() };
        self.0.backend.close_approvals(vec![(approval.id.clone(), closing)]).await?;
        let detail = Some(format!("its approver {voter} was revoked"));
        self.note(Event { detail, ..approval.withdrawal(ACTOR.into()) }).await
    }
}
