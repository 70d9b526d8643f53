//! What the gateway remembers for a client between two of its requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use parking_lot::Mutex;

/// For each party. Past either bound its own oldest entries go, and nobody else's.
const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: usize = 128 << 20;

pub struct ExpiringMap<T>(Mutex<HashMap<Arc<str>, Partition<T>>>);

struct Partition<T> {
    entries: IndexMap<Arc<str>, Entry<T>>,
    bytes: usize,
}

struct Entry<T> {
    value: T,
    bytes: usize,
    expires: Instant,
}

impl<T> Default for ExpiringMap<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Partition<T> {
    fn take(&mut self, index: usize) -> Option<T> {
        let (_, entry) = self.entries.shift_remove_index(index)?;
        self.bytes -= entry.bytes;
        Some(entry.value)
    }
}

impl<T> ExpiringMap<T> {
    pub fn put(&self, owner: &Arc<str>, key: Arc<str>, value: T, bytes: usize, lifetime: Duration) {
        let mut parties = self.0.lock();
        let partition = parties
            .entry(owner.clone())
            .or_insert_with(|| Partition { entries: IndexMap::new(), bytes: 0 });
        let replaced = partition
            .entries
            .insert(key, Entry { value, bytes, expires: Instant::now() + lifetime });
        partition.bytes = partition.bytes + bytes - replaced.map_or(0, |entry| entry.bytes);
        while partition.entries.len() > MAX_ENTRIES
            || partition.bytes > MAX_BYTES && partition.entries.len() > 1
        {
            partition.take(0);
        }
    }

    /// Of several who ask at once, one gets it.
    pub fn take_if(&self, owner: &str, key: &str, is_it: impl FnOnce(&T) -> bool) -> Option<T> {
        let mut parties = self.0.lock();
        let partition = parties.get_mut(owner)?;
        let (index, ..) =
            partition.entries.get_full(key).filter(|(.., entry)| is_it(&entry.value))?;
        partition.take(index)
    }

    pub fn forget(&self, owner: &str) {
        self.0.lock().remove(owner);
    }

    pub fn forget_each(&self, is_gone: impl Fn(&str) -> bool) {
        self.0.lock().retain(|owner, _| !is_gone(owner));
    }

    pub fn drop_expired(&self) {
        let now = Instant::now();
        self.0.lock().retain(|_, partition| {
            partition.entries.retain(|_, entry| entry.expires > now);
            partition.bytes = partition.entries.values().map(|entry| entry.bytes).sum();
            !partition.entries.is_empty()
        });
    }
}

impl<T: Clone> ExpiringMap<T> {
    pub fn get(&self, owner: &str, key: &str) -> Option<T> {
        Some(self.0.lock().get(owner)?.entries.get(key)?.value.clone())
    }

    pub fn keys(&self, owner: &str) -> Vec<Arc<str>> {
        self.0
            .lock()
            .get(owner)
            .map_or_else(Vec::new, |partition| partition.entries.keys().cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_party_can_only_crowd_out_its_own() {
        let (held, hour) = (ExpiringMap::default(), Duration::from_secs(3600));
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
