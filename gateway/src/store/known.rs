//! The destinations that the `flow` plugin has learned from approvals, as it keeps them in its keys.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Moment, Store, StoreError};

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

impl Store {
    pub async fn known(&self) -> Result<Vec<Known>, StoreError> {
        let (now, mut all) = (crate::clock::now().cast_signed(), Vec::new());
        for (key, text) in forward!(self.find_keys("flow/known/*"))? {
            let record = Record::parse(&text)?;
            let live = record.entries.iter().filter(|entry| entry.until > now);
            all.extend(live.map(|entry| record.describe(&key.namespace, entry)));
        }
        all.sort_by(|a, b| (&a.grant, &a.destination).cmp(&(&b.grant, &b.destination)));
        Ok(all)
    }

    /// Gives those that it removed.
    pub async fn forget(
        &self,
        is_meant: impl Fn(&Known) -> bool,
    ) -> Result<Vec<Known>, StoreError> {
        let mut forgotten = Vec::new();
        for _ in 0..MAX_ATTEMPTS {
            let (now, mut is_done) = (crate::clock::now().cast_signed(), true);
            for (key, text) in forward!(self.find_keys("flow/known/*"))? {
                let mut record = Record::parse(&text)?;
                let mut entries = std::mem::take(&mut record.entries);
                entries.retain(|entry| entry.until > now);
                let describe = |entry: &Entry| record.describe(&key.namespace, entry);
                let meant: Vec<_> = entries.iter().map(describe).filter(&is_meant).collect();
                if meant.is_empty() {
                    continue;
                }
                entries.retain(|entry| !is_meant(&describe(entry)));
                let left = entries.iter().map(|entry| entry.until.abs_diff(now)).max();
                let rest = Record { entries, ..record };
                let value = left.map(|_| serde_json::to_string(&rest).expect("it is plain data"));
                let ttl = left.map(Duration::from_millis);
                if self.swap_key(&key.namespace, key.key, Some(text), value, ttl).await? {
                    forgotten.extend(meant);
                } else {
                    is_done = false;
                }
            }
            if is_done {
                self.sync().await;
                return Ok(forgotten);
            }
        }
        Err(StoreError::Overloaded(MAX_ATTEMPTS))
    }
}
