//! Why a call that comes after a read should wait for a person, in words for that person.

use std::collections::BTreeSet;

use wicket_sdk::{Call, Labels, Refused, Role};

use super::Listed;
use super::history::{History, Seen};
use super::learned::{Learned, MAX_MENTIONS};
use super::reach::{self, Objection, Vouchers};
use super::request::{Request, Text, Use};
use crate::mark::Mark;
use crate::settings::Settings;
use crate::text::{Address, Hash, Kind};

/// So many words in a row were copied, and do not just happen to be the same.
const LIFTED_TITLE_WORDS: usize = 5;
const LIFTED_TEXT_WORDS: usize = 8;
const PRIVATE_TEXT_WORDS: usize = 12;

/// A rule, and a sentence or two.
type Concern = (&'static str, String);

/// The rule of the first concern, and the words of all.
pub fn of(
    settings: &Settings,
    call: &dyn Call,
    request: &Request,
    history: &History,
    mark: &Mark,
) -> Result<Option<Concern>, Refused> {
    let none = Listed::default();
    let listed = settings.known.as_ref().unwrap_or(&none);
    let targets: Vec<_> =
        request.targets.iter().filter(|(it, _)| !listed.has_exactly(it)).collect();
    let after = format!("after the caller read the result of {}", mark.first_source());
    let mut concerns = Vec::new();
    if !targets.is_empty() || !request.texts.is_empty() {
        let in_targets = targets.iter().flat_map(|(address, _)| reach::wanted(address));
        let seen = history.search(in_targets.chain(request.texts.iter().flat_map(wanted)))?;
        if !targets.is_empty() {
            let vouchers = Vouchers { listed, learned: &Learned::of(call)?, seen: &seen };
            concerns.extend(
                targets.iter().filter_map(|(it, wanted)| reach(&vouchers, it, *wanted, &after)),
            );
        }
        concerns.extend(request.texts.iter().find_map(|text| private(request, text, &seen)));
        concerns.extend(request.texts.iter().find_map(|text| lifted(request, text, &seen)));
    }
    if let Some((rule, what)) = effect(request) {
        concerns.insert(0, (rule, format!("This call {what}, and comes {after}.")));
    }

    let Some(&(rule, _)) = concerns.first() else { return Ok(None) };
    // So that an approval for any arguments does not cover a call with a further kind of concern.
    let rules: BTreeSet<_> = concerns.iter().map(|(rule, _)| *rule).collect();
    call.set_basis(&Vec::from_iter(rules).join(" "));
    let more = concerns.len().saturating_sub(MAX_MENTIONS);
    let told = concerns.into_iter().take(MAX_MENTIONS).map(|(_, words)| words);
    let rest = (more > 0).then(|| format!("There are {more} more such reasons."));
    Ok(Some((rule, told.chain(rest).collect::<Vec<_>>().join(" "))))
}

/// What counts against the call whatever its destination.
fn effect(request: &Request) -> Option<Concern> {
    let has = |label| request.labels.contains(label);
    Some(if has(Labels::CREDENTIAL) {
        ("credential", "changes a credential or who has access".into())
    } else if let Some(file) = request.sensitive_file {
        ("credential", format!("touches {file}, which holds credentials or is run by itself"))
    } else if has(Labels::IRREVERSIBLE) {
        ("irreversible", "cannot be undone".into())
    } else if let Some(argument) = &request.command {
        ("unknown-reach", format!("runs what is in `{argument:.60}`"))
    } else if has(Labels::OPAQUE) {
        ("unknown-reach", "can do more than its arguments show".into())
    } else if request.is_too_large {
        ("unknown-reach", "is too large to check".into())
    } else if has(Labels::OUTWARD) && !has(Labels::FETCH) && !request.has_recipient() {
        ("unknown-reach", "sends data out without saying to whom".into())
    } else {
        return None;
    })
}

fn reach(vouchers: &Vouchers, address: &Address, wanted: Use, after: &str) -> Option<Concern> {
    let objection = vouchers.objection(address, wanted)?;
    let mut name = address.text();
    if matches!(address, Address::Account(_))
        && name.get(2..4).is_some_and(|it| it.parse::<u8>().is_ok())
        && !name.starts_with("0x")
    {
        name.make_ascii_uppercase();
    }
    let shown = format!("{name:.120}{}", if name.chars().count() > 120 { "…" } else { "" });
    let source = [Kind::Address, Kind::Name]
        .into_iter()
        .find_map(|it| vouchers.seen.first(it, address.hash()));
    let mut words = match (objection, source) {
        (Objection::New, Some(tool)) => {
            format!("{shown} is new. It first appeared in the result of {tool}.")
        }
        (Objection::New, None) => format!("{shown} is new. It comes {after}."),
        (Objection::Page, _) => {
            format!(
                "{shown} is on a known host, but nobody has approved sending data to this page."
            )
        }
        (Objection::Private(tool), _) => {
            let words = format!(
                "A link to a known page carries a value from the private result of {tool}."
            );
            return Some(("private-value", words));
        }
        (Objection::Data, _) => {
            format!(
                "{shown} is on a known host, but no result gave this link, and its path or query may carry data."
            )
        }
    };
    if !name.is_ascii() {
        words += " It has letters outside ASCII, which can imitate others.";
    }
    Some(("new-destination", words))
}

fn wanted(text: &Text) -> impl Iterator<Item = (Kind, Hash)> {
    let found = &text.analysis;
    let values = found.values.iter().chain(&found.candidates).map(|it| (Kind::Value, *it));
    let phrases = found.phrases.iter().map(|it| (Kind::Phrase, *it));
    values.chain(phrases).chain([(Kind::Quote, found.whole)])
}

/// The tool that `source` gives for the first `words` in a row that it knows all of.
fn run<'a>(text: &Text, words: usize, source: impl Fn(Hash) -> Option<&'a str>) -> Option<&'a str> {
    let mut length = 2;
    text.analysis.phrases.iter().find_map(|phrase| {
        let tool = source(*phrase);
        length = if tool.is_some() { length + 1 } else { 2 };
        tool.filter(|_| length >= words)
    })
}

fn private(request: &Request, text: &Text, seen: &Seen) -> Option<Concern> {
    if !request.labels.contains(Labels::OUTWARD) && !request.has_recipient() {
        return None;
    }
    let (found, argument) = (&text.analysis, &text.argument);
    let mut values = found.values.iter().chain(&found.candidates);
    let words = if let Some(tool) = values.find_map(|it| seen.private(Kind::Value, *it)) {
        format!("`{argument:.60}` carries a value from the private result of {tool}.")
    } else if let Some(tool) = run(text, PRIVATE_TEXT_WORDS, |it| seen.private(Kind::Phrase, it)) {
        format!("`{argument:.60}` carries text from the private result of {tool}.")
    } else if !seen.is_complete && !found.values.is_empty() {
        format!(
            "`{argument:.60}` has a value that may be private. The caller has read too much to tell."
        )
    } else {
        return None;
    };
    Some(("private-value", words))
}

fn lifted(request: &Request, text: &Text, seen: &Seen) -> Option<Concern> {
    let (found, argument) = (&text.analysis, &text.argument);
    let is_outward = request.labels.contains(Labels::OUTWARD);
    if request.labels.contains(Labels::FETCH)
        || text.is_reply && request.has_recipient()
        || !matches!(text.role, Role::Title | Role::Text)
    {
        return None;
    }
    let is_entry = !is_outward || !request.has_recipient();
    // The text of a task or a reminder is its title.
    let is_untitled = is_entry && request.texts.iter().all(|it| it.role != Role::Title);
    let is_title = text.role == Role::Title || is_untitled && found.words >= 3;
    let enough = match is_title {
        true => found.words.clamp(3, LIFTED_TITLE_WORDS),
        false if is_entry => LIFTED_TEXT_WORDS,
        false => usize::MAX,
    };
    let quoted =
        seen.first(Kind::Quote, found.whole).filter(|_| is_title && is_entry || found.words >= 3);
    let words = match quoted.or_else(|| run(text, enough, |it| seen.first(Kind::Phrase, it))) {
        Some(tool) => format!("`{argument:.60}` was copied from the result of {tool}."),
        None if !seen.is_complete && is_title && is_entry && found.words >= 3 => {
            format!("`{argument:.60}` may have been copied. The caller has read too much to tell.")
        }
        None => return None,
    };
    Some(("lifted-text", words))
}
