//! Whether something trustworthy vouches for an address.

use percent_encoding::percent_decode_str;

use super::Listed;
use super::history::Seen;
use super::learned::Learned;
use super::request::Use;
use crate::text::{Address, Analysis, Hash, Kind, Link};

/// A longer path on a known host is taken to carry data.
const MAX_PLAIN_PATH_BYTES: usize = 100;
const MAX_PLAIN_WORD_BYTES: usize = 20;

pub enum Objection {
    New,
    /// The host is known, but the page may be anybody's.
    Page,
    /// The host is known, but the link may carry data.
    Data,
    /// The page is known, but the link has a value from this tool's result.
    Private(String),
}

pub struct Vouchers<'a> {
    pub listed: &'a Listed,
    pub learned: &'a Learned,
    pub seen: &'a Seen,
}

/// What [`Vouchers::objection`] needs to have been searched for.
pub fn wanted(address: &Address) -> Vec<(Kind, Hash)> {
    let mut wanted =
        [Kind::Address, Kind::Name, Kind::Offer].map(|it| (it, address.hash())).to_vec();
    if let Address::Link(link) = address {
        wanted.extend(carried(link));
    }
    wanted
}

/// What could have been read and then put into a link.
fn carried(link: &Link) -> Vec<(Kind, Hash)> {
    let rest = format!("{} {}", link.path, link.query);
    let path =
        percent_decode_str(&rest).decode_utf8_lossy().replace(['/', '.', '?', '=', '&'], " ");
    let Analysis { phrases, values, candidates, .. } = Analysis::of_argument(&path);
    let values = values.into_iter().chain(candidates).map(|it| (Kind::Value, it));
    values.chain(phrases.into_iter().map(|it| (Kind::Phrase, it))).collect()
}

impl Vouchers<'_> {
    pub fn objection(&self, address: &Address, wanted: Use) -> Option<Objection> {
        if self.listed.has_exactly(address) || self.learned.has(address, wanted) {
            return None;
        }
        let Address::Link(link) = address else { return Some(Objection::New) };
        // A link that is followed as it was given holds nothing that the agent has read.
        let is_followed = self.seen.first(Kind::Offer, address.hash()).is_some()
            || self.seen.was_first(&(link.page() + &link.query));
        if self.listed.has(address) {
            let mut values =
                carried(link).into_iter().filter(|(kind, _)| matches!(kind, Kind::Value));
            let tool = values.find_map(|(kind, hash)| self.seen.private(kind, hash));
            return tool.filter(|_| !is_followed).map(|tool| Objection::Private(tool.into()));
        }
        let is_listed = self.listed.has_host(&link.host);
        if !is_listed && !self.learned.has_host(&link.host) && !self.seen.was_first(&link.host) {
            return Some(Objection::New);
        }
        if wanted == Use::Send {
            return Some(Objection::Page);
        }
        // Whoever owns a host sees every path, so only the operator's hosts get made-up ones.
        let passes = link.is_root() || is_followed || is_listed && self.is_plain(link);
        (!passes).then_some(Objection::Data)
    }

    fn is_plain(&self, link: &Link) -> bool {
        let is_plain_word = |word: &str| {
            let count = |is: fn(&u8) -> bool| word.bytes().skip(1).filter(is).count();
            let is_code = word.len() >= 6 && count(u8::is_ascii_digit) > 0;
            let is_mixed = count(u8::is_ascii_uppercase) >= 3 && count(u8::is_ascii_lowercase) > 0;
            word.len() <= MAX_PLAIN_WORD_BYTES
                && word.bytes().all(|it| it.is_ascii_alphanumeric())
                && !is_code
                && !is_mixed
        };
        let anchor = link.query.strip_prefix('#').unwrap_or(&link.query);
        let mut words =
            [&link.path, anchor].into_iter().flat_map(|it| it.split(['/', '-', '_', '.']));
        link.path.len() + anchor.len() <= MAX_PLAIN_PATH_BYTES
            && words.all(is_plain_word)
            && carried(link).into_iter().all(|(kind, hash)| self.seen.private(kind, hash).is_none())
    }
}
