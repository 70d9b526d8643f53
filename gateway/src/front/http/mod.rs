//! The Streamable HTTP front.

mod body;
mod endpoint;
mod guard;
mod listener;
mod reply;
mod streamable;

pub use listener::HttpFront;
