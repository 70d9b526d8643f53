//! The destinations that the `flow` plugin has learned from approvals, in the records of
//! `plugins/flow/src/auto/learned.rs`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wicket_store::{FoundKey, Moment, Store, StoreError};

/// One for each caller.
const KEYS: &str = "flow/known/*";

/// Each lost swap means that the caller has had another call approved meanwhile.
const MAX_ATTEMPTS: usize = 16;

#[derive(Serialize, Deserialize)]
struct Record {
    grant: String,
    issuer: Option<String>,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    destination: String,
    /// A digest of a link's query.
    query: Option<String>,
    r#use: String,
    until: i64,
}

#[derive(Serialize)]
pub struct Known {
    pub destination: String,
    /// What it was approved for: `mention`, `fetch` or `send`.
    pub r#use: String,
    pub grant: String,
    pub issuer: Option<String>,
    pub plugin: String,
    pub expires: Moment,
}

impl Record {
    fn parse(text: &str) -> Result<Self, StoreError> {
        let damaged = |_| StoreError::Unreadable("a list of known destinations is damaged".into());
        serde_json::from_str(text).map_err(damaged)
    }

    fn describe(&self, plugin: &str, entry: &Entry) -> Known {
        Known {
            destination: entry.destination.clone(),
            r#use: entry.r#use.clone(),
            grant: self.grant.clone(),
            issuer: self.issuer.clone(),
            plugin: plugin.into(),
            expires: Moment(entry.until),
        }
    }
}

pub async fn known(store: &Store) -> Result<Vec<Known>, StoreError> {
    let (now, mut all) = (wicket_base::clock::now().cast_signed(), Vec::new());
    for FoundKey { namespace, value: text, .. } in store.find_keys(KEYS).await? {
        let record = Record::parse(&text)?;
        let live = record.entries.iter().filter(|entry| entry.until > now);
        all.extend(live.map(|entry| record.describe(&namespace, entry)));
    }
    all.sort_by(|a, b| (&a.grant, &a.destination).cmp(&(&b.grant, &b.destination)));
    Ok(all)
}

/// Gives those that it removed.
pub async fn forget(
    store: &Store,
    is_meant: impl Fn(&Known) -> bool,
) -> Result<Vec<Known>, StoreError> {
    let mut forgotten = Vec::new();
    for _ in 0..MAX_ATTEMPTS {
        let (now, mut is_done) = (wicket_base::clock::now().cast_signed(), true);
        for FoundKey { namespace, key, value: text } in store.find_keys(KEYS).await? {
            let mut record = Record::parse(&text)?;
            let mut entries = std::mem::take(&mut record.entries);
            entries.retain(|entry| entry.until > now);
            let describe = |entry: &Entry| record.describe(&namespace, entry);
            let meant: Vec<_> = entries.iter().map(describe).filter(&is_meant).collect();
            if meant.is_empty() {
                continue;
            }
            entries.retain(|entry| !is_meant(&describe(entry)));
            let left = entries.iter().map(|entry| entry.until.abs_diff(now)).max();
            let rest = Record { entries, ..record };
            let value = left.map(|_| serde_json::to_string(&rest).expect("it is plain data"));
            let ttl = left.map(Duration::from_millis);
            if store.swap_key(&namespace, key, Some(text), value, ttl).await? {
                forgotten.extend(meant);
            } else {
                is_done = false;
            }
        }
        if is_done {
            store.sync().await;
            return Ok(forgotten);
        }
    }
    Err(StoreError::Overloaded(MAX_ATTEMPTS))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn forgetting_leaves_the_other_live_destinations() {
        let (store, later) = (Store::in_memory().unwrap(), wicket_base::clock::now() + 3_600_000);
        let entry =
            |name: &str, until: u64| json!({"destination": name, "use": "send", "until": until});
        let entries = [entry("b", later), entry("a", later), entry("expired", 1)];
        let record = Some(json!({"grant": "ci", "entries": entries}).to_string());
        assert!(store.swap_key("flow", "flow/known/ci".into(), None, record, None).await.unwrap());
        let names = |all: Vec<Known>| all.into_iter().map(|it| it.destination).collect::<Vec<_>>();

        assert_eq!(names(known(&store).await.unwrap()), ["a", "b"]);
        assert_eq!(names(forget(&store, |it| it.destination == "a").await.unwrap()), ["a"]);
        assert_eq!(names(known(&store).await.unwrap()), ["b"]);
        assert_eq!(names(forget(&store, |_| true).await.unwrap()), ["b"]);
        assert!(store.find_keys(KEYS).await.unwrap().is_empty());
    }
}
