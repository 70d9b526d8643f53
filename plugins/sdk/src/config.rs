//! Reading a plugin's configuration, with errors that the gateway can show in the file.

use std::fmt;

use serde_path_to_error::Segment;

use crate::{Interests, Plugin};

/// A fault in the configuration. It prints as `POINTER: MESSAGE` and perhaps a `help: ` line,
/// which the gateway turns into a file, a line, a column and a suggestion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pointer: String,
    message: String,
    help: Option<String>,
}

impl ConfigError {
    /// `pointer` is a JSON Pointer into the configuration: `/zones/0`, or empty for all of it.
    pub fn at(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the spelling in `known` that is nearest to `found`, or lists them if none is near.
    pub fn suggest(self, found: &str, known: &[&str]) -> Self {
        let found = found.to_lowercase();
        let nearest = known
            .iter()
            .map(|word| (strsim::osa_distance(&found, &word.to_lowercase()), word))
            .filter(|(distance, word)| *distance <= word.len().max(found.len()).div_ceil(3))
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((_, word)) => self.help(format!("did you mean `{word}`?")),
            None if known.is_empty() => self,
            None => self.help(format!("expected one of `{}`", known.join("`, `"))),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.pointer.is_empty() {
            write!(f, "{}: ", self.pointer)?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for ConfigError {}

/// The JSON Pointer to `key` inside what `parent` points to.
pub fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Makes a plugin from JSON text as the gateway does. The error is the text the gateway gets.
pub fn load<P: Plugin>(config: &str) -> Result<(P, Interests), String> {
    // "No configuration" must suit both a unit struct and a struct whose fields have defaults.
    let mut plugin: P = match config.trim() {
        "null" | "{}" => parse("null").or_else(|_| parse("{}")),
        config => parse(config),
    }?;
    let interests = plugin.configure().map_err(|error| error.to_string())?;
    Ok((plugin, interests))
}

fn parse<P: Plugin>(config: &str) -> Result<P, String> {
    let mut reader = serde_json::Deserializer::from_str(config);
    serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let pointer = error.path().iter().fold(String::new(), |parent, step| match step {
            Segment::Seq { index } => format!("{parent}/{index}"),
            Segment::Map { key } | Segment::Enum { variant: key } => pointer_to(&parent, key),
            Segment::Unknown => parent,
        });
        let message = without_position(error.inner());
        // A `ConfigError` from a `try_from` conversion points within the converted value.
        if message.starts_with('/') {
            return pointer + &message;
        }
        with_suggestion(pointer, &message).to_string()
    })
}

/// A position in the JSON text would mislead: the user wrote another file.
pub(crate) fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    text.strip_suffix(&position).unwrap_or(&text).to_owned()
}

/// Rewords serde's "unknown field `a`, expected `b` or `c`".
fn with_suggestion(pointer: String, message: &str) -> ConfigError {
    for (prefix, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        let parts = message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected "));
        if let Some((found, expected)) = parts {
            let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
            let error = ConfigError::at(pointer, format!("unknown {noun} `{found}`"));
            return error.suggest(found, &known);
        }
    }
    ConfigError::at(pointer, message)
}
