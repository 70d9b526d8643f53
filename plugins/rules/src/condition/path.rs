//! Follows a path into a call.

use std::fmt;

use wicket_sdk::{Json, JsonError, JsonType};

use super::Facts;

#[derive(PartialEq)]
pub struct Path {
    pub text: String,
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(PartialEq)]
pub enum Root {
    Argument(String),
    Claim(String),
    Grant,
    Server,
    ToolName,
    Category,
    Hour,
    /// From 1 for Monday to 7 for Sunday.
    Weekday,
    Date,
}

#[derive(PartialEq)]
pub enum Step {
    /// A key of an object or, if it is a number, a position in a list.
    Key(String),
    Every,
}

pub enum Found<'a> {
    Value(Json<'a>),
    /// Missing or null.
    Absent,
    /// The path leads through something that is not the object or list that it needs.
    WrongType,
}

type Visit<'v> = &'v mut dyn FnMut(Found) -> Result<(), JsonError>;

impl Path {
    pub fn is_whole_argument(&self) -> bool {
        matches!(self.root, Root::Argument(_)) && self.steps.is_empty()
    }

    /// Visits what the path leads to: one thing, or with `*` one for each element.
    pub fn visit(&self, facts: &Facts, visit: Visit) -> Result<(), JsonError> {
        follow(facts.get(&self.root)?, &self.steps, visit)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn follow(value: Option<Json>, steps: &[Step], visit: Visit) -> Result<(), JsonError> {
    let Some(value) = value.filter(|value| value.json_type() != JsonType::Null) else {
        return visit(Found::Absent);
    };
    let Some((step, rest)) = steps.split_first() else { return visit(Found::Value(value)) };
    match (step, value.json_type()) {
        (Step::Key(key), JsonType::Object) => follow(value.get(key)?, rest, visit),
        (Step::Key(key), JsonType::List) => match key.parse() {
            Ok(position) => follow(element_at(value, position)?, rest, visit),
            Err(_) => visit(Found::WrongType),
        },
        (Step::Every, JsonType::List) => {
            try_each_element(value, |element| follow(Some(element), rest, visit))
        }
        _ => visit(Found::WrongType),
    }
}

fn element_at(list: Json<'_>, position: usize) -> Result<Option<Json<'_>>, JsonError> {
    let (mut seen, mut found) = (0, None);
    list.for_each_element(|element| {
        if seen == position {
            found = Some(element);
        }
        seen += 1;
    })?;
    Ok(found)
}

pub fn try_each_element(
    list: Json,
    mut visit: impl FnMut(Json) -> Result<(), JsonError>,
) -> Result<(), JsonError> {
    let mut outcome = Ok(());
    list.for_each_element(|element| {
        if outcome.is_ok() {
            outcome = visit(element);
        }
    })?;
    outcome
}
