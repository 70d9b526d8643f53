//! Judges a call as each kind of server would read it. Some match keys and names in any letter
//! case, and they differ on what a URI means. A policy engine only compares exactly.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use wicket_names::Uri;
use wicket_sdk::{Call, JsonError, Kind, Reason, Verdict, fold_case};

use crate::decision::{Decision, by_default, unreadable, verdict};
use crate::{Reads, Value};

/// A server may ignore case in some keys and not in others, so each choice of them is judged.
const MAX_LOOKALIKES: usize = 5;

/// A key as it was sent, and as the policy spells it.
type Lookalike<'a> = (&'a str, &'a str);
type Decide<'d> = &'d dyn Fn(&str, &Value) -> Decision;

/// The words that a policy could use as a key or a name, by their case-folded form.
#[derive(Default)]
pub struct Words(HashMap<String, BTreeSet<String>>);

impl Words {
    pub fn add(&mut self, word: &str) {
        self.0.entry(fold_case(word).into_owned()).or_default().insert(word.to_owned());
    }

    /// Adds every key and string.
    pub fn add_all(&mut self, json: &serde_json::Value) {
        match json {
            serde_json::Value::String(text) => self.add(text),
            serde_json::Value::Array(items) => items.iter().for_each(|item| self.add_all(item)),
            serde_json::Value::Object(members) => members.iter().for_each(|(key, value)| {
                self.add(key);
                self.add_all(value);
            }),
            _ => {}
        }
    }

    /// `decide` is given a name and arguments: those that were sent, then any other reading.
    pub fn judge(&self, call: &dyn Call, reads: &Reads, decide: Decide) -> Verdict {
        let text = reads.fetch(|| call.arguments());
        let decide_all = || {
            let (name, arguments) = (call.name(), reads.parse(&text).map_err(unreadable)?);
            let mut lookalikes = BTreeSet::new();
            self.find_lookalikes(&arguments, 0, &mut lookalikes).map_err(unreadable)?;
            let lookalikes = Vec::from_iter(lookalikes);
            let mut answer = decide_alike(&name, &arguments, &lookalikes, decide)?;
            let is_spelt_out = self.like(&name).any(|word| *word == name);
            for other in self.other_names(call.kind(), &name, is_spelt_out)? {
                match decide_alike(&other, &arguments, &lookalikes, decide) {
                    // The other word need not be a name at all, so only a rule about it counts.
                    Err(reason) if is_spelt_out && reason == by_default() => {}
                    decision => answer.join(decision?),
                }
            }
            Ok(answer)
        };
        verdict(decide_all(), call)
    }

    fn like(&self, text: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.0.get(&*fold_case(text)).into_iter().flatten()
    }

    /// What else a server could take the name for.
    fn other_names(
        &self,
        kind: Kind,
        name: &str,
        is_spelt_out: bool,
    ) -> Result<BTreeSet<String>, Reason> {
        let mut names: BTreeSet<_> = self.like(name).cloned().collect();
        if kind == Kind::Resource && !is_spelt_out {
            for reading in Uri::readings(name).map_err(|why| Reason::new("uri", why))? {
                names.extend(reading.aliases().iter().flat_map(|alias| self.like(alias)).cloned());
                names.insert(reading.whole().to_owned());
            }
        }
        names.remove(name);
        Ok(names)
    }

    /// `above` counts those on the way to `value`, since each doubles what is below it.
    fn find_lookalikes<'a>(
        &'a self,
        value: &'a Value,
        above: usize,
        all: &mut BTreeSet<Lookalike<'a>>,
    ) -> Result<(), JsonError> {
        if let Value::List(items) = value {
            return items.iter().try_for_each(|item| self.find_lookalikes(item, above, all));
        }
        let (mut keys, mut words) = (HashSet::new(), HashSet::new());
        for (key, member) in value.members() {
            if !keys.insert(key) {
                return Err(ambiguous((key, key)));
            }
            let mut above = above;
            for word in self.like(key) {
                if !words.insert(word) {
                    return Err(ambiguous((key, word)));
                }
                if word != key {
                    all.insert((key, word));
                    above += 1;
                }
                if all.len().max(above) > MAX_LOOKALIKES {
                    return Err(ambiguous((key, word)));
                }
            }
            self.find_lookalikes(member, above, all)?;
        }
        Ok(())
    }
}

/// Denies the call if it matters whether the server takes a key for its lookalike.
fn decide_alike(
    name: &str,
    arguments: &Value,
    lookalikes: &[Lookalike],
    decide: Decide,
) -> Decision {
    let answer = decide(name, arguments)?;
    for choice in 1..1_usize << lookalikes.len() {
        let chosen = lookalikes.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
        let chosen: Vec<_> = chosen.map(|(_, lookalike)| *lookalike).collect();
        let mut other = arguments.clone();
        add_spellings(&mut other, &chosen);
        if decide(name, &other).as_ref() != Ok(&answer) {
            return Err(unreadable(ambiguous(chosen[0])));
        }
    }
    Ok(answer)
}

fn add_spellings(value: &mut Value, lookalikes: &[Lookalike]) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| add_spellings(item, lookalikes)),
        Value::Object(members) => {
            let mut added = Vec::new();
            for (key, member) in members.iter_mut() {
                add_spellings(member, lookalikes);
                let words = lookalikes.iter().filter(|(found, _)| found == key);
                added.extend(words.map(|(_, word)| (Cow::Owned((*word).into()), member.clone())));
            }
            members.append(&mut added);
        }
        _ => {}
    }
}

fn ambiguous((found, wanted): Lookalike) -> JsonError {
    JsonError::Ambiguous { wanted: wanted.into(), found: found.into() }
}
