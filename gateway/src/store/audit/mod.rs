//! The audit log: a row for each decision and event, its index, and its retention.

pub(super) mod blocks;
mod definitions;
mod entry;
pub(super) mod retention;
mod search;
mod write;

pub use entry::{Charged, Entry, Omission, Ruled};
pub(super) use retention::sweep;
pub use retention::{Keep, Retention};
pub use search::{Filter, Page, Seek};
pub(super) use write::note;
pub use write::{Audit, Event, RowId, Settlement};
