//! Closes the approvals that a restored database has open again.

use rusqlite::params;

use super::Sqlite;
use crate::store::StoreError;
use crate::store::revocations::Closing;

impl Sqlite {
    pub async fn close_approvals(&self, closed: Vec<(String, Closing)>) -> Result<(), StoreError> {
        self.write(move |db, _| {
            let mut close = db.prepare_cached(
                "UPDATE approvals SET state = ?, approver = coalesce(?, approver), arguments = NULL
                 WHERE id = ? AND state IN ('pending', 'approved')",
            )?;
            closed.iter().try_for_each(|(id, closing)| {
                close.execute(params![closing.state().as_str(), closing.approver, id]).map(drop)
            })
        })
        .await
    }
}
