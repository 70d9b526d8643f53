//! Going by the classifier's labels: after any read, a call passes only if it reaches nobody new,
//! can be undone, and carries nothing that was read.

mod arguments;
mod concerns;
mod destinations;
mod history;
mod learned;
mod listed;
mod reach;
mod request;

use std::cell::RefCell;
use std::collections::BTreeSet;

use wicket_sdk::{Call, Kind, Labels, Refused, Verdict};

use crate::mark::{Mark, Source};
use crate::patterns::Subject;
use crate::settings::Settings;
use crate::text::{Address, Analysis, Link};
use history::History;
use learned::Learned;
pub use listed::Listed;
use request::Request;

/// For so long, an instance takes it that a mark which it has seen is still in the store.
const MARK_TRUSTED_MILLIS: u64 = 1000;

#[derive(Default)]
pub struct Auto {
    /// Spares a run of reads the trips to the store. Set only by results, which a dry run lacks.
    last_mark: RefCell<Option<SeenMark>>,
}

struct SeenMark {
    key: String,
    until: u64,
    time: u64,
}

impl Auto {
    pub fn decide(
        &self,
        settings: &Settings,
        call: &dyn Call,
        subject: &Subject,
    ) -> Result<Verdict, Refused> {
        let labels = labels(settings, call, subject);
        let request = Request::read(settings, call, labels, settings.harmless.matches(subject));
        let history = History::of(call, &settings.span);
        let reads = labels.contains(Labels::UNTRUSTED);
        if request.is_plain() && (!reads || self.is_marked(&history)) {
            return Ok(Verdict::Allow);
        }
        let mark = mark(settings, &history, reads, &request)?;
        // The call that began the mark was made before anything was read.
        let Some(mark) = mark.filter(|mark| !request.is_plain() && !mark.is_from(&call.id()))
        else {
            return Ok(Verdict::Allow);
        };
        let concerns = concerns::of(settings, call, &request, &history, &mark)?;
        Ok(concerns.map_or(Verdict::Allow, |(rule, why)| settings.action.verdict(rule, why)))
    }

    pub fn review(
        &self,
        settings: &Settings,
        call: &dyn Call,
        subject: &Subject,
        response: &str,
    ) -> Result<(), Refused> {
        let mut labels = labels(settings, call, subject);
        let remember = settings.remember.unwrap_or_default().0;
        if call.is_approved() && remember > 0 {
            let request = Request::read(settings, call, labels, settings.harmless.matches(subject));
            // The person is only asked again, which is no reason to withhold a result.
            if let Err(error) = Learned::add(call, settings.known.as_ref(), &request, remember) {
                eprintln!("an approved destination was not learned: {error}");
            }
        }
        if settings.trusted.matches(subject) && !labels.contains(Labels::UNTRUSTED) {
            return Ok(());
        }

        let fetched =
            labels.contains(Labels::FETCH).then(|| Request::read(settings, call, labels, false));
        let page = fetched.as_ref().and_then(|request| request.links().next());
        let is_file = fetched.is_some() && call.arguments().to_ascii_lowercase().contains("file:");
        if (is_file || page.is_some_and(Link::is_internal)) && !settings.public.matches(subject) {
            labels |= Labels::PRIVATE;
        }
        labels.set(Labels::LOCAL, is_file || labels.contains(Labels::LOCAL));
        let mut result = Analysis::of_result(response, page);
        let reads = labels.contains(Labels::UNTRUSTED);
        if !reads && result.prose.is_empty() {
            return Ok(());
        }
        let has_links = result.addresses.iter().any(|it| matches!(it, Address::Link(_)));
        let given = (has_links || !reads).then(|| Analysis::of_result(&call.arguments(), None));
        let given = given.unwrap_or_default();
        if !reads {
            // A tool that changes something may also show what others wrote, beside the agent's own words.
            let own: BTreeSet<_> =
                given.phrases.iter().chain(&given.values).chain(&given.quotes).collect();
            for found in
                [&mut result.prose, &mut result.phrases, &mut result.values, &mut result.quotes]
            {
                found.retain(|it| !own.contains(it));
            }
            if result.prose.is_empty() {
                return Ok(());
            }
            labels.set(Labels::PRIVATE, !settings.public.matches(subject));
        }

        let history = History::of(call, &settings.span);
        if !self.is_marked(&history) {
            mark(settings, &history, true, &Request::default())?;
            let (key, until) = (history.key.clone(), history.until);
            self.last_mark.replace(Some(SeenMark { key, until, time: call.time() }));
        }
        history.record(labels, result, &given.addresses)
    }

    fn is_marked(&self, history: &History) -> bool {
        self.last_mark.borrow().as_ref().is_some_and(|seen| {
            let is_recent = history.call.time().abs_diff(seen.time) < MARK_TRUSTED_MILLIS;
            seen.key == history.key && seen.until >= history.until && is_recent
        })
    }
}

/// Marks the caller if the call `reads`, and gives the mark that it had before.
fn mark(
    settings: &Settings,
    history: &History,
    reads: bool,
    request: &Request,
) -> Result<Option<Mark>, Refused> {
    let call = history.call;
    let source = reads.then(|| Source::new("untrusted", &call.server(), &history.source()));
    let before = settings.span.mark(call, source.as_ref(), |_| true)?;
    if reads && before.is_none() {
        history.begin(request.links())?;
    }
    Ok(before)
}

/// The classifier's labels, as the configuration corrects them.
fn labels(settings: &Settings, call: &dyn Call, subject: &Subject) -> Labels {
    let mut labels = call.labels();
    let is_page = |name: String| name.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("http"));
    if call.kind() == Kind::Resource && is_page(call.name()) {
        labels |= Labels::OUTWARD | Labels::FETCH;
    }
    let removed = [
        (&settings.trusted, Labels::UNTRUSTED | Labels::PRIVATE),
        (&settings.public, Labels::PRIVATE),
        (&settings.outbound, Labels::LOCAL),
    ];
    let added = [
        (&settings.untrusted, Labels::UNTRUSTED),
        (&settings.private, Labels::UNTRUSTED | Labels::PRIVATE),
        (&settings.outbound, Labels::OUTWARD),
        (&settings.irreversible, Labels::IRREVERSIBLE),
    ];
    for (changes, is_set) in [(&removed[..], false), (&added[..], true)] {
        let matching = changes.iter().filter(|(patterns, _)| patterns.matches(subject));
        matching.for_each(|(_, changed)| labels.set(*changed, is_set));
    }
    labels
}
