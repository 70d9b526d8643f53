//! Plugins' own keys.

use std::collections::BTreeMap;

use async_trait::async_trait;
use redis::Cmd;

use super::script::{Blank, MAX_ATTEMPTS, NOTHING, Optional, RECORDS, contended};
use super::{Redis, rows};
use crate::StoreError;
use crate::backend::Keys;
use crate::keys::{FoundKey, Key, MAX_NAMESPACE_BYTES, Swap, Update};
use crate::text::bounded;

#[async_trait]
impl Keys for Redis {
    async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>, StoreError> {
        Ok(self.scan_keys(&bounded(namespace), "*").await?.into_iter().collect())
    }

    async fn find_keys(&self, glob: &'static str) -> Result<Vec<FoundKey>, StoreError> {
        let namespaces: Vec<String> = self.scripts.run(&RECORDS, "namespaces", NOTHING).await?;
        let mut found = Vec::new();
        for namespace in namespaces {
            for (key, value) in self.scan_keys(&namespace, glob).await? {
                found.push(FoundKey { namespace: namespace.clone(), key, value });
            }
        }
        Ok(found)
    }

    async fn update_keys(&self, keys: Vec<Key>, update: Update) -> Result<(), StoreError> {
        for _ in 0..MAX_ATTEMPTS {
            let mut values = Vec::new();
            for Key { namespace, key } in &keys {
                values.push(self.scripts.run(&RECORDS, "key", (namespace, key)).await?);
            }
            let Some((swaps, event)) = update(&values, self.now().await?)? else { return Ok(()) };
            let mut command = self.scripts.command(&RECORDS, "swap_keys");
            command.arg(rows::event(&event));
            swaps.iter().for_each(|swap| add_swap(&mut command, swap));
            if swapped(self.scripts.send(&RECORDS, &command).await?)? {
                return Ok(());
            }
        }
        Err(contended())
    }
}

impl Redis {
    async fn scan_keys(
        &self,
        namespace: &str,
        pattern: &str,
    ) -> Result<BTreeMap<String, String>, StoreError> {
        let (mut keys, mut cursor) = (BTreeMap::new(), 0);
        loop {
            let (next, found): (u64, Vec<(String, String)>) =
                self.scripts.run(&RECORDS, "scan_keys", (namespace, cursor, pattern)).await?;
            keys.extend(found);
            if next == 0 {
                return Ok(keys);
            }
            cursor = next;
        }
    }
}

/// As `next_swap()` reads it.
pub fn add_swap(command: &mut Cmd, Swap { key, expected, value, ttl, owner }: &Swap) {
    let ttl = Blank(ttl.map(|ttl| u64::try_from(ttl.as_millis()).unwrap_or(u64::MAX)));
    command.arg((
        &key.namespace,
        &key.key,
        Optional(expected.as_ref()),
        Optional(value.as_ref()),
        ttl,
        owner,
    ));
}

pub fn swapped(reply: i64) -> Result<bool, StoreError> {
    if reply < 0 { Err(StoreError::KeyQuota { max: MAX_NAMESPACE_BYTES }) } else { Ok(reply == 1) }
}
