//! Gives a plugin its own part of the store.

use std::time::Duration;

use async_trait::async_trait;
use wicket_host::KeyStore;
use wicket_store::Store;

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

#[async_trait]
impl KeyStore for PluginKeys {
    async fn get(&self, key: String) -> Result<Option<String>, String> {
        self.store.get_key(&self.namespace, key).await.map_err(|error| error.to_string())
    }

    async fn swap(
        &self,
        owner: &str,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> Result<bool, String> {
        self.store
            .swap_key_for(owner, &self.namespace, key, expected, value, ttl)
            .await
            .map_err(|error| error.to_string())
    }

    async fn append(
        &self,
        owner: &str,
        key: String,
        entry: String,
        ttl: Duration,
    ) -> Result<(), String> {
        self.store
            .append(owner, &self.namespace, key, entry, ttl)
            .await
            .map_err(|error| error.to_string())
    }

    async fn entries(&self, key: String) -> Result<Vec<String>, String> {
        self.store.history(&self.namespace, key).await.map_err(|error| error.to_string())
    }
}
