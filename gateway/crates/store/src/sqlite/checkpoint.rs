//! Copies the log into the database beside the writer, which would otherwise wait for the disk.

use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, OpenFlags};

use crate::StoreError;

/// About 8 MiB of log.
const EVERY_COMMITS: u32 = 300;

pub struct Checkpointer {
    commits: u32,
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpointer {
    pub fn start(database: &Path) -> Result<Self, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(database, flags)?;
        let (wake, woken) = sync_channel(1);
        let thread = thread::Builder::new().name("wicket-checkpoint".into()).spawn(move || {
            for () in woken {
                // The writer's own checkpoint does whatever this one could not.
                let _ = connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
            }
        })?;
        Ok(Self { commits: 0, running: Some((wake, thread)) })
    }

    pub fn note_commit(&mut self) {
        self.commits = (self.commits + 1) % EVERY_COMMITS;
        if let (0, Some((wake, _))) = (self.commits, &self.running) {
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
