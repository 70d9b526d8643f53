//! `wicket serve`

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::Context;

use super::flags::{Configuration, State};
use super::running::Running;
use crate::config::Sources;
use crate::front::http::HttpFront;

#[derive(clap::Args)]
pub struct Flags {
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = parse_address)]
    bind: IpAddr,
    /// The port to listen on; 0 takes any free one
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// Let callers without a token in, even when the address is not loopback
    #[arg(long)]
    allow_anonymous: bool,
    /// Also answer to this host name; may be repeated
    #[arg(long = "allow-host", value_name = "NAME[:PORT]")]
    allow_hosts: Vec<String>,
    /// Also answer web pages from this origin; may be repeated
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    allow_origins: Vec<String>,
    #[command(flatten)]
    configuration: Configuration,
    #[command(flatten)]
    state: State,
}

fn parse_address(text: &str) -> Result<IpAddr, &'static str> {
    match text.trim_start_matches('[').trim_end_matches(']') {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        address => address
            .parse()
            .map_err(|_| "expected an IP address such as 0.0.0.0; the port goes in --port"),
    }
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let Flags { bind, port, allow_anonymous, allow_hosts, allow_origins, configuration, state } =
        flags;
    let sources = Sources { allow_hosts, allow_origins, ..configuration.into_sources()? };
    let running = Running::start(sources, || state.open()).await?;
    let address = SocketAddr::new(bind, port);
    let front = HttpFront::bind(running.gateway.clone(), address, allow_anonymous)
        .with_context(|| format!("cannot listen on {address}"))?;
    if !bind.is_loopback() && !allow_anonymous {
        tracing::warn!(
            "{bind} is not loopback, so callers without a token are refused; see --allow-anonymous"
        );
    }
    tracing::info!("listening on {}", front.url()?);
    running.run(front.serve()).await;
    Ok(())
}
