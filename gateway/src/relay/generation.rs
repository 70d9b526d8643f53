//! One whole configuration, ready to serve. A reload builds the next beside it.

use std::sync::Arc;
use std::time::Duration;

use super::Route;
use super::overview::Overview;
use super::pool::Pool;
use super::views::Views;
use crate::config::approvals::ApprovalsConfig;
use crate::config::audit::AuditConfig;
use crate::config::auth::AuthConfig;
use crate::config::{Config, ConfigError, Limits, PluginConfig, ServerConfig};
use crate::decision::{Categories, Chain, Door, PluginKeys};
use crate::plugin::{Host, LoadError, Plugin};
use crate::protocol::RpcError;
use crate::store::Store;
use crate::upstream::{EndpointError, Failure, Server, Upstreams};

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("server {0}: {1}")]
    Server(String, EndpointError),
}

#[derive(Default, Clone)]
pub struct Generation {
    /// Counts the reloads. A grant's view has the number of the whole.
    pub(super) number: u64,
    pub(super) servers: Vec<Guarded>,
    /// Whether the whole has several servers, however few of them a view has.
    pub(super) has_several: bool,
    pub(super) views: Arc<Views>,
    pub(super) overview: Arc<Overview>,
    pub limits: Limits,
    pub allow_hosts: Vec<String>,
    pub allow_origins: Vec<String>,
    pub auth: AuthConfig,
    pub approvals: ApprovalsConfig,
    pub audit: AuditConfig,
    /// Each with the server that it belongs to, if it is not top-level.
    pub(super) plugins: Vec<(Option<String>, Arc<Plugin>)>,
}

/// A server and the door before it.
#[derive(Clone)]
pub(super) struct Guarded {
    pub server: Arc<Server>,
    pub pool: Arc<Pool>,
    pub door: Arc<Door>,
    pub categories: Arc<Categories>,
    pub timeout: Duration,
    /// The two parts of the door's chain, between which a grant's policy goes.
    pub policy: Vec<Arc<Plugin>>,
    pub plugins: Vec<Arc<Plugin>>,
}

impl Guarded {
    pub fn error(&self, failure: Failure) -> RpcError {
        failure.to_error(&self.server.name)
    }
}

impl Generation {
    pub(super) fn servers_at(&self, route: &Route) -> &[Guarded] {
        match route {
            Route::All => &self.servers,
            Route::One(name) => self.server(name).map_or(&[], std::slice::from_ref),
        }
    }

    /// The server, if the endpoint stands for just one, whoever calls.
    pub(super) fn only_server_at(&self, route: &Route) -> Option<&Guarded> {
        self.servers_at(route).first().filter(|_| !self.has_several || *route != Route::All)
    }

    pub(super) fn issuer(&self) -> Option<&str> {
        self.auth.oauth.as_ref().map(|oauth| &*oauth.issuer)
    }

    pub fn serves(&self, route: &Route) -> bool {
        !self.servers_at(route).is_empty()
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.servers.iter().map(|guarded| &guarded.server)
    }

    pub(super) fn server(&self, name: &str) -> Option<&Guarded> {
        self.servers.iter().find(|guarded| &*guarded.server.name == name)
    }

    pub fn categories(&self, server: &str) -> Arc<Categories> {
        self.server(server).map(|guarded| guarded.categories.clone()).unwrap_or_default()
    }

    /// The plugins that guard `server`; for a name that is not configured, the top-level ones.
    pub fn chain(&self, server: &str) -> Chain {
        if let Some(guarded) = self.server(server) {
            return guarded.door.chain.clone();
        }
        let top_level = self.plugins.iter().filter(|(of, _)| of.is_none());
        Chain::new(top_level.map(|(_, plugin)| plugin.clone()).collect())
    }

    /// Each with the server that it belongs to, if it is not top-level.
    pub fn plugins(&self) -> &[(Option<String>, Arc<Plugin>)] {
        &self.plugins
    }

    pub fn plugin_count(&self) -> usize {
        self.plugins.len()
    }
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
        let Config { servers, plugins, limits, allow_hosts, allow_origins, auth, approvals, audit } =
            config;
        let mut next = Generation {
            number: previous.number + 1,
            has_several: servers.len() > 1,
            limits,
            allow_hosts,
            allow_origins,
            auth,
            approvals,
            audit,
            ..Generation::default()
        };
        let common = self.load(None, &plugins, previous, &mut next).await?;
        for server in servers {
            let policy = self
                .load(Some(&server.name), server.policy.as_slice(), previous, &mut next)
                .await?;
            let own = self.load(Some(&server.name), &server.plugins, previous, &mut next).await?;
            let plugins = [&common[..], &own].concat();
            let (timeout, (upstream, pool)) = (server.timeout, self.server(&server, previous)?);
            let door = Door::new(
                Chain::new([&policy[..], &plugins].concat()),
                server.allow_methods,
                upstream.guard.clone(),
                self.store.clone(),
                limits.depth,
                audit,
            );
            next.servers.push(Guarded {
                server: upstream,
                pool,
                door,
                categories: Arc::new(Categories(server.categories)),
                timeout,
                policy,
                plugins,
            });
        }
        Ok(next)
    }

    fn server(
        &self,
        config: &ServerConfig,
        previous: &Generation,
    ) -> Result<(Arc<Server>, Arc<Pool>), BuildError> {
        if let Some(running) =
            previous.server(&config.name).filter(|it| it.server.carry_on_with(&config.upstream))
        {
            return Ok((running.server.clone(), running.pool.clone()));
        }
        let server = Server::new(&config.name, config.upstream.clone(), self.upstreams.clone());
        let server =
            Arc::new(server.map_err(|error| BuildError::Server(config.name.clone(), error))?);
        Ok((server.clone(), Pool::new(server)))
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
            let blueprint = &config.blueprint;
            let warm = previous
                .plugins
                .iter()
                .find(|(of, it)| of.as_deref() == server && it.blueprint() == blueprint);
            let plugin = match warm {
                Some((_, plugin)) => plugin.clone(),
                None => {
                    let keys = Arc::new(PluginKeys::new(
                        self.store.clone(),
                        server,
                        &blueprint.state_name(),
                    ));
                    Arc::new(self.host.load(blueprint.clone(), keys).await.map_err(|error| {
                        match error {
                            LoadError::Rejected(rejection) => config.explain(&rejection),
                            other => config.locate(&other.to_string()),
                        }
                    })?)
                }
            };
            next.plugins.push((server.map(Into::into), plugin.clone()));
            loaded.push(plugin);
        }
        Ok(loaded)
    }
}
