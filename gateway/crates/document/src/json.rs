//! JSON as editors save it, with comments and trailing commas. YAML parsers stumble on its tabs and
//! surrogate pairs.

use jsonc_parser::ParseStringErrorKind::InvalidUnicodeEscapeSequence;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, ast};

use super::{Entry, Fault, MAX_DEPTH, Node, Scalar, Source, Span, Value, check_unique};

pub(super) const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// `None` if the text should be read as YAML instead.
pub(super) fn parse(source: &Source) -> Option<Result<Node, Fault>> {
    let is_named_json = source.name().to_ascii_lowercase().ends_with(".json");
    let error = match jsonc_parser::parse_to_ast(&source.text, &CollectOptions::default(), &OPTIONS)
    {
        Ok(parsed) => {
            let root = parsed.value.filter(|root| root.as_object().is_some())?;
            return Some(node(&root, source, 0));
        }
        Err(error) => error,
    };
    let span = Span::point(error.range().start);
    let is_meant_as_json = is_named_json && source.text.trim_start().starts_with(['{', '/']);
    match error.kind() {
        ParseErrorKind::NestingDepthExceeded => {
            Some(Err(Fault::too_deep(first_too_deep(&source.text).unwrap_or(span))))
        }
        // Half a surrogate pair, which YAML has no better reading of.
        cause @ ParseErrorKind::String(InvalidUnicodeEscapeSequence(_)) => {
            Some(Err(invalid(span, cause)))
        }
        cause => is_meant_as_json.then(|| Err(invalid(span, cause))),
    }
}

/// The parser stops only at a limit of its own, which is higher than ours.
fn first_too_deep(text: &str) -> Option<Span> {
    let (mut scanner, mut depth) = (Scanner::new(text, &ScannerOptions::default()), 0_usize);
    while depth <= MAX_DEPTH {
        match scanner.scan().ok()?? {
            Token::OpenBrace | Token::OpenBracket => depth += 1,
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Some(Span::point(scanner.token_start()))
}

fn invalid(span: Span, cause: impl std::fmt::Display) -> Fault {
    let help = "check the commas, double quotes, backslashes and brackets up to here; JSON has no NaN or infinity";
    Fault::new(span, format!("not valid JSON: {cause}"), help)
}

fn span(part: &impl Ranged) -> Span {
    Span { start: part.start(), end: part.end() }
}

fn node(value: &ast::Value, source: &Source, depth: usize) -> Result<Node, Fault> {
    let at = span(value);
    let written = || source.text[at.start..at.end].into();
    let value = match value {
        ast::Value::Object(_) | ast::Value::Array(_) if depth == MAX_DEPTH => {
            return Err(Fault::too_deep(at));
        }
        ast::Value::Object(object) => {
            let entry = |member: &ast::ObjectProp| {
                let value = node(&member.value, source, depth + 1)?;
                Ok(Entry { key: member.name.as_str().into(), key_span: span(&member.name), value })
            };
            let entries = object.properties.iter().map(entry).collect::<Result<Vec<_>, _>>()?;
            check_unique(source, &entries)?;
            Value::Map(entries.into())
        }
        ast::Value::Array(list) => {
            let items = list.elements.iter().map(|item| node(item, source, depth + 1));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        ast::Value::StringLit(string) => Value::Scalar((*string.value).into(), Scalar::String),
        ast::Value::NumberLit(_) => Value::Scalar(written(), Scalar::Number(written())),
        ast::Value::BooleanLit(flag) => Value::Scalar(written(), Scalar::Bool(flag.value)),
        ast::Value::NullKeyword(_) => Value::Scalar(written(), Scalar::Null),
    };
    Ok(Node { span: at, value })
}
