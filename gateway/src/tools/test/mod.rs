//! Runs test cases as real calls, with scratch state and no server.

mod compare;
pub mod report;
mod runner;

pub use runner::{Finding, Runner};
