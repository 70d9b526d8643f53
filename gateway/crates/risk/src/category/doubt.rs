//! Decides for a tool that no verb has placed, or that only makes a result.

use super::{Findings, Source};
use crate::Category;
use crate::facts::Facts;
use crate::lexicon::{Form, Is, Word};

impl Findings<'_> {
    pub(super) fn settle_doubt(&mut self) {
        let facts = self.facts;
        let Facts { name, description, schema, controls, .. } = facts;
        let produces = |verb: Option<Word>| verb.filter(|verb| verb.is(Is::Produce));
        let maker = produces(name.verb).filter(|_| !name.unsure).or(produces(description.verb));
        let drives = controls.is_some()
            && maker.is_some_and(|verb| ["open", "select", "pick"].contains(&verb.base));
        match self.highest() {
            None => {}
            Some(Category::Read) if drives => {}
            Some(_) => return,
        }
        let takes_data = schema
            .parameter(Is::ContentParameter)
            .or(schema.parameter(Is::ForceParameter))
            .is_some();
        let runnable =
            facts.named(Is::Code).filter(|_| name.verb.is_none() && name.answer.is_none());
        let (category, why) = if let Some(noun) = runnable {
            (Category::Execute, format!("the name has \"{noun}\", which can be run"))
        } else if description.read_only && !drives {
            (Category::Read, "the description says that it changes nothing".into())
        } else if facts.read_only_hint == Some(true) && !takes_data && controls.is_none() {
            (Category::Read, "the server marks it read-only, and nothing says otherwise".into())
        } else if let Some(answer) = answer(facts).filter(|_| maker.is_none() && !takes_data) {
            (Category::Read, format!("it has no verb, and \"{answer}\" names an answer"))
        } else if let Some(verb) = maker.filter(|verb| keeps_nothing(facts, *verb)) {
            (
                Category::Read,
                format!("\"{}\" makes a result, with no sign that it is kept", verb.base),
            )
        } else if let Some(thing) = controls {
            (
                Category::Execute,
                format!("nothing shows that it only looks, and it is among \"{thing}\" tools"),
            )
        } else if let Some(verb) = maker {
            (Category::Write, format!("\"{}\" makes a result that it may keep", verb.base))
        } else {
            (Category::Write, "nothing shows that it only looks".into())
        };
        self.add(category, Source::Doubt, why);
    }
}

/// The answer that the tool is named for, unless there may be a verb after all.
fn answer(facts: &Facts) -> Option<&'static str> {
    let Facts { name, description, .. } = facts;
    let changes =
        |word: &Word| word.change().is_some() && !word.can_be_noun() && word.form != Form::Past;
    let may_have_verb = if facts.described() {
        description.unknown_verb || description.opening.iter().any(changes)
    } else {
        name.words.iter().any(|word| word.base.is_empty())
    };
    name.answer.or(description.answer).filter(|_| !may_have_verb)
}

/// Whether a tool that makes a result with `verb` only hands it back.
fn keeps_nothing(facts: &Facts, verb: Word) -> bool {
    let Facts { name, description, schema, .. } = facts;
    if !facts.described() || facts.mentions(Is::Storage).or(schema.parameter(Is::Storage)).is_some()
    {
        return false;
    }
    let has = |words: &[Word], base| words.iter().any(|word| word.base == base);
    match verb.base {
        "take" | "screenshot" => has(&name.words, "screenshot"),
        "download" | "export" | "render" => has(&description.opening, "return"),
        _ => {
            facts.controls.is_none()
                && [name.verb, description.verb].iter().flatten().all(|verb| verb.is(Is::Pure))
        }
    }
}
