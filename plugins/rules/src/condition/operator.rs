//! The operators, and the test that each makes of a value that `value_from` finds.

use std::cmp::Ordering;

use wicket_sdk::{Json, JsonType};

use super::{Folder, Number, Path, Root, Scalar, Test, is_date, set};

/// The longest list that `value_from` may lead to, since each element is copied.
const MAX_ELEMENTS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Eq,
    Neq,
    In,
    NotIn,
    Lt,
    Lte,
    Gt,
    Gte,
    Regex,
    Glob,
    Contains,
    HasAny,
    HasAll,
    Exists,
    Within,
    RunsOnly,
}

impl Operator {
    /// The orders that it accepts, if it compares sizes.
    pub fn order(self) -> Option<fn(Ordering) -> bool> {
        match self {
            Self::Lt => Some(Ordering::is_lt),
            Self::Lte => Some(Ordering::is_le),
            Self::Gt => Some(Ordering::is_gt),
            Self::Gte => Some(Ordering::is_ge),
            _ => None,
        }
    }

    /// A pattern or a command is the operator's to write, never the caller's.
    pub fn takes_value_from(self) -> bool {
        !matches!(self, Self::Regex | Self::Glob | Self::Exists | Self::RunsOnly)
    }

    /// None if it cannot use `value`, which was found at `source`.
    pub fn against(self, value: Json, source: &Path, is_on_set: bool) -> Option<Test> {
        let scalar = || Some(Scalar::read(value).ok()??.into_owned());
        let text = || value.string().ok();
        let list = || elements(value, source, self != Self::HasAll);
        Some(match self {
            Self::Eq | Self::Neq
                if set::is_set(source) && set::members(scalar()?.text()).count() > 1 =>
            {
                return None;
            }
            Self::Eq => Test::OneOf(vec![scalar()?]),
            Self::Neq => Test::NoneOf(vec![scalar()?]),
            Self::In => Test::OneOf(list()?),
            Self::NotIn => Test::NoneOf(list()?),
            Self::HasAny => Test::HasAny(list()?),
            Self::HasAll => Test::HasAll(list()?),
            // Every text contains an empty one.
            Self::Contains if scalar()?.text().is_empty() => return None,
            Self::Contains if is_on_set => Test::HasMember(scalar()?),
            Self::Contains => Test::Contains(scalar()?),
            Self::Within => Test::Within(Folder::new(&text()?)?),
            _ => match Number::parse(value.text()) {
                Some(bound) => Test::Order(self.order()?, bound.into_owned()),
                None => Test::DateOrder(self.order()?, text().filter(|it| is_date(it))?.into()),
            },
        })
    }
}

/// None for an empty list, which says no more than an absent one. A claim's string gives its
/// words, and `with_whole` itself, since one member may have a space.
fn elements(value: Json, source: &Path, with_whole: bool) -> Option<Vec<Scalar<'static>>> {
    let mut elements = Vec::new();
    let mut keep = |element| {
        if elements.len() <= MAX_ELEMENTS {
            elements.push(element);
        }
    };
    if value.json_type() == JsonType::String && matches!(source.root, Root::Claim(_)) {
        let text = value.string().ok()?;
        let whole = Some(text.trim()).filter(|text| with_whole && !text.is_empty());
        set::members(&text).chain(whole).for_each(|word| keep(Some(Scalar::of_text(word))));
    } else {
        let read = |element| Scalar::read(element).ok().flatten().map(Scalar::into_owned);
        value.for_each_element(|element| keep(read(element))).ok()?;
    }
    (1..=MAX_ELEMENTS).contains(&elements.len()).then(|| elements.into_iter().collect())?
}
