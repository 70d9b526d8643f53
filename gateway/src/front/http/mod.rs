//! The Streamable HTTP front.

mod body;
mod endpoint;
mod guard;
mod legacy_sse;
mod listener;
mod reply;
mod streamable;

pub use listener::HttpFront;
