//! The ways in which clients reach the gateway.

mod accept;
mod duplex;
pub mod http;
mod slot;
pub mod stdio;
