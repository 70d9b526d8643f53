//! The built-in plugin that enforces policy files, as `docs/policies.md` describes them.
//!
//! `parse` turns the document into a `policy`; `decide` finds a call's entries with `matching`
//! and tests each `condition`; `quota` charges the limits.

mod condition;
mod decide;
mod matching;
mod parse;
mod policy;
mod quota;

use serde_json::value::RawValue;
use wicket_sdk::{Call, ConfigError, Interests, Json, Kind, Plugin, Verdict};

#[derive(serde::Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Rules(policy::Policy);

impl TryFrom<Box<RawValue>> for Rules {
    type Error = ConfigError;

    fn try_from(document: Box<RawValue>) -> Result<Self, ConfigError> {
        parse::policy(Json::from(&*document)).map(Self)
    }
}

impl Plugin for Rules {
    fn configure(&mut self) -> Result<Interests, ConfigError> {
        let policy = &self.0;
        let mut interests = Interests::empty();
        interests.set(Interests::LISTINGS, !policy.hidden.is_empty());
        interests.set(Interests::RESOURCES, policy.deny_unlisted || !policy.resources.is_empty());
        interests.set(Interests::PROMPTS, policy.deny_unlisted || !policy.prompts.is_empty());
        Ok(interests)
    }

    fn on_list(&self, call: &dyn Call) -> bool {
        call.kind() != Kind::Tool || !self.0.hides(&call.name(), call)
    }

    fn on_call(&self, call: &dyn Call) -> Verdict {
        decide::decide(&self.0, call).unwrap_or_else(Verdict::Deny)
    }
}

wicket_sdk::export!(Rules);
