//! The time of the state: how far a gap in it is believed, and a clock for calls that do not happen now.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

/// State in use is written to every few seconds. A longer gap than this, in milliseconds, is either
/// a time without use or a wrong clock.
pub(super) const LONG_GAP: i64 = 5 * 60_000;

/// How long the time after such a gap must last before anything is removed on its word.
pub(super) const GAP_DOUBTED_FOR: i64 = 60 * 60_000;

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

/// The machine's clock, in milliseconds since the Unix epoch.
pub fn now() -> i64 {
    wicket_base::clock::now().cast_signed()
}
