//! The configuration on trial: its plugins, loaded on scratch state, and the chain for each caller.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::ReplayError;
use crate::config::{Config, PluginConfig, grant_policy};
use crate::decision::{Categories, Chain, PluginKeys};
use crate::plugin::{Blueprint, Code, Host, Interests, KeyStore, LoadError, Mode, Offline, Plugin};
use crate::store::{Scratch, Store};

pub struct Candidate {
    loader: Loader,
    /// By name. A policy alone has one, with no name, that stands for every server.
    servers: HashMap<Option<String>, Guard>,
    /// The grants that have a policy of their own, which is loaded at their first call.
    grant_policies: HashMap<String, Option<Arc<Plugin>>>,
    pub max_depth: usize,
}

/// A grant's policy goes between the two lists.
struct Guard {
    policy: Vec<Arc<Plugin>>,
    plugins: Vec<Arc<Plugin>>,
    categories: Arc<Categories>,
}

struct Loader {
    host: Host,
    log: Store,
    scratch: Scratch,
    offline: Offline,
    /// Plugins that went without something they would have fetched in `configure`.
    starved: HashSet<Arc<str>>,
    notes: BTreeSet<String>,
}

impl Candidate {
    /// `has_policy` tells whether the first plugin of a configuration without servers is a policy.
    pub async fn load(
        config: Config,
        has_policy: bool,
        host: Host,
        log: &Store,
        scratch: &Scratch,
    ) -> Result<Self, ReplayError> {
        let offline = Offline::default();
        let mut loader = Loader {
            host: host.without_http(offline.clone()),
            log: log.clone(),
            scratch: scratch.clone(),
            offline,
            starved: HashSet::new(),
            notes: BTreeSet::new(),
        };
        let mut common = loader.configured(None, &config.plugins).await?;
        let mut servers = HashMap::new();
        if config.servers.is_empty() {
            let plugins = common.split_off(has_policy.into());
            let policy = common.clone();
            servers.insert(None, Guard { policy, plugins, categories: Arc::default() });
        }
        for server in config.servers {
            let policy = loader.configured(Some(&server.name), server.policy.as_slice()).await?;
            let own = loader.configured(Some(&server.name), &server.plugins).await?;
            let (plugins, categories) =
                ([&common[..], &own].concat(), Arc::new(Categories(server.categories)));
            servers.insert(Some(server.name), Guard { policy, plugins, categories });
        }
        let with_policy = log.grants_since(0).await?.into_iter().filter(|grant| grant.has_policy);
        let grant_policies = with_policy.map(|grant| (grant.name, None)).collect();
        Ok(Self { loader, servers, grant_policies, max_depth: config.limits.depth })
    }

    /// None if the candidate has no such server.
    pub async fn guard(
        &mut self,
        server: &str,
        grant: &str,
    ) -> Result<Option<(Chain, Arc<Categories>)>, ReplayError> {
        let guard = self.servers.get(&None).or_else(|| self.servers.get(&Some(server.into())));
        let Some(Guard { policy, plugins, categories }) = guard else { return Ok(None) };
        if let Some(unloaded @ None) = self.grant_policies.get_mut(grant) {
            let json = self.loader.log.grant_policy(grant.into()).await?;
            let loaded = self.loader.plugin(None, grant_policy::blueprint(grant, json)).await;
            *unloaded = Some(loaded.map_err(|error| ReplayError::Grant(grant.into(), error))?);
        }
        let of_grant = self.grant_policies.get(grant).into_iter().flatten();
        let chain = Chain::new(policy.iter().chain(of_grant).chain(plugins).cloned().collect());
        Ok(Some((chain, categories.clone())))
    }

    /// Whether any plugin might read definitions.
    pub fn reads_definitions(&self) -> bool {
        self.servers.values().flat_map(|guard| &guard.plugins).any(|it| reads_definitions(it))
    }

    /// A plugin of `chain` whose last answer may rest on a request that was not sent.
    pub fn take_sender(&self, chain: &Chain) -> Option<Arc<str>> {
        let Loader { offline, starved, .. } = &self.loader;
        let mut names = chain.enforced().iter().map(|plugin| plugin.name());
        offline.take_sender().or_else(|| names.find(|name| starved.contains(*name)).cloned())
    }

    /// What the report must say of the plugins.
    pub fn into_notes(self) -> Vec<String> {
        self.loader.notes.into_iter().collect()
    }
}

pub fn reads_definitions(plugin: &Plugin) -> bool {
    match plugin.blueprint().code {
        Code::BuiltIn("rules" | "redact") => false,
        // It reviews results exactly when it goes by the classifier's labels.
        Code::BuiltIn("flow") => plugin.interests().contains(Interests::RESULTS),
        _ => true,
    }
}

impl Loader {
    async fn configured(
        &mut self,
        server: Option<&str>,
        configs: &[PluginConfig],
    ) -> Result<Vec<Arc<Plugin>>, ReplayError> {
        let mut loaded = Vec::new();
        for config in configs {
            let blueprint = config.blueprint.clone();
            if blueprint.code == Code::BuiltIn("pin") {
                let namespace = PluginKeys::namespace(server, &blueprint.state_name());
                self.scratch.copy_keys(&self.log, &namespace).await?;
            }
            loaded.push(self.plugin(server, blueprint).await.map_err(|error| match error {
                LoadError::Rejected(rejection) => config.explain(&rejection),
                other => config.locate(&other.to_string()),
            })?);
        }
        Ok(loaded)
    }

    async fn plugin(
        &mut self,
        server: Option<&str>,
        blueprint: Blueprint,
    ) -> Result<Arc<Plugin>, LoadError> {
        let namespace = PluginKeys::namespace(server, &blueprint.state_name());
        let keys = Arc::new(ScratchKeys { scratch: self.scratch.clone(), namespace });
        let plugin = self.host.load(blueprint, keys).await?;
        self.starved.extend(self.offline.take_sender());
        let name = plugin.name();
        if plugin.blueprint().mode == Mode::Shadow {
            self.notes.insert(format!(
                "{name} is in shadow, so it changes nothing here; remove `mode: shadow` to try it"
            ));
        } else if plugin.interests().contains(Interests::RESULTS) {
            self.notes.insert(format!("{name} reviews results, which the log does not keep"));
        }
        Ok(Arc::new(plugin))
    }
}

struct ScratchKeys {
    scratch: Scratch,
    namespace: String,
}

impl KeyStore for ScratchKeys {
    fn get(&self, key: String) -> BoxFuture<'_, Result<Option<String>, String>> {
        ready(self.scratch.get_key(&self.namespace, key).map_err(|error| error.to_string())).boxed()
    }

    fn swap(
        &self,
        key: String,
        expected: Option<String>,
        value: Option<String>,
        ttl: Option<Duration>,
    ) -> BoxFuture<'_, Result<bool, String>> {
        let swapped = self.scratch.swap_key(&self.namespace, key, expected, value, ttl);
        ready(swapped.map_err(|error| error.to_string())).boxed()
    }

    fn append(
        &self,
        key: String,
        entry: String,
        ttl: Duration,
    ) -> BoxFuture<'_, Result<(), String>> {
        let done = self.scratch.append(&self.namespace, key, entry, ttl);
        ready(done.map_err(|error| error.to_string())).boxed()
    }

    fn entries(&self, key: String) -> BoxFuture<'_, Result<Vec<String>, String>> {
        ready(self.scratch.history(&self.namespace, key).map_err(|error| error.to_string())).boxed()
    }
}
