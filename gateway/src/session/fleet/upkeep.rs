//! Keeps the records of sessions in use from expiring, and ends the copies whose record is gone.
//!
//! A copy that is idle says nothing of the others, so the record's expiry is the session's.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{sleep, timeout};
use wicket_store::StoreError;

use super::Fleet;
use crate::config::Limits;
use crate::runtime::Gateway;
use crate::session::Session;

const MIN_PERIOD: Duration = Duration::from_millis(250);
const MAX_PERIOD: Duration = Duration::from_secs(15);

/// Records in one script, which holds up every other client of the store.
const BATCH: usize = 250;

/// Redis refuses an expiry near the end of its clock.
const MAX_IDLE: Duration = Duration::from_secs(100 * 365 * 86_400);

fn period(limits: &Limits) -> Duration {
    (limits.session_idle / 4).clamp(MIN_PERIOD, MAX_PERIOD)
}

/// How long a record lasts after its session was last used. The next round must come in time.
pub fn lifetime(limits: &Limits) -> Duration {
    limits.session_idle.min(MAX_IDLE) + 2 * period(limits)
}

impl Fleet {
    pub async fn keep_up(&self, gateway: &Weak<Gateway>) {
        while let Some(gateway) = gateway.upgrade() {
            let limits = gateway.current().limits;
            if !gateway.store().is_reachable() || self.round(&gateway, &limits).await.is_err() {
                self.is_behind.notify_one();
            }
            drop(gateway);
            sleep(MIN_PERIOD).await;
            let _ = timeout(period(&limits) - MIN_PERIOD, self.is_behind.notified()).await;
        }
    }

    async fn round(&self, gateway: &Gateway, limits: &Limits) -> Result<(), StoreError> {
        let (lifetime, copies) = (lifetime(limits), self.all_copies());
        for copy in &copies {
            if let Some(record) = copy.record.as_ref().filter(|record| !record.is_saved()) {
                record.save(copy, lifetime).await?;
            }
        }
        for batch in copies.chunks(BATCH) {
            let gone = self.store.renew_sessions(&terms(batch, lifetime)).await?;
            for copy in gone.into_iter().filter_map(|index| batch.get(index)) {
                // A session that is tied to this gateway can do without its record.
                if let Some(record) = copy.roaming() {
                    record.note_finished();
                    gateway.end_session(copy);
                }
            }
        }
        Ok(())
    }
}

/// Each record's key, and how long it should last from now for all that this gateway has seen.
fn terms(copies: &[Arc<Session>], lifetime: Duration) -> Vec<(Arc<str>, Duration)> {
    let term = |copy: &Arc<Session>| {
        let key = copy.record.as_ref().map(|record| record.key.clone()).unwrap_or_default();
        (key, lifetime.saturating_sub(copy.idle_for()))
    };
    copies.iter().map(term).collect()
}
