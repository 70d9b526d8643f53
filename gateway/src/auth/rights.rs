//! What one grant may reach. It stays the same through rotations and reloads.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use wicket_host::Host;
use wicket_store::Store;

use tokio_util::sync::CancellationToken;
use wicket_base::token;
use wicket_host::Plugin;
use wicket_store::grants::Grant;

use crate::auth::{Refused, grants};
use crate::config::grant_policy;

/// A policy that failed to load is not tried again at every request.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Rights {
    pub name: Arc<str>,
    /// Tells these rights from those of the same grant after a renewal.
    pub serial: u64,
    /// Cancelled when the grant is revoked or expires.
    pub ended: CancellationToken,
    servers: Option<Vec<String>>,
    has_policy: bool,
    /// Loaded at the grant's first use.
    policy: OnceLock<Arc<Plugin>>,
    /// When loading last failed. Locked while it is tried.
    failed: tokio::sync::Mutex<Option<Instant>>,
}

impl Rights {
    pub fn of(grant: Grant) -> Arc<Self> {
        Arc::new(Self {
            name: grant.name.into(),
            serial: token::serial(),
            ended: CancellationToken::new(),
            servers: grant.servers,
            has_policy: grant.has_policy,
            policy: OnceLock::new(),
            failed: Default::default(),
        })
    }

    pub fn are_limited(&self) -> bool {
        self.has_policy || self.servers.is_some()
    }

    pub fn reach(&self, server: &str) -> bool {
        self.servers.as_ref().is_none_or(|names| names.iter().any(|name| name == server))
    }

    pub fn policy(&self) -> Option<&Arc<Plugin>> {
        self.policy.get()
    }

    pub fn are_ready(&self) -> bool {
        !self.has_policy || self.policy.get().is_some()
    }

    pub async fn load_policy(&self, store: &Store, host: &Host) -> Result<(), Refused> {
        let mut failed = self.failed.lock().await;
        if !self.are_ready() && failed.is_none_or(|at| at.elapsed() >= RETRY_AFTER) {
            match self.load(store, host).await {
                Ok(plugin) => drop(self.policy.set(Arc::new(plugin))),
                Err(cause) => {
                    tracing::error!(grant = %self.name, "its policy cannot be loaded: {}", cause.escape_debug());
                    *failed = Some(Instant::now());
                }
            }
        }
        if self.are_ready() {
            return Ok(());
        }
        // The cause may quote the policy, which is not for the agent to read.
        Err(Refused::Unavailable(format!(
            "The policy of the grant {} cannot be loaded; the gateway's log says why",
            self.name
        )))
    }

    async fn load(&self, store: &Store, host: &Host) -> Result<Plugin, String> {
        let json = store.grant_policy(self.name.to_string()).await.map_err(|it| it.to_string())?;
        let spec = grant_policy::spec(&self.name, json);
        grants::load_policy(store, host, spec).await.map_err(|it| it.to_string())
    }
}
