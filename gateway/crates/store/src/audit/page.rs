//! The log is read a page at a time, so that no reader holds much memory for long.

use super::Entry;

/// A page ends with the entry that reaches either of these.
pub const MAX_PAGE_ENTRIES: usize = 1000;
pub const MAX_PAGE_BYTES: usize = 16 << 20;

/// The id beside which a page starts.
#[derive(Debug, Clone, Copy)]
pub enum Seek {
    /// Oldest first.
    After(i64),
    /// Newest first.
    Before(i64),
}

impl Seek {
    pub const OLDEST: Self = Self::After(0);
    pub const NEWEST: Self = Self::Before(i64::MAX);
}

#[derive(Debug)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// `None` if the search reached the end of the log.
    pub next: Option<Seek>,
    /// The highest id in the log. Whatever is added later comes after it.
    pub newest: i64,
}
