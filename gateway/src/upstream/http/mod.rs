//! Servers reached over HTTP.

mod body;
mod client;
mod cookies;
mod endpoint;
mod headers;
mod legacy_sse;
mod origin;
mod plain;
mod reply;
mod streamable;

pub(super) use endpoint::Endpoint;
pub use endpoint::EndpointError;
use headers::Headers;
pub(super) use legacy_sse::LegacySse;
use reply::Reply;
pub(super) use streamable::{COURTESY, Streamable};
