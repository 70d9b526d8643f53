//! Conditions, which have three answers: yes, no, and "a server could read this either way".

mod embedded;
mod folder;
mod number;
mod path;
mod regexes;
mod scalar;
mod set;

use std::cmp::Ordering;

use wicket_sdk::{Json, JsonError, JsonType};

pub use folder::Folder;
pub use number::Number;
pub use path::{Facts, Fetched, Found, Path, Root, Step};
pub use regexes::{RegexId, Regexes};
pub use scalar::Scalar;
pub use set::is_set;

pub struct Condition {
    pub path: Path,
    pub test: Test,
    /// Whether the path leads to a claim that is a set.
    pub is_on_set: bool,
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
    /// `contains`, on a claim that is a set.
    HasMember(Scalar<'static>),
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
                (Found::Absent, test) => test.answer_if_absent(),
                (Found::Value(value), test) if self.path.is_whole_argument() => {
                    test.answer_for_argument(value, regexes)?
                }
                (Found::Value(value), test) if self.is_on_set => {
                    test.answer_for_set(value, regexes)?
                }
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
    fn answer_if_absent(&self) -> Answer {
        matches!(self, Self::Exists(false)).into()
    }

    /// Also judges the JSON that a server may find inside a string. That reading is not held
    /// against the call for its type alone: the string may be no more than a file's contents.
    fn answer_for_argument(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
        let as_sent = self.answer(value, regexes)?;
        let has = |matches: &dyn Fn(Json) -> Result<Answer, JsonError>| {
            embedded::judge(value, |list| best_scalar(list, matches))
        };
        let as_parsed = match (embedded::likely_type(value), self, as_sent) {
            (None, ..) | (_, _, Answer::Doubtful) => None,
            (Some(JsonType::Null), ..) => Some(self.answer_if_absent()),
            (_, Self::Within(_), _) => embedded::judge(value, |_| Answer::Doubtful)?,
            (Some(JsonType::List), Self::Contains(wanted), _) => {
                has(&|element| one_of(element, std::slice::from_ref(wanted)))?
            }
            // A parameter may take one value or a list of them, so a list must not hide one.
            (Some(JsonType::List), Self::OneOf(options), Answer::No) => {
                has(&|element| one_of(element, options))?
            }
            (Some(JsonType::List), Self::NoneOf(options), Answer::Yes) => {
                has(&|element| one_of(element, options))?.map(Answer::negated)
            }
            (Some(JsonType::List), Self::Regex(id), Answer::No) => {
                has(&|element| match element.json_type() {
                    JsonType::String => Ok(regexes.search(*id, &element.string()?)),
                    _ => Ok(Answer::No),
                })?
            }
            _ => None,
        };
        Ok(if as_parsed.is_none_or(|answer| answer == as_sent) {
            as_sent
        } else {
            Answer::Doubtful
        })
    }

    /// A string of several words is in doubt where one of them would be found, as a list is.
    fn answer_for_set(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
        if let (Self::OneOf(options) | Self::NoneOf(options), JsonType::String) =
            (self, value.json_type())
            && one_of(value, options)? == Answer::No
        {
            let words = value.string()?;
            if options.iter().any(|option| set::has(&words, option.text()) == Answer::Yes) {
                return Ok(Answer::Doubtful);
            }
        }
        self.answer(value, regexes)
    }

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
            (Self::HasMember(member), JsonType::String) => {
                set::has(&value.string()?, member.text())
            }
            (Self::Contains(wanted) | Self::HasMember(wanted), JsonType::List) => {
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

/// The best answer among the strings, numbers and booleans of a list.
fn best_scalar(list: Json, answer: &dyn Fn(Json) -> Result<Answer, JsonError>) -> Answer {
    let mut best = Answer::No;
    let read = path::try_each_element(list, |element| {
        if matches!(element.json_type(), JsonType::String | JsonType::Number | JsonType::Boolean) {
            best = best.max(answer(element)?);
        }
        Ok(())
    });
    read.map_or(Answer::Doubtful, |()| best)
}

fn one_of(value: Json, options: &[Scalar]) -> Result<Answer, JsonError> {
    let Some(value) = Scalar::read(value)? else { return Ok(Answer::Doubtful) };
    Ok(options.iter().map(|option| value.equals(option)).max().unwrap_or(Answer::No))
}
