//! The Streamable HTTP front.

mod body;
mod endpoint;
mod guard;
mod listener;
mod reply;

pub use listener::HttpFront;
