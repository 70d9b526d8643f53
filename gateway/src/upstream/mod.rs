//! Reaches MCP servers.
//!
//! A [`Server`] is one configured upstream. A [`Link`] is one client's way to it, which outlives
//! crashes by connecting to a new [`Peer`]: a process or an HTTP session. An [`Exchange`] is one
//! request on a link, and takes an [`Outbound`] request.

mod catalog;
mod connection;
mod credentials;
mod exchange;
mod failure;
mod handshake;
mod health;
mod http;
mod link;
mod listeners;
mod lists;
mod multiplexer;
mod muting;
mod outbound;
mod peer;
mod people;
mod personal_link;
mod pool;
mod roots;
mod server;
mod server_request;
mod sharing;
mod stdio;
mod subscriptions;
mod transport;

pub use credentials::SignIn;
pub use credentials::{OAuthError, code_flow};
pub use exchange::{Event, Exchange, Requester};
pub use failure::Failure;
pub use handshake::ClientHandshake;
pub use health::Health;
pub use http::EndpointError;
pub use link::{Link, Loss};
pub use listeners::{Hold, Listener, ServerMessage, Source};
pub use lists::List;
pub use multiplexer::UNROUTABLE_REQUEST;
pub use outbound::Outbound;
pub use peer::Peer;
pub use pool::{LinkLease, LinkPool};
pub use roots::MAX_ROOTS_BYTES;
pub use server::{Server, Upstreams};
pub use server_request::ServerRequest;
pub use sharing::Registry;
pub use stdio::processes;
pub use subscriptions::{Subscription, Topic};
pub use transport::Attempt;
