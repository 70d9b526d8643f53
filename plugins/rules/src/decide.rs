//! Takes one call through a policy: hide, default, rules, quota.

use wicket_sdk::{Approval, Call, JsonError, Kind, Quota, Reason, Verdict};

use crate::condition::{Condition, Facts, Fetched, Found, Number};
use crate::matching::Matches;
use crate::policy::{Amount, Effect, Entry, Limit, Policy, Rule};

/// The error is a denial.
pub fn decide(policy: &Policy, call: &dyn Call) -> Result<Verdict, Reason> {
    let entries = entries_for(policy, call)?;
    let fetched = Fetched::default();
    let facts = Facts::new(call, &fetched);

    let (mut asks, mut basis) = (Vec::new(), String::new());
    for rule in entries.iter().flat_map(|entry| &entry.rules) {
        let objection = objection(rule, policy, &facts)
            .map_err(|error| Reason::new(&rule.name, error.to_string()))?;
        let Some(message) = objection else { continue };
        let reason = Reason::new(&rule.name, message);
        match rule.effect {
            Effect::Require | Effect::Deny => return Err(reason),
            Effect::Ask { expires_in_seconds, ref source } => {
                asks.push(Approval { reason, expires_in_seconds });
                basis += source;
            }
        }
    }

    for (limit, amount) in charges(&entries, &facts)? {
        call.charge(&Quota {
            counter: limit.counter.name.clone(),
            scope: limit.counter.scope,
            window: limit.counter.window,
            amount,
            max: limit.max,
            when_exceeded: Reason::new(&limit.rule, &limit.message),
        });
    }
    if !asks.is_empty() {
        call.set_basis(&basis);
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
    let Matches { values: mut entries, mut listed } = match kind {
        Kind::Resource => section.keyed.by_uri(&name).map_err(|why| Reason::new("uri", why))?,
        Kind::Tool | Kind::Prompt => section.keyed.by_name(&name, || call.server()),
    };
    if kind == Kind::Tool && !policy.categories.is_empty() {
        let category = call.category();
        for (_, entry) in policy.categories.iter().filter(|(key, _)| *key == category) {
            entries.push(entry);
            listed = true;
        }
    }
    if policy.deny_unlisted && !listed {
        return Err(Reason::new("default", format!("The policy does not list this {noun}.")));
    }
    entries.extend(&section.catch_all);
    Ok(entries)
}

/// What to tell the agent, if the rule stops the call.
fn objection(rule: &Rule, policy: &Policy, facts: &Facts) -> Result<Option<String>, JsonError> {
    let mut doubt: Option<&Condition> = None;
    for condition in &rule.conditions {
        let outcome = condition.test(facts, &policy.regexes)?;
        if outcome.doubtful {
            doubt.get_or_insert(condition);
        }
        match rule.effect {
            Effect::Require if outcome.failed || outcome.doubtful => {
                return Ok(Some(message(rule, &condition.demand, doubt)));
            }
            Effect::Deny | Effect::Ask { .. } if !outcome.held && !outcome.doubtful => {
                return Ok(None);
            }
            _ => {}
        }
    }
    Ok(match rule.effect {
        Effect::Require => None,
        Effect::Deny => Some(message(rule, "The policy does not allow this call.", doubt)),
        Effect::Ask { .. } => Some(message(rule, "This call needs approval.", doubt)),
    })
}

fn message(rule: &Rule, fallback: &str, doubt: Option<&Condition>) -> String {
    match (&rule.message, doubt) {
        (Some(message), _) => message.clone(),
        (None, None) => fallback.to_owned(),
        (None, Some(Condition { path, .. })) => {
            format!("{fallback} `{path}` has the wrong type or can be read in two ways.")
        }
    }
}

/// One charge for each counter: the largest amount, against the lowest `max`.
fn charges<'p>(entries: &[&'p Entry], facts: &Facts) -> Result<Vec<(&'p Limit, u64)>, Reason> {
    let mut charges: Vec<(&Limit, u64)> = Vec::new();
    for limit in entries.iter().flat_map(|entry| &entry.limits) {
        let amount = amount(&limit.amount, facts).map_err(|why| Reason::new(&limit.rule, why))?;
        match charges.iter_mut().find(|(other, _)| other.counter == limit.counter) {
            Some((lowest, largest)) => {
                *largest = amount.max(*largest);
                if limit.max < lowest.max {
                    *lowest = limit;
                }
            }
            None => charges.push((limit, amount)),
        }
    }
    Ok(charges)
}

fn amount(amount: &Amount, facts: &Facts) -> Result<u64, String> {
    let path = match amount {
        Amount::Fixed(amount) => return Ok(*amount),
        Amount::From(path) => path,
    };
    let mut count = Err("is missing");
    let mut read = |found: Found| {
        count = match found {
            Found::Absent => Err("is missing"),
            Found::WrongType => Err("is not a number"),
            Found::Value(value) => {
                Number::parse(value.text()).ok_or("is not a number").and_then(|n| n.count())
            }
        };
        Ok(())
    };
    path.visit(facts, &mut read).map_err(|error| error.to_string())?;
    count.map_err(|fault| format!("`{path}` counts towards a limit, but it {fault}."))
}
