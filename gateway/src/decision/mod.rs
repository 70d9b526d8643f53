//! Asks the plugins about a call and acts on their answer.

mod approval;
mod category;
mod chain;
mod denial;
mod door;
mod extras;
mod keys;
mod outlook;
mod passage;
mod record;
pub mod rehearsal;
mod shadow;
mod trial;

pub use approval::Approvals;
pub use category::Categories;
pub use chain::Chain;
pub use denial::{Denial, Ground};
pub use door::{Door, Purpose};
pub use keys::PluginKeys;
pub use outlook::Outlook;
pub use passage::Passage;
pub use trial::{Prospect, Trial};
