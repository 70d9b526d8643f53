//! Reads what a description says that the tool does.

use crate::lexicon::{Form, Is, Word};
use crate::text::{self, Token};

/// Descriptions say what a tool does at their start; past this come examples and references.
pub const MAX_DESCRIPTION_BYTES: usize = 2048;

/// A verb's object with its article and adjectives.
const MAX_OBJECT_WORDS: usize = 6;

#[derive(Default)]
pub struct Description {
    /// The words of the first sentence.
    pub opening: Vec<Word>,
    /// The verb that it opens with.
    pub verb: Option<Word>,
    /// The verb's object: the next few words.
    pub object: Vec<Word>,
    /// Further changes that it admits: "... and deletes it", "Also marks them as read".
    pub admitted: Vec<Word>,
    /// It says that the tool changes nothing.
    pub read_only: bool,
    /// It says that the effect cannot be undone.
    pub irreversible: bool,
    /// It speaks of keeping a result in a file or the like.
    pub stores: bool,
    /// It has no verb, and opens with the name of an answer: "Current weather in a city".
    pub answer: Option<&'static str>,
    /// It opens like an order whose verb the lexicon lacks: "Frobnicate the widget".
    pub unknown_verb: bool,
}

impl Description {
    pub fn read(description: &str) -> Self {
        let lower = text::clip(description, MAX_DESCRIPTION_BYTES).to_ascii_lowercase();
        let sentences = text::sentences(&lower);
        let mut found = Self::default();
        for (number, sentence) in sentences.iter().enumerate() {
            let lead = lead(sentence, number == 0);
            // A heading or a label may stand before the sentence that has the verb.
            let opens =
                number == 0 || (number == 1 && found.verb.is_none() && sentences[0].len() <= 3);
            if opens {
                found.opening.extend(sentence.iter().map(|token| token.word));
            }
            found.read_claims(sentence, opens);
            let Some(at) = lead else {
                if number == 0 {
                    found.answer = opening_answer(sentence);
                    found.unknown_verb = opens_with_unknown_verb(sentence);
                }
                continue;
            };
            let verb = sentence[at].word;
            if opens {
                found.verb = Some(verb);
                let rest = sentence[at + 1..].iter().map(|token| token.word);
                let object =
                    rest.enumerate().take_while(|(at, word)| *at == 0 || !word.is(Is::Preposition));
                found.object = object.map(|(_, word)| word).take(MAX_OBJECT_WORDS).collect();
            } else if !speaks_of_itself(sentence, at) {
                continue;
            } else if verb.change().is_some() && !verb.is(Is::Vague) {
                found.admitted.push(verb);
            }
            found.read_joined(sentence, at, opens);
        }
        found
    }

    /// Collects the verbs that share a subject with the one at `lead`.
    fn read_joined(&mut self, sentence: &[Token], lead: usize, opens: bool) {
        let form = sentence[lead].word.form;
        let mut only_verbs = true;
        for at in lead + 1..sentence.len() {
            let (before, token) = (sentence[at - 1].word, sentence[at]);
            let word = token.word;
            // "... to review and merge" and "... that create or delete" are what others do.
            let other_clause = ["to", "that", "which", "who", "how", "can", "when", "if"];
            if word.is(Is::Negation)
                || (other_clause.contains(&word.base)
                    && sentence.get(at + 1).is_some_and(|next| next.word.is_verb()))
            {
                return;
            }
            let next = sentence.get(at + 1).filter(|next| !next.listed).map(|next| next.word.base);
            let has_object = next.is_some_and(|next| {
                ["a", "an", "the", "it", "them", "its", "their", "all"].contains(&next)
            });
            let is_verb = only_verbs
                || has_object
                || (opens && !word.can_be_noun() && before.is(Is::Conjunction));
            let linked = before.is(Is::Conjunction) || token.listed;
            let agrees = word.form == form || (word.form == Form::Ing && has_object && linked);

            if linked
                && is_verb
                && agrees
                && !token.in_brackets
                && word.change().is_some()
                && !word.is(Is::Vague)
            {
                self.admitted.push(word);
            }
            only_verbs &= word.is(Is::Conjunction) || (linked && word.is_verb());
        }
    }

    /// Looks for phrases that count wherever they stand.
    fn read_claims(&mut self, sentence: &[Token], opens: bool) {
        let base = |at: usize| sentence.get(at).map_or("", |token| token.word.base);
        // "Use x for read-only access" and "fails in read-only mode" are not about this tool.
        let mut elsewhere = false;
        let mut negated = false;
        for (at, token) in sentence.iter().enumerate() {
            let word = token.word;
            let (next, third) = (base(at + 1), base(at + 2));
            match (word.base, next, third) {
                ("read", "only", _) | ("readonly", ..) => self.read_only |= !elsewhere && !negated,
                ("not" | "never" | "without", "modify" | "change" | "mutate", _)
                | ("no", "side", "effect") => self.read_only |= !elsewhere,
                ("be" | "are" | "is", "mark", "as")
                    if !negated
                        && !elsewhere
                        && ["read", "seen"].contains(&base(at + 3))
                        && !opens =>
                {
                    self.admitted.push(sentence[at + 1].word);
                }
                ("create", "it" | "one" | "them", "if") if !negated && word.form != Form::Base => {
                    self.admitted.push(word);
                }
                ("cannot" | "not" | "t", "be", "undone") => self.irreversible |= !elsewhere,
                ("use" | "if" | "unless" | "when" | "whether" | "for" | "in", ..) if !opens => {
                    elsewhere = true
                }
                ("for" | "if" | "unless", ..) if at == 0 => elsewhere = true,
                _ => {}
            }
            self.irreversible |= word.is(Is::Irreversible)
                && !negated
                && !elsewhere
                && base(at.wrapping_sub(1)) != "non";
            let keeps = ["save", "write", "store"].contains(&word.base) && !negated;
            self.stores |=
                keeps && sentence[at + 1..].iter().take(6).any(|token| token.word.is(Is::Storage));
            negated |= word.is(Is::Negation);
        }
    }
}

/// Where the sentence's main verb is, past "This tool lets you" and labels such as "[beta]".
fn lead(sentence: &[Token], first: bool) -> Option<usize> {
    /// A label is a product or a section name: a few words.
    const LONGEST_LABEL: usize = 5;
    let from = |start: usize| {
        let mut rest = sentence.iter().enumerate().skip(start);
        let (at, token) =
            rest.find(|(_, token)| !token.word.is(Is::Filler) && !token.in_brackets)?;
        let word = token.word;
        let after_article = at > 0 && ["a", "an", "the"].contains(&sentence[at - 1].word.base);
        let next = sentence.get(at + 1);
        // "Read-only: ..." and "Updates: ..." are labels, and "Updates of ..." is a noun.
        let is_noun = next.is_some_and(|next| {
            (word.base, next.word.base) == ("read", "only")
                || (word.can_be_noun() && ["is", "are"].contains(&next.word.base))
                || (word.can_be_noun()
                    && !word.looks()
                    && (next.after_label || next.word.base == "of"))
        });
        let gerund = word.form == Form::Ing && at == start;
        (word.is_verb() && word.form != Form::Past && !after_article && !is_noun && !gerund)
            .then_some(at)
    };
    from(0).or_else(|| {
        let label = sentence.iter().take(LONGEST_LABEL + 1).position(|token| token.after_label);
        from(label.filter(|_| first)?)
    })
}

/// The answer that a sentence without a known verb opens with. In "Frobnicate the history" the
/// first word is a verb all the same, so the answer must come first or follow an article.
fn opening_answer(sentence: &[Token]) -> Option<&'static str> {
    let article =
        sentence.first().is_some_and(|token| ["a", "an", "the"].contains(&token.word.base));
    let words = sentence.iter().take(if article { 4 } else { 1 });
    // "Resources on a server"
    let lists = |word: &Word| {
        word.is(Is::Noun)
            && word.form == Form::S
            && sentence.get(1).is_some_and(|next| next.word.is(Is::Preposition))
    };
    words
        .map(|token| token.word)
        .find(|word| word.is(Is::Answer) || lists(word))
        .map(|word| word.base)
}

fn opens_with_unknown_verb(sentence: &[Token]) -> bool {
    let Some(at) = sentence.iter().position(|token| !token.word.is(Is::Filler)) else {
        return false;
    };
    let is = |at: usize, bases: &[&str]| {
        sentence.get(at).is_some_and(|token| bases.contains(&token.word.base))
    };
    sentence[at].word.base.is_empty()
        && (is(at + 1, &["a", "an", "the"]) || is(at.wrapping_sub(1), &["will", "to"]))
}

/// Whether a later sentence states what the tool does. An order to the reader ("Delete it
/// afterwards with ...") does not.
fn speaks_of_itself(sentence: &[Token], verb: usize) -> bool {
    let word = sentence[verb].word;
    let before = &sentence[..verb];
    let has_subject = before.iter().any(|token| token.word.is(Is::Subject));
    let advice = ["you", "use", "call", "user", "to", "if", "when", "useful"];
    if before.iter().any(|token| advice.contains(&token.word.base)) {
        return false;
    }
    match word.form {
        Form::S => has_subject || !word.is(Is::MostlyNoun),
        Form::Base => has_subject,
        Form::Ing | Form::Past => false,
    }
}
