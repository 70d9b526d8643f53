//! The ways in which clients reach the gateway.

mod accept;
pub mod http;
pub mod stdio;
