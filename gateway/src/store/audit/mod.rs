//! The audit log: a row for each decision and event.

pub(super) mod chart;
pub(super) mod entry;
mod filter;
pub(super) mod page;
mod retention;
pub(super) mod stored;

pub use chart::{Bucket, Chart};
pub use entry::{Charged, Entry, Omission, Ruled};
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
        forward!(self.note(event.clone())).inspect(|()| self.collect(event))
    }

    /// Gives at most `limit` entries, and maybe fewer although more follow.
    pub async fn search_audit(
        &self,
        filter: Filter,
        seek: Seek,
        limit: usize,
    ) -> Result<Page, StoreError> {
        forward!(self.search_audit(filter, seek, limit))
    }

    pub async fn audit_entry(&self, id: i64) -> Result<Option<Entry>, StoreError> {
        forward!(self.audit_entry(id))
    }

    /// Counts the calls from `since` on. Events are left out.
    pub async fn chart_audit(
        &self,
        since: u64,
        server: Option<&str>,
        grant: Option<&str>,
    ) -> Result<Chart, StoreError> {
        forward!(self.chart_audit(since, server, grant))
    }

    /// `digest` is in hex, as entries give it.
    pub async fn definition(&self, digest: &str) -> Result<Option<String>, StoreError> {
        forward!(self.definition(digest))
    }

    /// The server, kind and first recorded definition of each entry that the log has a call of.
    pub async fn first_definitions(&self) -> Result<Vec<(String, String, String)>, StoreError> {
        forward!(self.first_definitions())
    }

    pub async fn keep_audit(&self, keep: Keep) -> Result<(), StoreError> {
        forward!(self.keep_audit(keep))
    }
}
