//! Plugins' histories: lists that grow at one end and lose entries at the other.

use std::time::Duration;

use super::keys::{Key, MAX_VALUE_BYTES, ROW_BYTES, check_size};
use super::text::bounded;
use super::{Store, StoreError};

/// A plugin reads a history whole, which takes about a millisecond at this size.
pub const MAX_HISTORY_BYTES: i64 = 1 << 20;

/// What is left of a history that has passed its bound. The margin makes trimming rare.
pub const TRIMMED_BYTES: i64 = MAX_HISTORY_BYTES / 8 * 7;

/// Of all histories. Past it, the owner that has most loses those that would expire first.
pub const MAX_TOTAL_BYTES: i64 = 64 << 20;

pub struct Append {
    pub key: Key,
    pub entry: String,
    pub ttl_millis: i64,
    /// The grant that the history counts toward, if this begins it.
    pub owner: String,
}

impl Append {
    pub fn new(owner: &str, key: Key, entry: String, ttl: Duration) -> Result<Self, StoreError> {
        check_size("entry", &entry, MAX_VALUE_BYTES)?;
        let (ttl_millis, owner) = (ttl.as_millis().min(1 << 48) as i64, bounded(owner).into());
        Ok(Self { key, entry, ttl_millis, owner })
    }

    pub fn size(&self) -> usize {
        self.entry.len() + ROW_BYTES
    }
}

impl Store {
    /// SQLite takes the entry without waiting for its commit. This store's later reads see it.
    pub async fn append(
        &self,
        owner: &str,
        namespace: &str,
        key: String,
        entry: String,
        ttl: Duration,
    ) -> Result<(), StoreError> {
        let append = Append::new(owner, Key::new(namespace, key)?, entry, ttl)?;
        self.0.backend.append(append).await
    }

    /// Oldest first.
    pub async fn history(&self, namespace: &str, key: String) -> Result<Vec<String>, StoreError> {
        let key = Key::new(namespace, key)?;
        self.0.backend.history(key).await
    }
}
