//! The audit file: a gateway's rows as JSON lines, for a collector or while the store is away.

mod file;
mod line;
mod writer;

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

pub use file::{LogFile, is_standard_output};
use line::Line;
pub(super) use line::{Call, Ending};
use writer::Writer;

use super::audit::Event;
use super::text::escape_prefix;
use super::{Moment, Store, StoreError};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The file gets every row, and calls are denied while the store is away.
    Collecting,
    /// The file gets only the rows that the store did not.
    FailingOpen,
    Both,
}

pub struct AuditFile {
    writer: Writer,
    purpose: Purpose,
    /// The last call that tried the store found it away.
    pub(super) is_in_outage: AtomicBool,
}

impl AuditFile {
    pub fn start(file: LogFile, purpose: Purpose) -> io::Result<Self> {
        Ok(Self { writer: Writer::start(file)?, purpose, is_in_outage: AtomicBool::new(false) })
    }

    pub(super) fn fails_open(&self) -> bool {
        self.purpose != Purpose::Collecting
    }

    pub(super) fn collects(&self) -> bool {
        self.purpose != Purpose::FailingOpen
    }

    /// Does not wait. If the file fails, the log says so.
    pub(super) fn add(&self, call: Call) {
        if self.collects() || !call.is_stored {
            self.writer.send(Box::new(Line::Call(call)));
        }
    }

    pub(super) async fn write(&self, call: Call) -> Result<(), io::ErrorKind> {
        self.writer.write(Some(Box::new(Line::Call(call)))).await
    }

    pub(super) async fn flush(&self) {
        if let Err(cause) = self.writer.write(None).await {
            tracing::warn!("the last lines may be missing from the audit file: {cause}");
        }
    }
}

impl Store {
    /// Gives a collector an event that the store has taken.
    pub(super) fn collect(&self, event: Event) {
        if let Some(audit_file) = self.audit_file().filter(|it| it.collects()) {
            audit_file.writer.send(Box::new(Line::Event(Moment::now(), event)));
        }
    }
}

/// Makes the folder if need be, which a gateway on Redis has no other use for.
pub fn default_path(folder: &Path, prefix: &str) -> Result<PathBuf, StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let dash = if prefix.is_empty() { "" } else { "-" };
    Ok(folder.join(format!("audit{dash}{}.jsonl", escape_prefix(prefix)?)))
}
