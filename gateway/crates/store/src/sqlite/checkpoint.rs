//! Copies the log into the database beside the writer, which would otherwise wait for the disk.
//!
//! The log starts again only once all of it is copied and synced, which cannot be while commits go
//! on. So the thread here comes as close as it can, and the writer does the last few pages.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, OpenFlags, ffi};

use super::database::Database;
use crate::StoreError;

/// About 8 MiB of log.
const EVERY_COMMITS: u32 = 300;

/// From this many pages, 32 MiB, the log is to start again.
const LONG_LOG: i64 = 8192;

/// As many pages as the writer may be left with, and the rounds in which to get there.
const FEW_PAGES: i64 = 128;
const MAX_ROUNDS: usize = 6;

pub struct Checkpointer {
    commits: u32,
    is_writers_turn: Arc<AtomicBool>,
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpointer {
    pub fn start(database: &Path) -> Result<Self, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(database, flags)?;
        let ((wake, woken), is_writers_turn) = (sync_channel(1), Arc::<AtomicBool>::default());
        let hand_over = is_writers_turn.clone();
        let thread = thread::Builder::new().name("wicket-checkpoint".into()).spawn(move || {
            for () in woken {
                // SQLite's own checkpoint, at twice the length, does whatever fails here.
                hand_over.fetch_or(catch_up(&connection).unwrap_or(false), Relaxed);
            }
        })?;
        Ok(Self { commits: 0, is_writers_turn, running: Some((wake, thread)) })
    }

    /// For the writer to call, once it has answered a batch.
    pub fn note_commit(&mut self, writer: &Database) {
        self.commits = (self.commits + 1) % EVERY_COMMITS;
        if self.is_writers_turn.swap(false, Relaxed) {
            let _ = copy(writer.connection());
        } else if let (0, Some((wake, _))) = (self.commits, &self.running) {
            let _ = wake.try_send(());
        }
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.running.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

/// Tells whether the log is long, and now nearly all copied.
fn catch_up(connection: &Connection) -> rusqlite::Result<bool> {
    let mut pages = copy(connection)?;
    if pages < LONG_LOG {
        return Ok(false);
    }
    for _ in 0..MAX_ROUNDS {
        sync_database(connection);
        let before = std::mem::replace(&mut pages, copy(connection)?);
        if pages - before <= FEW_PAGES {
            break;
        }
    }
    Ok(pages >= LONG_LOG)
}

/// Gives the length of the log in pages.
fn copy(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1))
}

/// SQLite leaves this to the checkpoint that catches up, which is the writer's. It goes through
/// SQLite's own descriptor, since closing another would drop the process's locks on the file.
#[expect(unsafe_code)]
fn sync_database(connection: &Connection) {
    let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
    // SAFETY: only this thread uses the connection, and its main file is open for as long as it is.
    unsafe {
        let (name, request) = (c"main".as_ptr(), ffi::SQLITE_FCNTL_FILE_POINTER);
        ffi::sqlite3_file_control(connection.handle(), name, request, (&raw mut file).cast());
        if let Some(sync) = file.as_ref().and_then(|file| file.pMethods.as_ref()?.xSync) {
            sync(file, ffi::SQLITE_SYNC_NORMAL);
        }
    }
}
