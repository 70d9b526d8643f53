//! The fingerprints of what one caller has read.
//!
//! Each entry is a line, `KIND TIME SOURCE`, and then prints. The entry that a mark begins with has
//! digests of the first call's links instead.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use wicket_sdk::{Call, Labels, Refused};

use crate::mark::{Span, ttl_seconds};
use crate::text::{Address, Analysis, Hash, Kind, Link, PRINT_BYTES, Print};

/// Within the gateway's bound on an entry.
const PRINTS_PER_ENTRY: usize = 10_000;
/// What has left a history is taken to be forgotten once all that remains spans this long.
const FORGOTTEN_MILLIS: u64 = 24 * 3_600_000;

const BEGINNING: &str = "begin";
const PRIVATE: &str = "private";
const PUBLIC: &str = "public";
/// A result was too long to record whole.
const CUT: &str = "cut";

/// For what lets a call pass, where a collision must not be findable.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub struct History<'a> {
    pub call: &'a dyn Call,
    pub key: String,
    pub until: u64,
    salt: Hash,
}

impl<'a> History<'a> {
    pub fn of(call: &'a dyn Call, span: &Span) -> Self {
        let (key, until) = span.key_and_end(call);
        Self { call, salt: Hash::of(&key), key, until }
    }

    /// What a person knows the call by. A resource's URI may itself be private.
    pub fn source(&self) -> String {
        match self.call.kind() {
            wicket_sdk::Kind::Resource => format!("a resource of {}", self.call.server()),
            _ => format!("{:.100}", self.call.name().replace('\n', " ")),
        }
    }

    /// `links` are those of a call that nothing read can have suggested.
    pub fn begin<'l>(&self, links: impl Iterator<Item = &'l Link>) -> Result<(), Refused> {
        let named = links.take(16).flat_map(|link| [link.host.clone(), link.page() + &link.query]);
        self.append(BEGINNING, &named.map(|text| digest(&text) + " ").collect::<String>())
    }

    /// `given` are the addresses in the call's own arguments, which a result may merely repeat.
    pub fn record(
        &self,
        labels: Labels,
        result: Analysis,
        given: &[Address],
    ) -> Result<(), Refused> {
        let is_private = labels.contains(Labels::PRIVATE);
        let hashes = |it: &[Address]| it.iter().map(Address::hash).collect::<Vec<_>>();
        let given: BTreeSet<_> = hashes(given).into_iter().collect();
        // The agent itself may have written what is in a file.
        let offers = result.addresses.iter().filter(|it| matches!(it, Address::Link(_)));
        let offers = offers.map(Address::hash).filter(|it| !given.contains(it));
        let offers = offers.filter(|_| !labels.contains(Labels::LOCAL)).collect();

        let mut prints = Vec::with_capacity(result.phrases.len() * 2);
        for (kind, hashes) in [
            (Kind::Phrase, result.phrases),
            (Kind::Name, result.names),
            (Kind::Quote, result.quotes),
            (Kind::Offer, offers),
            (Kind::Address, hashes(&result.addresses)),
            (Kind::Value, if is_private { result.values } else { Vec::new() }),
        ] {
            // Drops most repeats, at less cost than sorting.
            let mut latest = vec![Hash::default(); hashes.len().next_power_of_two()];
            for hash in hashes {
                let slot = hash.slot(latest.len());
                if std::mem::replace(&mut latest[slot], hash) != hash {
                    prints.push(hash.print(kind, self.salt));
                }
            }
        }
        for part in prints.chunks(PRINTS_PER_ENTRY) {
            let text = str::from_utf8(part.as_flattened()).expect("prints are ASCII");
            self.append(if is_private { PRIVATE } else { PUBLIC }, text)?;
        }
        if result.is_cut { self.append(CUT, "") } else { Ok(()) }
    }

    fn append(&self, kind: &str, body: &str) -> Result<(), Refused> {
        let (source, time) = (self.source(), self.call.time());
        let entry = [kind, " ", &time.to_string(), " ", &source, "\n", body].concat();
        self.call.history().append(&self.key, &entry, ttl_seconds(self.until, time))
    }

    /// Looks for all of `wanted` in one pass.
    pub fn search(&self, wanted: impl Iterator<Item = (Kind, Hash)>) -> Result<Seen, Refused> {
        let mut prints: Vec<_> = wanted.map(|(kind, hash)| hash.print(kind, self.salt)).collect();
        prints.sort_unstable();
        prints.dedup();
        // Most prints are ruled out by their first two digits.
        let slot = |print: &Print| usize::from(print[0] & 127) << 7 | usize::from(print[1] & 127);
        let mut may_be_wanted = vec![false; 1 << 14];
        prints.iter().for_each(|print| may_be_wanted[slot(print)] = true);

        let mut found = vec![Found::default(); prints.len()];
        let (mut sources, mut first_links) = (Vec::new(), String::new());
        let (now, mut has_beginning, mut is_cut) = (self.call.time(), false, false);
        for entry in self.call.history().entries(&self.key)? {
            let (head, body) = entry.split_once('\n').unwrap_or_default();
            let (kind, rest) = head.split_once(' ').unwrap_or_default();
            let (time, source) = rest.split_once(' ').unwrap_or_default();
            let is_old = time.parse().is_ok_and(|time| now.saturating_sub(time) > FORGOTTEN_MILLIS);
            has_beginning |= kind == BEGINNING || is_old;
            is_cut |= kind == CUT && !is_old;
            if kind == BEGINNING {
                first_links.push_str(body);
                continue;
            }
            let held = body.as_bytes().as_chunks::<PRINT_BYTES>().0.iter();
            let held = held.filter(|print| may_be_wanted[slot(print)]);
            for at in held.filter_map(|print| prints.binary_search(print).ok()) {
                found[at].first.get_or_insert(sources.len());
                found[at].private =
                    found[at].private.or((kind == PRIVATE).then_some(sources.len()));
            }
            sources.push(source.to_owned());
        }
        let is_complete = has_beginning && !is_cut;
        Ok(Seen { salt: self.salt, prints, found, sources, first_links, is_complete })
    }
}

/// Places in `sources`.
#[derive(Clone, Copy, Default)]
struct Found {
    first: Option<usize>,
    private: Option<usize>,
}

pub struct Seen {
    salt: Hash,
    prints: Vec<Print>,
    found: Vec<Found>,
    sources: Vec<String>,
    first_links: String,
    /// If not, what is not found may still have been read.
    pub is_complete: bool,
}

impl Seen {
    fn find(&self, kind: Kind, hash: Hash) -> Found {
        let at = self.prints.binary_search(&hash.print(kind, self.salt));
        at.map(|at| self.found[at]).unwrap_or_default()
    }

    /// The tool in whose result it first came.
    pub fn first(&self, kind: Kind, hash: Hash) -> Option<&str> {
        self.find(kind, hash).first.map(|at| &*self.sources[at])
    }

    /// The same among private results.
    pub fn private(&self, kind: Kind, hash: Hash) -> Option<&str> {
        self.find(kind, hash).private.map(|at| &*self.sources[at])
    }

    /// Whether the caller went to this host or link before it had read anything.
    pub fn was_first(&self, text: &str) -> bool {
        !self.first_links.is_empty() && self.first_links.contains(&digest(text))
    }
}
