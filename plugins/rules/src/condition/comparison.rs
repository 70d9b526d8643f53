//! One `{path, op, value}`, held against everything that its path leads to.

use wicket_sdk::{Json, JsonError, JsonType, fold_case};

use super::{
    Answer, Facts, Found, Operator, Path, Root, Test,
    embedded::{holds_json, likely_type},
};

pub struct Comparison {
    pub path: Path,
    pub operand: Operand,
    /// Whether the path leads to a claim that is a set.
    pub is_on_set: bool,
    /// Under `not`, `when` and `unless`, where leaving a value out must gain nothing.
    pub absent_is_doubt: bool,
    /// Under both, where an empty list would otherwise meet the condition.
    pub empty_is_doubt: bool,
    /// What the value must do, as in "be at most `5`".
    pub phrase: String,
}

pub enum Operand {
    /// `value`. A test of the tool's name has a second form, for the name with its case folded.
    Given(Test, Option<Box<Test>>),
    /// `value_from`.
    From(Operator, Path),
}

/// The answers that occurred. A path with `*` gives one for each element.
#[derive(Default)]
pub struct Outcome {
    pub held: bool,
    pub failed: bool,
    pub doubtful: bool,
}

impl Comparison {
    pub fn test(&self, facts: &Facts) -> Result<Outcome, JsonError> {
        let (operator, other) = match &self.operand {
            Operand::Given(test, folded) => {
                return self.apply(Some(test), folded.as_deref(), facts);
            }
            Operand::From(operator, other) => (*operator, other),
        };
        let (mut test, mut folded) = (None, None);
        other.visit(facts, &mut |found| {
            if let Found::Value(value) = found
                && !(other.is_whole_argument() && holds_json(value))
            {
                test = operator.against(value, other, self.is_on_set);
                if self.path.root == Root::ToolName {
                    let text = fold_case(value.text());
                    folded = operator.against(Json::parse(&text)?, other, false);
                }
            }
            Ok(())
        })?;
        self.apply(test.as_ref(), folded.as_ref(), facts)
    }

    /// Why it may have no certain answer.
    pub fn explain_doubt(&self) -> String {
        let path = &self.path;
        match &self.operand {
            Operand::Given(Test::RunsOnly(_), _) => {
                format!("`{path}` is not made of plain commands alone.")
            }
            Operand::From(_, other) => format!("`{path}` cannot be compared with `{other}`."),
            _ if self.absent_is_doubt => {
                format!("`{path}` is missing, has the wrong type or can be read in two ways.")
            }
            _ => format!("`{path}` has the wrong type or can be read in two ways."),
        }
    }

    /// There is no test if `value_from` leads to nothing that its operator can use.
    fn apply(
        &self,
        test: Option<&Test>,
        folded: Option<&Test>,
        facts: &Facts,
    ) -> Result<Outcome, JsonError> {
        let mut outcome = Outcome::default();
        self.path.visit(facts, &mut |found| {
            let answer = match (found, test) {
                (Found::Absent, Some(test @ Test::Exists(_))) => test.answer_if_absent(),
                (Found::Absent, _) if !self.absent_is_doubt => Answer::No,
                (Found::Absent | Found::WrongType, _) | (_, None) => Answer::Doubtful,
                (Found::Value(value), Some(test)) => self.answer(value, test, folded, facts)?,
            };
            match answer {
                Answer::Yes => outcome.held = true,
                Answer::No => outcome.failed = true,
                Answer::Doubtful => outcome.doubtful = true,
            }
            Ok(())
        })?;
        outcome.doubtful |= self.empty_is_doubt && !outcome.held && !outcome.failed;
        // An empty list passes a requirement, and still earns no exemption.
        outcome.failed |= self.absent_is_doubt && !outcome.held;
        Ok(outcome)
    }

    fn answer(
        &self,
        value: Json,
        test: &Test,
        folded: Option<&Test>,
        facts: &Facts,
    ) -> Result<Answer, JsonError> {
        let regexes = facts.regexes;
        if self.path.is_whole_argument() {
            // A server may take the text `null` for no value.
            let may_be_absent = self.absent_is_doubt
                && !matches!(test, Test::Exists(_))
                && likely_type(value) == Some(JsonType::Null);
            return if may_be_absent {
                Ok(Answer::Doubtful)
            } else {
                test.answer_for_argument(value, regexes)
            };
        } else if self.is_on_set {
            return test.answer_for_set(value, regexes);
        } else if matches!(self.path.root, Root::Claim(_)) {
            return test.answer_for_claim(value, regexes);
        }
        let as_sent = test.answer(value, regexes)?;
        let Some(folded) = folded else { return Ok(as_sent) };
        // Some servers find a tool by its name in any letter case.
        let any_case = folded.answer(Json::parse(&fold_case(value.text()))?, regexes)?;
        Ok(if any_case == as_sent { as_sent } else { Answer::Doubtful })
    }
}
