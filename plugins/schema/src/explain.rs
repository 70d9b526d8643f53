//! Tells the agent which fields to correct. Keys are named; values never are.

use std::fmt::{self, Display, Write};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};

use crate::value::Document;

/// Enough to correct most calls in one try.
const MAX_PROBLEMS: usize = 5;
/// Room for a long `enum` or pattern.
pub const PROBLEM_BYTES: usize = 400;
/// Longer than the keys that people write.
pub const NAME_BYTES: usize = 48;
/// Room for several such keys.
const PATH_BYTES: usize = 200;
/// The validator gathers every error before it gives one, so larger arguments get only the first.
const MAX_VALUES_FOR_ALL_ERRORS: usize = 2000;

/// A line for each of the first few problems, or nothing if the arguments are valid.
pub fn problems(validator: &Validator, arguments: &Document) -> Option<String> {
    if validator.is_valid(&arguments.value) {
        return None;
    }
    let errors: Vec<_> = if arguments.size <= MAX_VALUES_FOR_ALL_ERRORS {
        validator.iter_errors(&arguments.value).collect()
    } else {
        validator.validate(&arguments.value).err().into_iter().collect()
    };
    let mut lines = String::new();
    for error in errors.iter().take(MAX_PROBLEMS) {
        lines += "\n- ";
        lines += &line(error);
    }
    if errors.len() > MAX_PROBLEMS {
        lines += &format!("\n- and {} more", errors.len() - MAX_PROBLEMS);
    }
    Some(lines)
}

/// Not cut within a quoted value, since the gateway can conceal a secret only if it is whole.
fn line(error: &ValidationError) -> String {
    let line = clipped(describe(error), PROBLEM_BYTES);
    match line.strip_suffix('…').and_then(|start| start.rfind('"')) {
        Some(quote) => format!("{}…", &line[..=quote]),
        None => line,
    }
}

fn describe(error: &ValidationError) -> String {
    let field = field(error);
    match error.kind() {
        Kind::Required { property } => format!("{field} lacks the required {property}"),
        Kind::Enum { options } => {
            format!("{field} must be one of {}", clipped(options, PROBLEM_BYTES))
        }
        Kind::Constant { expected_value } => {
            format!("{field} must be {}", clipped(expected_value, PROBLEM_BYTES))
        }
        Kind::FalseSchema => format!("{field} is not allowed"),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let keys = unexpected.iter().take(MAX_PROBLEMS).map(|key| clipped(key, NAME_BYTES));
            format!("{field} may not have the keys {:?}", keys.collect::<Vec<_>>())
        }
        Kind::AdditionalItems { limit } => format!("{field} has more than {limit} items"),
        Kind::UnevaluatedItems { unexpected } => {
            format!("{field} has items that the schema does not allow ({})", unexpected.len())
        }
        Kind::PropertyNames { error } => format!("in {field}, {}", error.masked_with("a key")),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } if !context.is_empty() => {
            let firsts = context.iter().filter_map(|branch| branch.first()).take(MAX_PROBLEMS);
            let causes: Vec<_> = firsts.map(describe).collect();
            format!("{field} fits no alternative ({})", causes.join("; "))
        }
        _ => {
            let text = clipped(error.masked_with(field.as_str()), PROBLEM_BYTES);
            if text.contains(&field) { text } else { format!("{field}: {text}") }
        }
    }
}

/// Such as `arguments/items/0/name`.
fn field(error: &ValidationError) -> String {
    let steps = error.instance_path().as_str().split('/').map(|step| clipped(step, NAME_BYTES));
    clipped(format_args!("arguments{}", steps.collect::<Vec<_>>().join("/")), PATH_BYTES)
}

/// The start of a text, on one line. The rest is never formatted.
pub fn clipped(text: impl Display, bytes: usize) -> String {
    let mut start = Start { text: String::new(), bytes };
    if write!(start, "{text}").is_err() {
        start.text.push('…');
    }
    start.text
}

struct Start {
    text: String,
    bytes: usize,
}

impl Write for Start {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        for letter in more.chars() {
            if self.text.len() >= self.bytes {
                return Err(fmt::Error);
            }
            self.text.push(if letter.is_control() { ' ' } else { letter });
        }
        Ok(())
    }
}
