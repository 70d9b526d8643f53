//! What a replay reads from the real state, which it never writes to.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::database::{MIGRATIONS, identify};
use super::readers::Readers;
use super::{Sqlite, folder};
use crate::store::StoreError;
use crate::store::text::bounded;

impl Sqlite {
    pub fn open_to_read(dir: &Path, prefix: &str) -> Result<Self, StoreError> {
        let path = std::path::absolute(dir)?.join(folder::file_name(prefix)?);
        let check = || -> Result<i64, StoreError> {
            path.metadata()?;
            let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            identify(&connection, MIGRATIONS.len() as i64)
        };
        check().map_err(|reason| StoreError::Open { path: path.clone(), reason: reason.into() })?;
        Ok(Self {
            readers: Some(Readers::new(&path, Default::default())),
            ..Self::in_memory(None)?
        })
    }

    pub async fn first_definitions(&self) -> Result<Vec<(String, String, String)>, StoreError> {
        self.read(|db, _| {
            db.prepare(
                "SELECT DISTINCT server, kind, text FROM
                 (SELECT server, kind, definition_digest, min(id) FROM audit
                  WHERE definition_digest IS NOT NULL GROUP BY server, kind, name)
                 JOIN definitions ON digest = definition_digest",
            )?
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?
            .collect()
        })
        .await
    }

    pub async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>, StoreError> {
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
}
