//! A condition's `value`, as the test that its operator makes of it.

use serde_json::Value;
use wicket_sdk::{Json, JsonType, fold_case};

use super::node::{Fields, Node, Result, quoted, quoted_whole};
use crate::condition::{
    Command, Commands, Folder, Globs, Number, Operand, Operator, Path, Regexes, Root, Scalar, Test,
    is_date, is_set,
};
use crate::policy::CATEGORIES;

/// A longer value is left out and not cut, since the gateway can conceal a secret only if it is whole.
const MAX_SHOWN_CHARS: usize = 500;

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub fn phrase(operator: Operator) -> &'static str {
    match operator {
        Operator::Eq => "be",
        Operator::Neq | Operator::NotIn => "be something other than",
        Operator::In => "be one of",
        Operator::Lt => "be less than",
        Operator::Lte => "be at most",
        Operator::Gt => "be more than",
        Operator::Gte => "be at least",
        Operator::Regex | Operator::Glob => "match",
        Operator::Contains => "contain",
        Operator::HasAny => "have one of",
        Operator::HasAll => "have all of",
        Operator::Exists => "be given",
        Operator::Within => "be a path within",
        Operator::RunsOnly => "run only",
    }
}

/// The operand, and what it demands in words.
pub fn given(
    fields: &Fields,
    path: &Path,
    operator: Operator,
    regexes: &mut Regexes,
) -> Result<(Operand, String)> {
    if operator == Operator::Exists {
        let choice = |node: &Node| node.choice("value", &[("true", true), ("false", false)]);
        let is_wanted = fields.get("value").map_or(Ok(true), choice)?;
        let phrase = if is_wanted { phrase(operator) } else { "be left out" };
        return Ok((Operand::Given(Test::Exists(is_wanted), None), phrase.into()));
    }
    let value = fields.require("value")?;
    let mut test_of = |text: &str| {
        let json = Json::parse(text).map_err(|error| value.error(error.to_string()))?;
        test(&value.with(json), path, operator, regexes)
    };
    let normal = normal_form(value, path, operator, fields.require("op")?)?;
    let test = test_of(normal.as_deref().unwrap_or(value.json.text()))?;
    let folded = match (&path.root, operator) {
        (Root::ToolName, Operator::Regex) => {
            Some(test_of(&Value::from(format!("(?i){}", value.text()?)).to_string())?)
        }
        (Root::ToolName, _) => Some(test_of(&fold_case(value.json.text()))?),
        _ => None,
    };
    let shown = value.text().unwrap_or_else(|_| value.json.text().to_owned());
    let is_short = shown.chars().count() <= MAX_SHOWN_CHARS;
    let shown = if is_short { quoted_whole(&shown) } else { "what the policy gives".into() };
    let phrase = format!("{} {shown}", phrase(operator));
    Ok((Operand::Given(test, folded.map(Box::new)), phrase))
}

fn test(value: &Node, path: &Path, operator: Operator, regexes: &mut Regexes) -> Result<Test> {
    if let Some(accepts) = operator.order() {
        return match (Number::parse(value.json.text()), value.text()) {
            (Some(bound), _) => Ok(Test::Order(accepts, bound.into_owned())),
            (_, Ok(date)) if is_date(&date) => Ok(Test::DateOrder(accepts, date)),
            _ => Err(value
                .expected("a number")
                .help(help_for(value, "write digits without quotes, units or separators"))),
        };
    }
    Ok(match operator {
        Operator::Eq => Test::OneOf(vec![single(value, "in")?]),
        Operator::Neq => Test::NoneOf(vec![single(value, "not_in")?]),
        Operator::In => Test::OneOf(options(value)?),
        Operator::NotIn => Test::NoneOf(options(value)?),
        Operator::HasAny => Test::HasAny(options(value)?),
        Operator::HasAll => Test::HasAll(options(value)?),
        Operator::Contains if is_set(path) => Test::HasMember(single(value, "has_any")?),
        Operator::Contains => Test::Contains(single(value, "has_any")?),
        Operator::Regex => {
            let id = regexes.add(&value.text()?);
            Test::Regex(id.map_err(|why| value.error(format!("invalid regex: {why}")))?)
        }
        Operator::Glob => {
            let mut globs = Globs::default();
            for node in one_or_more(value)? {
                globs.add(&node.text()?).map_err(|(fault, help)| node.error(fault).help(help))?;
            }
            Test::Glob(globs)
        }
        Operator::RunsOnly => Test::RunsOnly(Commands(
            one_or_more(value)?.iter().map(command).collect::<Result<_>>()?,
        )),
        _ => Test::Within(folder(value)?),
    })
}

fn folder(value: &Node) -> Result<Folder> {
    let text = value.text()?;
    if text.contains('*') {
        let help = "name the folder alone: everything below it is within";
        return Err(value.error("`within` takes no wildcards").help(help));
    }
    Folder::new(&text).ok_or_else(|| value.error("expected a folder that does not start with `..`"))
}

/// `git status`, or `{exactly: make test}`.
fn command(node: &Node) -> Result<Command> {
    let is_exact = node.is(JsonType::Object);
    let text =
        if is_exact { node.fields(&["exactly"])?.require("exactly")?.text() } else { node.text() }?;
    let help = "name one program and its first arguments, as in `git status`; any may follow them";
    let command = Command::new(&text, is_exact).filter(|_| is_exact || !text.contains('*'));
    command
        .ok_or_else(|| node.error(format!("{} is not one plain command", quoted(&text))).help(help))
}

/// For a path that has only certain values: the JSON of `value` as the call would give it.
fn normal_form(value: &Node, path: &Path, operator: Operator, op: &Node) -> Result<Option<String>> {
    use Operator::{Eq, Glob, In, Neq, NotIn, Regex};
    let is_equality = matches!(operator, Eq | Neq | In | NotIn);
    let normal: fn(&Node) -> Result<Value> = match path.root {
        Root::Date if matches!(operator, Glob | Regex) => return Ok(None),
        Root::Category if is_equality => category,
        Root::Hour | Root::Weekday | Root::Date if !is_equality && operator.order().is_none() => {
            let help = "use `eq`, `in`, `lt`, `gte` or the like";
            return Err(op.error(format!("this operator does not suit `{path}`")).help(help));
        }
        Root::Category => {
            let help = "use `eq`, `neq`, `in` or `not_in`";
            return Err(op.error("a category is one of five words").help(help));
        }
        Root::Hour => hour,
        Root::Weekday => weekday,
        Root::Date => date,
        _ => return Ok(None),
    };
    let normal = if value.is(JsonType::List) {
        value.elements()?.iter().map(normal).collect::<Result<_>>()?
    } else {
        normal(value)?
    };
    Ok(Some(normal.to_string()))
}

fn category(node: &Node) -> Result<Value> {
    node.choice("category", CATEGORIES)?;
    Ok(node.text()?.trim().to_ascii_lowercase().into())
}

fn hour(node: &Node) -> Result<Value> {
    let hour = node.text()?.parse::<u8>().ok().filter(|hour| *hour <= 24);
    let help = "write a whole hour from 0 to 24, such as `9` or `17`";
    hour.map(Value::from).ok_or_else(|| node.error("this is not an hour").help(help))
}

fn weekday(node: &Node) -> Result<Value> {
    let text = node.text()?.to_ascii_lowercase();
    let named = WEEKDAYS.iter().zip(1..).find(|(day, _)| text.len() >= 3 && day.starts_with(&text));
    let day =
        named.map(|(_, day)| day).or(text.parse::<u8>().ok().filter(|it| (1..=7).contains(it)));
    let help = "write `mon` to `sun`, or 1 for Monday to 7 for Sunday";
    day.map(Value::from).ok_or_else(|| node.error("this is not a weekday").help(help))
}

fn date(node: &Node) -> Result<Value> {
    let date = Some(node.text()?).filter(|text| is_date(text));
    let help = "write it as `2027-01-31`";
    date.map(Value::from).ok_or_else(|| node.error("this is not a date").help(help))
}

fn one_or_more<'a>(value: &Node<'a>) -> Result<Vec<Node<'a>>> {
    if !value.is(JsonType::List) {
        return Ok(vec![value.with(value.json)]);
    }
    let nodes = value.elements()?;
    if nodes.is_empty() { Err(value.error("the list is empty")) } else { Ok(nodes) }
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
        return Err(value
            .expected("a list")
            .help(help_for(value, "write `value: [one, another]`")));
    }
    let options = value.elements()?;
    if options.is_empty() {
        return Err(value.error("the list is empty, so no value is in it"));
    }
    options.iter().map(Node::scalar).collect()
}

fn help_for(value: &Node, usual: &str) -> String {
    match super::path::path(value) {
        Ok(other) => format!("to compare with what is there, write `value_from: {other}`"),
        Err(_) => usual.into(),
    }
}
