//! A clock for state whose calls do not happen now.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

/// Stands still until it is set. Clones show the same time.
#[derive(Debug, Clone, Default)]
pub struct ManualClock(Arc<AtomicI64>);

impl ManualClock {
    /// `time` is in milliseconds since the Unix epoch.
    pub fn set(&self, time: u64) {
        self.0.store(time.min(super::AuditRow::LAST_TIME).cast_signed(), Ordering::SeqCst);
    }

    pub(super) fn now(&self) -> i64 {
        self.0.load(Ordering::SeqCst)
    }
}
