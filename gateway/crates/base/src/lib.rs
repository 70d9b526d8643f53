//! What every layer of the gateway uses. Nothing here knows MCP or policy.

pub mod clock;
pub mod digest;
pub mod drain;
pub mod http_client;
pub mod mailbox;
pub mod proxy;
pub mod shares;
pub mod text;
pub mod tls;
pub mod token;
pub mod workers;
