//! `wicket grant`

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::flags::State;
use super::running::host;
use super::{actor, output};
use crate::clock::{self, rfc3339};
use crate::config::grant_policy::GrantPolicy;
use crate::grants::{self, Issued, Terms};
use crate::store::grants::Grant;

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Subcommand)]
enum Command {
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

pub async fn run(Flags { command, json, state }: Flags) -> anyhow::Result<()> {
    let store = state.open()?;
    match command {
        Command::Create { name, expires, servers, policy } => {
            let policy = policy.as_deref().map(GrantPolicy::read).transpose()?;
            let terms = Terms { name, servers, expires, policy };
            show_token(&grants::create(&store, &host()?, terms, actor()).await?, json)
        }
        Command::Rotate { name, expires } => {
            show_token(&grants::rotate(&store, name, expires, actor()).await?, json)
        }
        Command::List => list(store.grants_since(0).await?, json),
        Command::Revoke { name } => {
            let is_news = store.revoke_grant(name.clone(), actor()).await?;
            if json {
                return Ok(output::print_json(&json!({"name": name, "status": "revoked"}))?);
            }
            let already = if is_news { "" } else { "already " };
            Ok(output::print(format!("The grant {name} is {already}revoked."))?)
        }
    }
}

/// Standard output holds the token alone, for `$(wicket grant create NAME)`.
fn show_token(issued: &Issued, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::print_json(issued)?);
    }
    eprintln!("The bearer token of the grant {}. It is not shown again.", issued.name);
    Ok(output::print(&issued.token)?)
}

fn list(mut grants: Vec<Grant>, json: bool) -> anyhow::Result<()> {
    grants.sort_by(|one, other| one.name.cmp(&other.name));
    let now = clock::now();
    let status = |grant: &Grant| match grant.revoked {
        Some(_) => "revoked",
        None if grant.has_expired(now) => "expired",
        None => "active",
    };
    if json {
        let describe = |grant: &Grant| {
            json!({
                "name": grant.name,
                "status": status(grant),
                "servers": grant.servers,
                "has_policy": grant.has_policy,
                "created": rfc3339(grant.created),
                "rotated": grant.rotated.map(rfc3339),
                "expires": grant.expires.map(rfc3339),
                "revoked": grant.revoked.map(rfc3339),
            })
        };
        return Ok(output::print_json(&grants.iter().map(describe).collect::<Vec<_>>())?);
    }
    if grants.is_empty() {
        return Ok(output::print(
            "There are no grants. Make one with `wicket grant create NAME`.",
        )?);
    }
    let rows = grants.iter().map(|grant| {
        vec![
            grant.name.clone(),
            status(grant).to_owned(),
            grant.servers.as_ref().map_or_else(|| "*".to_owned(), |names| names.join(",")),
            if grant.has_policy { "yes" } else { "no" }.to_owned(),
            rfc3339(grant.created),
            grant.expires.map_or_else(|| "never".to_owned(), rfc3339),
        ]
    });
    let header = ["NAME", "STATUS", "SERVERS", "POLICY", "CREATED", "EXPIRES"];
    Ok(output::print(output::table(&header, rows))?)
}

/// Gives milliseconds since 1970.
fn parse_expiry(text: &str) -> Result<u64, &'static str> {
    let time = match humantime::parse_duration(text) {
        Ok(duration) => SystemTime::now().checked_add(duration),
        Err(_) => humantime::parse_rfc3339(text).ok(),
    };
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok())
        .ok_or("write a duration such as 12h or 90d, or a UTC time such as 2030-01-31T00:00:00Z")
}
