//! Waits for the configuration's files to change and come to rest.
//!
//! It polls: one `stat` per file sees every way of replacing a file, a folder above it or a symlink
//! on the way, also on network and container mounts that deliver no events.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Snapshot, Writers};

/// A half-written file can be valid and more permissive, so files must rest this long.
const QUIET: Duration = Duration::from_millis(250);
/// Adds little to [`QUIET`], and costs a few system calls.
const POLL: Duration = Duration::from_millis(50);
/// The coarsest file times in use (FAT). For this long after one write, another may leave the
/// stamp as it is, so contents are compared too.
const COARSEST_TICK: Duration = Duration::from_secs(2);
/// How long a file may stay open for writing before the log says that it is waited for.
const PATIENCE: Duration = Duration::from_secs(1);

/// Keeps what it has seen between calls, so that cancelling one loses no progress.
pub struct Watcher {
    baseline: Snapshot,
    seen: Snapshot,
    /// When `seen` last changed.
    seen_at: Instant,
    /// When the contents behind `seen` were last compared, or `seen_at` if later.
    compared_at: Instant,
    /// The last load whose writers had all finished.
    whole: Snapshot,
    writers: Arc<Mutex<Writers>>,
    /// The file that is waited for, and since when, until the log has said so.
    awaited: Option<(PathBuf, Option<Instant>)>,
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
            whole: Snapshot::default(),
            writers: Arc::default(),
            awaited: None,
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
            let (seen, writers) = (self.seen.clone(), self.writers.clone());
            let look = move || {
                writers.lock().catch_up();
                seen.refreshed(compare)
            };
            // A slow mount must not hold up a thread that serves calls.
            match tokio::task::spawn_blocking(look).await {
                Ok(now) if now != self.seen => self.record(now),
                Ok(now) if compare && now != self.baseline => return,
                Ok(_) if compare => self.compared_at = started,
                // The task fails only when the runtime shuts down.
                Ok(_) | Err(_) => {}
            }
            sleep(POLL).await;
        }
    }

    /// Whether a load that has just ended may be used: its files have rested for 250 ms, are closed
    /// and are still current. If not, [`changed`](Self::changed) with `loaded` resolves once they rest.
    ///
    /// Waits only if the load read something that was not seen to rest, such as a newly named file.
    pub async fn confirm(&mut self, loaded: &Snapshot) -> bool {
        let resting_since =
            if loaded.is_within(&self.seen) { self.seen_at } else { Instant::now() };
        sleep_until(resting_since + QUIET).await;
        self.is_whole(loaded).await
    }

    /// Waits for the programs that still write the files of `loaded`. False if a file changes meanwhile.
    pub async fn is_whole(&mut self, loaded: &Snapshot) -> bool {
        let mut is_first = true;
        loop {
            let (files, whole, writers) =
                (loaded.clone(), self.whole.clone(), self.writers.clone());
            // Writers come first: what is unchanged after the last has left is all that it wrote.
            let look = move || {
                let mut writers = writers.lock();
                // A file that is held open with the content in force delays nothing.
                let open = files
                    .paths()
                    .map(|(path, _)| path)
                    .find(|path| writers.is_at_work(path) && !files.agrees_on(path, &whole));
                let reread = is_first || open.is_none();
                (open.map(PathBuf::from), files.refreshed(reread) == files)
            };
            match tokio::task::spawn_blocking(look).await {
                Ok((Some(path), true)) => self.wait_for(path).await,
                Ok((None, true)) => {
                    (self.whole, self.awaited) = (loaded.clone(), None);
                    return true;
                }
                Ok((_, false)) | Err(_) => return false,
            }
            is_first = false;
        }
    }

    async fn wait_for(&mut self, path: PathBuf) {
        match &mut self.awaited {
            Some((known, since)) if *known == path => {
                if since.take_if(|since| since.elapsed() >= PATIENCE).is_some() {
                    tracing::warn!(
                        "{path:?} is still open for writing; the configuration is loaded once it is closed"
                    );
                }
            }
            other => *other = Some((path, Some(Instant::now()))),
        }
        sleep(POLL).await;
    }

    fn record(&mut self, seen: Snapshot) {
        self.seen = seen;
        self.seen_at = Instant::now();
        self.compared_at = self.seen_at;
    }
}
