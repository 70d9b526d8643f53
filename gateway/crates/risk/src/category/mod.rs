//! Weighs the facts. Each rule may add a finding, and the most cautious finding wins.

mod doubt;
mod parameters;
mod verbs;

use crate::facts::Facts;
use crate::lexicon::{Form, Is, Word};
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
    findings.weigh_phrases();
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
        let category = match verb.change() {
            Some(Category::Financial) if verb.can_be_noun() && !self.may_be_money() => {
                Category::Write
            }
            change => change.unwrap_or(Category::Read),
        };
        self.add(
            category,
            source,
            format!("{place} \"{}\", which {}", verb.base, meaning(category)),
        );
    }

    /// False for `transfer_file` and `swap_pane`.
    fn may_be_money(&self) -> bool {
        let facts = self.facts;
        let plain_money = |word: &Word| {
            // `issue_refund` is about money, and `sort_order` is not.
            let is_payment = word.is(Is::Financial) && !word.is(Is::Homonym);
            let is_plain = !word.is(Is::MostlyNoun) || is_payment;
            word.is(Is::Money) && is_plain && !word.is(Is::LikelyMoney)
        };
        facts.named(Is::NotMoney).is_none() || facts.name.words.iter().any(plain_money)
    }

    fn highest(&self) -> Option<Category> {
        self.all.iter().map(|finding| finding.category).max()
    }

    fn description_looks(&self) -> bool {
        let description = &self.facts.description;
        // "Give a channel a topic" is no lookup, though "Gives the topic" is.
        let acts = |verb: Word| {
            verb.is(Is::ActsInName) && verb.form == Form::Base && verb.base != "return"
        };
        description.verb.map_or(description.answer.is_some(), |verb| verb.looks() && !acts(verb))
    }

    fn name_looks(&self) -> bool {
        self.facts.name.verb.is_some_and(Word::looks)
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
        if let Some(noun) =
            facts.named(Is::Money).filter(|_| self.may_be_money()).or_else(with_amount)
        {
            self.add(
                Category::Financial,
                Source::Name,
                format!("it acts on \"{noun}\", which involves money"),
            );
        }
        let sends = facts
            .name
            .verb
            .is_some_and(|verb| ["send", "write", "paste", "fill", "enter"].contains(&verb.base));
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
