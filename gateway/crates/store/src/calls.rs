//! A call's charges and its row, from admission to settlement.

use std::time::Duration;

use crate::approvals::Closing;
use crate::backend::{Job, run};
use crate::model::Excess;
use crate::revocations::Entry;
use crate::{Admission, AuditRow, Cause, Charge, Receipt, Store, StoreError};

impl Store {
    /// What would keep a call at `time` from taking its charges. Takes none of them.
    pub async fn weigh(
        &self,
        time: u64,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Option<Excess>, StoreError> {
        if charges.is_empty() {
            return Ok(None);
        }
        Charge::check_windows(&charges)?;
        self.0.backend.weigh(time, charges).await
    }

    /// Takes every charge or none, and writes the row, in one transaction. Over a limit, the row
    /// is written as [`Outcome::Limited`] with that charge's cause. An approval that the row
    /// names is spent in the same step, unless it stands; if it is not good, nothing is written.
    ///
    /// If the future is dropped before the commit, the call is refunded as `cancelled`.
    pub async fn admit(
        &self,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        Charge::check_windows(&charges)?;
        match row.approval.clone() {
            None => run(&*self.0.backend, |reply| Job::Admit { row, charges, reply }).await,
            Some(id) => Box::pin(self.admit_approved(id, row, charges)).await,
        }
    }

    /// The approval's use is on disk before the call leaves, so no loss lets it run again.
    async fn admit_approved(
        &self,
        id: String,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        if self.close_again(&id).await? {
            return Ok(Admission::Spent);
        }
        let is_standing = row.is_standing;
        let receipt =
            match run(&*self.0.backend, |reply| Job::Admit { row, charges, reply }).await? {
                Admission::Admitted(receipt) if !is_standing => receipt,
                nothing_spent => return Ok(nothing_spent),
            };
        let mut unsent = Unsent { store: self, receipt: Some(receipt) };
        self.remember([Entry::ClosedApproval { id, closing: Closing::default() }]).await;
        self.sync().await;
        Ok(unsent.receipt.take().map_or(Admission::Spent, Admission::Admitted))
    }

    /// Writes the row of a call that takes no quota, because it does not go on.
    pub async fn record(&self, row: AuditRow) -> Result<(), StoreError> {
        run(&*self.0.backend, |reply| Job::Record { row, reply }).await
    }

    /// Notes how a call ended; it keeps its quota. Written with the next commit, or shortly.
    pub fn settle(&self, receipt: Receipt, result: &'static str, duration: Duration) {
        self.0.backend.settle(receipt.end(result, duration, false).0);
    }

    /// Notes how a call ended, and gives its quota back to the windows that it was taken from.
    pub async fn refund(
        &self,
        receipt: Receipt,
        result: &'static str,
        duration: Duration,
    ) -> Result<(), StoreError> {
        let (settlement, taken) = receipt.end(result, duration, true);
        run(&*self.0.backend, |reply| Job::Refund { taken, settlement, reply }).await
    }

    /// Waits until all that was queued before has been committed, or has failed to be.
    pub async fn flush(&self) {
        if let Err(error) = run(&*self.0.backend, |reply| Job::Flush { reply }).await {
            tracing::warn!("the results of the last calls may be missing from the audit: {error}");
        }
        if let Some(audit_file) = self.audit_file() {
            audit_file.flush().await;
        }
    }
}

/// Refunds a call that is given up between its commit and its leaving.
struct Unsent<'a> {
    store: &'a Store,
    receipt: Option<Receipt>,
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        if let Some(receipt) = self.receipt.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let store = self.store.clone();
            runtime.spawn(async move { store.refund(receipt, "cancelled", Duration::ZERO).await });
        }
    }
}
