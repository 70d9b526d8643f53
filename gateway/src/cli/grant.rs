//! `wicket grant`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use wicket_store::StoreError;

use super::flags::{OnState, State};
use super::running::host;
use super::{actor, output};
use crate::auth::grants;
use crate::auth::grants::{GrantOptions, Issued, Listed, parse_expiry};
use crate::config::grant_policy::GrantPolicy;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a grant and show its token, once
    Create {
        /// What plugins and the audit log call the caller
        name: String,
        /// When it ends: a duration such as 12h or 90d, or a time such as 2030-01-31T00:00:00Z [default: never]
        #[arg(long, value_name = "WHEN", value_parser = parse_expiry)]
        expires: Option<u64>,
        /// Limit it to this server; may be repeated [default: every server]
        #[arg(long = "server", value_name = "NAME")]
        servers: Vec<String>,
        /// A policy that applies on top of each server's; the grant keeps a copy
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Show every grant, without its token
    List,
    /// Replace a grant's token; its sessions go on with the new one
    Rotate {
        name: String,
        /// A new expiry, as for `create` [default: the one it has]
        #[arg(long, value_name = "WHEN", value_parser = parse_expiry)]
        expires: Option<u64>,
    },
    /// End a grant, or an issuer's caller (oauth:SUBJECT), for good, with its sessions and streams
    Revoke { name: String },
}

pub async fn run(OnState { command, json, state }: OnState<Command>) -> anyhow::Result<()> {
    // Unhandled, a limit on file size would kill the process where a write should only fail.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    match command {
        Command::Create { name, expires, servers, policy } => {
            let store = state.open()?;
            let policy = policy.as_deref().map(GrantPolicy::read).transpose()?;
            let options = GrantOptions { name, servers, expires, policy };
            show_token(&grants::create(&store, &host()?, options, actor()).await?, json)
        }
        Command::Rotate { name, expires } => {
            show_token(&grants::rotate(&state.open()?, name, expires, actor()).await?, json)
        }
        Command::List => {
            let store = state.open()?;
            // If it fails, the list is still right about each grant that the store has.
            let _ = store.restore_grants().await;
            list(grants::list(&store).await?, json)
        }
        Command::Revoke { name } => {
            let is_news = revoke(&state, &name).await?;
            if json {
                return Ok(output::print_json(&json!({"name": name, "status": "revoked"}))?);
            }
            let already = if is_news { "" } else { "already " };
            Ok(output::print(format!("The grant {name} is {already}revoked."))?)
        }
    }
}

/// On a full disk, the database cannot even be opened.
async fn revoke(state: &State, name: &str) -> anyhow::Result<bool> {
    let cause = match state.open() {
        Ok(store) => return Ok(store.revoke_grant(name.into(), actor()).await?),
        Err(error) => error.downcast::<StoreError>()?,
    };
    let revocations = Arc::new(state.revocations().map_err(|_| cause.clone())?);
    Ok(revocations.revoke_alone(name, &actor(), cause).await?)
}

/// Standard output holds the token alone, for `$(wicket grant create NAME)`.
fn show_token(issued: &Issued, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::print_json(issued)?);
    }
    eprintln!("The bearer token of the grant {}. It is not shown again.", issued.name);
    Ok(output::print(&issued.token)?)
}

fn list(grants: Vec<Listed>, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::print_json(&grants)?);
    }
    if grants.is_empty() {
        return Ok(output::print(
            "There are no grants. Make one with `wicket grant create NAME`.",
        )?);
    }
    let rows = grants.iter().map(|grant| {
        vec![
            grant.name.clone(),
            grant.status.to_owned(),
            grant.servers.as_ref().map_or_else(|| "*".to_owned(), |names| names.join(",")),
            if grant.has_policy { "yes" } else { "no" }.to_owned(),
            grant.created.clone(),
            grant.expires.clone().unwrap_or_else(|| "never".to_owned()),
        ]
    });
    let header = ["NAME", "STATUS", "SERVERS", "POLICY", "CREATED", "EXPIRES"];
    Ok(output::print(output::table(&header, rows))?)
}
