//! The ways in which clients reach the gateway.

mod batch;
pub mod http;
