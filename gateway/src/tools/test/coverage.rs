//! Which rules no case has exercised. A rule is exercised when it stops a case, or holds it.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use wicket_host::Kind;

use super::Stop;
use crate::config::policy::{Origin, Policy};

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct RuleId {
    pub rule: String,
    /// Such as `tools.git_reset`.
    pub under: String,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Over all the files of a run, since several may test one policy.
#[derive(Default)]
pub struct Coverage(IndexMap<RuleId, bool>);

impl Coverage {
    pub fn add(&mut self, policies: &[(Option<String>, Arc<Policy>)], stops: &[Stop]) {
        for (server, policy) in policies {
            let stops =
                || stops.iter().filter(|it| server.as_deref().is_none_or(|of| *of == *it.server));
            let mut note = |rule: &str, under: String, span, is_exercised: bool| {
                if !policy.is_from_ready_policy(span) {
                    let id = RuleId { rule: rule.into(), under, origin: policy.origin(span) };
                    *self.0.entry(id).or_default() |= is_exercised;
                }
            };
            for hiding in policy.hidings() {
                let hides = |it: &Stop| it.rule == "hide" && hiding.covers(&it.server, &it.name);
                note(hiding.pattern, "hide".into(), hiding.span, stops().any(hides));
            }
            for entry in policy.entries() {
                let reaches = |stop: &&Stop| match stop.kind {
                    Kind::Tool => entry.covers(&stop.server, &stop.name, stop.category),
                    Kind::Resource => entry.section == "resources",
                    Kind::Prompt => entry.section == "prompts",
                };
                for rule in entry.rules() {
                    // Such a rule only lists its tool.
                    if rule.action() == "allow" && rule.conditions().is_empty() && !rule.has_limit()
                    {
                        continue;
                    }
                    // Several rules that ask make one request, named `one + other`.
                    let name = format!(" + {} + ", rule.name);
                    let is_by_it = |stop: &Stop| {
                        stop.rule == rule.limit_name()
                            || format!(" + {} + ", stop.rule).contains(&name)
                    };
                    note(
                        &rule.name,
                        entry.place(),
                        rule.node.span,
                        stops().filter(reaches).any(is_by_it),
                    );
                }
            }
        }
    }

    pub fn unexercised(&self) -> Vec<&RuleId> {
        self.0.iter().filter(|(_, is_exercised)| !**is_exercised).map(|(rule, _)| rule).collect()
    }
}
