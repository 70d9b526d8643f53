//! `${NAME}` in the gateway file's strings.

use std::env::VarError;

use serde_json::Value;
use wicket_host::{Hidden, Secrets};

/// A shorter value would match ordinary words, so it is hidden only where a plugin quotes it.
const MIN_UNQUOTED_BYTES: usize = 8;
/// In a plugin's configuration, the keys of texts that are written for agents to read.
const MESSAGE_KEYS: [&str; 3] = ["reason", "on_deny", "message"];

/// Reads one environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Result<String, VarError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum ExpandError {
    #[error("the environment variable {0} is not set")]
    Unset(String),
    #[error("the environment variable {0} is not valid UTF-8")]
    NotUnicode(String),
    #[error("`${{` must be followed by a name of letters, digits and `_`, then `}}`")]
    Malformed,
}

/// The values that were put in, so that they can be taken out of messages again.
#[derive(Clone, Default)]
pub(super) struct Expansions(Vec<Expansion>);

#[derive(Clone)]
struct Expansion {
    written: String,
    value: String,
    /// It is a whole string, not one variable in it.
    is_whole: bool,
}

impl Expansions {
    /// Values are not expanded in turn. `$${` gives a literal `${`.
    pub fn expand(&mut self, text: &str, environment: Environment) -> Result<String, ExpandError> {
        let mut expanded = String::new();
        let mut rest = text;
        let earlier = self.0.len();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or(ExpandError::Malformed)?;
            if name.is_empty()
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return Err(ExpandError::Malformed);
            }
            let value = environment(name).map_err(|error| match error {
                VarError::NotPresent => ExpandError::Unset(name.to_owned()),
                VarError::NotUnicode(_) => ExpandError::NotUnicode(name.to_owned()),
            })?;
            expanded.extend([before, &value]);
            self.0.push(Expansion { written: format!("${{{name}}}"), value, is_whole: false });
            rest = after;
        }
        expanded.push_str(rest);
        if self.0.len() > earlier {
            self.0.push(Expansion {
                written: text.into(),
                value: expanded.clone(),
                is_whole: true,
            });
        }
        Ok(expanded)
    }

    /// Puts `${NAME}` back wherever its value appears in an error about the configuration.
    pub fn conceal(&self, text: &str) -> String {
        let mut secrets = Secrets::default();
        for Expansion { written, value, .. } in self.0.iter().filter(|it| !it.is_whole) {
            secrets.add(value, written, Hidden::EvenIfCut);
        }
        secrets.conceal(text)
    }

    /// What a plugin with this expanded `config` must not repeat.
    pub fn secrets(&self, config: &str) -> Secrets {
        let mut secrets = Secrets::default();
        if self.0.is_empty() {
            return secrets;
        }
        let config = serde_json::from_str(config).unwrap_or_default();
        let messages: Vec<_> =
            self.0.iter().filter(|it| it.is_whole && is_a_message(&config, &it.value)).collect();
        for Expansion { written, value, is_whole } in &self.0 {
            if messages.iter().any(|it| it.written.replace("$${", "").contains(written)) {
                continue;
            }
            if *is_whole {
                secrets.add(value, written, Hidden::WhereQuoted);
            } else if value.len() >= MIN_UNQUOTED_BYTES {
                secrets.add(value, written, Hidden::Anywhere);
            }
        }
        secrets
    }
}

fn is_a_message(config: &Value, text: &str) -> bool {
    match config {
        Value::Array(items) => items.iter().any(|item| is_a_message(item, text)),
        Value::Object(members) => members.iter().any(|(key, member)| match member.as_str() {
            Some(message) => MESSAGE_KEYS.contains(&&**key) && message == text,
            None => is_a_message(member, text),
        }),
        _ => false,
    }
}
