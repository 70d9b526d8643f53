#[path = "../../gateway/src/protocol/error.rs"]
mod error;
#[path = "../../gateway/src/protocol/glimpse.rs"]
mod glimpse;
#[path = "../../gateway/src/protocol/json.rs"]
mod json;
#[path = "../../gateway/src/protocol/layout.rs"]
mod layout;
#[path = "../../gateway/src/protocol/lines.rs"]
mod lines;
#[path = "../../gateway/src/protocol/message.rs"]
mod message;
#[path = "../../gateway/src/protocol/split.rs"]
mod split;
#[path = "../../gateway/src/protocol/sse.rs"]
pub mod sse;
#[path = "../../gateway/src/protocol/strict.rs"]
pub mod strict;

pub use error::{RpcError, code};
pub use glimpse::Glimpse;
pub use json::{Json, JsonError, Object};
pub use lines::to_line;
pub use message::{Incoming, Message};
