//! Reaches MCP servers.
//!
//! A [`Server`] is one configured upstream. A [`Link`] is one conversation with it, which outlives
//! crashes by connecting to a new [`Peer`]. An [`Exchange`] is one request on a link.

mod audience;
mod catalog;
mod cleared;
mod connection;
mod credentials;
mod entry;
mod exchange;
mod failure;
mod handshake;
mod health;
mod http;
mod link;
mod muting;
mod peer;
mod roots;
mod server;
mod sharing;
mod standing;
mod stdio;
mod switchboard;
mod wire;

pub use audience::{Ask, Hold, Listener, Source, Unprompted};
pub use catalog::List;
pub use cleared::Cleared;
pub use credentials::SignIn;
pub use entry::{Entry, Family};
pub use exchange::{Event, Exchange, Origin};
pub use failure::{Failure, MAY_HAVE_ACTED};
pub use handshake::Greeting;
pub use health::Health;
pub use http::EndpointError;
pub use link::Link;
pub use peer::Peer;
pub use roots::MAX_ROOTS_BYTES;
pub use server::{Server, Upstreams};
pub use sharing::Registry;
pub use standing::{Subscription, Topic};
pub use switchboard::UNPLACED;
pub use wire::Attempt;
