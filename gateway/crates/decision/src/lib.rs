//! Judges a call, and commits the decision.
//!
//! [`Evaluator::evaluate`] asks a [`Chain`] of plugins, and gives an [`Evaluation`].
//! [`Committer::commit`] turns that into a [`Denial`], or into the [`Permit`] that sending a call takes.

mod approval;
mod audit_row;
mod category;
mod chain;
mod commit;
mod denial;
mod dry_run;
mod evaluate;
mod extras;
mod forecast;
mod hooks;
mod keys;
mod list_entry;
mod permit;
mod redaction;

pub use approval::{ApprovalTerms, PendingApproval, pending_message};
pub use audit_row::RuleTexts;
pub use category::Categories;
pub use chain::Chain;
pub use commit::Committer;
pub use denial::{Denial, DenialKind, MAY_HAVE_ACTED};
pub use dry_run::{DryRunOutcome, DryRunReport};
pub use evaluate::{Evaluation, Evaluator, Lookup, Purpose, Veto};
pub use forecast::Forecast;
pub use hooks::Needs;
pub use keys::PluginKeys;
pub use list_entry::{Definitions, ListEntry};
pub use permit::{Ending, Permit};
