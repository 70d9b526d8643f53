//! Approvals that are good for any number of calls, until they expire or are withdrawn.

use std::time::Duration;

use super::Ask;
use crate::{Store, StoreError};

/// What a person grants beyond the one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    pub duration: Duration,
    pub any_arguments: bool,
}

impl Standing {
    pub const MAX_DURATION: Duration = Duration::from_secs(30 * 86_400);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StandingTerms {
    pub until: u64,
    pub any_arguments: bool,
}

#[derive(Debug, Clone)]
pub struct StandingApproval {
    /// That of the approval that made it.
    pub id: String,
    pub grant: String,
    pub server: String,
    pub kind: String,
    pub name: String,
    pub asks: Vec<Ask>,
    pub any_arguments: bool,
    /// Compact JSON, cut short past 4 KiB. None with `any_arguments`.
    pub arguments: Option<String>,
    pub approver: String,
    pub created: u64,
    pub until: u64,
}

impl Store {
    /// Those that stand, oldest first.
    pub async fn standing_approvals(&self) -> Result<Vec<StandingApproval>, StoreError> {
        std::future::ready(Ok(Vec::new())).await
    }

    /// False if no approval with this id stands.
    pub async fn withdraw(&self, _id: String, _actor: String) -> Result<bool, StoreError> {
        std::future::ready(Ok(false)).await
    }
}
