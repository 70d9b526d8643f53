//! What the verbs of the name and the description show.

use super::{Findings, Source, meaning};
use crate::Category;
use crate::facts::Facts;
use crate::lexicon::{self, Form, Is, Word};

impl Findings<'_> {
    pub(super) fn weigh_name(&mut self) {
        let Facts { name, description, controls, .. } = self.facts;
        if name.cut_short {
            self.add(Category::Write, Source::Doubt, "its name is too long to read in full");
        }
        let Some(verb) = name.verb else { return };
        let explained =
            self.description_looks() && description.verb.is_none_or(|own| own.base != verb.base);
        if verb.is(Is::ActsInName) && !explained && name.answer.is_none() {
            self.add(
                Category::Write,
                Source::Doubt,
                format!("\"{}\" in a name is usually an act", verb.base),
            );
        } else if verb.change().is_some() {
            let is_noun = name.unsure && self.description_looks();
            if self.runs_a_lookup(verb, &name.words) {
                self.add(Category::Read, Source::Name, "what it runs is a lookup");
            } else if !is_noun {
                self.add_verb(
                    if name.unsure && !self.facts.described() {
                        Source::Doubt
                    } else {
                        Source::Name
                    },
                    "the name has",
                    verb,
                );
            }
        } else if let Some(thing) =
            controls.filter(|_| verb.is(Is::Watch) && !self.facts.described())
        {
            let why = format!(
                "\"{}\" may run something on a server that controls \"{thing}\"",
                verb.base
            );
            self.add(Category::Execute, Source::Doubt, why);
        } else if verb.looks()
            && (!name.unsure
                || !verb.is(Is::MostlyNoun)
                || description.verb.is_none_or(Word::looks) && self.facts.described())
        {
            self.add_verb(Source::Name, "the name has", verb);
        }
        for &joined in &name.joined {
            if joined.change().is_some() {
                self.add_verb(Source::Name, "the name also has", joined);
            }
        }
        if !self.description_looks() && self.highest() <= Some(Category::Read) {
            for &suspect in &name.suspects {
                self.add_verb(Source::Doubt, "the name also has", suspect);
            }
        } else if verb.change().is_some() && !self.description_looks() {
            // `run_delete_job`, `confirm_purchase`
            for &suspect in name.suspects.iter().filter(|word| !word.can_be_noun()) {
                self.add_verb(Source::Doubt, "the name also has", suspect);
            }
        }
    }

    pub(super) fn weigh_description(&mut self) {
        let Facts { name, description, .. } = self.facts;
        if let Some(verb) = description.verb {
            // "Call graph of ...", "Stop times for ...": the name's own noun, or a mere manner.
            let name_is_sure = self.name_looks() && !name.unsure;
            let has_object = description
                .object
                .first()
                .is_some_and(|word| ["a", "an", "the"].contains(&word.base));
            let repeats_noun = verb.can_be_noun()
                && !has_object
                && verb.form == Form::Base
                && name.words.iter().any(|word| word.base == verb.base);
            let is_harmless = name_is_sure && (repeats_noun || verb.is(Is::Vague));
            if self.runs_a_lookup(verb, &description.object) {
                self.add(Category::Read, Source::Description, "what it runs is a lookup");
            } else if verb.looks() || (verb.change().is_some() && !is_harmless) {
                self.add_verb(Source::Description, "the description opens with", verb);
            }
        }
        // Later words show that a tool is no mere reader; they seldom show more than its verbs.
        let is_marked = self.highest() > Some(Category::Read);
        for &verb in &description.admitted {
            let in_opening = description.opening.iter().any(|word| word.base == verb.base);
            if !is_marked || (in_opening && !verb.can_be_noun()) {
                self.add_verb(Source::Description, "the description also says", verb);
            }
        }
        if description.irreversible && self.highest() != Some(Category::Read) {
            self.add(
                Category::Destructive,
                Source::Description,
                "the description warns of lasting loss",
            );
        }
        if description.stores && !description.read_only && !is_marked {
            self.add(
                Category::Write,
                Source::Description,
                "the description says that it saves a file",
            );
        }
    }

    pub(super) fn weigh_phrases(&mut self) {
        let Facts { name, description, .. } = self.facts;
        for (source, verb, object) in [
            (Source::Name, name.verb, &name.object),
            (Source::Description, description.verb, &description.object),
        ] {
            if let Some(verb) = verb
                && let Some((category, noun)) = lexicon::phrase(verb, object)
            {
                self.add(
                    category,
                    source,
                    format!("\"{}\" with \"{noun}\" {}", verb.base, meaning(category)),
                );
            }
        }
    }

    /// "Run a search" and "Execute a read-only query" only look, whatever their verb.
    fn runs_a_lookup(&self, verb: Word, object: &[Word]) -> bool {
        let Facts { description, schema, .. } = self.facts;

        ["run", "execute", "perform", "start"].contains(&verb.base)
            && lexicon::first(object, Is::Query).is_some()
            && lexicon::first(object, Is::Code).is_none()
            && (description.read_only
                || [object, &description.object]
                    .iter()
                    .any(|words| lexicon::first(words, Is::Lookup).is_some())
                || (schema.query.is_none() && self.name_looks()))
    }
}
