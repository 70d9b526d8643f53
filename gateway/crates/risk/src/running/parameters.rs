//! Lists the parameters whose values a caller is free to choose, at any depth.

use std::collections::VecDeque;

use serde_json::Value;

use super::Step;
use super::words::Words;
use crate::schema::{MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES, branches};

pub struct Parameter {
    pub path: Vec<Step>,
    pub key: Words,
    pub hint: Words,
    /// So is every object around it.
    pub is_required: bool,
    /// It may be a string, or a list of them.
    pub is_text: bool,
    /// Beside it is a parameter for another tool's arguments.
    pub has_arguments: bool,
}

#[derive(Default)]
pub struct Parameters {
    pub all: Vec<Parameter>,
    pub cut_short: bool,
}

impl Parameters {
    /// Breadth first, so that the bounds cut off only what lies deepest.
    pub fn read(root: &Value) -> Self {
        let mut found = Self::default();
        let mut unvisited = VecDeque::from([(root, Vec::new(), true)]);
        let mut visits = 0;
        while let Some((schema, path, is_required)) = unvisited.pop_front() {
            let forms = forms(root, schema);
            visits += forms.len();
            if visits > MAX_SCHEMA_NODES || path.len() > MAX_SCHEMA_DEPTH {
                found.cut_short = true;
                break;
            }
            let below = |step| path.iter().cloned().chain([step]).collect::<Vec<_>>();
            for form in &forms {
                unvisited.extend(form.get("items").map(|it| (it, below(Step::Each), is_required)));
                let Some(properties) = form["properties"].as_object() else { continue };
                let has_arguments = ["arguments", "args", "params", "parameters", "input"]
                    .iter()
                    .any(|key| properties.contains_key(*key));
                let required = form["required"].as_array().map_or(&[][..], Vec::as_slice);
                for (key, property) in properties {
                    if unvisited.len() >= MAX_SCHEMA_NODES {
                        found.cut_short = true;
                        break;
                    }
                    let path = below(Step::Key(key.clone()));
                    let is_required = is_required && required.iter().any(|it| it == key);
                    let is_text = is_text(root, property, true);
                    if is_text || takes(root, property, &["object", "array"]) {
                        found.all.push(Parameter {
                            path: path.clone(),
                            key: Words::of_name(key),
                            hint: Words::of_prose(property["description"].as_str().unwrap_or("")),
                            is_required,
                            is_text,
                            has_arguments,
                        });
                    }
                    unvisited.push_back((property, path, is_required));
                }
            }
        }
        found
    }
}

/// The schema, and those that it refers to or is a union of.
fn forms<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    /// More than a real union has. References may form a circle.
    const MAX_FORMS: usize = 64;
    let mut forms = vec![schema];
    let mut next = 0;
    while let Some(&form) = forms.get(next) {
        let referred = form["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let room = MAX_FORMS - forms.len();
        forms.extend(referred.into_iter().chain(branches(form)).take(room));
        next += 1;
    }
    forms
}

fn is_typed(form: &Value, name: &str) -> bool {
    form["type"] == name || form["type"].as_array().is_some_and(|it| it.iter().any(|it| it == name))
}

fn is_choice(form: &Value) -> bool {
    form.get("enum").or(form.get("const")).is_some()
}

fn takes(root: &Value, schema: &Value, types: &[&str]) -> bool {
    forms(root, schema).into_iter().any(|form| {
        types.iter().any(|name| is_typed(form, name))
            && !is_choice(form)
            && !is_choice(&form["items"])
    })
}

fn is_text(root: &Value, schema: &Value, or_list: bool) -> bool {
    forms(root, schema).into_iter().filter(|form| !is_choice(form)).any(|form| {
        let is_untyped = ["type", "$ref", "properties"].iter().all(|key| form.get(key).is_none())
            && branches(form).next().is_none();
        is_untyped
            || is_typed(form, "string")
            || or_list && is_typed(form, "array") && is_text(root, &form["items"], false)
    })
}
