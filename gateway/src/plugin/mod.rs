//! The plugin host: runs WebAssembly components against `wit/policy.wit` in a sandbox.

mod blueprint;

pub use blueprint::*;
