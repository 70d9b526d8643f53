//! Asks the plugins about a call and acts on their answer.

mod category;
mod chain;
mod denial;
mod door;
mod keys;

pub use category::categorize;
pub use chain::Chain;
pub use denial::Denial;
pub use door::{Door, Passage, Purpose};
pub use keys::PluginKeys;
