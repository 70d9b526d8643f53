//! Reads results and arguments alike into fingerprints, so that the two can be compared.

mod address;
mod escapes;
mod link;
mod print;
mod scanner;
mod values;

pub use address::Address;
pub use link::Link;
pub use print::{Hash, Kind, PRINT_BYTES, Print};
pub use scanner::Analysis;
