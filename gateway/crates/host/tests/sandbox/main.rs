//! The plugin host, against real components.
#![allow(clippy::unwrap_used)]

mod cache;
mod containment;
mod growth;
mod hooks;
mod http;
mod loading;
mod support;
mod swaps;
