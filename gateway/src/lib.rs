//! Wicket, an MCP gateway whose WebAssembly plugins decide every tool call.

pub mod config;
pub mod demo;
pub mod plugin;
pub mod store;
