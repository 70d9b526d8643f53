//! The approvals that a webhook has yet to hear of. They are stored, so a restart loses none.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::params;

use super::rows;
use crate::StoreError;
use crate::approvals::Approval;
use crate::backend::Outbox;
use crate::sqlite::Sqlite;

const DUE: &str = "announce_at <= ? AND webhook = ? ORDER BY announce_at LIMIT ?";

#[async_trait]
impl Outbox for Sqlite {
    async fn claim_announcements(
        &self,
        webhook: String,
        limit: u32,
        lease: Duration,
    ) -> Result<Vec<(Approval, u32)>, StoreError> {
        let target = webhook.clone();
        let first_due =
            self.read(move |db, now| rows::select(db, now, DUE, params![now, target, 1]));
        if first_due.await?.is_empty() {
            return Ok(Vec::new());
        }
        self.write(move |db, now| {
            let mut claim = db.prepare_cached(
                "UPDATE approvals SET announce_at = ?, attempts = attempts + 1 WHERE id = ? RETURNING attempts",
            )?;
            let until = now + lease.as_millis() as i64;
            let due = rows::with_arguments(db, now, DUE, params![now, webhook, limit])?;
            let claimed = due.into_iter().map(|approval| {
                let attempt = claim.query_row(params![until, approval.id], |row| row.get(0))?;
                Ok((approval, attempt))
            });
            claimed.collect()
        })
        .await
    }

    async fn release_announcement(
        &self,
        id: String,
        retry_in: Option<Duration>,
    ) -> Result<(), StoreError> {
        self.write(move |db, now| {
            let next = retry_in.map(|wait| now + wait.as_millis() as i64);
            db.execute("UPDATE approvals SET announce_at = ? WHERE id = ?", params![next, id])
                .map(drop)
        })
        .await
    }
}
