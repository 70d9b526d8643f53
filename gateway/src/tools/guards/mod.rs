//! What the built-in guards keep in their keys, as the commands read and change it.
//!
//! A guard is a WebAssembly component and no library, so its records are declared again here.

pub mod flow;
pub mod pin;
