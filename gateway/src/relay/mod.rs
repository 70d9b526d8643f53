//! Answers a client's messages, whichever front they came by and whichever era they belong to.

mod callers;
mod calls;
mod changes;
mod client;
mod context;
mod conversation;
mod dispatch;
mod gateway;
mod generation;
mod held;
mod holding;
mod lapse;
mod listen;
mod lists;
mod pool;
mod questions;
mod rights;
mod roster;
mod routing;
mod session;
mod sessions;
mod subject;
mod subscriptions;
mod tasks;
mod views;
mod welcome;

pub use callers::Refused;
pub use client::{Caller, Route};
pub use context::Outlet;
pub use dispatch::{Answered, Stateless};
pub use gateway::Gateway;
pub use generation::{BuildError, Builder, Generation};
pub use session::Session;
pub use sessions::check_room;
