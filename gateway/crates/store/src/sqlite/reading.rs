//! What a replay reads from the real state, which it never writes to.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::database::{MIGRATIONS, identify};
use super::readers::Readers;
use super::{Sqlite, folder};
use crate::StoreError;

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
}
