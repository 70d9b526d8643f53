//! The Streamable HTTP front.

mod body;
mod endpoint;
mod guard;
mod identity;
mod legacy_sse;
mod listener;
mod pass;
mod reply;
mod resource;
mod streamable;

pub use listener::HttpFront;
