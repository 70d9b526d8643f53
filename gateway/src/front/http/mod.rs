//! The Streamable HTTP front.

mod activity;
mod body;
mod connection;
mod endpoint;
mod guard;
mod health;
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
