//! What the gateway remembers for a client between two of its requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;

/// For each party. Past either bound its own oldest entries go, and nobody else's.
const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;

pub(super) struct Held<T>(Mutex<HashMap<Arc<str>, Shelf<T>>>);

struct Shelf<T> {
    entries: IndexMap<Arc<str>, Entry<T>>,
    bytes: usize,
}

struct Entry<T> {
    value: T,
    bytes: usize,
    expires: Instant,
}

impl<T> Default for Held<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shelf<T> {
    fn take(&mut self, index: usize) -> Option<T> {
        let (_, entry) = self.entries.shift_remove_index(index)?;
        self.bytes -= entry.bytes;
        Some(entry.value)
    }
}

impl<T> Held<T> {
    pub fn put(&self, party: &Arc<str>, key: Arc<str>, value: T, bytes: usize, lifetime: Duration) {
        let mut parties = self.0.lock();
        let shelf = parties
            .entry(party.clone())
            .or_insert_with(|| Shelf { entries: IndexMap::new(), bytes: 0 });
        let replaced =
            shelf.entries.insert(key, Entry { value, bytes, expires: Instant::now() + lifetime });
        shelf.bytes = shelf.bytes + bytes - replaced.map_or(0, |entry| entry.bytes);
        while shelf.entries.len() > MAX_ENTRIES
            || shelf.bytes > MAX_BYTES && shelf.entries.len() > 1
        {
            shelf.take(0);
        }
    }

    /// Of several who ask at once, one gets it.
    pub fn take_if(&self, party: &str, key: &str, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        let mut parties = self.0.lock();
        let shelf = parties.get_mut(party)?;
        let (index, ..) = shelf.entries.get_full(key).filter(|(.., entry)| is_it(&entry.value))?;
        shelf.take(index)
    }

    pub fn forget(&self, party: &str) {
        self.0.lock().remove(party);
    }

    pub fn forget_each(&self, is_gone: impl Fn(&str) -> bool) {
        self.0.lock().retain(|party, _| !is_gone(party));
    }

    pub fn drop_expired(&self) {
        let now = Instant::now();
        self.0.lock().retain(|_, shelf| {
            shelf.entries.retain(|_, entry| entry.expires > now);
            shelf.bytes = shelf.entries.values().map(|entry| entry.bytes).sum();
            !shelf.entries.is_empty()
        });
    }
}

impl<T: Clone> Held<T> {
    pub fn get(&self, party: &str, key: &str) -> Option<T> {
        Some(self.0.lock().get(party)?.entries.get(key)?.value.clone())
    }

    pub fn keys(&self, party: &str) -> Vec<Arc<str>> {
        self.0
            .lock()
            .get(party)
            .map_or_else(Vec::new, |shelf| shelf.entries.keys().cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_party_can_only_crowd_out_its_own() {
        let (held, hour) = (Held::default(), Duration::from_secs(3600));
        let (modest, greedy) = ("modest".into(), "greedy".into());
        held.put(&modest, "a".into(), 1, 1, hour);
        held.put(&greedy, "a".into(), 2, MAX_BYTES, hour);
        held.put(&greedy, "b".into(), 3, 1, hour);
        held.put(&greedy, "c".into(), 4, 1, Duration::ZERO);
        held.drop_expired();
        assert_eq!(held.keys("greedy"), [Arc::<str>::from("b")]);
        assert_eq!(held.take_if("modest", "a", |_| false), None);
        assert_eq!(held.take_if("modest", "a", |_| true), Some(1));
        assert_eq!(held.get("modest", "a"), None);
    }
}
