//! A value of the policy document that knows where it is, so that every error can point there.

use std::borrow::Cow;
use std::collections::HashSet;

use wicket_sdk::{ConfigError, Json, JsonError, JsonType, pointer_to};

use crate::condition::{Number, Scalar};

pub type Result<T> = std::result::Result<T, ConfigError>;

pub struct Node<'a> {
    pub json: Json<'a>,
    pointer: String,
}

/// A mapping whose keys are all known.
pub struct Fields<'a> {
    pub node: &'a Node<'a>,
    members: Vec<(Cow<'a, str>, Node<'a>)>,
}

impl<'a> Node<'a> {
    pub fn root(json: Json<'a>) -> Self {
        Self { json, pointer: String::new() }
    }

    /// Another value in the same place.
    pub fn with<'b>(&self, json: Json<'b>) -> Node<'b> {
        Node { json, pointer: self.pointer.clone() }
    }

    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::at(&self.pointer, message)
    }

    pub fn expected(&self, wanted: &str) -> ConfigError {
        let found = match self.json.json_type() {
            JsonType::Null => "nothing",
            JsonType::Boolean => "a boolean",
            JsonType::Number => "a number",
            JsonType::String => "text",
            JsonType::List => "a list",
            JsonType::Object => "a mapping",
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn is(&self, json_type: JsonType) -> bool {
        self.json.json_type() == json_type
    }

    /// A mapping left empty has no members.
    pub fn members(&self) -> Result<Vec<(Cow<'a, str>, Node<'a>)>> {
        let mut members = Vec::new();
        match self.json.json_type() {
            JsonType::Null => {}
            JsonType::Object => self.read(self.json.for_each_member(|key, json| {
                let pointer = pointer_to(&self.pointer, &key);
                members.push((key, Node { json, pointer }));
            }))?,
            _ => return Err(self.expected("a mapping")),
        }
        let mut seen = HashSet::new();
        if let Some((key, node)) = members.iter().find(|(key, _)| !seen.insert(key.clone())) {
            return Err(node.error(format!("repeated key {}", quoted(key))));
        }
        Ok(members)
    }

    pub fn fields(&'a self, known: &[&str]) -> Result<Fields<'a>> {
        let mut members = self.members()?;
        if self.pointer.is_empty() {
            members.retain(|(key, _)| !key.starts_with("x-"));
        }
        match members.iter().find(|(key, _)| !known.contains(&&**key)) {
            Some((key, node)) => {
                Err(node.error(format!("unknown key {}", quoted(key))).suggest(key, known))
            }
            None => Ok(Fields { node: self, members }),
        }
    }

    /// A list left empty has no elements.
    pub fn elements(&self) -> Result<Vec<Node<'a>>> {
        let mut elements = Vec::new();
        match self.json.json_type() {
            JsonType::Null => {}
            JsonType::List => self.read(self.json.for_each_element(|json| {
                let pointer = format!("{}/{}", self.pointer, elements.len());
                elements.push(Node { json, pointer });
            }))?,
            _ => return Err(self.expected("a list").help("start each item with `- `")),
        }
        Ok(elements)
    }

    pub fn scalar(&self) -> Result<Scalar<'static>> {
        let scalar = self.read(Scalar::read(self.json))?.map(Scalar::into_owned);
        scalar.ok_or_else(|| self.expected("text, a number or a boolean"))
    }

    /// YAML makes a number of `404`, so any scalar will do.
    pub fn text(&self) -> Result<String> {
        let scalar = self.read(Scalar::read(self.json))?;
        scalar.map(|scalar| scalar.text().to_owned()).ok_or_else(|| self.expected("text"))
    }

    pub fn name(&self) -> Result<String> {
        let name = self.text()?;
        if name.trim().is_empty() { Err(self.error("the name is empty")) } else { Ok(name) }
    }

    pub fn choice<T: Copy>(&self, noun: &str, options: &[(&str, T)]) -> Result<T> {
        let word = self.text().map_err(|error| {
            let known: Vec<_> = options.iter().map(|(name, _)| *name).collect();
            error.help(format!("write one of `{}`", known.join("`, `")))
        })?;
        self.choose(&word, noun, options)
    }

    /// Finds `word` among `options`, in any letter case.
    pub fn choose<T: Copy>(&self, word: &str, noun: &str, options: &[(&str, T)]) -> Result<T> {
        let chosen = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let known: Vec<_> = options.iter().map(|(name, _)| *name).collect();
            self.error(format!("unknown {noun} {}", quoted(word))).suggest(word, &known)
        })
    }

    pub fn count(&self) -> Result<u64> {
        self.count_in(&self.text().map_err(|_| self.expected("a whole number"))?)
    }

    pub fn count_in(&self, text: &str) -> Result<u64> {
        let count = Number::parse(text.trim()).ok_or("is not a number").and_then(|n| n.count());
        count.map_err(|fault| self.error(format!("{} {fault}", quoted(text.trim()))))
    }

    fn read<T>(&self, outcome: std::result::Result<T, JsonError>) -> Result<T> {
        outcome.map_err(|error| self.error(error.to_string()))
    }
}

impl<'a> Fields<'a> {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.members.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    pub fn require(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.node.error(format!("`{key}` is missing")))
    }

    pub fn list(&self, key: &str) -> Result<Vec<Node<'a>>> {
        self.get(key).map_or(Ok(Vec::new()), Node::elements)
    }

    /// Text that only describes, and so may be left empty.
    pub fn remark(&self, key: &str) -> Result<Option<String>> {
        let text = self.get(key).filter(|node| !node.is(JsonType::Null)).map(Node::text);
        Ok(text.transpose()?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub fn message(&self) -> Result<Option<String>> {
        self.not_both("on_deny", "reason")?;
        Ok(self.remark("on_deny")?.or(self.remark("reason")?))
    }

    pub fn not_both(&self, one: &str, other: &str) -> Result<()> {
        match self.get(one).and(self.get(other)) {
            Some(node) => Err(node.error(format!("give `{one}` or `{other}`, not both"))),
            None => Ok(()),
        }
    }
}

/// The user's text in backticks: short, on one line, and with no control characters.
pub fn quoted(text: &str) -> String {
    /// Enough to recognise a value by.
    const MAX_CHARS: usize = 120;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => quoted_whole(&format!("{}…", &text[..end])),
        None => quoted_whole(text),
    }
}

pub fn quoted_whole(text: &str) -> String {
    let mut shown = String::from("`");
    for letter in text.chars() {
        match letter.is_control() {
            true => shown.extend(letter.escape_default()),
            false => shown.push(letter),
        }
    }
    shown + "`"
}
