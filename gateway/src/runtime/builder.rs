//! Builds a generation from a configuration.

use std::sync::Arc;

use wicket_decision::{Categories, Chain, Committer, Evaluator, PluginKeys};
use wicket_host::{Host, Plugin};
use wicket_store::Store;

use super::{Backend, Generation};
use crate::auth::sign_in::SignIn;
use crate::config::{Config, ConfigError, PluginConfig, ServerConfig, UpstreamConfig};
use crate::upstream::{EndpointError, LinkPool, Server, Upstreams};

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("server {0}: {1}")]
    Server(String, EndpointError),
}

/// What lasts from one generation to the next.
pub struct Builder {
    pub host: Host,
    pub store: Store,
    pub upstreams: Arc<Upstreams>,
}

impl Builder {
    /// Takes unchanged servers and plugins from `previous`, so that they keep running. Starts no server.
    pub async fn build(
        &self,
        config: Config,
        previous: &Generation,
    ) -> Result<Generation, BuildError> {
        self.check_connections(&config)?;
        let policies = config.policies();
        let Config {
            servers,
            plugins,
            limits,
            allow_hosts,
            allow_origins,
            trusted_proxies,
            auth,
            sign_in,
            approvals,
            audit,
        } = config;
        let mut next = Generation {
            number: previous.number + 1,
            has_several: servers.len() > 1,
            limits,
            allow_hosts,
            allow_origins,
            trusted_proxies,
            auth,
            sign_in: sign_in.map(|config| Arc::new(SignIn::new(config))),
            approvals,
            audit,
            policies,
            ..Generation::default()
        };
        let shared_texts: Vec<_> = plugins.iter().filter_map(PluginConfig::rule_texts).collect();
        let top_level = self.load(None, &plugins, previous, &mut next).await?;
        for config in servers {
            let name = Some(&*config.name);
            let policy = self.load(name, config.policy.as_slice(), previous, &mut next).await?;
            let own = self.load(name, &config.plugins, previous, &mut next).await?;
            let (server, pool) = self.server(&config, previous)?;
            let texts =
                config.policy.iter().chain(&config.plugins).filter_map(PluginConfig::rule_texts);
            let committer = Arc::new(Committer {
                store: self.store.clone(),
                records_values: audit.values,
                records_claims: audit.claims,
                rule_texts: texts.chain(shared_texts.iter().cloned()).collect(),
            });
            let evaluator = Evaluator {
                chain: Chain::new(&policy, &top_level, &own),
                max_depth: limits.depth,
                veto: server.guard.clone().map(|guard| guard as _),
            };
            next.servers.push(Arc::new(Backend {
                server,
                pool,
                evaluator,
                committer,
                categories: Arc::new(Categories(config.categories)),
                timeout: config.timeout,
                connectable: match config.upstream {
                    UpstreamConfig::Http(http) if http.needs_connection() => Some(Arc::new(http)),
                    _ => None,
                },
                allow_methods: config.allow_methods,
            }));
        }
        Ok(next)
    }

    /// People connect on a page at the public URL, and what they give is stored encrypted.
    fn check_connections(&self, config: &Config) -> Result<(), ConfigError> {
        let needs_them = |server: &&ServerConfig| matches!(&server.upstream, UpstreamConfig::Http(http) if http.needs_connection());
        let Some(ServerConfig { name, .. }) = config.servers.iter().find(needs_them) else {
            return Ok(());
        };
        let needs =
            |what| ConfigError::new(format!("each person connects to {name}, which needs {what}"));
        if config.auth.public_url.is_none() {
            return Err(needs("`public_url`").help("set it to where people reach the gateway"));
        }
        self.store.require_key().map_err(|error| needs("a key").help(error.to_string()))
    }

    fn server(
        &self,
        config: &ServerConfig,
        previous: &Generation,
    ) -> Result<(Arc<Server>, Arc<LinkPool>), BuildError> {
        if let Some(running) =
            previous.server(&config.name).filter(|it| it.server.carry_on_with(&config.upstream))
        {
            return Ok((running.server.clone(), running.pool.clone()));
        }
        let server = Server::new(&config.name, config.upstream.clone(), self.upstreams.clone());
        let server =
            Arc::new(server.map_err(|error| BuildError::Server(config.name.clone(), error))?);
        Ok((server.clone(), LinkPool::new(server)))
    }

    async fn load(
        &self,
        server: Option<&str>,
        configs: &[PluginConfig],
        previous: &Generation,
        next: &mut Generation,
    ) -> Result<Vec<Arc<Plugin>>, ConfigError> {
        let mut loaded = Vec::new();
        for config in configs {
            let spec = &config.spec;
            let warm = previous
                .plugins
                .iter()
                .find(|(of, it)| of.as_deref() == server && it.spec() == spec);
            let plugin = match warm {
                Some((_, plugin)) => plugin.clone(),
                None => {
                    let keys =
                        Arc::new(PluginKeys::new(self.store.clone(), server, &spec.state_name()));
                    let loading = self.host.load(spec.clone(), keys);
                    Arc::new(loading.await.map_err(|error| config.load_error(error))?)
                }
            };
            next.plugins.push((server.map(Into::into), plugin.clone()));
            next.provenances.push(Arc::new(config.provenance()));
            loaded.push(plugin);
        }
        Ok(loaded)
    }
}
