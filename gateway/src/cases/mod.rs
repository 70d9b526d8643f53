//! Runs test cases through the door, with scratch state and no server.

mod compare;
pub mod report;
mod trial;

pub use trial::{Finding, Trial};
