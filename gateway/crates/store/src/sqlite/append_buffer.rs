//! Entries for histories, which wait for a commit while their callers go on.

use std::mem;
use std::time::{Duration, Instant};

use crate::StoreError;
use crate::backend::queue::SETTLE_DELAY;
use crate::history::Append;

/// Of entries that wait for a commit, or for commits to work again.
const MAX_BYTES: usize = 32 << 20;

/// How long entries gather, unless one is read. Written together they share their pages.
pub const APPEND_DELAY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct AppendBuffer {
    entries: Vec<Append>,
    bytes: usize,
    /// When the entries are to be written. `None` if there are none.
    pub due: Option<Instant>,
}

impl AppendBuffer {
    /// Tells whether it is the first, which the writer has yet to hear of.
    pub fn push(&mut self, append: Append) -> Result<bool, StoreError> {
        if self.bytes + append.size() > MAX_BYTES {
            return Err(StoreError::Overloaded(self.entries.len()));
        }
        self.bytes += append.size();
        self.entries.push(append);
        self.due.get_or_insert_with(|| Instant::now() + APPEND_DELAY);
        Ok(self.entries.len() == 1)
    }

    /// All entries, if they are due or `are_needed`.
    pub fn take(&mut self, are_needed: bool) -> Vec<Append> {
        let is_time = self.due.is_some_and(|due| are_needed || due <= Instant::now());
        if is_time { mem::take(self).entries } else { Vec::new() }
    }

    /// Takes back the entries of a commit that failed, ahead of those that came since.
    pub fn put_back(&mut self, appends: Vec<Append>) {
        self.bytes += appends.iter().map(Append::size).sum::<usize>();
        self.entries.splice(..0, appends);
        self.due = (!self.entries.is_empty()).then(|| Instant::now() + SETTLE_DELAY);
    }
}
