//! Servers reached over HTTP.

mod body;
mod endpoint;
mod streamable;

pub(super) use endpoint::Endpoint;
pub use endpoint::EndpointError;
pub(super) use streamable::Streamable;
