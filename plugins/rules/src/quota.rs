//! Turns the limits that apply to a call into charges.

use sha2::{Digest, Sha256};
use wicket_sdk::{Call, Quota, Reason, Scope, fold_case};

use crate::condition::{Facts, Found, Number, Path, Scalar, holds_json};
use crate::policy::{Amount, Counter, Limit, MAX_VALUES};

/// The most values that one call may bring to one limit. Each is a charge.
const MAX_VALUES_IN_CALL: usize = 100;

/// As many as the gateway takes for one call.
const MAX_CHARGES: usize = 256;
const TOO_MANY: &str = "This call has too many values to count. Split it into smaller ones.";

struct Charge<'p> {
    limit: &'p Limit,
    counter: Counter,
    amount: u64,
    /// What a counter of distinct values is to hold.
    value: Option<String>,
    /// Whether this is the bound on how many counters a `per` gives one grant.
    is_bound: bool,
}

/// The error is a denial, and then nothing is charged.
pub fn charge<'p>(
    limits: impl Iterator<Item = &'p Limit>,
    facts: &Facts,
    call: &dyn Call,
) -> Result<(), Reason> {
    let mut charges = Vec::new();
    for limit in limits {
        add_charges(limit, facts, &mut charges).map_err(|why| Reason::new(&limit.rule, why))?;
        if charges.len() > MAX_CHARGES {
            return Err(Reason::new(&limit.rule, TOO_MANY));
        }
    }
    for Charge { limit, counter, amount, value, is_bound } in charges {
        let (max, message) = match &limit.per {
            Some(per) if is_bound => {
                (MAX_VALUES, &format!("At most {MAX_VALUES} different `{per}` in one window."))
            }
            _ => (limit.max, &limit.message),
        };
        let Counter { name: counter, scope, window } = counter;
        let when_exceeded = Reason::new(&limit.rule, message);
        let quota = Quota { counter, scope, window, amount, max, when_exceeded };
        match value {
            Some(value) => call.charge_distinct(&quota, &value),
            None => call.charge(&quota),
        }
    }
    Ok(())
}

fn add_charges<'p>(
    limit: &'p Limit,
    facts: &Facts,
    charges: &mut Vec<Charge<'p>>,
) -> Result<(), String> {
    if !limit.applicability.covers(facts, &mut None).map_err(|error| error.to_string())? {
        return Ok(());
    }
    let (amount, counted) = match &limit.amount {
        Amount::Fixed(amount) => (*amount, None),
        Amount::From(path) => (count_at(path, facts)?, None),
        Amount::Distinct(path) => (1, Some(values_at(path, facts)?)),
    };
    let mut add = |counter: Counter, value, is_bound| {
        merge(charges, Charge { limit, counter, amount, value, is_bound });
    };
    let mut count = |counter: Counter| match &counted {
        Some(values) => values.iter().for_each(|it| add(counter.clone(), Some(it.clone()), false)),
        None => add(counter, None, false),
    };
    let Some(per) = &limit.per else {
        count(limit.counter.clone());
        return Ok(());
    };
    let keys: Vec<_> = values_at(per, facts)?.iter().map(|value| key_of(value)).collect();
    if keys.len() * counted.as_ref().map_or(1, Vec::len) > MAX_CHARGES {
        return Err(TOO_MANY.into());
    }
    let Counter { name, window, .. } = &limit.counter;
    for key in &keys {
        count(Counter { name: format!("{name} #{key}"), ..limit.counter.clone() });
    }
    let bound = Counter { name: format!("{name} values"), scope: Scope::Grant, window: *window };
    keys.into_iter().for_each(|key| add(bound.clone(), Some(key), true));
    Ok(())
}

/// A call charges each counter once: the largest amount, against the lowest `max`.
fn merge<'p>(charges: &mut Vec<Charge<'p>>, new: Charge<'p>) {
    match charges.iter_mut().find(|it| it.counter == new.counter && it.value == new.value) {
        Some(charge) => {
            charge.amount = charge.amount.max(new.amount);
            if new.limit.max < charge.limit.max {
                charge.limit = new.limit;
            }
        }
        None => charges.push(new),
    }
}

/// Spellings that a server may take for one value share a counter. Its name does not show the value.
fn key_of(value: &str) -> String {
    let value = fold_case(value.trim().trim_end_matches('/'));
    let number = value.parse::<f64>().ok().filter(|it| it.abs() < 1e15).map(|it| it.to_string());
    digest(number.as_deref().unwrap_or(&value), 16)
}

/// The first `bytes` of the text's SHA-256, in hex.
pub fn digest(text: &str, bytes: usize) -> String {
    Sha256::digest(text)[..bytes].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn count_at(path: &Path, facts: &Facts) -> Result<u64, String> {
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
    count.map_err(|fault| unusable(path, fault))
}

/// The text of each string, number or boolean that the path leads to.
fn values_at(path: &Path, facts: &Facts) -> Result<Vec<String>, String> {
    let (mut values, mut fault) = (Vec::new(), None);
    let mut read = |found: Found| {
        // A server may find a list inside a string, and so several values in one.
        let is_single = |value| !path.is_whole_argument() || !holds_json(value);
        match found {
            Found::Absent => fault = Some("is missing"),
            _ if values.len() == MAX_VALUES_IN_CALL => fault = Some("has more than 100 values"),
            Found::Value(value) if is_single(value) => match Scalar::read(value)? {
                Some(scalar) => values.push(scalar.text().to_owned()),
                None => fault = Some("is not one plain value"),
            },
            _ => fault = Some("is not one plain value"),
        }
        Ok(())
    };
    path.visit(facts, &mut read).map_err(|error| error.to_string())?;
    // To many servers, an empty filter means everything.
    let fault = fault.or(values.is_empty().then_some("is empty"));
    fault.map_or(Ok(values), |fault| Err(unusable(path, fault)))
}

fn unusable(path: &Path, fault: &str) -> String {
    format!("`{path}` counts towards a limit, but it {fault}.")
}
