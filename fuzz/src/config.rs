#[path = "../../gateway/src/config/document/mod.rs"]
pub mod document;
#[path = "../../gateway/src/config/error.rs"]
mod error;

pub use error::ConfigError;
