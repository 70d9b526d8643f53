//! Wicket, an MCP gateway whose WebAssembly plugins decide every tool call.
//!
//! Imports run one way: `cli` → `admin` → `front`, `cases` → `relay` → `decision` → `plugin`, `store`, `upstream` → `protocol`.

mod admin;
mod authoring;
mod capacity;
mod cases;
mod catalog;
pub mod cli;
mod clock;
pub mod config;
mod confinement;
mod decision;
mod demo;
mod digest;
mod drain;
mod front;
mod grants;
mod issuer;
mod mailbox;
pub mod plugin;
pub mod protocol;
mod relay;
mod replay;
mod scan;
pub mod store;
mod telemetry;
mod text;
mod tls;
mod token;
mod upstream;
mod web;
mod webhook;
mod workers;
