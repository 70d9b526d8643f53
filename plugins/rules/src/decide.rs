//! Takes one call through a policy: hide, default, rules, quota.

use wicket_sdk::{Approval, Approvers, Call, JsonError, Kind, Reason, Verdict};

use crate::condition::{Certainty, Doubt, Facts, Fetched, all_hold};
use crate::matching::{Matches, Table};
use crate::policy::{Effect, Entry, Policy, Rule};
use crate::quota;

/// A demand that is longer helps no agent. Cutting it could show a part of a secret.
const MAX_DEMAND_CHARS: usize = 2000;
const UNMET: &str = "The call does not meet a condition of the policy.";

/// The error is a denial.
pub fn decide(policy: &Policy, call: &dyn Call) -> Result<Verdict, Reason> {
    let entries = entries_for(policy, call)?;
    let fetched = Fetched::default();
    let facts = Facts::new(policy, call, &fetched);

    let (mut asks, mut basis, mut required) = (Vec::new(), String::new(), Vec::new());
    for rule in entries.iter().flat_map(|entry| &entry.rules) {
        let objection =
            objection(rule, &facts).map_err(|error| Reason::new(&rule.name, error.to_string()))?;
        let Some(message) = objection else { continue };
        let reason = Reason::new(&rule.name, message);
        match rule.effect {
            Effect::Require | Effect::Deny => return Err(reason),
            Effect::Ask { expires_in_seconds, ref source, ref approvers } => {
                asks.push(Approval { reason, expires_in_seconds });
                basis += source;
                required.push(approvers.as_deref());
            }
        }
    }

    quota::charge(entries.iter().flat_map(|entry| &entry.limits), &facts, call)?;
    if !asks.is_empty() {
        call.set_basis(&basis);
    }
    // A rule that names nobody still keeps the caller from approving, whatever another allows.
    if required.iter().any(Option::is_some) {
        let anybody = Approvers::default();
        required.iter().for_each(|it| call.require_approvers(it.unwrap_or(&anybody)));
    }
    Ok(asks.into_iter().reduce(join).map_or(Verdict::Allow, Verdict::Ask))
}

/// A plugin has one ask. It names every rule, so that no approval covers one that was not shown.
fn join(mut all: Approval, Approval { reason, expires_in_seconds }: Approval) -> Approval {
    all.reason.rule = format!("{} + {}", all.reason.rule, reason.rule);
    if !all.reason.message.contains(&reason.message) {
        all.reason.message = format!("{} {}", all.reason.message, reason.message);
    }
    all.expires_in_seconds = all.expires_in_seconds.into_iter().chain(expires_in_seconds).min();
    all
}

/// The entries that apply, in the order of evaluation, unless the name itself is refused.
fn entries_for<'p>(policy: &'p Policy, call: &dyn Call) -> Result<Vec<&'p Entry>, Reason> {
    let (kind, name) = (call.kind(), call.name());
    let (section, noun) = match kind {
        Kind::Tool if policy.hides(&name, call) => {
            return Err(Reason::new("hide", "This tool is not available."));
        }
        Kind::Tool => (&policy.tools, "tool"),
        Kind::Resource => (&policy.resources, "resource"),
        Kind::Prompt => (&policy.prompts, "prompt"),
    };
    let find = |table: &'p Table<Entry>| match kind {
        Kind::Resource => table.by_uri(&name).map_err(|why| Reason::new("uri", why)),
        Kind::Tool | Kind::Prompt => Ok(table.by_name(&name, || call.server())),
    };
    let Matches { values: mut entries, mut listed } = find(&section.keyed)?;
    if !section.unlisted.is_empty() {
        entries.extend(find(&section.unlisted)?.values);
    }
    if kind == Kind::Tool && !policy.categories.is_empty() {
        let category = call.category();
        for (_, entry) in policy.categories.iter().filter(|(key, _)| *key == category) {
            entries.push(entry);
            listed |= !entry.lists_nothing;
        }
    }
    if policy.deny_unlisted && !listed {
        return Err(Reason::new("default", format!("The policy does not list this {noun}.")));
    }
    entries.extend(&section.catch_all);
    Ok(entries)
}

/// What to tell the agent, if the rule stops the call.
fn objection(rule: &Rule, facts: &Facts) -> Result<Option<String>, JsonError> {
    let mut doubt = None;
    if !rule.applicability.covers(facts, &mut doubt)? {
        return Ok(None);
    }
    let fallback = match rule.effect {
        Effect::Deny => "The policy does not allow this call.",
        Effect::Ask { .. } => "This call needs approval.",
        Effect::Require => {
            for condition in &rule.conditions {
                let mut doubt = None;
                if !condition.holds(Certainty::Surely, facts, &mut doubt)? {
                    let demand = match condition.demand(false) {
                        demand if demand.chars().count() > MAX_DEMAND_CHARS => UNMET.into(),
                        demand => demand + ".",
                    };
                    return Ok(Some(message(rule, &demand, doubt)));
                }
            }
            return Ok(None);
        }
    };
    let is_triggered = all_hold(&rule.conditions, Certainty::Possibly, facts, &mut doubt)?;
    Ok(is_triggered.then(|| message(rule, fallback, doubt)))
}

fn message(rule: &Rule, fallback: &str, doubt: Doubt) -> String {
    match (&rule.message, doubt) {
        (Some(message), _) => message.clone(),
        (None, None) => fallback.to_owned(),
        (None, Some(doubt)) => format!("{fallback} {}", doubt.explain_doubt()),
    }
}
