//! The thread that commits batches, and removes what has expired between them.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::committer::Committer;
use super::database::Database;
use super::queue::{Batch, Job, Queue};
use super::{approvals, audit, counters, keys};
use crate::store::audit::Retention;
use crate::store::{ManualClock, StoreError};

/// Rows that one sweep may remove from each table: about a millisecond's work.
const SWEEP_ROWS: i64 = 1000;

/// The time between sweeps, once one has caught up.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

pub struct Writer {
    queue: Arc<Queue>,
    committer: Arc<Mutex<Committer>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(
        database: Database,
        retention: Retention,
        clock: Option<ManualClock>,
    ) -> Result<Self, StoreError> {
        let queue = Arc::new(Queue::default());
        let committer = Arc::new(Mutex::new(Committer::new(database, clock, queue.clone())?));
        let worker = Worker { committer: committer.clone(), retention, queue: queue.clone() };
        let thread =
            thread::Builder::new().name("wicket-store".into()).spawn(move || worker.run())?;
        Ok(Self { queue, committer, thread: Some(thread) })
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    /// Commits a lone call on the caller's thread, if that needs no wait for a lock. Tells whether
    /// the queue is now without jobs.
    pub fn commit_here(&self) -> bool {
        if let Some(mut committer) = self.committer.try_lock() {
            committer.commit_lone_call();
        }
        self.queue.depth() == 0
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.close();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

struct Worker {
    committer: Arc<Mutex<Committer>>,
    retention: Retention,
    queue: Arc<Queue>,
}

impl Worker {
    fn run(&self) {
        let mut batch = Batch::default();
        let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
        loop {
            self.queue.wait(next_sweep);
            // Locked before the batch is taken, so that no later call is committed ahead of it.
            let mut committer = self.committer.lock();
            let open = self.queue.take(&mut batch);
            let jobs = batch.jobs.len() as i64;
            let errands: Vec<_> =
                batch.jobs.extract_if(.., |job| matches!(job, Job::Alone(_))).collect();
            // While commits fail, an empty one finds out when they work again.
            if (!batch.is_empty() || (self.queue.is_failing() && open))
                && let Err(StoreError::Locked) = committer.commit(&mut batch)
            {
                // A sweep would only make the next calls wait for the same lock.
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
            for errand in errands {
                if let Job::Alone(errand) = errand {
                    errand(&committer.database, committer.now());
                }
            }
            if !open {
                return;
            }
            // Allowing for the batch's own rows, sweeps outpace any load.
            if Instant::now() >= next_sweep && !self.sweep(&committer, SWEEP_ROWS + jobs) {
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
        }
    }

    /// Tells whether more may be left to remove.
    fn sweep(&self, committer: &Committer, budget: i64) -> bool {
        let swept =
            committer.database.write(|db| sweep(db, self.retention, committer.now(), budget));
        swept.unwrap_or_else(|error| {
            tracing::warn!("cannot remove expired state: {error}");
            false
        })
    }
}

impl Drop for Worker {
    /// After a panic, callers get an error and do not wait for ever.
    fn drop(&mut self) {
        self.queue.close();
        self.queue.take(&mut Batch::default());
    }
}

/// One step of removing what has expired. Tells whether more may be left.
pub fn sweep(
    db: &Connection,
    retention: Retention,
    now: i64,
    budget: i64,
) -> rusqlite::Result<bool> {
    Ok(counters::sweep(db, now, budget)?
        | keys::sweep(db, now, budget)?
        | approvals::sweep(db, now, budget)?
        | audit::sweep(db, retention, now, budget)?)
}

/// The machine's clock, in milliseconds since the Unix epoch.
pub fn now() -> i64 {
    crate::clock::now().cast_signed()
}
