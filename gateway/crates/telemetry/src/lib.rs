//! Metrics and traces. It imports no other part of the gateway that serves calls, so each can report to it.

mod collector;
mod exposition;
mod histogram;
pub mod metrics;
mod span;
pub mod traces;
mod watch;

pub use exposition::Exposition;
pub use span::{Parent, Span};
pub use watch::UpstreamWatch;
