//! Reaches MCP servers.
//!
//! A [`Server`] is one configured upstream. A [`Link`] is one conversation with it, which outlives
//! crashes by opening a new connection. An [`Exchange`] is one request on a link.

mod audience;
mod catalog;
mod cleared;
mod connection;
mod exchange;
mod failure;
mod handshake;
mod http;
mod link;
mod server;
mod stdio;
mod switchboard;
mod wire;

pub use audience::{Ask, Listener, Unprompted};
pub use catalog::{Entry, List};
pub use cleared::Cleared;
pub use exchange::{Event, Exchange, Origin};
pub use failure::Failure;
pub use http::EndpointError;
pub use link::Link;
pub use server::{Server, Upstreams};
