//! `{path, op, value}`, the conditions made of others, and `when` and `unless`.

use std::rc::Rc;

use wicket_sdk::{ConfigError, JsonType};

use super::node::{Fields, Node, Result, quoted};
use super::path::path;
use super::value;
use crate::condition::{Comparison, Condition, Operand, Operator, Regexes, Root, Step, is_set};
use crate::policy::{Applicability, Clauses};

pub const KEYS: &[&str] = &["path", "op", "value", "value_from", "any_of", "all_of", "not"];

const OPERATORS: &[(&str, Operator)] = &[
    ("eq", Operator::Eq),
    ("neq", Operator::Neq),
    ("in", Operator::In),
    ("not_in", Operator::NotIn),
    ("lt", Operator::Lt),
    ("lte", Operator::Lte),
    ("gt", Operator::Gt),
    ("gte", Operator::Gte),
    ("regex", Operator::Regex),
    ("glob", Operator::Glob),
    ("contains", Operator::Contains),
    ("has_any", Operator::HasAny),
    ("has_all", Operator::HasAll),
    ("exists", Operator::Exists),
    ("within", Operator::Within),
    ("runs_only", Operator::RunsOnly),
];

/// Where a condition stands.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Under `when` or `unless`.
    exempts: bool,
    is_negated: bool,
    /// Where there is no call yet.
    is_listing: bool,
}

impl Place {
    pub const LISTING: Self = Self { exempts: true, is_negated: false, is_listing: true };
}

pub fn operator(node: &Node) -> Result<Operator> {
    node.choice("operator", OPERATORS).map_err(|error| with_negation_help(node, error))
}

/// The nearest spelling to a negated operator is its opposite, which must not be suggested.
fn with_negation_help(node: &Node, error: ConfigError) -> ConfigError {
    let word = node.text().unwrap_or_default().to_ascii_lowercase().replace(['-', ' '], "_");
    let negations = ["does_not", "doesnt", "doesn't", "is_not", "not", "non", "no", "!", "n"];
    let negated = negations.iter().find_map(|it| word.strip_prefix(it));
    let negated = match word.as_str() {
        "ne" | "!=" => Some("eq"),
        "has_none" | "none_of" => Some("has_any"),
        "excludes" => Some("contains"),
        _ => negated.map(|rest| rest.trim_start_matches('_')),
    };
    match negated {
        None => error,
        Some("eq" | "equal" | "equals") => error.help("did you mean `neq`?"),
        Some("in") => error.help("did you mean `not_in`?"),
        Some("exist" | "exists") => error.help("write `op: exists, value: false`"),
        Some(rest) => {
            let known = OPERATORS.iter().find(|(name, _)| rest.len() > 1 && name.starts_with(rest));
            let name = known.map_or("…", |(name, _)| name);
            error.help(format!("to negate, write `not: {{path: …, op: {name}, value: …}}`"))
        }
    }
}

pub fn reads_state(node: &Node) -> Result<bool> {
    let fields = node.fields(KEYS)?;
    fields.get("path").map_or(Ok(false), |path| Ok(path.text()?.starts_with("state.")))
}

/// Adds the `when` and `unless` of `fields`, if it has any, to those around it.
pub fn applicability(
    fields: &Fields,
    around: &Applicability,
    place: Place,
    regexes: &mut Regexes,
) -> Result<Applicability> {
    let mut applicability = around.clone();
    let mut source = String::new();
    let mut clause = |key| {
        let Some(node) = fields.get(key) else { return Ok(Vec::new()) };
        source.extend([key, node.json.text()]);
        several(node, Place { exempts: true, ..place }, regexes)
    };
    let (when, unless) = (clause("when")?, clause("unless")?);
    if !source.is_empty() {
        applicability.0.push(Rc::new(Clauses { when, unless, source }));
    }
    Ok(applicability)
}

fn several(node: &Node, place: Place, regexes: &mut Regexes) -> Result<Vec<Condition>> {
    let nodes = node.elements()?;
    if nodes.is_empty() {
        return Err(node.error("the list has no conditions").help("add one, or remove the key"));
    }
    nodes.iter().map(|node| condition(node, place, regexes)).collect()
}

pub fn condition(node: &Node, place: Place, regexes: &mut Regexes) -> Result<Condition> {
    let fields = node.fields(KEYS)?;
    let joined = ["any_of", "all_of", "not"].into_iter().find_map(|it| Some((it, fields.get(it)?)));
    let Some((key, inner)) = joined else {
        return comparison(&fields, place, regexes).map(|it| Condition::Compare(Box::new(it)));
    };
    if let Some(other) = KEYS.iter().find(|other| **other != key && fields.get(other).is_some()) {
        let message = format!("`{other}` cannot stand beside `{key}`");
        return Err(fields.require(other)?.error(message).help("make each a condition of its own"));
    }
    match key {
        "any_of" => several(inner, place, regexes).map(Condition::AnyOf),
        "all_of" => several(inner, place, regexes).map(Condition::AllOf),
        _ if inner.is(JsonType::List) => {
            let help = "write `not: {any_of: […]}` or `not: {all_of: […]}`";
            Err(inner.expected("one condition").help(help))
        }
        _ => {
            let place = Place { is_negated: !place.is_negated, ..place };
            Ok(Condition::Not(Box::new(condition(inner, place, regexes)?)))
        }
    }
}

fn comparison(fields: &Fields, place: Place, regexes: &mut Regexes) -> Result<Comparison> {
    let read_path = |node: &Node| {
        let path = path(node)?;
        if place.is_listing && matches!(path.root, Root::Argument(_)) {
            let help = "to refuse some arguments, write a rule under `tools`";
            return Err(node.error("a list of tools has no arguments").help(help));
        }
        Ok(path)
    };
    let path = read_path(fields.require("path")?)?;
    let operator = operator(fields.require("op")?)?;
    fields.not_both("value", "value_from")?;
    let (operand, phrase) = match fields.get("value_from") {
        Some(node) if !operator.takes_value_from() => {
            let error = node.error("this operator cannot take its value from a call");
            return Err(error.help("write `value`"));
        }
        Some(node) => {
            let other = read_path(node)?;
            if other.steps.contains(&Step::Every) {
                let help = "name the list itself, with `op: in` or `op: has_any`";
                return Err(node.error("`value_from` must lead to one value").help(help));
            }
            let phrase = format!("{} {}", value::phrase(operator), quoted(&other.text));
            (Operand::From(operator, other), phrase)
        }
        None => value::given(fields, &path, operator, regexes)?,
    };
    let absent_is_doubt = place.exempts || place.is_negated;
    let empty_is_doubt = place.exempts && place.is_negated;
    Ok(Comparison {
        is_on_set: is_set(&path),
        path,
        operand,
        absent_is_doubt,
        empty_is_doubt,
        phrase,
    })
}
