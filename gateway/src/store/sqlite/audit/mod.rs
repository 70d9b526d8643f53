//! The audit log's table, its index, and its retention.

pub mod blocks;
mod chart;
mod definitions;
mod entry;
pub mod retention;
mod search;
mod tally;
mod write;

pub use retention::sweep;
pub use write::{Audit, note};
