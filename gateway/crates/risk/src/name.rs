//! Finds the verbs of a tool's name.

use crate::lexicon::{Form, Is, Word};
use crate::{Siblings, text};

pub struct Name {
    /// Every word, the product prefix included.
    pub words: Vec<Word>,
    /// The verb that says what the tool does.
    pub verb: Option<Word>,
    /// The verb may just as well be a noun, as in `order_status`.
    pub unsure: bool,
    /// The words after the verb, or the one before it if it comes last.
    pub object: Vec<Word>,
    /// Verbs joined to it: `create` in `get_or_create`.
    pub joined: Vec<Word>,
    /// Other words that may be verbs that change something: `delete` in `get_delete_status`.
    pub suspects: Vec<Word>,
    /// The last word names an answer, as in `disk_usage`.
    pub answer: Option<&'static str>,
    /// Part of the name lay beyond the bound.
    pub cut_short: bool,
}

impl Name {
    pub fn read(name: &str, siblings: &Siblings) -> Self {
        let snake = text::snake(name);
        let words = text::words(&snake);
        let own = words.get(siblings.prefix_words(&snake)..).unwrap_or_default();
        let verbs: Vec<(usize, Word)> = (own.iter().copied().enumerate())
            .filter(|(_, word)| word.is_verb() && word.form == Form::Base)
            .collect();
        let last = own.len().saturating_sub(1);
        let after = |at: usize, is| at.checked_sub(1).is_some_and(|before| own[before].is(is));
        let head =
            head(&verbs, last, |at| after(at, Is::Preposition) || after(at, Is::Conjunction));

        let (mut joined, mut suspects) = (Vec::new(), Vec::new());
        let head_is_sure = head.is_some_and(|(_, verb)| !verb.can_be_noun());
        for &(at, word) in verbs.iter().filter(|(at, _)| head.is_some_and(|head| head.0 != *at)) {
            if after(at, Is::Conjunction) && !word.is(Is::MostlyNoun) {
                joined.push(word);
            } else if word.change().is_some() {
                // In `list_push` the last word may be the verb; in `get_order` it is not.
                let may_lead = !head_is_sure && !word.is(Is::MostlyNoun) && at == last;
                if !word.can_be_noun() || may_lead || after(at, Is::Conjunction) {
                    suspects.push(word);
                }
            }
        }
        let answer = own.last().filter(|word| word.is(Is::Answer)).map(|word| word.base);
        let unsure = head.is_some_and(|(at, verb)| {
            let then_looks = verbs.last().is_some_and(|(end, word)| *end > at && word.looks());
            verb.is(Is::MostlyNoun)
                || (verb.can_be_noun()
                    && !["set", "write"].contains(&verb.base)
                    && (at > 0 || then_looks || answer.is_some()))
        });
        let object = match head {
            Some((at, _)) if at == last => own[at.saturating_sub(1)..at].to_vec(),
            Some((at, _)) => own[at + 1..].to_vec(),
            None => Vec::new(),
        };
        let cut_short = name.len() > text::MAX_NAME_BYTES;
        Self {
            object,
            cut_short,
            verb: head.map(|(_, verb)| verb),
            unsure,
            joined,
            suspects,
            answer,
            words,
        }
    }
}

/// Picks the name's own verb, with its place, from the words that could be one.
fn head(
    verbs: &[(usize, Word)],
    last: usize,
    linked: impl Fn(usize) -> bool,
) -> Option<(usize, Word)> {
    let first = *verbs.first()?;
    if !first.1.can_be_noun() {
        return Some(first);
    }
    let mut later = verbs[1..].iter().copied().filter(|(at, _)| !linked(*at));
    if first.1.is(Is::MostlyNoun) {
        // `issue_get` and `order_list`, but not `run_query`.
        let leads = |(at, word): &(usize, Word)| {
            let is_object = first.1.is(Is::Execute) && word.is(Is::Query);
            !is_object
                && !word.is(Is::MostlyNoun)
                && (!word.can_be_noun() || *at == last || *at == first.0 + 1)
        };
        return later.find(leads).or(Some(first));
    }
    // `search_index_delete`; a change is never displaced by a later look, as in `update_read`.
    let displaces = |(at, word): &(usize, Word)| {
        *at == last && !word.can_be_noun() && word.change() > first.1.change()
    };
    later.find(displaces).or(Some(first))
}
