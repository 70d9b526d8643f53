//! The flags that turn the admin port on.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Context;
use tokio_rustls::TlsAcceptor;
use wicket_telemetry::metrics;

use super::running::Running;
use super::serve::parse_address;
use crate::admin::{self, Console, Site};
use crate::config::auth::{PublicUrl, parse_public_url};
use crate::front::http::Listener;

#[derive(clap::Args)]
#[command(next_help_heading = "The admin port")]
pub struct AdminPort {
    /// Serve the console, its API and /metrics on this port; 0 takes any free one [default: off]
    #[arg(long, value_name = "PORT")]
    admin_port: Option<u16>,
    /// The address to serve them on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", value_parser = parse_address, requires = "admin_port")]
    admin_bind: Option<IpAddr>,
    /// Where people reach the console, such as the address of a TLS proxy before it
    #[arg(long, value_name = "URL", value_parser = parse_public_url, requires = "admin_port")]
    admin_url: Option<PublicUrl>,
}

/// The port is taken, if one was asked for, and its connections wait.
#[must_use]
pub struct BoundPort(Option<(Listener, Console)>);

impl AdminPort {
    pub async fn bind(
        self,
        running: &Running,
        tls: Option<TlsAcceptor>,
    ) -> anyhow::Result<BoundPort> {
        let Some(port) = self.admin_port else { return Ok(BoundPort(None)) };
        let address = SocketAddr::new(self.admin_bind.unwrap_or(Ipv4Addr::LOCALHOST.into()), port);
        let listener = Listener::bind(address, tls)
            .with_context(|| format!("cannot listen on {address} for the console"))?;
        metrics::turn_on();
        let site = Site::new(listener.scheme(), listener.address(), self.admin_url);
        if !site.is_private() {
            tracing::warn!(
                "the console's tokens cross the network unencrypted; see --tls-cert and --admin-url"
            );
        }
        let (gateway, presence) = (running.gateway.clone(), running.presence.clone());
        if gateway.store().admins().await.is_ok_and(|all| all.iter().all(|it| it.revoked.is_some()))
        {
            tracing::warn!(
                "nobody can sign in to the console yet; run `wicket admin create NAME --role admin`"
            );
        }
        tracing::info!("console at {}://{}/", listener.scheme(), listener.address());
        if let Some(url) = site.url() {
            let _ = gateway.console_url.set(url);
        }
        let started = presence.started;
        let last_reload = Box::new(move || presence.last_reload());
        Ok(BoundPort(Some((
            listener,
            Console { gateway, site, started, last_reload, overview: Default::default() },
        ))))
    }
}

impl BoundPort {
    /// Answers until the process ends.
    pub fn serve(self) {
        if let Some((listener, console)) = self.0 {
            tokio::spawn(admin::serve(listener, console));
        }
    }
}
