//! Runs test cases as real calls, with scratch state and no server.

mod compare;
mod coverage;
mod junit;
pub mod report;
mod runner;

pub use coverage::Coverage;
pub use junit::Junit;
pub use runner::{Finding, Runner, Stop};
