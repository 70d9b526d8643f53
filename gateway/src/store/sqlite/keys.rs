//! Plugins' own keys.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::Sqlite;
use crate::store::StoreError;
use crate::store::keys::{Key, MAX_NAMESPACE_BYTES, ROW_BYTES, Swap};

impl Sqlite {
    /// The live keys that match `glob` in any namespace, with their values.
    pub async fn find_keys(&self, glob: &'static str) -> Result<Vec<(Key, String)>, StoreError> {
        self.read(move |db, now| {
            db.prepare(
                "SELECT namespace, key, value FROM keys
                 WHERE key GLOB ? AND coalesce(expires > ?, true)",
            )?
            .query_map(params![glob, now], |row| {
                Ok((Key { namespace: row.get(0)?, key: row.get(1)? }, row.get(2)?))
            })?
            .collect()
        })
        .await
    }
}

impl Key {
    pub fn get(&self, db: &Connection, now: i64) -> Result<Option<String>> {
        db.prepare_cached("SELECT value FROM keys WHERE namespace = ? AND key = ? AND coalesce(expires > ?, true)")?
            .query_row(params![self.namespace, self.key, now], |row| row.get(0))
            .optional()
    }
}

impl Swap {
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
