//! Both syntaxes, into one tree.

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ast};
use serde_json::{Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Part;
use crate::json::OPTIONS;

pub(super) fn json(text: &str) -> Result<Part, String> {
    let text = without_lone_surrogates(text);
    let parsed = jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &OPTIONS);
    let nothing = Part { key: None, span: 0..0, value: Value::Null, children: Vec::new() };
    Ok(parsed.map_err(|error| error.to_string())?.value.as_ref().map_or(nothing, of_json))
}

/// A program that cuts a text short may leave half a pair. Its stand-in is as long, so that every
/// position holds.
fn without_lone_surrogates(text: &str) -> String {
    let code = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (text.to_owned(), 0);
    for (at, _) in text.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (code(at), code(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
            (Some(0xd800..0xe000), _) => mended.replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

fn of_json(value: &ast::Value) -> Part {
    let member = |member: &ast::ObjectProp| Part {
        key: Some((member.name.as_str().into(), member.name.start()..member.name.end())),
        ..of_json(&member.value)
    };
    let (shallow, children) = match value {
        ast::Value::Object(object) => (json!({}), object.properties.iter().map(member).collect()),
        ast::Value::Array(list) => (json!([]), list.elements.iter().map(of_json).collect()),
        ast::Value::StringLit(string) => (json!(string.value), Vec::new()),
        ast::Value::NumberLit(number) => (number.value.parse().unwrap_or_default(), Vec::new()),
        ast::Value::BooleanLit(flag) => (json!(flag.value), Vec::new()),
        ast::Value::NullKeyword(_) => (Value::Null, Vec::new()),
    };
    Part { key: None, span: value.start()..value.end(), value: shallow, children }
}

/// The error does not quote the file, which may hold secrets.
pub(super) fn toml(text: &str) -> Result<Part, String> {
    let root = DeTable::parse(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("{} on line {}", error.message(), before.filter(|byte| *byte == b'\n').count() + 1)
    })?;
    Ok(of_toml(&Spanned::new(root.span(), DeValue::Table(root.into_inner())), text))
}

fn of_toml(value: &Spanned<DeValue>, text: &str) -> Part {
    let (shallow, mut children): (_, Vec<_>) = match value.get_ref() {
        DeValue::Table(table) => {
            let members = table.iter().map(|(key, value)| Part {
                key: Some((key.get_ref().to_string(), key.span())),
                ..of_toml(value, text)
            });
            (json!({}), members.collect())
        }
        DeValue::Array(list) => (json!([]), list.iter().map(|it| of_toml(it, text)).collect()),
        DeValue::String(string) => (json!(string), Vec::new()),
        DeValue::Boolean(flag) => (json!(flag), Vec::new()),
        _ => (json!(text[value.span()]), Vec::new()),
    };
    children.sort_by_key(Part::start);
    Part { key: None, span: value.span(), value: shallow, children }
}
