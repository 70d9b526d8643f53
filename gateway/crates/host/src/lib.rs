//! The plugin host: runs WebAssembly components against `wit/policy.wit` in a sandbox.
//!
//! A [`Host`] turns a [`PluginSpec`] into a [`Plugin`], which answers hooks from a pool of
//! sandboxed instances.

mod bindings;
mod call;
mod compile;
mod destination;
mod dry_run;
mod error;
mod host;
mod inspect;
mod instance;
mod offline;
mod pool;
mod sandbox;
mod secrets;
mod spec;
mod stats;

pub use bindings::approval::Approvers;
pub use bindings::types::{
    Approval, Interests, Kind, Quota, Reason, Review, Scope, Verdict, Window,
};
pub use call::{Answer, Call, Catalog, KeyStore, Unrecorded};
pub use destination::{Destination, InvalidDestination};
pub use dry_run::{DryRun, Input};
pub use error::{Fault, HostError, LoadError, Missing};
pub use host::Host;
pub use inspect::Inspection;
pub use offline::Offline;
pub use pool::Plugin;
pub use secrets::{Hidden, Secrets};
pub use spec::*;
pub use stats::Stats;
pub use wicket_risk::Category;
