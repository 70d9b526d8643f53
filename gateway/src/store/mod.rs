//! Durable state: quota counters, plugin keys, grants, approvals and the audit log.
//!
//! [`Store`] checks what it is given, and hands it to one of two backends: SQLite for one machine,
//! or Redis for several.

/// Calls the method of the same name on the store's backend.
macro_rules! forward {
    ($store:ident.$method:ident($($argument:expr),*)) => {
        match &$store.backend {
            $crate::store::Backend::Sqlite(sqlite) => sqlite.$method($($argument),*).await,
            $crate::store::Backend::Redis(redis) => redis.$method($($argument),*).await,
        }
    };
}

pub mod admins;
pub mod approvals;
pub mod audit;
mod books;
mod clock;
mod error;
mod gathering;
pub mod grants;
mod history;
pub mod journal;
mod keys;
pub mod known;
pub mod logins;
mod model;
mod moment;
pub mod pins;
pub mod redis;
mod revocations;
mod sqlite;
pub mod status;
mod text;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use self::redis::{Connection, Redis};
use audit::Retention;
pub use books::Ticket;
pub use clock::ManualClock;
pub use error::StoreError;
use model::Excess;
pub use model::{
    Admission, AuditRow, Cause, Charge, Counter, Outcome, Receipt, Ruling, Scope, ShadowCharges,
    Window,
};
pub use moment::Moment;
pub use revocations::Revocations;
use revocations::{Closing, Entry};
use sqlite::Sqlite;
use sqlite::database::Database;
pub use sqlite::scratch::{Demand, Scratch};

/// A handle to the state. Dropping the last clone commits what is queued and closes the backend.
#[derive(Clone)]
pub struct Store {
    backend: Backend,
    journal: Option<Arc<journal::Journal>>,
    /// Absent for scratch state, and for a replay.
    revocations: Option<Arc<Revocations>>,
}

#[derive(Clone)]
enum Backend {
    Sqlite(Sqlite),
    Redis(Redis),
}

/// Refunds a call that is given up between its commit and its leaving.
struct Unsent<'a> {
    store: &'a Store,
    receipt: Option<Receipt>,
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        if let Some(receipt) = self.receipt.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let store = self.store.clone();
            runtime.spawn(async move { store.refund(receipt, "cancelled", Duration::ZERO).await });
        }
    }
}

impl Store {
    /// Opens the state in `dir`, creating it if need be. Different prefixes share nothing.
    pub fn open(dir: &Path, prefix: &str) -> Result<Self, StoreError> {
        Self::start(Database::open(dir, prefix)?, Retention::ON_DISK)
    }

    /// Opens state that exists, read-only. Whatever is written goes to memory, and is not read back.
    pub fn open_to_read(dir: &Path, prefix: &str) -> Result<Self, StoreError> {
        Sqlite::open_to_read(dir, prefix).map(Backend::Sqlite).map(Self::on)
    }

    /// Opens the state in Redis. Blocks until Redis has answered, or has failed to.
    pub fn connect(settings: redis::Settings) -> Result<Self, StoreError> {
        Redis::open(settings).map(Backend::Redis).map(Self::on)
    }

    /// Scratch state that ends with its last handle.
    pub fn in_memory() -> Result<Self, StoreError> {
        Sqlite::in_memory(None).map(Backend::Sqlite).map(Self::on)
    }

    /// Scratch state in which counters and keys expire by `clock`, and not by the machine's.
    pub fn in_memory_on(clock: ManualClock) -> Result<Self, StoreError> {
        Sqlite::in_memory(Some(clock)).map(Backend::Sqlite).map(Self::on)
    }

    fn start(database: Database, retention: Retention) -> Result<Self, StoreError> {
        Sqlite::start(database, retention).map(Backend::Sqlite).map(Self::on)
    }

    fn on(backend: Backend) -> Self {
        Self { backend, journal: None, revocations: None }
    }

    /// The connection to Redis, if the state is there. It works while the store is open.
    pub fn redis(&self) -> Option<&Connection> {
        match &self.backend {
            Backend::Sqlite(_) => None,
            Backend::Redis(redis) => Some(redis.connection()),
        }
    }

    /// How many requests wait for their turn.
    pub fn queue_depth(&self) -> usize {
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.queue_depth(),
            Backend::Redis(redis) => redis.queue_depth(),
        }
    }

    /// Whether the latest contact succeeded. After one that failed, the store tries again by itself.
    pub fn is_reachable(&self) -> bool {
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.obstacle().is_none(),
            Backend::Redis(redis) => redis.connection().is_reachable(),
        }
    }

    /// Why the store cannot take a call now. It finds out by itself when that is over.
    pub fn obstacle(&self) -> Option<StoreError> {
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.obstacle(),
            Backend::Redis(redis) => redis.connection().obstacle(),
        }
    }

    /// What would keep a call at `time` from taking its charges. Takes none of them.
    pub async fn weigh(
        &self,
        time: u64,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Option<Excess>, StoreError> {
        if charges.is_empty() {
            return Ok(None);
        }
        Charge::check_windows(&charges)?;
        forward!(self.weigh(time, charges))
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
        match row.approval.clone() {
            None => forward!(self.admit(row, charges)),
            Some(id) => Box::pin(self.admit_approved(id, row, charges)).await,
        }
    }

    /// The approval's use is on disk before the call leaves, so no loss lets it run again.
    async fn admit_approved(
        &self,
        id: String,
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
    ) -> Result<Admission, StoreError> {
        if self.close_again(&id).await? {
            return Ok(Admission::Spent);
        }
        let receipt = match forward!(self.admit(row, charges))? {
            Admission::Admitted(receipt) => receipt,
            refused => return Ok(refused),
        };
        let mut unsent = Unsent { store: self, receipt: Some(receipt) };
        self.remember([Entry::ClosedApproval { id, closing: Closing::default() }]).await;
        self.sync().await;
        Ok(unsent.receipt.take().map_or(Admission::Spent, Admission::Admitted))
    }

    /// Writes the row of a call that takes no quota, because it does not go on.
    pub async fn record(&self, row: AuditRow) -> Result<(), StoreError> {
        forward!(self.record(row))
    }

    /// Notes how a call ended; it keeps its quota. Written with the next commit, or shortly.
    pub fn settle(&self, receipt: Receipt, result: &'static str, duration: Duration) {
        let (settlement, _) = receipt.end(result, duration, false);
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.settle(settlement),
            Backend::Redis(redis) => redis.settle(settlement),
        }
    }

    /// Notes how a call ended, and gives its quota back to the windows that it was taken from.
    pub async fn refund(
        &self,
        receipt: Receipt,
        result: &'static str,
        duration: Duration,
    ) -> Result<(), StoreError> {
        let (settlement, taken) = receipt.end(result, duration, true);
        forward!(self.refund(taken, settlement))
    }

    pub async fn get_key(
        &self,
        namespace: &str,
        key: String,
    ) -> Result<Option<String>, StoreError> {
        let key = keys::Key::new(namespace, key)?;
        forward!(self.get_key(key))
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
        forward!(self.swap_key(swap))
    }

    /// Waits until all that was queued before has been committed, or has failed to be.
    pub async fn flush(&self) {
        if let Err(error) = forward!(self.flush()) {
            tracing::warn!("the results of the last calls may be missing from the audit: {error}");
        }
        if let Some(journal) = &self.journal {
            journal.flush().await;
        }
    }

    async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>, StoreError> {
        forward!(self.live_keys(namespace))
    }
}
