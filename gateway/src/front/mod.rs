//! The transports by which clients reach the gateway. They authenticate, parse and frame.

mod duplex;
pub mod http;
pub mod stdio;
