//! Plugins' own keys, and those of the `pin` plugin in particular.

use std::collections::{BTreeMap, BTreeSet};

use redis::Cmd;

use super::script::{Blank, MAX_ATTEMPTS, NOTHING, Optional, RECORDS, contended};
use super::{Redis, rows};
use crate::store::StoreError;
use crate::store::keys::{Key, MAX_NAMESPACE_BYTES, Swap};
use crate::store::pins::{self, Acceptance, Place, Tool};
use crate::store::text::bounded;

impl Redis {
    pub async fn live_keys(&self, namespace: &str) -> Result<Vec<(String, String)>, StoreError> {
        Ok(self.scan_keys(&bounded(namespace), "*").await?.into_iter().collect())
    }

    /// The live keys that match `glob` in any namespace, with their values.
    pub async fn find_keys(&self, glob: &'static str) -> Result<Vec<(Key, String)>, StoreError> {
        let namespaces: Vec<String> = self.scripts.run(&RECORDS, "namespaces", NOTHING).await?;
        let mut found = Vec::new();
        for namespace in namespaces {
            for (key, value) in self.scan_keys(&namespace, glob).await? {
                found.push((Key { namespace: namespace.clone(), key }, value));
            }
        }
        Ok(found)
    }

    pub async fn pins(&self) -> Result<Vec<Tool>, StoreError> {
        let mut namespaces: Vec<String> = self.scripts.run(&RECORDS, "namespaces", NOTHING).await?;
        namespaces.sort();
        let mut tools = Vec::new();
        for namespace in &namespaces {
            let keys = self.scan_keys(namespace, "pin/*/*/*").await?;
            let shelves: BTreeSet<_> = (keys.keys())
                .filter_map(|key| key.strip_prefix("pin/pins/").or(key.strip_prefix("pin/held/")))
                .collect();
            for shelf in shelves {
                let get = |kind: &str| keys.get(&format!("pin/{kind}/{shelf}")).cloned();
                let (pins, held, texts) = (get("pins"), get("held"), get("texts"));
                tools.extend(Place { namespace, shelf, pins, held, texts }.tools()?);
            }
        }
        pins::sort(&mut tools);
        Ok(tools)
    }

    pub async fn accept_pin(&self, tool: Tool, actor: String) -> Result<(), StoreError> {
        for _ in 0..MAX_ATTEMPTS {
            let place = Place {
                namespace: &tool.plugin,
                shelf: &tool.shelf,
                pins: self.shelf(&tool, "pins").await?,
                held: self.shelf(&tool, "held").await?,
                texts: self.shelf(&tool, "texts").await?,
            };
            let now = self.now().await?;
            let Some(Acceptance { pins, notes, event }) = place.accept(&tool, &actor, now)? else {
                return Ok(());
            };
            let mut command = self.scripts.command(&RECORDS, "accept_pin");
            add_swap(command.arg(rows::event(&event)), &pins);
            notes.iter().for_each(|swap| add_swap(&mut command, swap));
            if swapped(self.scripts.send(&RECORDS, &command).await?)? {
                return Ok(());
            }
        }
        Err(contended())
    }

    async fn shelf(&self, tool: &Tool, kind: &str) -> Result<Option<String>, StoreError> {
        let key = pins::key(&tool.plugin, kind, &tool.shelf)?;
        self.scripts.run(&RECORDS, "key", (key.namespace, key.key)).await
    }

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
pub fn add_swap(command: &mut Cmd, Swap { key, expected, value, ttl }: &Swap) {
    let ttl = Blank(ttl.map(|ttl| u64::try_from(ttl.as_millis()).unwrap_or(u64::MAX)));
    command.arg((
        &key.namespace,
        &key.key,
        Optional(expected.as_ref()),
        Optional(value.as_ref()),
        ttl,
    ));
}

pub fn swapped(reply: i64) -> Result<bool, StoreError> {
    if reply < 0 { Err(StoreError::KeyQuota { max: MAX_NAMESPACE_BYTES }) } else { Ok(reply == 1) }
}
