//! The plugin host, against real components.
#![allow(clippy::unwrap_used)]

mod cache;
mod containment;
mod hooks;
mod loading;
mod support;
