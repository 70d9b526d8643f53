//! The state folder: the names of its files and who may read them.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::StoreError;
use crate::text::escape_prefix;

/// Opening takes milliseconds; this leaves room for a crowd of processes on a slow disk.
const OPEN_WAIT: Duration = Duration::from_secs(10);

pub fn file_name(prefix: &str) -> Result<String, StoreError> {
    let escaped = escape_prefix(prefix)?;
    Ok(if prefix.is_empty() { "state.db".into() } else { format!("state-{escaped}.db") })
}

/// Makes the folder if need be, and keeps other openers out until the result is dropped. SQLite's
/// own locks do not do: of two that switch a new file to WAL at once, one fails without waiting.
pub fn lock(dir: &Path) -> Result<File, StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let folder = File::open(dir)?;
    let deadline = Instant::now() + OPEN_WAIT;
    loop {
        match folder.try_lock() {
            Ok(()) => break,
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(2))
            }
            Err(TryLockError::WouldBlock) => return Err(StoreError::Locked),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    // A folder with files in it may be a home or system folder, whose mode is not ours to change.
    // Nor can we change that of a volume that was mounted for us.
    let made_private = fs::read_dir(dir)?.next().is_none()
        && folder.set_permissions(Permissions::from_mode(0o700)).is_ok();
    if !made_private && folder.metadata()?.permissions().mode() & 0o022 != 0 {
        tracing::warn!(
            "other users can replace the files in the state folder {dir:?}; `chmod 700` stops that"
        );
    }
    Ok(folder)
}

/// SQLite gives the `-wal` and `-shm` files the mode of this one.
///
/// An existing file must not be opened here: closing it would release the locks that SQLite
/// holds on it anywhere in this process.
pub fn create_private(path: &Path) -> io::Result<()> {
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Closes the database's files to others, as after a restore from a backup.
pub fn make_private(path: &Path) -> io::Result<()> {
    for suffix in ["", "-wal", "-shm"] {
        let mut file = path.as_os_str().to_owned();
        file.push(suffix);
        if fs::metadata(&file).is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
            fs::set_permissions(&file, Permissions::from_mode(0o600))?;
        }
    }
    Ok(())
}
