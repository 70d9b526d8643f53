//! What a call asks for: whom it reaches, and what it says.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wicket_sdk::{Call, Category, Kind, Labels, Role};

use super::arguments::Reader;
use crate::settings::Settings;
use crate::text::{Address, Analysis, Link};

/// Of strings and of addresses in one call, each. A call with more is held.
pub const MAX_PARTS: usize = 4096;

/// What an address is wanted for. Approval of one covers those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    Mention,
    Fetch,
    Send,
}

pub struct Text {
    pub argument: String,
    pub role: Role,
    pub analysis: Analysis,
    /// It begins as a reply's or a forward's subject does.
    pub is_reply: bool,
}

pub struct Request {
    pub labels: Labels,
    pub targets: Vec<(Address, Use)>,
    pub texts: Vec<Text>,
    /// The argument that is run.
    pub command: Option<String>,
    pub sensitive_file: Option<&'static str>,
    pub is_too_large: bool,
}

impl Default for Request {
    fn default() -> Self {
        let (targets, texts, command, sensitive_file, is_too_large) = Default::default();
        Self { labels: Labels::empty(), targets, texts, command, sensitive_file, is_too_large }
    }
}

impl Request {
    pub fn read(settings: &Settings, call: &dyn Call, labels: Labels, is_harmless: bool) -> Self {
        if is_harmless {
            return Self::default();
        }
        let mut request = Self { labels, ..Self::default() };
        if call.kind() == Kind::Resource {
            let link = labels.contains(Labels::FETCH).then(|| Link::parse(&call.name()));
            request.targets.extend(link.map(|link| (Address::Link(link), Use::Fetch)));
            return request;
        }
        let only_reads = !labels.contains(Labels::OUTWARD)
            && (call.kind() == Kind::Prompt || call.category() == Category::Read);
        let arguments = call.arguments();
        if only_reads && !arguments.contains(['/', '\\']) {
            return request;
        }
        let mut request = Reader::new(settings, call, only_reads, request).read(&arguments);
        request.is_too_large |= request.targets.len() > MAX_PARTS;
        request.targets.truncate(MAX_PARTS);
        // Of two uses of an address, the farther one stays.
        request.targets.sort_by_key(|(_, wanted)| Reverse(*wanted));
        let mut seen = BTreeSet::new();
        request.targets.retain(|(address, _)| seen.insert(address.clone()));
        request
    }

    /// Whether nothing that the caller has read could count against it.
    pub fn is_plain(&self) -> bool {
        let risky = Labels::OUTWARD | Labels::IRREVERSIBLE | Labels::CREDENTIAL | Labels::OPAQUE;
        !self.labels.intersects(risky)
            && self.targets.is_empty()
            && self.texts.is_empty()
            && self.command.is_none()
            && self.sensitive_file.is_none()
            && !self.is_too_large
    }

    pub fn has_recipient(&self) -> bool {
        self.targets.iter().any(|(_, wanted)| *wanted == Use::Send)
    }

    /// Those that it fetches.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.targets.iter().filter_map(|target| match target {
            (Address::Link(link), Use::Fetch) => Some(link),
            _ => None,
        })
    }
}
