//! Plugins' own keys.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::StoreError;
use super::text::bounded;

/// Room for a path or a URL.
pub const MAX_KEY_BYTES: usize = 1024;

/// Values pass through the writer that every call waits for, so one must take about a millisecond at most.
pub const MAX_VALUE_BYTES: usize = 256 << 10;

/// Some 100,000 small keys for each plugin.
pub const MAX_NAMESPACE_BYTES: i64 = 16 << 20;

/// About what a row and its index entries take besides their text. It keeps empty keys from being free.
const ROW_BYTES: usize = 64;

pub struct Key {
    namespace: String,
    key: String,
}

impl Key {
    pub fn new(namespace: &str, key: String) -> Result<Self, StoreError> {
        check_size("key", &key, MAX_KEY_BYTES)?;
        Ok(Self { namespace: bounded(namespace).into_owned(), key })
    }

    pub fn get(&self, db: &Connection, now: i64) -> Result<Option<String>> {
        db.prepare_cached("SELECT value FROM keys WHERE namespace = ? AND key = ? AND coalesce(expires > ?, true)")?
            .query_row(params![self.namespace, self.key, now], |row| row.get(0))
            .optional()
    }
}

pub struct Swap {
    key: Key,
    expected: Option<String>,
    value: Option<String>,
    ttl: Option<Duration>,
}

impl Swap {
    pub fn new(
        key: Key,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<Self, StoreError> {
        [&expected, &value]
            .into_iter()
            .flatten()
            .try_for_each(|text| check_size("value", text, MAX_VALUE_BYTES))?;
        Ok(Self { key, expected, value, ttl })
    }

    /// The inner error refuses this swap alone; the outer one fails the transaction.
    pub fn apply(&self, db: &Connection, now: i64) -> Result<Result<bool, StoreError>> {
        if self.key.get(db, now)? != self.expected {
            return Ok(Ok(false));
        }
        let Key { namespace, key } = &self.key;
        let size =
            self.value.as_ref().map_or(0, |value| key.len() + value.len() + ROW_BYTES) as i64;
        if !self.fits(db, size)? {
            // By way of the expiry index: the namespace's live keys may be many.
            db.prepare_cached("DELETE FROM keys WHERE expires <= ? AND +namespace = ?")?
                .execute(params![now, namespace])?;
            if !self.fits(db, size)? {
                return Ok(Err(StoreError::KeyQuota { max: MAX_NAMESPACE_BYTES }));
            }
        }
        db.prepare_cached("DELETE FROM keys WHERE namespace = ? AND key = ?")?
            .execute([namespace, key])?;
        if let Some(value) = &self.value {
            let expires = self
                .ttl
                .map(|ttl| now.saturating_add(ttl.as_millis().try_into().unwrap_or(i64::MAX)));
            db.prepare_cached(
                "INSERT INTO keys (namespace, key, size, expires, value) VALUES (?, ?, ?, ?, ?)",
            )?
            .execute(params![namespace, key, size, expires, value])?;
        }
        Ok(Ok(true))
    }

    fn fits(&self, db: &Connection, size: i64) -> Result<bool> {
        let others: i64 = db
            .prepare_cached(
                "SELECT coalesce((SELECT size FROM namespaces WHERE namespace = ?1), 0)
                      - coalesce((SELECT size FROM keys WHERE namespace = ?1 AND key = ?2), 0)",
            )?
            .query_row([&self.key.namespace, &self.key.key], |row| row.get(0))?;
        Ok(others + size <= MAX_NAMESPACE_BYTES)
    }
}

/// Removes up to `budget` expired keys, and tells whether more may be left.
pub fn sweep(db: &Connection, now: i64, budget: i64) -> Result<bool> {
    let mut delete = db.prepare_cached(
        "DELETE FROM keys WHERE rowid IN (SELECT rowid FROM keys WHERE expires <= ? LIMIT ?)",
    )?;
    Ok(delete.execute([now, budget])? as i64 == budget)
}

fn check_size(what: &'static str, text: &str, max: usize) -> Result<(), StoreError> {
    if text.len() > max {
        Err(StoreError::TooLarge { what, size: text.len(), max })
    } else {
        Ok(())
    }
}
