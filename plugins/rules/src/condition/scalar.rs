//! Equality of strings, numbers and booleans, allowing for servers that convert between them.

use std::borrow::Cow;
use std::cmp::Ordering;

use wicket_sdk::{Json, JsonError, JsonType};

use super::{Answer, Number};

pub struct Scalar<'a> {
    json_type: JsonType,
    text: Cow<'a, str>,
}

impl<'a> Scalar<'a> {
    /// Nothing for null, a list or an object.
    pub fn read(value: Json<'a>) -> Result<Option<Self>, JsonError> {
        let json_type = value.json_type();
        let text = match json_type {
            JsonType::String => value.string()?,
            JsonType::Number | JsonType::Boolean => value.text().into(),
            JsonType::Null | JsonType::List | JsonType::Object => return Ok(None),
        };
        Ok(Some(Self { json_type, text }))
    }

    pub fn of_text(text: &str) -> Scalar<'static> {
        Scalar { json_type: JsonType::String, text: text.to_owned().into() }
    }

    pub fn into_owned(self) -> Scalar<'static> {
        Scalar { json_type: self.json_type, text: self.text.into_owned().into() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether this argument equals the policy's `wanted`.
    pub fn equals(&self, wanted: &Scalar) -> Answer {
        if self.text == wanted.text {
            return Answer::Yes;
        }
        let by_value = || {
            let (found, wanted) = (Number::parse(&self.text)?, Number::parse(&wanted.text)?);
            Some(found.compare(&wanted, Ordering::is_eq))
        };
        let convertible = match (self.json_type, wanted.json_type) {
            (JsonType::Number, JsonType::Number) => return by_value().unwrap_or(Answer::Doubtful),
            (_, JsonType::Boolean) => !matches!(self.text(), "true" | "false"),
            (JsonType::Boolean, JsonType::Number) => true,
            (JsonType::Boolean, _) => self.text.eq_ignore_ascii_case(&wanted.text),
            (JsonType::Number, _) => by_value().is_some_and(|answer| answer != Answer::No),
            (_, JsonType::Number) => {
                by_value().map_or_else(|| looks_numeric(&self.text), |answer| answer != Answer::No)
            }
            _ => false,
        };
        if convertible { Answer::Doubtful } else { Answer::No }
    }
}

/// Whether some language makes a number of it: `" 5"`, `"+5"`, `"0x5"`, `"5px"`, `""`.
fn looks_numeric(text: &str) -> bool {
    text.trim().trim_start_matches(['+', '-', '.']).chars().next().is_none_or(char::is_numeric)
}
