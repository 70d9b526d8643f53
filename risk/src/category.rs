//! Weighs the facts. Each rule may add a finding, and the most cautious finding wins.

use crate::facts::Facts;
use crate::lexicon::{self, Form, Is, Word};
use crate::{Category, Confidence};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Name,
    Description,
    Schema,
    Annotations,
    /// A cautious guess.
    Doubt,
}

struct Finding {
    category: Category,
    source: Source,
    why: String,
}

struct Findings<'a> {
    facts: &'a Facts,
    all: Vec<Finding>,
}

pub fn decide(facts: &Facts) -> (Category, Confidence, Vec<String>) {
    let mut findings = Findings { facts, all: Vec::new() };
    findings.weigh_name();
    findings.weigh_description();
    findings.weigh_schema();
    findings.settle_doubt();
    findings.weigh_object();
    findings.weigh_annotations();
    findings.conclude()
}

fn meaning(category: Category) -> &'static str {
    match category {
        Category::Read => "only looks",
        Category::Write => "changes something",
        Category::Execute => "runs or drives something",
        Category::Destructive => "removes or ends something",
        Category::Financial => "moves money",
    }
}

impl Findings<'_> {
    fn add(&mut self, category: Category, source: Source, why: impl Into<String>) {
        self.all.push(Finding { category, source, why: why.into() });
    }

    fn add_verb(&mut self, source: Source, place: &str, verb: Word) {
        let category = verb.change().unwrap_or(Category::Read);
        self.add(
            category,
            source,
            format!("{place} \"{}\", which {}", verb.base, meaning(category)),
        );
    }

    fn highest(&self) -> Option<Category> {
        self.all.iter().map(|finding| finding.category).max()
    }

    fn description_looks(&self) -> bool {
        self.facts.description.verb.is_some_and(Word::looks)
    }

    /// "Run a search" and "Execute a read-only query" only look, whatever their verb.
    fn runs_a_lookup(&self, verb: Word, object: &[Word]) -> bool {
        let Facts { description, schema, .. } = self.facts;
        let has = |bases: &[&str]| object.iter().any(|word| bases.contains(&word.base));
        ["run", "execute", "perform"].contains(&verb.base)
            && lexicon::first(object, Is::Query).is_some()
            && lexicon::first(object, Is::Code).is_none()
            && (description.read_only
                || has(&["select", "search", "lookup"])
                || (schema.query.is_none() && self.name_looks()))
    }

    fn name_looks(&self) -> bool {
        self.facts.name.verb.is_some_and(Word::looks)
    }

    fn weigh_name(&mut self) {
        let Facts { name, description, controls, .. } = self.facts;
        if name.cut_short {
            self.add(Category::Write, Source::Doubt, "its name is too long to read in full");
        }
        let Some(verb) = name.verb else { return };
        if verb.change().is_some() {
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

    fn weigh_description(&mut self) {
        let Facts { name, description, .. } = self.facts;
        if let Some(verb) = description.verb {
            // "Call graph of ...", "Stop times for ...": the name's own noun, or a mere manner.
            let name_is_sure = self.name_looks() && !name.unsure;
            let repeats_noun = verb.can_be_noun()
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

    fn weigh_schema(&mut self) {
        let Facts { schema, description, name, .. } = self.facts;
        let plainly_looks = self.name_looks() && !name.unsure && self.description_looks();
        // In `get_events` an action is what to filter by.
        let filters = plainly_looks && schema.actions.iter().all(|(_, verb)| !verb.looks());
        let actions =
            schema.actions.iter().filter(|(_, verb)| !filters && !verb.is(Is::MostlyNoun));
        if let Some((parameter, verb)) = actions.max_by_key(|(_, verb)| verb.change())
            && verb.change().is_some()
        {
            self.add_verb(Source::Schema, &format!("\"{parameter}\" can be"), *verb);
        }
        if schema.only_looks() {
            self.add(Category::Read, Source::Schema, "each of its actions only looks");
        }
        if let Some(parameter) = schema.open_action.filter(|_| !plainly_looks) {
            self.add(Category::Write, Source::Schema, format!("\"{parameter}\" can name a change"));
        }
        if let Some(parameter) = schema
            .command
            .filter(|_| !plainly_looks || name.verb.is_some_and(|verb| verb.is(Is::Watch)))
        {
            self.add(
                Category::Execute,
                Source::Schema,
                format!("\"{parameter}\" takes a command or code"),
            );
        }
        let only_inspects = name.verb.is_some_and(|verb| {
            ["explain", "validate", "analyze", "read", "select"].contains(&verb.base)
        });
        let only_selects =
            description.read_only || description.opening.iter().any(|word| word.base == "select");
        if let Some(parameter) = schema.query.filter(|_| !only_inspects && !only_selects) {
            self.add(
                Category::Execute,
                Source::Schema,
                format!("\"{parameter}\" takes any statement"),
            );
        }
        if let Some(parameter) = schema.parameter(Is::ChangeParameter) {
            self.add(
                Category::Write,
                Source::Schema,
                format!("\"{parameter}\" is a parameter of tools that change something"),
            );
        }
        if schema.cut_short && !plainly_looks {
            self.add(Category::Write, Source::Doubt, "its schema is too large to read in full");
        }
        if schema.writes_file {
            self.add(Category::Write, Source::Schema, "a parameter names a file for it to write");
        }
    }

    /// Decides for a tool that no verb has placed, or that only makes a result.
    fn settle_doubt(&mut self) {
        let facts = self.facts;
        let Facts { name, description, schema, .. } = facts;
        if self.highest() > Some(Category::Read) {
            return;
        }
        let produces = |verb: Option<Word>| verb.filter(|verb| verb.is(Is::Produce));
        let maker = produces(name.verb).filter(|_| !name.unsure).or(produces(description.verb));
        let keeps = schema.parameter(Is::ContentParameter).is_some()
            || schema.parameter(Is::ForceParameter) == Some("force");
        let drives = facts.controls.is_some()
            && maker.is_some_and(|verb| ["open", "select", "pick"].contains(&verb.base));
        if self.highest().is_some() && !drives {
            return;
        }
        let answer = name.answer.or(description.answer);
        let hints_at_change = description
            .opening
            .iter()
            .any(|word| word.change().is_some() && !word.can_be_noun() && word.form != Form::Past);
        let runnable =
            facts.named(Is::Code).filter(|_| name.verb.is_none() && name.answer.is_none());
        if let Some(noun) = runnable {
            self.add(
                Category::Execute,
                Source::Doubt,
                format!("the name has \"{noun}\", which can be run"),
            );
        } else if description.read_only && !drives {
            self.add(
                Category::Read,
                Source::Description,
                "the description says that it changes nothing",
            );
        } else if facts.read_only_hint == Some(true)
            && !drives
            && !keeps
            && facts.controls.is_none()
        {
            self.add(
                Category::Read,
                Source::Doubt,
                "the server marks it read-only, and nothing says otherwise",
            );
        } else if let Some(answer) =
            answer.filter(|_| maker.is_none() && !keeps && !hints_at_change)
        {
            self.add(
                Category::Read,
                Source::Doubt,
                format!("it has no verb, and \"{answer}\" names an answer"),
            );
        } else if let Some(thing) = facts.controls {
            let why =
                format!("nothing shows that it only looks, and the server controls \"{thing}\"");
            self.add(Category::Execute, Source::Doubt, why);
        } else if let Some(verb) = maker {
            self.add(
                Category::Write,
                Source::Doubt,
                format!("\"{}\" makes a result that it may keep", verb.base),
            );
        } else {
            self.add(Category::Write, Source::Doubt, "nothing shows that it only looks");
        }
    }

    /// A change is graver for what it changes: money, or the input of a terminal.
    fn weigh_object(&mut self) {
        let facts = self.facts;
        if self.highest() <= Some(Category::Read) {
            return;
        }
        let amount = facts.schema.parameter(Is::AmountParameter);
        let with_amount = || {
            facts.named(Is::LikelyMoney).or(facts.mentions(Is::Money)).filter(|_| amount.is_some())
        };
        if let Some(noun) = facts.named(Is::Money).or_else(with_amount) {
            self.add(
                Category::Financial,
                Source::Name,
                format!("it acts on \"{noun}\", which involves money"),
            );
        }
        let sends = facts
            .name
            .verb
            .is_some_and(|verb| ["send", "write", "paste", "fill"].contains(&verb.base));
        if let Some(thing) = facts.controls.filter(|_| sends && facts.named(Is::Storage).is_none())
        {
            self.add(Category::Execute, Source::Name, format!("it sends input to \"{thing}\""));
        }
    }

    fn weigh_annotations(&mut self) {
        let facts = self.facts;
        // The specification gives `destructiveHint` no meaning on a tool marked read-only.
        if facts.destructive_hint == Some(true) && facts.read_only_hint != Some(true) {
            self.add(Category::Destructive, Source::Annotations, "the server marks it destructive");
        } else if facts.read_only_hint == Some(false) {
            self.add(Category::Write, Source::Annotations, "the server marks it as not read-only");
        }
    }

    fn conclude(mut self) -> (Category, Confidence, Vec<String>) {
        let category = self.highest().unwrap_or(Category::Write);
        let disputed = category > Category::Read
            && (self.facts.read_only_hint == Some(true)
                || self.all.iter().any(|finding| finding.category == Category::Read));
        self.all.retain(|finding| finding.category == category);
        let agreeing = [Source::Name, Source::Description, Source::Schema, Source::Annotations]
            .into_iter()
            .filter(|source| self.all.iter().any(|finding| finding.source == *source))
            .count();
        let confidence = match agreeing {
            0 => Confidence::Low,
            2.. if self.facts.described() && !disputed => Confidence::High,
            _ => Confidence::Medium,
        };
        let mut evidence: Vec<String> = Vec::new();
        for finding in self.all {
            if !evidence.contains(&finding.why) {
                evidence.push(finding.why);
            }
        }
        if category > Category::Read && self.facts.read_only_hint == Some(true) {
            evidence.push("the server marks it read-only, which does not clear it".into());
        }
        if !self.facts.described() {
            evidence.push("it has no description".into());
        }
        (category, confidence, evidence)
    }
}
