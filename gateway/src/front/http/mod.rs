//! The Streamable HTTP front.

mod body;
mod endpoint;
mod guard;
pub mod host;
mod identity;
mod legacy_sse;
mod listener;
mod pass;
mod reply;
mod resource;
mod server;
mod streamable;

pub use listener::Listener;
pub use server::HttpFront;
