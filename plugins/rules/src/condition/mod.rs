//! Conditions, which have three answers: yes, no, and "a server could read this either way".

mod comparison;
mod embedded;
mod facts;
mod folder;
mod glob;
mod number;
mod operator;
mod path;
mod regexes;
mod scalar;
mod set;
mod shell;
mod test;
mod time;

pub use comparison::{Comparison, Operand};
pub use embedded::holds_json;
pub use facts::{Facts, Fetched};
pub use folder::Folder;
pub use glob::Globs;
pub use number::Number;
pub use operator::Operator;
pub use path::{Found, Path, Root, Step};
pub use regexes::{RegexId, Regexes};
pub use scalar::Scalar;
pub use set::is_set;
pub use shell::{Command, Commands};
pub use test::Test;
pub use time::{Zone, is_date};
use wicket_sdk::JsonError;

pub enum Condition {
    Compare(Box<Comparison>),
    AnyOf(Vec<Condition>),
    AllOf(Vec<Condition>),
    Not(Box<Condition>),
}

/// How a condition must hold. What lets a call through must hold surely; to stop one, it is enough
/// that a condition possibly holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    /// In every reading, and for every element.
    Surely,
    /// In some reading, for some element.
    Possibly,
}

/// The first comparison that had no certain answer.
pub type Doubt<'p> = Option<&'p Comparison>;

impl Condition {
    pub fn holds<'p>(
        &'p self,
        certainty: Certainty,
        facts: &Facts,
        doubt: &mut Doubt<'p>,
    ) -> Result<bool, JsonError> {
        match self {
            Self::Compare(comparison) => {
                let outcome = comparison.test(facts)?;
                if outcome.doubtful {
                    doubt.get_or_insert(comparison);
                }
                Ok(match certainty {
                    Certainty::Surely => !outcome.failed && !outcome.doubtful,
                    Certainty::Possibly => outcome.held || outcome.doubtful,
                })
            }
            Self::AllOf(all) => all_hold(all, certainty, facts, doubt),
            Self::AnyOf(any) => {
                for condition in any {
                    if condition.holds(certainty, facts, doubt)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Self::Not(inner) => {
                let opposite = match certainty {
                    Certainty::Surely => Certainty::Possibly,
                    Certainty::Possibly => Certainty::Surely,
                };
                Ok(!inner.holds(opposite, facts, doubt)?)
            }
        }
    }

    /// The condition in words, for a requirement that has no message of its own.
    pub fn demand(&self, is_negated: bool) -> String {
        let (parts, is_any) = match self {
            Self::Compare(it) => {
                let not = if is_negated { "not " } else { "" };
                return format!("`{}` must {not}{}", it.path, it.phrase);
            }
            Self::Not(inner) => return inner.demand(!is_negated),
            Self::AnyOf(parts) => (parts, !is_negated),
            Self::AllOf(parts) => (parts, is_negated),
        };
        let parts = parts.iter().map(|part| match part {
            Self::AnyOf(_) | Self::AllOf(_) => format!("({})", part.demand(is_negated)),
            _ => part.demand(is_negated),
        });
        parts.collect::<Vec<_>>().join(if is_any { " or " } else { " and " })
    }
}

pub fn all_hold<'p>(
    conditions: &'p [Condition],
    certainty: Certainty,
    facts: &Facts,
    doubt: &mut Doubt<'p>,
) -> Result<bool, JsonError> {
    for condition in conditions {
        if !condition.holds(certainty, facts, doubt)? {
            return Ok(false);
        }
    }
    Ok(true)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
