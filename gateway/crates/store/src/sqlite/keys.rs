//! Plugins' own keys.

use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Result, params};
use wicket_base::shares;

use super::append_buffer::APPEND_DELAY;
use super::{Sqlite, audit};
use crate::StoreError;
use crate::backend::{Job, Keys, run};
use crate::history::Append;
use crate::keys::{FoundKey, Key, MAX_NAMESPACE_BYTES, ROW_BYTES, Swap, Update};
use crate::text::bounded;

#[async_trait]
impl Keys for Sqlite {
    async fn find_keys(&self, glob: &'static str) -> Result<Vec<FoundKey>, StoreError> {
        self.read(move |db, now| {
            db.prepare(
                "SELECT namespace, key, value FROM keys
                 WHERE key GLOB ? AND coalesce(expires > ?, true)",
            )?
            .query_map(params![glob, now], |row| {
                Ok(FoundKey { namespace: row.get(0)?, key: row.get(1)?, value: row.get(2)? })
            })?
            .collect()
        })
        .await
    }

    async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>, StoreError> {
        let stored_name = bounded(namespace).into_owned();
        self.read(move |db, now| {
            db.prepare(
                "SELECT key, value FROM keys WHERE namespace = ? AND coalesce(expires > ?, true)",
            )?
            .query_map((stored_name, now), |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<rusqlite::Result<Vec<(String, String)>>>()
        })
        .await
    }

    async fn update_keys(&self, keys: Vec<Key>, update: Update) -> Result<(), StoreError> {
        self.write_durably(move |db, now| {
            let values = keys.iter().map(|key| key.get(db, now)).collect::<Result<Vec<_>>>()?;
            let (swaps, event) = match update(&values, now) {
                Ok(Some(change)) => change,
                other => return Ok(other.map(drop)),
            };
            for (index, swap) in swaps.iter().enumerate() {
                if let (0, Err(error)) = (index, swap.apply(db, now)?) {
                    return Ok(Err(error));
                }
            }
            audit::note(db, now, &event).map(Ok)
        })
        .await?
    }

    async fn append(&self, append: Append) -> Result<(), StoreError> {
        self.writer.shared.append(append)
    }

    async fn history(&self, key: Key) -> Result<Vec<String>, StoreError> {
        if self.writer.shared.has_other_writers.load(Relaxed) {
            // Another gateway may have an entry that still waits for its commit.
            tokio::time::sleep(2 * APPEND_DELAY).await;
        }
        run(self, |reply| Job::History { key, reply }).await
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
                "INSERT INTO keys (namespace, key, size, expires, value, owner) VALUES (?, ?, ?, ?, ?, ?)",
            )?
            .execute(params![namespace, key, size, expires, value, self.owner])?;
        }
        Ok(Ok(true))
    }

    fn fits(&self, db: &Connection, size: i64) -> Result<bool> {
        let (used, held, old): (i64, i64, i64) = db
            .prepare_cached(
                "SELECT ifnull((SELECT size FROM namespaces WHERE namespace = ?1), 0),
                        ifnull((SELECT size FROM key_shares WHERE namespace = ?1 AND owner = ?3), 0),
                        ifnull((SELECT size FROM keys WHERE namespace = ?1 AND key = ?2), 0)",
            )?
            .query_row([&self.key.namespace, &self.key.key, &self.owner], |row| row.try_into())?;
        let [limit, used, held, more] =
            [MAX_NAMESPACE_BYTES, used, held, (size - old).max(0)].map(|it| it as usize);
        Ok(more == 0 || shares::has_room(limit, used, held, more))
    }
}

/// Removes up to `budget` expired keys, and tells whether more may be left.
pub fn sweep(db: &Connection, now: i64, budget: i64) -> Result<bool> {
    let mut delete = db.prepare_cached(
        "DELETE FROM keys WHERE rowid IN (SELECT rowid FROM keys WHERE expires <= ? LIMIT ?)",
    )?;
    Ok(delete.execute([now, budget])? as i64 == budget)
}
