//! What one value is tested for, and how each way of reading it answers.

use std::cmp::Ordering;

use wicket_sdk::{Json, JsonError, JsonType};

use super::{
    Answer, Commands, Folder, Globs, Number, RegexId, Regexes, Scalar, embedded, is_date, path, set,
};

pub enum Test {
    Exists(bool),
    OneOf(Vec<Scalar<'static>>),
    NoneOf(Vec<Scalar<'static>>),
    Order(fn(Ordering) -> bool, Number<'static>),
    DateOrder(fn(Ordering) -> bool, String),
    Regex(RegexId),
    Glob(Globs),
    Contains(Scalar<'static>),
    /// `contains`, on a claim that is a set.
    HasMember(Scalar<'static>),
    HasAny(Vec<Scalar<'static>>),
    HasAll(Vec<Scalar<'static>>),
    Within(Folder),
    RunsOnly(Commands),
}

impl Test {
    pub fn answer_if_absent(&self) -> Answer {
        matches!(self, Self::Exists(false)).into()
    }

    /// Also judges the JSON that a server may find inside a string. That reading is not held
    /// against the call for its type alone: the string may be no more than a file's contents.
    pub fn answer_for_argument(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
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
            (Some(JsonType::List), Self::Regex(_) | Self::Glob(_), Answer::No) => {
                has(&|element| match element.json_type() {
                    JsonType::String => self.answer(element, regexes),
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
    pub fn answer_for_set(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
        if let (Self::OneOf(options) | Self::NoneOf(options), JsonType::String) =
            (self, value.json_type())
            && one_of(value, options)? == Answer::No
        {
            let words = value.string()?;
            if options.iter().any(|option| set::has(&words, option.text()) == Answer::Yes) {
                return Ok(Answer::Doubtful);
            }
        }
        self.answer_for_claim(value, regexes)
    }

    /// An issuer may write any list as words in a string.
    pub fn answer_for_claim(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
        if !matches!(self, Self::HasAny(_) | Self::HasAll(_))
            || value.json_type() != JsonType::String
        {
            return self.answer(value, regexes);
        }
        let words = value.string()?;
        self.for_elements(|wanted| Ok(set::has_whole(&words, wanted.text())))
    }

    /// Joins the answers for each element that `has_any` or `has_all` wants.
    fn for_elements(
        &self,
        has: impl Fn(&Scalar) -> Result<Answer, JsonError>,
    ) -> Result<Answer, JsonError> {
        match self {
            Self::HasAny(wanted) => wanted.iter().try_fold(Answer::No, |a, it| Ok(a.max(has(it)?))),
            Self::HasAll(wanted) => {
                wanted.iter().try_fold(Answer::Yes, |a, it| Ok(a.min(has(it)?)))
            }
            _ => Ok(Answer::Doubtful),
        }
    }

    pub fn answer(&self, value: Json, regexes: &Regexes) -> Result<Answer, JsonError> {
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
                has_element(value, wanted)?
            }
            (Self::HasAny(_) | Self::HasAll(_), JsonType::List) => {
                self.for_elements(|wanted| has_element(value, wanted))?
            }
            (Self::DateOrder(accepts, bound), JsonType::String) => match value.string()? {
                date if is_date(&date) => accepts((*date).cmp(bound)).into(),
                _ => Answer::Doubtful,
            },
            (Self::Glob(globs), JsonType::String) => globs.matches(&value.string()?),
            (Self::RunsOnly(commands), JsonType::String) => commands.cover(&value.string()?),
            _ => Answer::Doubtful,
        })
    }
}

fn has_element(list: Json, wanted: &Scalar) -> Result<Answer, JsonError> {
    let mut best = Answer::No;
    path::try_each_element(list, |element| {
        if element.json_type() != JsonType::Null {
            best = best.max(one_of(element, std::slice::from_ref(wanted))?);
        }
        Ok(())
    })?;
    Ok(best)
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
