//! Gives a plugin its own part of the store.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::plugin::KeyStore;
use crate::store::Store;

pub struct PluginKeys {
    store: Store,
    namespace: String,
}

impl PluginKeys {
    /// `server` is absent for a top-level plugin, which has one set of keys for all servers.
    pub fn new(store: Store, server: Option<&str>, plugin: &str) -> Self {
        Self { store, namespace: Self::namespace(server, plugin) }
    }

    pub fn namespace(server: Option<&str>, plugin: &str) -> String {
        format!("{}/{plugin}", server.unwrap_or("*"))
    }
}

impl KeyStore for PluginKeys {
    fn get(&self, key: String) -> BoxFuture<'_, Result<Option<String>, String>> {
        self.store
            .get_key(&self.namespace, key)
            .map(|got| got.map_err(|error| error.to_string()))
            .boxed()
    }

    fn swap(
        &self,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> BoxFuture<'_, Result<bool, String>> {
        let swapping = self.store.swap_key(&self.namespace, key, expected, value, ttl);
        swapping.map(|swapped| swapped.map_err(|error| error.to_string())).boxed()
    }

    fn append(
        &self,
        key: String,
        entry: String,
        ttl: Duration,
    ) -> BoxFuture<'_, Result<(), String>> {
        let appending = self.store.append(&self.namespace, key, entry, ttl);
        appending.map(|done| done.map_err(|error| error.to_string())).boxed()
    }

    fn entries(&self, key: String) -> BoxFuture<'_, Result<Vec<String>, String>> {
        let reading = self.store.history(&self.namespace, key);
        reading.map(|entries| entries.map_err(|error| error.to_string())).boxed()
    }
}
