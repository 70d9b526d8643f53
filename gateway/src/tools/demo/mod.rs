//! `wicket demo`: a guided first run of the real gateway in front of a pretend shop.

mod gateway;
mod shop;
mod tour;

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use anyhow::Context;
use gateway::Gateway;
pub use shop::serve_stdio;
use tokio::signal::unix::{SignalKind, signal};
use wicket_base::token;
use wicket_store::Store;
use wicket_store::admins::Role;

use crate::admin;

const POLICY: &str = include_str!("policy.yaml");
const USUAL_PORT: u16 = 8080;

/// Runs the tour, then serves until a signal arrives. Leaves no process or file behind.
pub async fn run(port: Option<u16>) -> anyhow::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // To the gateway a hang-up means "reload", so it would outlive a closed terminal.
    let mut hangup = signal(SignalKind::hangup())?;

    let folder = tempfile::Builder::new()
        .prefix("wicket-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let policy = folder.path().join("policy.yaml");
    fs::write(&policy, POLICY).with_context(|| format!("cannot write {}", policy.display()))?;

    println!("Starting Wicket in front of a pretend shop's MCP server.");
    let state = folder.path().join("state");
    let store = Store::open(&state, "")?;
    let (token, digest) = token::bearer(admin::TOKEN_PREFIX);
    store.create_admin("you".into(), Role::Admin, digest, "demo".into()).await?;
    let mut gateway = Gateway::spawn(&policy, &state, port.unwrap_or_else(usual_port_or_any))?;
    let outcome = tokio::select! {
        // Ctrl-C reaches the gateway too; its exit is then no failure.
        biased;
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
        outcome = show_and_serve(&mut gateway, &policy, &store, &token) => outcome,
    };
    outcome.and(gateway.stop().await)
}

fn usual_port_or_any() -> u16 {
    if TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT)).is_ok() { USUAL_PORT } else { 0 }
}

async fn show_and_serve(
    gateway: &mut Gateway,
    policy: &Path,
    store: &Store,
    token: &str,
) -> anyhow::Result<()> {
    let console = gateway.console().await?;
    let url = gateway.listening().await?;
    let _waiting = tour::run(gateway, &url, policy, store).await?;
    println!(
        r#"
Your turn. The gateway is still running at {url}

   Approve or deny the waiting call in the console. This link signs you in:
     {console}#token={token}

   Point any MCP client at it:
     {{"mcpServers": {{"shop": {{"type": "http", "url": "{url}"}}}}}}

   Edit the policy and save it; a mistake keeps the last good one in force:
     {policy}

   Then put it in front of a server of your own:
     wicket serve -c policy.yaml -- YOUR-SERVER-COMMAND

The gateway's log follows. Press Ctrl-C to stop."#,
        policy = policy.display()
    );
    gateway.echo_log().await
}
