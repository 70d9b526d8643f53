//! Follows a path into a call, fetching only the part of the call that it starts from.

use std::cell::OnceCell;
use std::fmt;

use wicket_sdk::{Call, Json, JsonError, JsonType, Object};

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

/// The texts that [`Facts`] borrows from.
#[derive(Default)]
pub struct Fetched {
    arguments: OnceCell<String>,
    claims: OnceCell<String>,
    grant: OnceCell<String>,
}

/// A call whose parts are each fetched and parsed at most once.
pub struct Facts<'a> {
    call: &'a dyn Call,
    fetched: &'a Fetched,
    arguments: OnceCell<Result<Object<'a>, JsonError>>,
    claims: OnceCell<Result<Object<'a>, JsonError>>,
}

impl<'a> Facts<'a> {
    pub fn new(call: &'a dyn Call, fetched: &'a Fetched) -> Self {
        Self { call, fetched, arguments: OnceCell::new(), claims: OnceCell::new() }
    }

    fn get(&self, root: &Root) -> Result<Option<Json<'a>>, JsonError> {
        let Self { call, fetched, .. } = *self;
        let (object, key) = match root {
            Root::Argument(key) => {
                let text = fetched.arguments.get_or_init(|| call.arguments());
                (self.arguments.get_or_init(|| Object::parse(text)), key)
            }
            Root::Claim(key) => {
                let text = fetched.claims.get_or_init(|| call.claims());
                (self.claims.get_or_init(|| Object::parse(text)), key)
            }
            Root::Grant => {
                let quoted = || serde_json::Value::from(call.grant()).to_string();
                return Json::parse(fetched.grant.get_or_init(quoted)).map(Some);
            }
        };
        object.as_ref().map_err(Clone::clone)?.get(key)
    }
}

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
