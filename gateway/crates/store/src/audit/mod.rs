//! The audit log: a row for each decision and event.

pub(super) mod chart;
pub(super) mod entry;
mod filter;
pub(super) mod page;
mod retention;
pub(super) mod stored;

pub use chart::{Bucket, Chart};
pub use entry::{Charged, Entry, Omission, RecordedVerdict};
pub use filter::{Filter, InvalidTime, KINDS, OUTCOMES, parse_time};
pub use page::{Page, Seek};
pub use retention::{Keep, Retention};

use super::{Store, StoreError};

/// Something other than a call that the log keeps.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// `reload`, `grant`, `admin`, `login`, `approval` or `pin`.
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
}

impl Store {
    pub async fn note(&self, event: Event) -> Result<(), StoreError> {
        self.0.backend.note(event.clone()).await.inspect(|()| self.collect(event))
    }
}
