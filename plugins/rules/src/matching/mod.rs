//! Finds the entries for a name or URI, at a cost that does not grow with the policy.

mod uri;

use std::collections::{BTreeSet, HashMap};

use wicket_sdk::fold_case;
use wildmatch::WildMatchPattern;

use uri::Uri;

/// `?` starts a URI's query, so only names have it as a wildcard. No URI that is judged has a NUL.
type UriGlob = WildMatchPattern<'*', '\0'>;
type NameGlob = WildMatchPattern<'*', '?'>;

pub struct Table<T> {
    rows: Vec<(Key, T)>,
    /// Rows by their case-folded key.
    literal: HashMap<String, Vec<usize>>,
    /// Rows by the case-folded text before their first wildcard.
    globs: HashMap<String, Vec<usize>>,
    prefix_lengths: BTreeSet<usize>,
}

enum Key {
    /// A name without wildcards, which only names that fold alike are held against.
    Plain(String),
    Name {
        exact: NameGlob,
        folded: NameGlob,
    },
    Uri {
        origin: UriGlob,
        base: UriGlob,
        whole: UriGlob,
        folded: UriGlob,
    },
}

pub struct Matches<'t, T> {
    /// What matches in any letter case and any reading: plain keys first, then globs.
    pub values: Vec<&'t T>,
    /// Whether a key matches beyond doubt.
    pub listed: bool,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            literal: HashMap::new(),
            globs: HashMap::new(),
            prefix_lengths: BTreeSet::new(),
        }
    }
}

impl<T> Table<T> {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn insert_name(&mut self, name: &str, value: T) {
        let folded = fold_case(name);
        let key = if name.contains(['*', '?']) {
            Key::Name { exact: NameGlob::new(name), folded: NameGlob::new(&folded) }
        } else {
            Key::Plain(name.into())
        };
        self.insert(&folded, &['*', '?'], key, value);
    }

    pub fn insert_uri(&mut self, pattern: &str, value: T) {
        let uri = Uri::normal(pattern);
        let folded = fold_case(uri.whole());
        let key = Key::Uri {
            origin: UriGlob::new(uri.web_origin().unwrap_or("*")),
            base: UriGlob::new(uri.base()),
            whole: UriGlob::new(uri.whole()),
            folded: UriGlob::new(&folded),
        };
        self.insert(&folded, &['*'], key, value);
    }

    fn insert(&mut self, folded: &str, wildcards: &[char], key: Key, value: T) {
        let rows = match folded.split_once(wildcards) {
            Some((prefix, _)) => {
                self.prefix_lengths.insert(prefix.len());
                self.globs.entry(prefix.to_owned())
            }
            None => self.literal.entry(folded.to_owned()),
        };
        rows.or_default().push(self.rows.len());
        self.rows.push((key, value));
    }

    pub fn by_name(&self, name: &str) -> Matches<'_, T> {
        let folded_name = fold_case(name);
        let mut matches = Matches { values: Vec::new(), listed: false };
        for (_, row) in self.candidates(&folded_name) {
            let (key, value) = &self.rows[row];
            let (is_exact, is_alike) = match key {
                Key::Plain(plain) => (plain == name, true),
                Key::Name { exact, folded } => (exact.matches(name), folded.matches(&folded_name)),
                Key::Uri { .. } => continue,
            };
            if is_exact || is_alike {
                matches.values.push(value);
                matches.listed |= is_exact;
            }
        }
        matches
    }

    /// An entry applies if any reading of the URI matches it; the URI is listed if every one is.
    /// The error says why the URI cannot be judged.
    pub fn by_uri(&self, text: &str) -> Result<Matches<'_, T>, &'static str> {
        if self.is_empty() {
            return Ok(Matches { values: Vec::new(), listed: false });
        }
        let readings = Uri::readings(text)?;
        let mut rows = BTreeSet::new();
        for alias in readings.iter().flat_map(Uri::aliases) {
            let alias = fold_case(&alias);
            rows.extend(self.candidates(&alias).into_iter().filter(|(_, row)| {
                matches!(&self.rows[*row].0, Key::Uri { folded, .. } if folded.matches(&alias))
            }));
        }
        let rows = || rows.iter().map(|(_, row)| &self.rows[*row]);
        Ok(Matches {
            values: rows().map(|(_, value)| value).collect(),
            listed: readings.iter().all(|uri| rows().any(|(key, _)| key.lists(uri))),
        })
    }

    /// The rows that might match, in order, each after whether it is a glob.
    fn candidates(&self, folded: &str) -> Vec<(bool, usize)> {
        let literal = self.literal.get(folded).into_iter().flatten().map(|row| (false, *row));
        let prefixes = self.prefix_lengths.iter().filter_map(|length| folded.get(..*length));
        let globs = prefixes.filter_map(|prefix| self.globs.get(prefix)).flatten();
        let mut rows: Vec<_> = literal.chain(globs.map(|row| (true, *row))).collect();
        rows.sort_unstable();
        rows
    }
}

impl Key {
    /// The parts must match too, or `key.pem?.md` would pass for `*.md`, and
    /// `https://evil.test/.example.com/` for `https://*.example.com/*`.
    fn lists(&self, uri: &Uri) -> bool {
        let Self::Uri { origin, base, whole, .. } = self else { return false };
        whole.matches(uri.whole())
            && base.matches(uri.base())
            && uri.web_origin().is_none_or(|found| origin.matches(found))
    }
}
