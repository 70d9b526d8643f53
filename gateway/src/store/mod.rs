//! Durable state: quota counters, plugin keys and the audit log.
//!
//! [`Store`] puts jobs on a queue. One writer thread runs all that have gathered there in one
//! SQLite transaction, and answers them once it is committed.

pub mod admins;
pub mod approvals;
pub mod audit;
mod checkpoint;
mod clock;
mod counters;
mod database;
mod error;
mod folder;
pub mod grants;
mod keys;
mod ledger;
pub mod logins;
mod model;
mod moment;
pub mod pins;
mod queue;
mod readers;
mod reading;
mod scratch;
pub mod status;
mod text;
mod writer;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use tokio::sync::oneshot;

use audit::{Retention, Settlement};
pub use clock::ManualClock;
use database::Database;
pub use error::StoreError;
pub use model::{
    Admission, AuditRow, Cause, Charge, Counter, Outcome, Receipt, Ruling, Scope, ShadowCharges,
    Window,
};
pub use moment::Moment;
use queue::{Job, Reply};
use readers::Readers;
pub use scratch::{Demand, Scratch};
use writer::Writer;

/// A handle to the state. Dropping the last clone commits what is queued and closes the database.
#[derive(Clone)]
pub struct Store {
    /// None for state in memory, which only the writer can reach. Dropped first, so that the
    /// writer closes the file last and folds the log into it.
    readers: Option<Arc<Readers>>,
    writer: Arc<Writer>,
}

impl Store {
    /// Opens the state in `dir`, creating it if need be. Different prefixes share nothing.
    pub fn open(dir: &Path, prefix: &str) -> Result<Self, StoreError> {
        Self::start(Database::open(dir, prefix)?, Retention::ON_DISK)
    }

    /// Scratch state that ends with its last handle.
    pub fn in_memory() -> Result<Self, StoreError> {
        Self::start(Database::in_memory()?, Retention::IN_MEMORY)
    }

    /// Scratch state in which counters and keys expire by `clock`, and not by the machine's.
    pub fn in_memory_on(clock: ManualClock) -> Result<Self, StoreError> {
        let writer = Writer::start(Database::in_memory()?, Retention::IN_MEMORY, Some(clock))?;
        Ok(Self { readers: None, writer: Arc::new(writer) })
    }

    fn start(database: Database, retention: Retention) -> Result<Self, StoreError> {
        let readers = database.path().map(Readers::new);
        Ok(Self { readers, writer: Arc::new(Writer::start(database, retention, None)?) })
    }

    /// Takes every charge or none, and writes the row, in one transaction. Over a limit, the row
    /// is written as [`Outcome::Limited`] with that charge's cause. An approval that the row
    /// names is spent in the same step; if it cannot be, nothing is written.
    ///
    /// If the future is dropped before the commit, the call is refunded as `cancelled`.
    pub async fn admit(
        &self,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        Charge::check_windows(&charges)?;
        self.run(|reply| Job::Admit { row, charges, reply }).await
    }

    /// Writes the row of a call that takes no quota, because it does not go on.
    pub async fn record(&self, row: AuditRow) -> Result<(), StoreError> {
        self.run(|reply| Job::Record { row, reply }).await
    }

    /// Notes how a call ended; it keeps its quota. Written with the next commit, or shortly.
    pub fn settle(&self, receipt: Receipt, result: &'static str, duration: Duration) {
        self.writer.queue().settle(Settlement {
            row: receipt.row,
            reviews: receipt.reviews,
            result,
            duration,
            refunded: false,
        });
    }

    /// Notes how a call ended, and gives its quota back to the windows that it was taken from.
    pub async fn refund(
        &self,
        receipt: Receipt,
        result: &'static str,
        duration: Duration,
    ) -> Result<(), StoreError> {
        self.run(|reply| Job::refund(receipt, result, duration, reply)).await
    }

    pub async fn get_key(
        &self,
        namespace: &str,
        key: String,
    ) -> Result<Option<String>, StoreError> {
        let key = keys::Key::new(namespace, key)?;
        self.run(|reply| Job::GetKey { key, reply }).await
    }

    /// Writes `value`, or deletes the key, only if it still holds `expected`. Tells whether it did.
    pub async fn swap_key(
        &self,
        namespace: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, StoreError> {
        let swap = keys::Swap::new(keys::Key::new(namespace, key)?, expected, value, ttl)?;
        self.run(|reply| Job::SwapKey { swap, reply }).await
    }

    /// Waits until all that was queued before has been committed, or has failed to be.
    pub async fn flush(&self) {
        if let Err(error) = self.run(|reply| Job::Flush { reply }).await {
            tracing::warn!("the results of the last calls may be missing from the audit: {error}");
        }
    }

    /// Runs `work` in a transaction of its own, at the store's present time.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|reply| Job::alone(work, reply)).await
    }

    /// Runs `work` on one snapshot of the state, without holding up any call.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        match &self.readers {
            Some(readers) => readers.read(|db| work(db, writer::now())).await,
            None => self.write(work).await,
        }
    }

    async fn run<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, StoreError> {
        let (reply, answer) = oneshot::channel();
        let knock = self.writer.queue().push(job(reply))?;
        // Lets the other requests that are ready get this far too, so that they share one commit.
        tokio::task::yield_now().await;
        drop(knock);
        answer.await.map_err(|_| StoreError::Stopped)?
    }
}
