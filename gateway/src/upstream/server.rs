//! One configured server, and what all servers have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Failure;
use super::audience::Audience;
use super::connection::Connection;
use super::http::{Endpoint, EndpointError, Streamable};
use super::stdio::Launcher;
use super::wire::{Context, Wire};
use crate::config::UpstreamConfig;

/// Owns the background work of every connection, so that shutdown can end it and wait for it.
#[derive(Default)]
pub struct Upstreams {
    shutdown: CancellationToken,
    pub(super) tasks: TaskTracker,
    message_limit: AtomicUsize,
}

impl Upstreams {
    pub fn set_message_limit(&self, bytes: usize) {
        self.message_limit.store(bytes, Relaxed);
    }

    pub(super) fn message_limit(&self) -> usize {
        self.message_limit.load(Relaxed)
    }

    /// Stops every process and ends every session.
    pub async fn shut_down(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

pub struct Server {
    pub name: Arc<str>,
    pub config: UpstreamConfig,
    pub(super) upstreams: Arc<Upstreams>,
    dialer: Dialer,
}

enum Dialer {
    Stdio(Launcher),
    Http(Arc<Endpoint>),
}

impl Server {
    /// Starts nothing: a server is first reached when a client needs it.
    pub fn new(
        name: &str,
        config: UpstreamConfig,
        upstreams: Arc<Upstreams>,
    ) -> Result<Self, EndpointError> {
        let dialer = match &config {
            UpstreamConfig::Stdio(stdio) => Dialer::Stdio(Launcher::new(stdio.clone())),
            UpstreamConfig::Http(http) => Dialer::Http(Arc::new(Endpoint::new(http)?)),
        };
        Ok(Self { name: name.into(), config, upstreams, dialer })
    }

    pub(super) fn is_process(&self) -> bool {
        matches!(self.dialer, Dialer::Stdio(_))
    }

    pub(super) async fn dial(&self, audience: Arc<Audience>) -> Result<Connection, Failure> {
        let closed = self.upstreams.shutdown.child_token();
        if closed.is_cancelled() {
            return Err(Failure::Unreachable("the gateway is shutting down".into()));
        }
        let guard = closed.clone().drop_guard();
        let context = Context {
            server: self.name.clone(),
            upstreams: self.upstreams.clone(),
            audience,
            closed,
        };
        let wire = match &self.dialer {
            Dialer::Stdio(launcher) => launcher.launch(context).await?,
            Dialer::Http(endpoint) => Wire::Http(Streamable::open(endpoint.clone(), context)),
        };
        Ok(Connection::new(wire, guard))
    }
}
