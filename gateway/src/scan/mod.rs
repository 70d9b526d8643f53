//! Rates the tools of servers, and writes policies for them.

mod flags;
mod patterns;
pub mod policy;
mod tool;

pub use tool::{ToolRecord, assess};
