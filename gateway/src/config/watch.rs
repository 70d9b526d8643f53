//! Waits for the configuration's files to change and come to rest.
//!
//! It polls: one `stat` per file sees every way of replacing a file, a folder above it or a symlink
//! on the way, also on network and container mounts that deliver no events.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Snapshot;

/// A half-written file can be valid and more permissive, so files must rest this long.
const QUIET: Duration = Duration::from_millis(250);
/// Adds little to [`QUIET`], and costs a few system calls.
const POLL: Duration = Duration::from_millis(50);
/// The coarsest file times in use (FAT). For this long after one write, another may leave the
/// stamp as it is, so contents are compared too.
const COARSEST_TICK: Duration = Duration::from_secs(2);

/// Keeps what it has seen between calls, so that cancelling one loses no progress.
pub struct Watcher {
    baseline: Snapshot,
    seen: Snapshot,
    /// When `seen` last changed.
    seen_at: Instant,
    /// When the contents behind `seen` were last compared, or `seen_at` if later.
    compared_at: Instant,
}

impl Default for Watcher {
    fn default() -> Self {
        Self::new()
    }
}

impl Watcher {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            baseline: Snapshot::default(),
            seen: Snapshot::default(),
            seen_at: now,
            compared_at: now,
        }
    }

    /// Resolves once a file differs from `since` and all have been left alone for 250 ms.
    /// Cancel-safe.
    pub async fn changed(&mut self, since: &Snapshot) {
        if self.baseline != *since {
            self.baseline = since.clone();
            self.record(since.clone());
        }
        loop {
            let started = Instant::now();
            let stamps_suffice =
                self.seen == self.baseline && self.compared_at >= self.seen_at + COARSEST_TICK;
            let compare = !stamps_suffice && started >= self.compared_at + QUIET;
            let seen = self.seen.clone();
            // A slow mount must not hold up a thread that serves calls.
            match tokio::task::spawn_blocking(move || seen.refreshed(compare)).await {
                Ok(now) if now != self.seen => self.record(now),
                Ok(now) if compare && now != self.baseline => return,
                Ok(_) if compare => self.compared_at = started,
                // The task fails only when the runtime shuts down.
                Ok(_) | Err(_) => {}
            }
            sleep(POLL).await;
        }
    }

    /// Whether a load that has just ended may be used: its files have rested for 250 ms and are
    /// still current. If not, [`changed`](Self::changed) with `loaded` resolves once they rest.
    ///
    /// Waits only if the load read something that was not seen to rest, such as a newly named file.
    pub async fn confirm(&self, loaded: &Snapshot) -> bool {
        let resting_since =
            if loaded.is_within(&self.seen) { self.seen_at } else { Instant::now() };
        sleep_until(resting_since + QUIET).await;
        let loaded = loaded.clone();
        tokio::task::spawn_blocking(move || loaded.is_current()).await.unwrap_or(false)
    }

    fn record(&mut self, seen: Snapshot) {
        self.seen = seen;
        self.seen_at = Instant::now();
        self.compared_at = self.seen_at;
    }
}
