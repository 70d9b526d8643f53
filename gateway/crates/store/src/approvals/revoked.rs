//! Ends the approvals that rest on the vote of someone who has been revoked.

use super::{Approval, Closing, State};
use crate::admins::ACTOR_PREFIX;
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
        // One that was decided in the first format has its approver, and no votes.
        let alone = approval.approver.iter().filter(|_| approval.votes.is_empty());
        let voters: Vec<_> = approval
            .votes
            .iter()
            .map(|it| &*it.approver)
            .chain(alone.map(String::as_str))
            .collect();
        match self.first_revoked(&voters).await? {
            Some(voter) => self.end_for(approval, voter).await.map(|()| true),
            None => Ok(false),
        }
    }

    async fn first_revoked<'a>(&self, voters: &[&'a str]) -> Result<Option<&'a str>, StoreError> {
        let admins = match voters.iter().any(|it| it.starts_with(ACTOR_PREFIX)) {
            true => self.admins().await?,
            false => Vec::new(),
        };
        for &voter in voters {
            let is_revoked = match voter.strip_prefix(ACTOR_PREFIX) {
                Some(name) => admins.iter().any(|it| it.name == name && it.revoked.is_some()),
                None if names_a_subject(voter) => {
                    self.remember([]).await;
                    self.revocations().is_some_and(|it| it.has_revoked(voter))
                        || self.has_grant_ended(voter.into()).await?
                }
                None => false,
            };
            if is_revoked {
                return Ok(Some(voter));
            }
        }
        Ok(None)
    }

    /// The event comes first, so that whoever sees the approval ended also finds why.
    async fn end_for(&self, approval: &Approval, voter: &str) -> Result<(), StoreError> {
        let detail = Some(format!("its approver {voter} was revoked"));
        self.note(Event { detail, ..approval.withdrawal(ACTOR.into()) }).await?;
        let closing = Closing { is_withdrawn: true, ..Closing::default() };
        self.0.backend.close_approvals(vec![(approval.id.clone(), closing)]).await
    }
}
