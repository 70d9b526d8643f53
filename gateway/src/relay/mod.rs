//! Answers a client's messages, whichever front they came by.

mod calls;
mod context;
mod dispatch;
mod gateway;
mod generation;
mod initialize;
mod lists;
mod session;
mod sessions;

pub use context::{Caller, Outlet};
pub use gateway::Gateway;
pub use generation::{BuildError, Builder, Generation};
pub use session::Session;
