//! What the audit log and the grants add to an approval: who called, and whether the call ran.

use serde::Serialize;
use wicket_store::approvals::{Approval, State};
use wicket_store::audit::{Entry, Filter, Seek};
use wicket_store::{Store, StoreError};

/// The call's own row is looked for among this many that follow its hold.
const MAX_ROWS: usize = 100;

/// A row has the time at which its call began, which is before the approval was made.
const EARLIER_MILLIS: u64 = 600_000;

#[derive(Serialize)]
pub struct Trail {
    caller_name: Option<String>,
    address: Option<String>,
    grant_ended: bool,
    last_try: Option<Try>,
    withdrawn_because: Option<String>,
}

#[derive(Serialize)]
struct Try {
    outcome: String,
    result: Option<String>,
    message: Option<String>,
}

impl Trail {
    pub async fn of(store: &Store, approval: &Approval) -> Result<Self, StoreError> {
        let holds = rows_with(approval, "held");
        let held = store.search_audit(holds, Seek::NEWEST, 1).await?.entries.pop();
        let last_try = match approval.state {
            State::Pending | State::Denied => None,
            _ => last_try(store, approval, held.as_ref().map_or(0, |row| row.id)).await?,
        };
        let withdrawals = rows_with(approval, "withdrawn");
        let withdrawal = match approval.state {
            State::Expired => store.search_audit(withdrawals, Seek::NEWEST, 1).await?.entries.pop(),
            _ => None,
        };
        let Entry { caller_name, address, .. } = held.unwrap_or_default();
        Ok(Self {
            caller_name,
            address,
            withdrawn_because: withdrawal.and_then(|row| row.detail),
            grant_ended: store.has_grant_ended(approval.grant.clone()).await?,
            last_try: last_try.map(|Entry { outcome, result, message, .. }| Try {
                outcome,
                result,
                message,
            }),
        })
    }
}

async fn last_try(
    store: &Store,
    approval: &Approval,
    held: i64,
) -> Result<Option<Entry>, StoreError> {
    // A row does not name the approval if its call was stopped, or passed on a standing one.
    let alike = Filter {
        grant: Some(approval.grant.clone()),
        name: Some(approval.name.clone()),
        since: Some(approval.created.saturating_sub(EARLIER_MILLIS)),
        ..Filter::default()
    };
    let is_its_own = |row: &Entry| row.call.as_ref() == Some(&approval.call);
    for filter in [rows_with(approval, "allowed"), alike] {
        let rows = store.search_audit(filter, Seek::After(held), MAX_ROWS).await?.entries;
        let own = rows.into_iter().filter(|row| is_its_own(row) && row.outcome != "held");
        // Of identical calls that waited together, one ran and the others were refused.
        if let Some(row) = own.max_by_key(|row| (row.outcome == "allowed", row.id)) {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

fn rows_with(approval: &Approval, outcome: &str) -> Filter {
    Filter {
        approval: Some(approval.id.clone()),
        outcome: Some(outcome.into()),
        since: Some(approval.created.saturating_sub(EARLIER_MILLIS)),
        ..Filter::default()
    }
}
