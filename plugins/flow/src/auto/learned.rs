//! The destinations that a person has approved for one caller. `wicket flow known` reads them too.

use serde::{Deserialize, Serialize};
use wicket_sdk::{Call, Refused};

use super::Listed;
use super::history::digest;
use super::request::{Request, Use};
use crate::mark::{MAX_SWAPS, ttl_seconds};
use crate::text::Address;

/// Some 500 destinations. Past it, those that would expire first go.
const MAX_BYTES: usize = 48 << 10;
/// A longer one is asked about each time.
const MAX_DESTINATION_BYTES: usize = 512;
/// A person does not take in more than the message names.
pub const MAX_MENTIONS: usize = 8;
/// Nor every recipient of a longer list than this.
const MAX_RECIPIENTS: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Learned {
    grant: String,
    issuer: Option<String>,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    destination: String,
    /// A digest of a link's query.
    query: Option<String>,
    r#use: Use,
    until: u64,
}

fn query(address: &Address) -> Option<String> {
    match address {
        Address::Link(link) if !link.query.is_empty() => Some(digest(&link.query)),
        _ => None,
    }
}

impl Learned {
    pub fn of(call: &dyn Call) -> Result<Self, Refused> {
        Ok(Self::load(call)?.0)
    }

    /// With its key, and the text that is stored there.
    fn load(call: &dyn Call) -> Result<(Self, String, Option<String>), Refused> {
        #[derive(Deserialize)]
        struct Claims {
            iss: Option<String>,
        }
        // The same subject at another issuer is another person.
        let issuer = serde_json::from_str(&call.claims()).ok().and_then(|it: Claims| it.iss);
        let grant = call.grant();
        let key = format!("flow/known/{}", digest(&format!("{grant:?} {issuer:?}")));
        let stored = call.store().get(&key)?;
        let mut learned = match &stored {
            Some(text) => serde_json::from_str(text)
                .map_err(|_| Refused("its list of known destinations is damaged".into()))?,
            None => Self { grant, issuer, entries: Vec::new() },
        };
        let now = call.time();
        learned.entries.retain(|entry| entry.until > now);
        Ok((learned, key, stored))
    }

    pub fn has(&self, address: &Address, wanted: Use) -> bool {
        let (text, query) = (address.text(), query(address));
        self.entries
            .iter()
            .any(|it| it.destination == text && it.query == query && it.r#use >= wanted)
    }

    /// Whether a page there was approved for more than a mention.
    pub fn has_host(&self, host: &str) -> bool {
        let is_there = |it: &Entry| it.destination.split('/').next() == Some(host);
        self.entries.iter().any(|it| it.r#use >= Use::Fetch && is_there(it))
    }

    /// Adds what an approved call reaches, for `millis`.
    pub fn add(
        call: &dyn Call,
        listed: Option<&Listed>,
        request: &Request,
        millis: u64,
    ) -> Result<(), Refused> {
        let until = call.time().saturating_add(millis);
        let mut new: Vec<_> = request.targets.iter().collect();
        new.retain(|(address, _)| {
            !listed.is_some_and(|it| it.has_exactly(address))
                && address.text().len() <= MAX_DESTINATION_BYTES
        });
        if new.len() > MAX_MENTIONS {
            new.retain(|(_, wanted)| *wanted > Use::Mention);
        }
        if new.is_empty() || new.len() > MAX_RECIPIENTS {
            return Ok(());
        }
        for _ in 0..MAX_SWAPS {
            let (mut learned, key, stored) = Self::load(call)?;
            for (address, wanted) in &new {
                let (destination, query) = (address.text(), query(address));
                // A mention does not keep alive what was approved for more.
                let is_same = |it: &Entry| it.destination == destination && it.query == query;
                learned.entries.retain(|it| !is_same(it) || it.r#use > *wanted);
                if !learned.entries.iter().any(is_same) {
                    learned.entries.push(Entry { destination, query, r#use: *wanted, until });
                }
            }
            let ttl = learned.entries.iter().map(|it| ttl_seconds(it.until, call.time())).max();
            if call.store().swap(&key, stored.as_deref(), Some(&learned.into_json()), ttl)? {
                return Ok(());
            }
        }
        Err(Refused("too many of its calls came at once".into()))
    }

    fn into_json(mut self) -> String {
        self.entries.sort_by_key(|entry| std::cmp::Reverse(entry.until));
        let mut size = 0;
        self.entries.retain(|entry| {
            size += serde_json::to_string(entry).map_or(0, |text| text.len() + 1);
            size <= MAX_BYTES
        });
        serde_json::to_string(&self).expect("it has only text and numbers")
    }
}
