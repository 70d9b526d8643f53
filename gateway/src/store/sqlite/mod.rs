//! State in one SQLite database.
//!
//! [`Sqlite`] puts jobs on a queue. One writer thread runs all that have gathered there in one
//! transaction, and answers them once it is committed.

mod admins;
mod approvals;
mod audit;
mod checkpoint;
pub mod counters;
pub mod database;
mod files;
mod folder;
mod grants;
mod history;
mod horizon;
mod keys;
mod ledger;
mod logins;
mod pins;
pub mod queue;
mod readers;
mod reading;
mod restore;
pub mod scratch;
mod status;
pub mod writer;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::audit::Retention;
use super::gathering::wake_after_others;
use super::history::Append;
use super::keys::{Key, Swap};
use super::model::{Settlement, Taken};
use super::{Admission, AuditRow, Cause, Charge, ManualClock, StoreError};
use database::Database;
use queue::{APPEND_DELAY, Job, Reply};
use readers::Readers;
use writer::Writer;

#[derive(Clone)]
pub struct Sqlite {
    /// None for state in memory, which only the writer can reach. Dropped first, so that the
    /// writer closes the file last and folds the log into it.
    readers: Option<Arc<Readers>>,
    writer: Arc<Writer>,
}

impl Sqlite {
    pub fn start(database: Database, retention: Retention) -> Result<Self, StoreError> {
        let readers = database.path().map(|path| Readers::new(path, database.files().clone()));
        Ok(Self { readers, writer: Arc::new(Writer::start(database, retention, None)?) })
    }

    pub fn in_memory(clock: Option<ManualClock>) -> Result<Self, StoreError> {
        let writer = Writer::start(Database::in_memory()?, Retention::IN_MEMORY, clock)?;
        Ok(Self { readers: None, writer: Arc::new(writer) })
    }

    pub fn queue_depth(&self) -> usize {
        self.writer.queue().depth()
    }

    pub fn obstacle(&self) -> Option<StoreError> {
        self.writer.queue().obstacle()
    }

    pub async fn admit(
        &self,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        self.run(|reply| Job::Admit { row, charges, reply }).await
    }

    pub async fn record(&self, row: AuditRow) -> Result<(), StoreError> {
        self.run(|reply| Job::Record { row, reply }).await
    }

    pub fn settle(&self, settlement: Settlement) {
        self.writer.queue().settle(settlement);
    }

    pub async fn refund(
        &self,
        taken: Vec<Taken>,
        settlement: Settlement,
    ) -> Result<(), StoreError> {
        self.run(|reply| Job::Refund { taken, settlement, reply }).await
    }

    pub async fn get_key(&self, key: Key) -> Result<Option<String>, StoreError> {
        self.run(|reply| Job::GetKey { key, reply }).await
    }

    pub async fn swap_key(&self, swap: Swap) -> Result<bool, StoreError> {
        self.run(|reply| Job::SwapKey { swap, reply }).await
    }

    pub async fn append(&self, append: Append) -> Result<(), StoreError> {
        self.writer.queue().append(append)
    }

    pub async fn history(&self, key: Key) -> Result<Vec<String>, StoreError> {
        if self.writer.queue().is_shared.load(Relaxed) {
            // Another gateway may have an entry that still waits for its commit.
            tokio::time::sleep(2 * APPEND_DELAY).await;
        }
        self.run(|reply| Job::History { key, reply }).await
    }

    pub async fn flush(&self) -> Result<(), StoreError> {
        self.run(|reply| Job::Flush { reply }).await
    }

    /// Runs `work` in a transaction of its own, at the store's present time.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.run(|reply| Job::alone(|database, now| database.write(|db| work(db, now)), reply))
            .await
    }

    /// The same, and returns once the change is on disk.
    async fn write_durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let work = |database: &Database, now| database.write_durably(|db| work(db, now));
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
        self.writer.queue().push(job(reply))?;
        wake_after_others(self.writer.queue().clone());
        answer.await.map_err(|_| StoreError::Stopped)?
    }
}
