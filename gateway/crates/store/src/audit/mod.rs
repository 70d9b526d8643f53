//! The audit log: a row for each decision and event.

pub mod chain;
pub(super) mod chart;
pub(super) mod entry;
mod filter;
pub(super) mod page;
mod retention;
pub(super) mod stored;
pub(super) mod summary;

pub use chart::{Bucket, Chart};
pub use entry::{Charged, Entry, Omission, RecordedVerdict};
pub use filter::{Filter, InvalidTime, KINDS, OUTCOMES, parse_time};
pub use page::{Page, Seek};
pub use retention::{Keep, Retention};
pub use stored::MAX_MESSAGE_BYTES;
pub use summary::Summary;

use super::{Origin, Store, StoreError};

/// Something other than a call that the log keeps.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// One of [`KINDS`], other than those of calls.
    pub kind: &'static str,
    /// What happened, as a past participle.
    pub outcome: &'static str,
    /// What it happened to.
    pub name: String,
    pub actor: Option<String>,
    pub grant: Option<String>,
    pub server: Option<String>,
    pub approval: Option<String>,
    pub detail: Option<String>,
    pub origin: Origin,
    /// What a refused client was told, and how many times.
    pub message: Option<String>,
    pub count: Option<i64>,
}

impl Store {
    pub async fn note(&self, event: Event) -> Result<(), StoreError> {
        self.0.backend.note(event.clone()).await.inspect(|()| self.collect(event))
    }
}
