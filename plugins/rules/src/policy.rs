//! The one model that every spelling of a policy parses into.

use wicket_sdk::{Call, Category, Scope, Window};

use crate::condition::{Condition, Path, Regexes};
use crate::matching::Table;

/// Stores keep a count as a signed 64-bit integer.
pub const MAX_COUNT: u64 = i64::MAX as u64;

#[derive(Default)]
pub struct Policy {
    pub deny_unlisted: bool,
    pub hidden: Table<()>,
    pub tools: Section,
    pub categories: Vec<(Category, Entry)>,
    pub resources: Section,
    pub prompts: Section,
    pub regexes: Regexes,
}

impl Policy {
    pub fn hides(&self, tool: &str, call: &dyn Call) -> bool {
        !self.hidden.is_empty() && !self.hidden.by_name(tool, || call.server()).values.is_empty()
    }
}

#[derive(Default)]
pub struct Section {
    pub keyed: Table<Entry>,
    /// `"*"` and `all_tools`, which apply to everything and list nothing.
    pub catch_all: Vec<Entry>,
}

impl Section {
    pub fn is_empty(&self) -> bool {
        self.keyed.is_empty() && self.catch_all.is_empty()
    }
}

/// All that the policy says under one key.
#[derive(Default)]
pub struct Entry {
    pub rules: Vec<Rule>,
    pub limits: Vec<Limit>,
}

pub struct Rule {
    pub name: String,
    pub effect: Effect,
    pub conditions: Vec<Condition>,
    pub message: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Effect {
    /// Deny unless every condition holds.
    Require,
    /// Deny if every condition holds.
    Deny,
    /// Ask a person if every condition holds.
    /// `source` is the rule as it was written, which tells it from a later one in its place.
    Ask { expires_in_seconds: Option<u32>, source: Box<str> },
}

pub struct Limit {
    pub rule: String,
    pub counter: Counter,
    pub amount: Amount,
    pub max: u64,
    pub message: String,
}

/// What the gateway tells counters apart by.
#[derive(PartialEq)]
pub struct Counter {
    pub name: String,
    pub scope: Scope,
    pub window: Window,
}

#[derive(PartialEq)]
pub enum Amount {
    Fixed(u64),
    From(Path),
}
