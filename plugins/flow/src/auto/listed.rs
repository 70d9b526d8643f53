//! The `known` setting: what the operator vouches for.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::text::{Address, Link};

#[derive(Deserialize, Default)]
#[serde(from = "Vec<Entry>")]
pub struct Listed {
    /// Addresses, accounts, names and hosts.
    exact: BTreeSet<String>,
    /// Each begins with `@` for mail or `.` for hosts.
    endings: Vec<String>,
    /// A page, and all below it.
    pages: Vec<Link>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
enum Entry {
    Ending(String),
    Whole(Address),
}

impl TryFrom<Value> for Entry {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match &value {
            Value::String(text) if !text.trim().is_empty() => text.trim(),
            Value::Number(_) => return Err("put a number in quotes, so that it keeps every digit"),
            _ => return Err("expected an address, a host, an account, a channel or a person"),
        };
        let wildcard = text.strip_prefix("https://").unwrap_or(text).strip_prefix('*');
        let is_domain = |ending: &&str| {
            let is_mail = ending.len() > 1 && ending.starts_with('@');
            (is_mail || ending.starts_with('.') && ending[1..].contains('.'))
                && !ending.contains(['*', '/'])
        };
        if let Some(ending) = wildcard.filter(is_domain) {
            return Ok(Self::Ending(ending.to_ascii_lowercase()));
        }
        if text.contains('*') {
            return Err(
                "a `*` stands only at the start, as in `*@corp.example` or `*.corp.example`",
            );
        }
        match &super::destinations::in_text(text)[..] {
            [only] => Ok(Self::Whole(only.clone())),
            _ => Err("this names several destinations; give each an entry of its own"),
        }
    }
}

impl From<Vec<Entry>> for Listed {
    fn from(entries: Vec<Entry>) -> Self {
        let mut listed = Self::default();
        for entry in entries {
            match entry {
                Entry::Ending(ending) => listed.endings.push(ending),
                Entry::Whole(Address::Link(link)) if !link.path.is_empty() => {
                    listed.pages.push(link)
                }
                Entry::Whole(address) => drop(listed.exact.insert(address.text())),
            }
        }
        listed
    }
}

impl Listed {
    /// Whether anything may be sent there.
    pub fn has(&self, address: &Address) -> bool {
        match address {
            Address::Link(link) => {
                link.is_root() && self.has_host(&link.host)
                    || self.pages.iter().any(|it| is_below(link, it))
            }
            Address::Mail(mail) => self.exact.contains(mail) || self.has_ending(mail, '@', "._+-'"),
            Address::Account(text) | Address::Name(text) => self.exact.contains(text),
        }
    }

    /// Whether it is listed with nothing added, which could be data.
    pub fn has_exactly(&self, address: &Address) -> bool {
        match address {
            Address::Link(link) if !link.is_root() => self.pages.contains(link),
            _ => self.has(address),
        }
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.exact.contains(host) || self.has_ending(host, '.', ".-")
    }

    /// What the wildcard stands for must be plain: `%` and `!` can route mail on to elsewhere.
    fn has_ending(&self, text: &str, kind: char, signs: &str) -> bool {
        let is_plain =
            |it: &str| it.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it));
        let mut endings = self.endings.iter().filter(|ending| ending.starts_with(kind));
        endings.any(|ending| text.strip_suffix(ending).is_some_and(is_plain))
    }
}

fn is_below(link: &Link, page: &Link) -> bool {
    let climbs = |rest: &str| {
        let rest = rest.to_ascii_lowercase().replace("%2e", ".").replace(['\t', '\n', '\r'], "");
        rest.contains("..") || rest.contains("%25")
    };
    let rest = link.path.strip_prefix(&page.path).filter(|_| link.host == page.host);
    rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !climbs(rest))
        && (page.query.is_empty() || link.query == page.query)
}
