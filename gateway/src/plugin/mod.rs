//! The plugin host: runs WebAssembly components against `wit/policy.wit` in a sandbox.
//!
//! A [`Host`] turns a [`Blueprint`] into a [`Plugin`], which answers hooks from a pool of
//! sandboxed instances.

mod bindings;
mod blueprint;
mod call;
mod compile;
mod error;
mod host;
mod instance;
mod pool;
mod sandbox;
pub mod text;

pub use bindings::types::{
    Approval, Category, Interests, Kind, Quota, Reason, Review, Scope, Verdict, Window,
};
pub use blueprint::*;
pub use call::{Answer, Call, KeyStore};
pub use error::{Fault, HostError, LoadError};
pub use host::Host;
pub use pool::Plugin;
