//! Reads what a tool's parameters let a caller do.

use serde_json::Value;

use crate::lexicon::{self, Form, Is, Word};
use crate::text;

/// Deep enough for a union inside a list inside a wrapper object.
pub const MAX_SCHEMA_DEPTH: usize = 6;
/// Subschemas and enum values read for one tool; the largest real tools have a few hundred.
pub const MAX_SCHEMA_NODES: usize = 1024;
/// A parameter's description says what it is in its first line.
const MAX_HINT_BYTES: usize = 120;

#[derive(Default)]
pub struct Schema {
    /// The tool's own parameters that the lexicon knows and that are not closed choices.
    pub parameters: Vec<Word>,
    /// A parameter that takes a command or a program as free text.
    pub command: Option<&'static str>,
    /// A parameter that takes a database statement as free text.
    pub query: Option<&'static str>,
    /// The verbs among the values of parameters such as `action`, with the parameter.
    pub actions: Vec<(&'static str, Word)>,
    /// A parameter that takes any action or HTTP method as free text.
    pub open_action: Option<&'static str>,
    /// Part of the schema lay beyond the bounds.
    pub cut_short: bool,
    /// A parameter says where to save the result.
    pub writes_file: bool,
    /// The verb of a switch that turns on a change, such as `mark_as_read`.
    pub switch: Option<Word>,
    /// Some action is not known to only look.
    unclear_action: bool,
    nodes: usize,
}

impl Schema {
    pub fn read(schema: &Value) -> Self {
        let mut found = Self::default();
        found.walk(schema, 0, 0);
        found
    }

    pub fn parameter(&self, section: Is) -> Option<&'static str> {
        lexicon::first(&self.parameters, section)
    }

    /// Whether the tool offers a choice of actions that all only look.
    pub fn only_looks(&self) -> bool {
        !self.unclear_action && self.actions.iter().any(|(parameter, _)| *parameter != "mode")
    }

    fn spend(&mut self) -> bool {
        self.nodes += 1;
        self.cut_short |= self.nodes > MAX_SCHEMA_NODES;
        !self.cut_short
    }

    /// `level` counts the objects around `schema`; `depth` counts every step.
    fn walk(&mut self, schema: &Value, depth: usize, level: usize) {
        if depth > MAX_SCHEMA_DEPTH {
            // Deep inside one argument are only its details, but a wrapper may hide anything.
            self.cut_short |= level == 0;
            return;
        }
        if !self.spend() {
            return;
        }
        let properties = schema["properties"].as_object();
        // A lone parameter such as `params` only wraps the real ones.
        let inner = level + usize::from(properties.is_some_and(|all| all.len() > 1));
        for (key, property) in properties.into_iter().flatten().take(MAX_SCHEMA_NODES) {
            self.note(key, property, level);
            self.walk(property, depth + 1, inner);
        }
        let definitions =
            ["$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
        let definitions = definitions.flat_map(|all| all.values());
        for part in schema.get("items").into_iter().chain(definitions).take(MAX_SCHEMA_NODES) {
            self.walk(part, depth + 1, inner);
        }
        for branch in branches(schema) {
            self.walk(branch, depth + 1, level);
        }
    }

    fn note(&mut self, key: &str, property: &Value, level: usize) {
        if self.cut_short {
            return;
        }
        let key = text::snake(key);
        let name = lexicon::word(&key);
        self.writes_file |=
            level == 0 && (name.is(Is::OutputParameter) || names_output(&key, property));
        if level == 0
            && std::iter::once(property)
                .chain(branches(property))
                .any(|part| part["type"] == "boolean")
        {
            let verb = key.split('_').find(|part| *part != "auto").map(lexicon::word);
            self.switch =
                self.switch.or(verb.filter(|verb| verb.is(Is::Switch) && verb.form == Form::Base));
        }
        if name.base.is_empty() {
            return;
        }
        let mut choices = std::iter::once(property)
            .chain(branches(property))
            .flat_map(|part| part["enum"].as_array().into_iter().flatten().chain(part.get("const")))
            .peekable();
        if choices.peek().is_some() {
            if name.is(Is::ActionParameter) && name.form == Form::Base {
                for choice in choices {
                    if !self.spend() {
                        break;
                    }
                    let words = text::words(&text::snake(choice.as_str().unwrap_or_default()));
                    let verb =
                        words.into_iter().find(|word| word.is_verb() && word.form == Form::Base);
                    self.unclear_action |= !verb.is_some_and(Word::looks);
                    self.actions.extend(verb.map(|verb| (name.base, verb)));
                }
            }
            return;
        }
        if level > 0 {
            return;
        }
        self.parameters.push(name);
        if matches!(property["type"].as_str(), Some("boolean" | "integer" | "number")) {
            return;
        }
        let hints = |bases: &[&str]| hint(property).iter().any(|word| bases.contains(&word.base));
        if name.is(Is::CommandParameter)
            || (name.is(Is::CodeParameter) && hints(&["execute", "run", "javascript"]))
        {
            self.command = Some(name.base);
        } else if name.is(Is::QueryParameter)
            || (name.base == "query" && hints(&["sql", "cypher", "graphql"]))
        {
            self.query = Some(name.base);
        } else if name.is(Is::ActionParameter)
            && hints(&["post", "put", "delete", "create", "update"])
        {
            self.open_action = Some(name.base);
        }
    }
}

/// Whether a parameter such as `filePath` is described as the place to save something.
fn names_output(key: &str, property: &Value) -> bool {
    let saves = |word: &Word| ["save", "write"].contains(&word.base) && word.form != Form::Past;
    key.rsplit('_').next().is_some_and(|last| lexicon::word(last).is(Is::Storage))
        && hint(property).iter().any(saves)
}

/// The first words of a parameter's description.
fn hint(property: &Value) -> Vec<Word> {
    let hint = text::clip(property["description"].as_str().unwrap_or_default(), MAX_HINT_BYTES);
    let sentences = text::sentences(&hint.to_ascii_lowercase());
    sentences.into_iter().flatten().map(|token| token.word).collect()
}

pub fn branches(schema: &Value) -> impl Iterator<Item = &Value> {
    let unions = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
    unions.flatten().take(MAX_SCHEMA_NODES)
}
