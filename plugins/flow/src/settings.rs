//! The plugin's configuration.

use serde::Deserialize;
use wicket_sdk::Verdict;

use crate::auto::Listed;
use crate::mark::{Span, millis};
use crate::patterns::Patterns;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    auto: Option<bool>,
    pub private: Patterns,
    pub untrusted: Patterns,
    pub outbound: Patterns,
    pub action: Action,
    #[serde(rename = "for")]
    pub span: Span,

    pub known: Option<Listed>,
    pub remember: Option<Remember>,
    pub trusted: Patterns,
    pub public: Patterns,
    pub irreversible: Patterns,
    pub harmless: Patterns,
    /// Names of arguments.
    pub destinations: Vec<String>,
}

#[derive(Deserialize, Default, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Deny,
    #[default]
    RequireApproval,
}

/// How long an approved destination stays known, in milliseconds.
#[derive(Deserialize, Clone, Copy)]
#[serde(try_from = "String")]
pub struct Remember(pub u64);

impl Default for Remember {
    fn default() -> Self {
        Self(30 * 86_400_000)
    }
}

impl TryFrom<String> for Remember {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let span = if text == "never" { Some(0) } else { millis(&text) };
        span.map(Self).ok_or("expected `never`, or a duration from 1s to 10 years, such as 7d")
    }
}

impl Settings {
    /// Labels that say both what marks a caller and what it may then not use stand alone.
    pub fn is_automatic(&self) -> bool {
        let is_complete = self.has_sources() && !self.outbound.is_empty();
        self.auto.unwrap_or(!is_complete || self.automatic_key().is_some())
    }

    pub fn has_patterns(&self) -> bool {
        let Self { outbound, trusted, public, irreversible, harmless, .. } = self;
        self.has_sources()
            || [outbound, trusted, public, irreversible, harmless].iter().any(|it| !it.is_empty())
    }

    pub fn has_sources(&self) -> bool {
        !(self.private.is_empty() && self.untrusted.is_empty())
    }

    /// The first key in use that only the automatic labels give a meaning to.
    pub fn automatic_key(&self) -> Option<&'static str> {
        let keys = [
            ("known", self.known.is_some()),
            ("remember", self.remember.is_some()),
            ("trusted", !self.trusted.is_empty()),
            ("public", !self.public.is_empty()),
            ("irreversible", !self.irreversible.is_empty()),
            ("harmless", !self.harmless.is_empty()),
            ("destinations", !self.destinations.is_empty()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }
}

impl Action {
    pub fn verdict(self, rule: impl Into<String>, message: String) -> Verdict {
        match self {
            Self::Deny => Verdict::deny(rule, message),
            Self::RequireApproval => Verdict::ask(rule, message),
        }
    }
}
