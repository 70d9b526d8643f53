//! The `store` and `history` interfaces: a plugin's own keys.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Result;

use super::{Meter, check};
use crate::{Call, DryRun, Fault, KeyStore, bindings};

/// Room for a URI or a few identifiers.
const MAX_KEY_BYTES: usize = 1 << 10;
/// The store is for counters and small records.
const MAX_VALUE_BYTES: usize = 64 << 10;
/// Leaves room for a swap that is retried against all other instances.
const MAX_OPERATIONS: usize = 1024;
/// Sixteen values of the largest size.
const MAX_WRITTEN_BYTES: usize = 1 << 20;
const NO_STORE: &str = "this plugin may not use the store; to let it, add \
    `permit: {store: true}` to its entry in the gateway file";

pub struct Keys {
    plugin: Arc<str>,
    /// That of the running hook.
    call: Option<Arc<Call>>,
    /// `None` without the permission.
    store: Option<Arc<dyn KeyStore>>,
    meter: Arc<Meter>,
    operations: usize,
    written: usize,
    has_read_history: bool,
}

impl Keys {
    pub fn new(plugin: Arc<str>, store: Option<Arc<dyn KeyStore>>, meter: Arc<Meter>) -> Self {
        Self {
            plugin,
            call: None,
            store,
            meter,
            operations: 0,
            written: 0,
            has_read_history: false,
        }
    }

    pub fn reset(&mut self, call: Option<Arc<Call>>) {
        self.call = call;
        self.operations = 0;
        self.written = 0;
        self.has_read_history = false;
    }

    fn dry_run(&self) -> Option<&DryRun> {
        self.call.as_ref()?.dry_run.as_deref()
    }

    fn owner(&self) -> &str {
        self.call.as_ref().map_or("", |call| &call.grant)
    }

    fn admit(&mut self, key: &str) -> Result<(), Fault> {
        self.operations += 1;
        check::at_most(self.operations, MAX_OPERATIONS, "store operations in one hook")?;
        check::at_most(key.len(), MAX_KEY_BYTES, "bytes in a store key")
    }
}

impl bindings::store::Host for Keys {
    async fn get(&mut self, key: String) -> Result<Result<Option<String>, String>> {
        self.admit(&key)?;
        let Some(store) = &self.store else { return Ok(Err(NO_STORE.into())) };
        let _waiting = self.meter.waiting_for_store();
        Ok(match self.dry_run() {
            Some(dry_run) => Box::pin(dry_run.get(&self.plugin, &**store, key)).await,
            None => store.get(key).await,
        })
    }

    async fn swap(
        &mut self,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl_seconds: Option<u32>,
    ) -> Result<Result<bool, String>> {
        self.admit(&key)?;
        let Some(store) = &self.store else { return Ok(Err(NO_STORE.into())) };
        for text in expected.iter().chain(&value) {
            check::at_most(text.len(), MAX_VALUE_BYTES, "bytes in a stored value")?;
        }
        let written = self.written + key.len() + value.as_ref().map_or(0, String::len);
        check::at_most(written, MAX_WRITTEN_BYTES, "bytes stored in one hook")?;

        let ttl = ttl_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let _waiting = self.meter.waiting_for_store();
        let swapped = match self.dry_run() {
            Some(dry_run) => {
                Box::pin(dry_run.swap(&self.plugin, &**store, key, expected, value)).await
            }
            None => store.swap(self.owner(), key, expected, value, ttl).await,
        };
        if swapped == Ok(true) {
            self.written = written;
        }
        Ok(swapped)
    }
}

impl bindings::history::Host for Keys {
    async fn append(
        &mut self,
        key: String,
        entry: String,
        ttl_seconds: u32,
    ) -> Result<Result<(), String>> {
        self.admit(&key)?;
        let Some(store) = &self.store else { return Ok(Err(NO_STORE.into())) };
        check::at_most(entry.len(), MAX_VALUE_BYTES, "bytes in a history's entry")?;
        self.written += key.len() + entry.len();
        check::at_most(self.written, MAX_WRITTEN_BYTES, "bytes stored in one hook")?;
        if self.dry_run().is_some() {
            return Ok(Ok(()));
        }
        let _waiting = self.meter.waiting_for_store();
        Ok(store.append(self.owner(), key, entry, Duration::from_secs(ttl_seconds.into())).await)
    }

    async fn entries(&mut self, key: String) -> Result<Result<Vec<String>, String>> {
        self.admit(&key)?;
        let Some(store) = &self.store else { return Ok(Err(NO_STORE.into())) };
        let _waiting = self.meter.waiting_for_store();
        let entries = store.entries(key).await;
        // Like the call's own values, the first earns the time to go through it.
        if !std::mem::replace(&mut self.has_read_history, true) {
            self.meter.allow_for_reading(entries.iter().flatten().map(String::len).sum());
        }
        Ok(entries)
    }
}
