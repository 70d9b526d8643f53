//! Conditions, which have three answers: yes, no, and "a server could read this either way".

mod folder;
mod number;
mod path;
mod regexes;
mod scalar;

use std::cmp::Ordering;

use wicket_sdk::{Json, JsonError, JsonType};

pub use folder::Folder;
pub use number::Number;
pub use path::{Facts, Fetched, Found, Path, Root, Step};
pub use regexes::{RegexId, Regexes};
pub use scalar::Scalar;

pub struct Condition {
    pub path: Path,
    pub test: Test,
    /// The condition as a sentence, for a requirement that has no message of its own.
    pub demand: String,
}

pub enum Test {
    Exists(bool),
    OneOf(Vec<Scalar<'static>>),
    NoneOf(Vec<Scalar<'static>>),
    Order(fn(Ordering) -> bool, Number<'static>),
    Regex(RegexId),
    Contains(Scalar<'static>),
    Within(Folder),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// Fails a requirement, and triggers a denial or an approval.
    Doubtful,
    Yes,
}

impl Answer {
    /// The answer that two readings of a value give together.
    fn agreed(one: bool, other: bool) -> Self {
        if one == other { one.into() } else { Self::Doubtful }
    }

    fn negated(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Doubtful => Self::Doubtful,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Answer {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// The answers that occurred. A path with `*` gives one for each element.
#[derive(Default)]
pub struct Outcome {
    pub held: bool,
    pub failed: bool,
    pub doubtful: bool,
}

impl Condition {
    pub fn test(&self, facts: &Facts, regexes: &Regexes) -> Result<Outcome, JsonError> {
        let mut outcome = Outcome::default();
        self.path.visit(facts, &mut |found| {
            let answer = match (found, &self.test) {
                (Found::WrongType, _) => Answer::Doubtful,
                (Found::Absent, Test::Exists(wanted)) => (!wanted).into(),
                (Found::Absent, _) => Answer::No,
                (Found::Value(value), test) => test.answer(value, regexes)?,
            };
            match answer {
                Answer::Yes => outcome.held = true,
                Answer::No => outcome.failed = true,
                Answer::Doubtful => outcome.doubtful = true,
            }
            Ok(())
        })?;
        Ok(outcome)
    }
}

impl Test {
    fn answer(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
        Ok(match (self, value.json_type()) {
            (Self::Exists(wanted), _) => (*wanted).into(),
            (Self::OneOf(options), _) => one_of(value, options)?,
            (Self::NoneOf(options), _) => one_of(value, options)?.negated(),
            (Self::Order(accepts, bound), JsonType::Number) => Number::parse(value.text())
                .map_or(Answer::Doubtful, |number| number.compare(bound, *accepts)),
            (Self::Regex(id), JsonType::String) => regexes.search(*id, &value.string()?),
            (Self::Within(folder), JsonType::String) => folder.holds(&value.string()?),
            (Self::Contains(part), JsonType::String) => {
                value.string()?.contains(part.text()).into()
            }
            (Self::Contains(wanted), JsonType::List) => {
                let mut best = Answer::No;
                path::try_each_element(value, |element| {
                    if element.json_type() != JsonType::Null {
                        best = best.max(one_of(element, std::slice::from_ref(wanted))?);
                    }
                    Ok(())
                })?;
                best
            }
            _ => Answer::Doubtful,
        })
    }
}

fn one_of(value: Json, options: &[Scalar]) -> Result<Answer, JsonError> {
    let Some(value) = Scalar::read(value)? else { return Ok(Answer::Doubtful) };
    Ok(options.iter().map(|option| value.equals(option)).max().unwrap_or(Answer::No))
}
