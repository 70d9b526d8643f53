//! The audit log: a row for each decision and event, its index, and its retention.

pub(super) mod blocks;
mod chart;
mod definitions;
mod entry;
mod filter;
pub(super) mod retention;
mod search;
mod tally;
mod write;

pub use chart::{Bucket, Chart};
pub use entry::{Charged, Entry, Omission, Ruled};
pub use filter::{Filter, InvalidTime, KINDS, OUTCOMES, parse_time};
pub(super) use retention::sweep;
pub use retention::{Keep, Retention};
pub use search::{Page, Seek};
pub(super) use write::note;
pub use write::{Audit, Event, RowId, Settlement};
