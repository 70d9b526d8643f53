//! `{path, op, value}`.

use std::cmp::Ordering;

use wicket_sdk::JsonType;

use super::node::{Node, Result, quoted};
use crate::condition::{
    Condition, Folder, Number, Path, Regexes, Root, Scalar, Step, Test, is_set,
};

pub const KEYS: &[&str] = &["path", "op", "value"];

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Eq,
    Neq,
    In,
    NotIn,
    Lt,
    Lte,
    Gt,
    Gte,
    Regex,
    Contains,
    Exists,
    Within,
}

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
    ("contains", Operator::Contains),
    ("exists", Operator::Exists),
    ("within", Operator::Within),
];

pub fn operator(node: &Node) -> Result<Operator> {
    node.choice("operator", OPERATORS)
}

pub fn reads_state(node: &Node) -> Result<bool> {
    Ok(node.fields(KEYS)?.require("path")?.text()?.starts_with("state."))
}

pub fn condition(node: &Node, regexes: &mut Regexes) -> Result<Condition> {
    let fields = node.fields(KEYS)?;
    let path = path(fields.require("path")?)?;
    let operator = operator(fields.require("op")?)?;
    if operator == Operator::Exists && fields.get("value").is_none() {
        let demand = format!("`{path}` must be given.");
        return Ok(Condition { path, test: Test::Exists(true), is_on_set: false, demand });
    }
    let value = fields.require("value")?;
    let (test, phrase) = match operator {
        Operator::Eq => (Test::OneOf(vec![single(value, "in")?]), "be"),
        Operator::Neq => (Test::NoneOf(vec![single(value, "not_in")?]), "be something other than"),
        Operator::In => (Test::OneOf(options(value)?), "be one of"),
        Operator::NotIn => (Test::NoneOf(options(value)?), "be something other than"),
        Operator::Lt => (order(value, Ordering::is_lt)?, "be less than"),
        Operator::Lte => (order(value, Ordering::is_le)?, "be at most"),
        Operator::Gt => (order(value, Ordering::is_gt)?, "be more than"),
        Operator::Gte => (order(value, Ordering::is_ge)?, "be at least"),
        Operator::Contains if is_set(&path) => (Test::HasMember(value.scalar()?), "contain"),
        Operator::Contains => (Test::Contains(value.scalar()?), "contain"),
        Operator::Regex => {
            let id = regexes.add(&value.text()?);
            (Test::Regex(id.map_err(|why| value.error(format!("invalid regex: {why}")))?), "match")
        }
        Operator::Within => {
            let text = value.text()?;
            if text.contains('*') {
                let help = "name the folder alone: everything below it is within";
                return Err(value.error("`within` takes no wildcards").help(help));
            }
            let folder = Folder::new(&text);
            let fault = || value.error("expected a folder that does not start with `..`");
            (Test::Within(folder.ok_or_else(fault)?), "be a path within")
        }
        Operator::Exists => match value.choice("value", &[("true", true), ("false", false)])? {
            true => (Test::Exists(true), "be given"),
            false => (Test::Exists(false), "be left out"),
        },
    };
    let demand = if operator == Operator::Exists {
        format!("`{path}` must {phrase}.")
    } else {
        let shown = value.text().unwrap_or_else(|_| value.json.text().to_owned());
        format!("`{path}` must {phrase} {}.", quoted(&shown))
    };
    Ok(Condition { is_on_set: is_set(&path), path, test, demand })
}

fn single(value: &Node, list_operator: &str) -> Result<Scalar<'static>> {
    value.scalar().map_err(|error| match value.json.json_type() {
        JsonType::List => error.help(format!("for several values, use `op: {list_operator}`")),
        JsonType::Null => error.help("to test for a missing value, use `op: exists`"),
        _ => error,
    })
}

fn options(value: &Node) -> Result<Vec<Scalar<'static>>> {
    if !value.is(JsonType::List) {
        return Err(value.expected("a list").help("write `value: [one, another]`"));
    }
    let options = value.elements()?;
    if options.is_empty() {
        return Err(value.error("the list is empty, so no value is in it"));
    }
    options.iter().map(Node::scalar).collect()
}

fn order(value: &Node, accepts: fn(Ordering) -> bool) -> Result<Test> {
    let bound = Number::parse(value.json.text()).ok_or_else(|| {
        value.expected("a number").help("write digits without quotes, units or separators")
    })?;
    Ok(Test::Order(accepts, bound.into_owned()))
}

pub fn path(node: &Node) -> Result<Path> {
    let text = node.text()?;
    let keys = split(&text);
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let fault = |what: &str| node.error(format!("{} {what}", quoted(&text)));
    if keys.iter().any(|key| key.is_empty() || key.trim() != *key) {
        return Err(fault("has an empty step or a stray space"));
    }
    if keys.iter().any(|key| is_subscript(key)) {
        return Err(fault("has a subscript").help("write `args.files.0` or `args.files.*`"));
    }
    let (root, rest) = match keys.as_slice() {
        ["args"] | ["args", "*", ..] | ["caller", "claims"] | ["caller", "claims", "*", ..] => {
            let help = "write `args.NAME` or `caller.claims.NAME`";
            return Err(fault("names no argument or claim").help(help));
        }
        ["args", key, rest @ ..] => (Root::Argument((*key).to_owned()), rest),
        ["caller", "claims", key, rest @ ..] => (Root::Claim((*key).to_owned()), rest),
        ["caller", "grant"] => (Root::Grant, &[][..]),
        ["caller", rest @ ..] => {
            let error = fault("is not known of a caller");
            let known = ["grant", "claims"];
            return Err(match rest.first().filter(|key| **key != "grant") {
                Some(key) => error.suggest(key, &known),
                None => error.help("write `caller.grant` or `caller.claims.NAME`"),
            });
        }
        ["state", ..] => return Err(fault("can only be the bound of its own rule's `state`")),
        _ => {
            let root = text.split('.').next().unwrap_or_default();
            let error = node.error(format!("unknown path root {}", quoted(root)));
            return Err(error.suggest(root, &["args", "caller", "state"]));
        }
    };
    let step = |key: &&str| if *key == "*" { Step::Every } else { Step::Key((*key).to_owned()) };
    Ok(Path { steps: rest.iter().map(step).collect(), root, text })
}

/// Splits at dots, except `\.`, which is a dot inside a key.
fn split(path: &str) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for part in path.split('.') {
        match keys.last_mut().filter(|key| key.ends_with('\\')) {
            Some(key) => {
                key.pop();
                key.extend([".", part]);
            }
            None => keys.push(part.to_owned()),
        }
    }
    keys
}

fn is_subscript(key: &str) -> bool {
    let inside = key.strip_suffix(']').and_then(|key| key.rsplit_once('['));
    inside.is_some_and(|(_, index)| index == "*" || index.parse::<usize>().is_ok())
}
