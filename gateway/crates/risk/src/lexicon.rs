//! The word lists of `lexicon.txt`, as one table from each form of a word to what it can mean.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Category;

const TEXT: &str = include_str!("../lexicon.txt");

macro_rules! sections {
    ($($variant:ident $heading:literal,)*) => {
        /// A section of the lexicon.
        #[derive(Clone, Copy, Debug)]
        pub enum Is { $($variant),* }
        const SECTIONS: &[(&str, Is)] = &[$(($heading, Is::$variant)),*];
    };
}

sections! {
    Read "[verb.read]",
    Watch "[verb.watch]",
    Produce "[verb.produce]",
    Write "[verb.write]",
    Execute "[verb.execute]",
    Destructive "[verb.destructive]",
    Financial "[verb.financial]",
    AlsoNoun "[also-noun]",
    MostlyNoun "[mostly-noun]",
    Vague "[vague]",
    Answer "[answer]",
    Money "[money]",
    LikelyMoney "[money.likely]",
    Code "[code]",
    Query "[query]",
    Controlled "[controlled]",
    Terminal "[terminal]",
    Secret "[secret]",
    Private "[private]",
    Untrusted "[untrusted]",
    Outbound "[outbound]",
    Storage "[storage]",
    Wide "[wide]",
    Proxy "[proxy]",
    ProxyObject "[proxy.object]",
    Showing "[showing]",
    CommandParameter "[parameter.command]",
    CodeParameter "[parameter.code]",
    QueryParameter "[parameter.query]",
    ActionParameter "[parameter.action]",
    ChangeParameter "[parameter.change]",
    OutputParameter "[parameter.output]",
    ForceParameter "[parameter.force]",
    ContentParameter "[parameter.content]",
    AmountParameter "[parameter.amount]",
    AddressParameter "[parameter.address]",
    ProxyParameter "[parameter.proxy]",
    Switch "[parameter.switch]",
    Filler "[filler]",
    Subject "[subject]",
    Conjunction "[conjunction]",
    Preposition "[preposition]",
    Negation "[negation]",
    Irreversible "[irreversible]",
    Grammar "[grammar]",
    ActsInName "[acts-in-name]",
    Pure "[pure]",
    Lookup "[lookup]",
    NotMoney "[not-money]",
    Homonym "[money.homonym]",
    Noun "[noun]",
    ReadPhrase "[phrase.read]",
    WritePhrase "[phrase.write]",
    ExecutePhrase "[phrase.execute]",
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Form {
    #[default]
    Base,
    /// A plural, or a verb's third person.
    S,
    Ing,
    Past,
}

/// What the lexicon knows of a word; nothing, by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Word {
    /// The lexicon's own spelling, so that evidence never repeats a server's text.
    pub base: &'static str,
    pub form: Form,
    sections: u64,
}

impl Word {
    pub fn is(self, section: Is) -> bool {
        self.sections & (1 << section as u64) != 0
    }

    /// What the word does as a verb, if it is one that changes something.
    pub fn change(self) -> Option<Category> {
        [
            (Is::Financial, Category::Financial),
            (Is::Destructive, Category::Destructive),
            (Is::Execute, Category::Execute),
            (Is::Write, Category::Write),
        ]
        .into_iter()
        .find_map(|(section, category)| self.is(section).then_some(category))
    }

    pub fn looks(self) -> bool {
        self.is(Is::Read) || self.is(Is::Watch)
    }

    pub fn is_verb(self) -> bool {
        self.looks() || self.is(Is::Produce) || self.change().is_some()
    }

    pub fn can_be_noun(self) -> bool {
        self.is(Is::AlsoNoun) || self.is(Is::MostlyNoun)
    }
}

static WORDS: LazyLock<HashMap<String, Word>> = LazyLock::new(|| {
    let mut bases: Vec<Word> = Vec::new();
    let mut entries: Vec<_> = entries().collect();
    // A phrase can match only if its words are known.
    let phrases = entries
        .iter()
        .filter(|(_, is)| matches!(is, Some(Is::ReadPhrase | Is::WritePhrase | Is::ExecutePhrase)));
    let parts: Vec<_> = phrases.flat_map(|(text, _)| text.split('_')).collect();
    entries.extend(parts.into_iter().map(|part| (part, None)));
    entries.sort_unstable_by_key(|(base, _)| *base);
    for (base, section) in entries {
        let bit = section.map_or(0, |section| 1 << section as u64);
        match bases.last_mut() {
            Some(last) if last.base == base => last.sections |= bit,
            _ => bases.push(Word { base, form: Form::Base, sections: bit }),
        }
    }
    // A listed word wins over a derived one: "news" is not the plural of "new".
    let mut words: HashMap<_, _> = bases.iter().map(|word| (word.base.to_owned(), *word)).collect();
    for word in bases.into_iter().filter(|word| word.base.len() > 2) {
        for (text, form) in inflect(word) {
            words.entry(text).or_insert(Word { form, ..word });
        }
    }
    words
});

/// Looks up a word in lower case.
pub fn word(text: &str) -> Word {
    WORDS.get(text).copied().unwrap_or_default()
}

/// The first of `words` that is in `section`.
pub fn first(words: &[Word], section: Is) -> Option<&'static str> {
    words.iter().find(|word| word.is(section)).map(|word| word.base)
}

/// The gravest phrase that `verb` makes with one of the words that follow it.
pub fn phrase(verb: Word, rest: &[Word]) -> Option<(Category, &'static str)> {
    // A particle belongs to the verb only next to it: "check in", not "check stock in".
    let partners = rest
        .iter()
        .enumerate()
        .filter(|(at, next)| !next.base.is_empty() && (*at == 0 || !next.is(Is::Preposition)));
    let meaning = |(_, next): (usize, &Word)| {
        let pair = word(&format!("{}_{}", verb.base, next.base));
        [
            (Is::ExecutePhrase, Category::Execute),
            (Is::WritePhrase, Category::Write),
            (Is::ReadPhrase, Category::Read),
        ]
        .into_iter()
        .find_map(|(section, category)| pair.is(section).then_some((category, next.base)))
    };
    partners.filter_map(meaning).max()
}

fn entries() -> impl Iterator<Item = (&'static str, Option<Is>)> {
    let mut section = None;
    let lines = TEXT.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).filter_map(move |text| {
        if !text.starts_with('[') {
            return Some((text, section));
        }
        section = SECTIONS.iter().find(|(heading, _)| *heading == text).map(|(_, is)| *is);
        None
    })
}

fn inflect(word: Word) -> Vec<(String, Form)> {
    let base = word.base;
    let vowels = ['a', 'e', 'i', 'o', 'u'];
    let before_y = base.strip_suffix('y').filter(|stem| !stem.ends_with(vowels));
    let plural = match before_y {
        Some(stem) => format!("{stem}ies"),
        None if ["s", "x", "ch", "sh", "o"].iter().any(|end| base.ends_with(end)) => {
            format!("{base}es")
        }
        None => format!("{base}s"),
    };
    let mut forms = vec![(plural, Form::S)];
    if word.is_verb() {
        let stem = base.strip_suffix('e').unwrap_or(base);
        forms.push((format!("{stem}ing"), Form::Ing));
        forms.push((before_y.map_or(format!("{stem}ed"), |stem| format!("{stem}ied")), Form::Past));
        if let Some(last) = base.chars().last().filter(|last| !vowels.contains(last)) {
            forms.push((format!("{base}{last}ing"), Form::Ing));
            forms.push((format!("{base}{last}ed"), Form::Past));
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_is_plain_and_under_a_known_heading() {
        for (text, section) in entries() {
            assert!(section.is_some(), "{text} is under an unknown heading");
            let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
            assert!(text.chars().all(plain), "{text} can never match");
        }
    }

    #[test]
    fn a_verb_has_one_meaning() {
        let verbs = SECTIONS.iter().filter(|(heading, _)| heading.starts_with("[verb."));
        let meanings = |text| verbs.clone().filter(|(_, is)| word(text).is(*is)).count();
        let twice: Vec<_> = entries().map(|(text, _)| text).filter(|t| meanings(t) > 1).collect();
        assert_eq!(twice, [""; 0]);
    }

    #[test]
    fn forms_lead_to_their_base() {
        for (text, base, form) in [
            ("modifies", "modify", Form::S),
            ("pushes", "push", Form::S),
            ("running", "run", Form::Ing),
            ("deleted", "delete", Form::Past),
            ("news", "news", Form::Base),
        ] {
            assert_eq!((word(text).base, word(text).form), (base, form));
        }
    }
}
