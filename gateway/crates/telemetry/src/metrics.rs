//! The process's counters. They are kept by name, so they outlast the plugins and servers of one configuration.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use strum::IntoStaticStr;

use super::Exposition;
use super::histogram::{Bounds, Histogram};

/// Of servers, and of plugins. Names are never forgotten, and those past this many share [`OTHERS`].
const MAX_NAMES: usize = 256;
const OTHERS: &str = "*";

const MS: u64 = 1000;
const S: u64 = 1000 * MS;
const HOOK_BOUNDS: Bounds =
    [5, 10, 25, 50, 100, 250, 500, MS, 5 * MS, 25 * MS, 100 * MS, 500 * MS, S, 5 * S];
#[rustfmt::skip]
const UPSTREAM_BOUNDS: Bounds = [
    MS, 5 * MS, 10 * MS, 25 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS,
    S, 2500 * MS, 5 * S, 10 * S, 60 * S, 300 * S,
];

static IS_ON: AtomicBool = AtomicBool::new(false);
static SERVERS: Table<ServerMetrics> = Table::new();
static PLUGINS: Table<PluginMetrics> = Table::new();
static RELOADS: Counters<2> = Counters::new(["reloaded", "failed"]);

/// Nothing is counted until there is a port to read it from.
pub fn turn_on() {
    IS_ON.store(true, Relaxed);
}

fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub fn note_reload(has_worked: bool) {
    RELOADS.add(if has_worked { "reloaded" } else { "failed" });
}

/// Takes a lock, so it is for when the server is configured, and not for each call.
pub fn of_server(name: &str) -> &'static ServerMetrics {
    SERVERS.entry(name, || ServerMetrics {
        decisions: Counters::new(["allowed", "denied", "limited", "held", "failed"]),
        requests: Counters::new(["ok", "error", "timeout", "unsent", "lost", "cancelled"]),
        time: Histogram::new(&UPSTREAM_BOUNDS),
    })
}

/// Grants' policies count as one plugin, since grants are many and their names are not public.
pub fn of_plugin(name: &str) -> &'static PluginMetrics {
    let name = if name.starts_with("grant:") { "grant:*" } else { name };
    PLUGINS.entry(name, || PluginMetrics {
        time: Hook::ALL.map(|_| Histogram::new(&HOOK_BOUNDS)),
        faults: Counters::new(["timeout", "memory", "crash", "other"]),
    })
}

pub struct ServerMetrics {
    decisions: Counters<5>,
    requests: Counters<6>,
    time: Histogram,
}

impl ServerMetrics {
    pub fn note_decision(&self, outcome: &'static str) {
        self.decisions.add(outcome);
    }

    pub(super) fn note_request(&self, result: &'static str, time: impl FnOnce() -> Duration) {
        if is_on() {
            self.requests.add(result);
            self.time.observe(time());
        }
    }
}

#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "lowercase", prefix = "on-", const_into_str)]
pub enum Hook {
    List,
    Call,
    Result,
}

impl Hook {
    const ALL: [Self; 3] = [Self::List, Self::Call, Self::Result];
}

pub struct PluginMetrics {
    time: [Histogram; 3],
    faults: Counters<4>,
}

impl PluginMetrics {
    pub fn note_hook(&self, hook: Hook, time: Duration) {
        if is_on() {
            self.time[hook as usize].observe(time);
        }
    }

    pub fn note_fault(&self, kind: &'static str) {
        self.faults.add(kind);
    }
}

pub fn expose(out: &mut Exposition) {
    let (servers, plugins) = (SERVERS.all(), PLUGINS.all());
    let by = |label, name, key, (value, count)| (vec![(label, name), (key, value)], count);
    out.counters(
        "decisions",
        "Calls judged, by outcome.",
        servers.iter().flat_map(|&(name, it)| {
            it.decisions.read().map(move |count| by("server", name, "outcome", count))
        }),
    );
    out.counters(
        "upstream_requests",
        "Requests to servers, by how they ended.",
        servers.iter().flat_map(|&(name, it)| {
            it.requests.read().map(move |count| by("server", name, "result", count))
        }),
    );
    out.histograms(
        "upstream_duration_seconds",
        "Time from the start of a request to a server until its end.",
        servers.iter().map(|&(name, it)| (vec![("server", name)], &it.time)),
    );
    out.histograms(
        "plugin_duration_seconds",
        "Time of a plugin's hook, with its waits.",
        plugins.iter().flat_map(|&(name, it)| {
            Hook::ALL.map(|hook| {
                (vec![("plugin", name), ("hook", hook.into_str())], &it.time[hook as usize])
            })
        }),
    );
    out.counters(
        "plugin_faults",
        "Hooks that gave no answer.",
        plugins.iter().flat_map(|&(name, it)| {
            it.faults.read().map(move |count| by("plugin", name, "kind", count))
        }),
    );
    out.counters(
        "reloads",
        "Changes of the configuration, by outcome.",
        RELOADS.read().map(|(outcome, count)| (vec![("outcome", outcome)], count)),
    );
}

/// A counter for each value of a label. All are there from the start, so that a first event shows as a rise.
struct Counters<const N: usize> {
    values: [&'static str; N],
    counts: [AtomicU64; N],
}

impl<const N: usize> Counters<N> {
    const fn new(values: [&'static str; N]) -> Self {
        Self { values, counts: [const { AtomicU64::new(0) }; N] }
    }

    fn add(&self, value: &'static str) {
        if is_on() {
            let index = self.values.iter().position(|known| *known == value);
            debug_assert!(index.is_some(), "{value} has no counter");
            if let Some(index) = index {
                self.counts[index].fetch_add(1, Relaxed);
            }
        }
    }

    fn read(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.values.into_iter().zip(self.counts.iter().map(|count| count.load(Relaxed)))
    }
}

struct Table<T: 'static>(Mutex<BTreeMap<&'static str, &'static T>>);

impl<T> Table<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn entry(&self, name: &str, new: impl FnOnce() -> T) -> &'static T {
        let mut table = self.0.lock();
        let name = if table.len() < MAX_NAMES || table.contains_key(name) { name } else { OTHERS };
        if let Some(entry) = table.get(name).copied() {
            return entry;
        }
        let entry: &'static T = Box::leak(Box::new(new()));
        table.insert(String::leak(name.to_owned()), entry);
        entry
    }

    fn all(&self) -> Vec<(&'static str, &'static T)> {
        self.0.lock().iter().map(|(name, entry)| (*name, *entry)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_bound_share_one_entry() {
        let table = Table::new();
        for number in 0..2 * MAX_NAMES {
            assert_eq!(*table.entry(&number.to_string(), || number), number.min(MAX_NAMES));
        }
        assert_eq!(*table.entry("7", || 0), 7);
        assert_eq!(table.all().len(), MAX_NAMES + 1);
    }
}
