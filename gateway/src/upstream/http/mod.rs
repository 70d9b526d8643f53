//! Servers reached over HTTP.

mod body;
mod endpoint;
mod legacy_sse;
mod streamable;

pub(super) use endpoint::Endpoint;
pub use endpoint::EndpointError;
pub(super) use legacy_sse::LegacySse;
pub(super) use streamable::{COURTESY, Streamable};
