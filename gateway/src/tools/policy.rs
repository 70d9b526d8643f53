//! Writes out a joined policy, with the origin of each rule.

use wicket_base::text::is_unseen;
use wicket_document::{ConfigError, Node, Scalar, Span, Value};
use wicket_protocol::{Json, Object};

use crate::config::policy::Policy;

/// A mapping or a list that is longer gets a line for each member.
const MAX_LINE_CHARS: usize = 90;

pub fn as_json(server: Option<&str>, policy: &Policy) -> Result<Json, ConfigError> {
    let rule = |name: &str, under: &str, span| {
        let rule = Object::default().with("name", name).with("under", under);
        rule.with("origin", Json::of(&policy.origin(span))).to_json()
    };
    let hidden = policy.hidings().map(|it| rule(it.pattern, "hide", it.span));
    let rules = policy.entries().flat_map(|entry| {
        entry.rules().map(move |it| rule(&it.name, &entry.place(), it.node.span))
    });
    let whole = policy.root.to_json(&mut |text, _| Ok(text.into()))?;
    let whole = Json::parse(whole.into()).map_err(|error| ConfigError::new(error.to_string()))?;
    let object = Object::default().with("server", Json::of(&server)).with("policy", whole);
    Ok(object.with("rules", Json::array(hidden.chain(rules))).to_json())
}

/// A policy file that means the same.
pub fn as_yaml(policy: &Policy) -> String {
    let mut yaml = Yaml { policy, text: String::new() };
    for entry in policy.root.entries().iter().filter(|it| !it.key.starts_with("x-")) {
        yaml.outer(0, &entry.key, entry.key_span, &entry.value);
    }
    yaml.text
}

struct Yaml<'a> {
    policy: &'a Policy,
    text: String,
}

impl Yaml<'_> {
    fn line(&mut self, indent: usize, text: &str) {
        self.text += &format!("{:indent$}{text}\n", "");
    }

    /// A key above the rules.
    fn outer(&mut self, indent: usize, key: &str, span: Span, node: &Node) {
        let key = word(key);
        if node.entries().is_empty() && node.items().is_empty() {
            return self
                .line(indent, &format!("{key}: {}  # {}", flow(node), self.policy.origin(span)));
        }
        self.line(indent, &format!("{key}:"));
        for entry in node.entries() {
            self.outer(indent + 2, &entry.key, entry.key_span, &entry.value);
        }
        for rule in node.items() {
            self.line(indent + 2, &format!("# {}", self.policy.origin(rule.span)));
            self.inner(indent + 2, "- ", rule);
        }
    }

    /// `lead` is a dash, or a key with its colon.
    fn inner(&mut self, indent: usize, lead: &str, node: &Node) {
        let one_line = format!("{lead}{}", flow(node));
        if node.text().is_some() || indent + one_line.chars().count() <= MAX_LINE_CHARS {
            return self.line(indent, &one_line);
        }
        let is_item = lead.ends_with("- ") && !node.entries().is_empty();
        if !is_item {
            self.line(indent, lead.trim_end());
        }
        for (position, entry) in node.entries().iter().enumerate() {
            let key = format!("{}: ", word(&entry.key));
            match position {
                0 if is_item && entry.value.text().is_some() => {
                    self.inner(indent, &format!("- {key}"), &entry.value);
                }
                0 if is_item => {
                    self.line(indent, "-");
                    self.inner(indent + 2, &key, &entry.value);
                }
                _ => self.inner(indent + 2, &key, &entry.value),
            }
        }
        node.items().iter().for_each(|item| self.inner(indent + 2, "- ", item));
    }
}

fn flow(node: &Node) -> String {
    match &node.value {
        Value::Scalar(_, Scalar::Null) => "null".into(),
        Value::Scalar(_, Scalar::Bool(value)) => value.to_string(),
        Value::Scalar(_, Scalar::Number(number)) => number.to_string(),
        Value::Scalar(text, Scalar::String) => word(text),
        Value::List(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let members =
                entries.iter().map(|it| format!("{}: {}", word(&it.key), flow(&it.value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A string, in quotes unless every YAML reader takes it for itself.
pub fn word(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|it: char| it.is_ascii_alphabetic() || it == '/')
        && !text.ends_with(' ')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || " _-./*".contains(it))
        && !WORDS.contains(&&*text.to_ascii_lowercase());
    let is_shown = |letter: char| !letter.is_control() && !is_unseen(letter);
    if is_plain {
        text.into()
    } else if text.chars().all(is_shown) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        let escape = |letter| match letter {
            '"' | '\\' => format!("\\{letter}"),
            '\n' => "\\n".into(),
            _ if is_shown(letter) => letter.into(),
            _ => format!("\\U{:08x}", u32::from(letter)),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    }
}
