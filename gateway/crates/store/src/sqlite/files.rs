//! Notices when the database's files are no longer those that were opened. SQLite would go on
//! with the old ones, and never see what other processes write to the new.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::StoreError;

/// The database first, each with its device and inode.
#[derive(Clone, Default)]
pub struct Files(Vec<(PathBuf, (u64, u64))>);

impl Files {
    /// While a connection has the database open.
    pub fn of(database: &Path) -> Self {
        let find = |suffix: &str| {
            let mut path = database.as_os_str().to_owned();
            path.push(suffix);
            fs::metadata(&path).ok().map(|found| (path.into(), (found.dev(), found.ino())))
        };
        Self(["", "-wal", "-shm"].into_iter().filter_map(find).collect())
    }

    pub fn check(&self) -> Result<(), StoreError> {
        for (index, (path, identity)) in self.0.iter().enumerate() {
            let found = fs::metadata(path).map_err(|_| StoreError::Replaced)?;
            if (found.dev(), found.ino()) != *identity || (index == 0 && found.len() == 0) {
                return Err(StoreError::Replaced);
            }
        }
        Ok(())
    }
}
