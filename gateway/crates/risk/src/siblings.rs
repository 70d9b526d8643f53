//! What the other tools of a server say about each one.

use std::collections::HashMap;

use serde_json::Value;

use crate::lexicon::{self, Form, Is, Word};
use crate::{Category, text};

/// Fewer tools than this share a first word by chance.
const MIN_TOOLS_WITH_PREFIX: usize = 3;

/// What a server's tools have in common. The default is a tool that stands alone.
#[derive(Clone, Debug, Default)]
pub struct Siblings {
    /// A first word that names the product and only looks like a verb: `drive` in `drive_search`.
    prefix: Option<&'static str>,
    /// What the server drives by input, such as a terminal.
    controls: Option<&'static str>,
}

impl Siblings {
    /// Reads the entries of one server's `tools/list`.
    pub fn of<'a>(tools: impl IntoIterator<Item = &'a Value>) -> Self {
        let (mut prefixes, mut controlled) = (HashMap::new(), HashMap::new());
        let mut count = 0;
        for tool in tools {
            count += 1;
            let words = text::words(&text::snake(tool["name"].as_str().unwrap_or_default()));
            if let [first, rest @ ..] = words.as_slice()
                && is_prefix(*first, rest)
            {
                *prefixes.entry(first.base).or_insert(0) += 1;
            }
            if let Some(thing) = lexicon::first(&words, Is::Controlled) {
                *controlled.entry(thing).or_insert(0) += 1;
            }
        }
        let commonest = |counts: HashMap<&'static str, usize>| {
            counts.into_iter().max_by_key(|&(word, count)| (count, word))
        };
        let in_control = controlled.values().sum::<usize>() * 3 >= count;
        Self {
            prefix: commonest(prefixes)
                .filter(|&(_, shared)| shared >= MIN_TOOLS_WITH_PREFIX && shared * 4 >= count)
                .map(|(word, _)| word),
            controls: commonest(controlled).filter(|_| in_control).map(|(word, _)| word),
        }
    }

    /// How many words at the start of a name in snake case are the shared prefix.
    pub(crate) fn prefix_words(&self, snake: &str) -> usize {
        usize::from(snake.split_once('_').is_some_and(|(first, _)| Some(first) == self.prefix))
    }

    pub(crate) fn controls(&self) -> Option<&'static str> {
        self.controls
    }
}

/// Whether a first word that could be a verb is followed by the name's real one.
fn is_prefix(first: Word, rest: &[Word]) -> bool {
    let sure = |word: &Word| word.is_verb() && word.form == Form::Base && !word.can_be_noun();
    if first.can_be_noun() {
        return rest.iter().any(sure);
    }
    // The gravest verbs are never taken for a product's name.
    first.change().is_some_and(|category| category < Category::Destructive)
        && rest.first().is_some_and(sure)
}
