//! `wicket grant`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use wicket_base::text::visible;
use wicket_store::{Store, StoreError};

use super::flags::{OnState, State};
use super::running::host;
use super::{actor, output};
use crate::auth::grants;
use crate::auth::grants::{
    Changes, GrantError, GrantOptions, Issued, Listed, POLICY_IS_LOST, ServerCheck, Shown,
    parse_expiry, parse_new_expiry,
};
use crate::auth::server_names::Endpoint;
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
        /// Take a server's name even if it looks like a misspelling of a running one
        #[arg(long)]
        allow_unknown_servers: bool,
    },
    /// Show a grant's servers, expiry and policy
    Show { name: String },
    /// Change a grant's servers, expiry or policy; its token stays, and so does what is not given
    Update(Update),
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

#[derive(clap::Args)]
pub struct Update {
    name: String,
    /// When it ends: a duration such as 12h or 90d, a time such as 2030-01-31T00:00:00Z, or `never`
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_new_expiry(text).map(Expiry))]
    expires: Option<Expiry>,
    /// Limit it to this server, in place of those that it has; may be repeated
    #[arg(long = "server", value_name = "NAME")]
    servers: Vec<String>,
    /// Let it reach every server
    #[arg(long, conflicts_with = "servers")]
    all_servers: bool,
    /// A policy in place of the one that it has; the grant keeps a copy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Remove its policy
    #[arg(long, conflicts_with = "policy")]
    no_policy: bool,
    /// Change nothing unless the grant still has this `revision`, from `show --json`
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<String>,
    /// Take a server's name even if it looks like a misspelling of a running one
    #[arg(long)]
    allow_unknown_servers: bool,
}

#[derive(Clone)]
struct Expiry(Option<u64>);

pub async fn run(OnState { command, json, state }: OnState<Command>) -> anyhow::Result<()> {
    // Unhandled, a limit on file size would kill the process where a write should only fail.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    match command {
        Command::Create { name, expires, servers, policy, allow_unknown_servers } => {
            let store = state.open()?;
            let policy = policy.as_deref().map(GrantPolicy::read).transpose()?;
            let endpoint = Endpoint::of(&store).await?;
            let check = ServerCheck { endpoint: &endpoint, allows_unknown: allow_unknown_servers };
            let options = GrantOptions { name, servers: servers.clone(), expires, policy };
            let issued = grants::create(&store, &host()?, options, check, actor()).await;
            let issued = issued.map_err(with_advice)?;
            warn_of_unknown(&issued.name, &servers, &endpoint);
            show_token(&issued, &endpoint, json)
        }
        Command::Show { name } => {
            let store = state.open()?;
            show(&grants::show(&store, &name, &Endpoint::of(&store).await?).await?, json)
        }
        Command::Update(flags) => show(&update(&state.open()?, flags).await?, json),
        Command::Rotate { name, expires } => {
            let store = state.open()?;
            let endpoint = Endpoint::of(&store).await?;
            show_token(&grants::rotate(&store, name, expires, actor()).await?, &endpoint, json)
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

async fn update(store: &Store, flags: Update) -> anyhow::Result<Shown> {
    let policy = flags.policy.as_deref().map(GrantPolicy::read).transpose()?;
    let servers = (!flags.servers.is_empty()).then(|| flags.servers.clone());
    let changes = Changes {
        servers: (servers.is_some() || flags.all_servers).then_some(servers),
        expires: flags.expires.map(|it| it.0),
        policy: (policy.is_some() || flags.no_policy).then_some(policy),
        if_revision: flags.if_revision,
    };
    let endpoint = Endpoint::of(store).await?;
    let check = ServerCheck { endpoint: &endpoint, allows_unknown: flags.allow_unknown_servers };
    let updated = grants::update(store, &host()?, &flags.name, changes, check, actor()).await;
    let updated = updated.map_err(with_advice)?;
    warn_of_unknown(&flags.name, &flags.servers, &endpoint);
    Ok(updated)
}

fn with_advice(error: GrantError) -> anyhow::Error {
    match error {
        GrantError::Misspelt { .. } => {
            anyhow::anyhow!("{error} If that server is yet to come, add --allow-unknown-servers")
        }
        other => other.into(),
    }
}

fn warn_of_unknown(grant: &str, servers: &[String], endpoint: &Endpoint) {
    let known = visible(&Vec::from_iter(endpoint.servers.iter().cloned()).join(", "));
    for server in servers.iter().filter(|name| endpoint.lacks(name)) {
        eprintln!(
            "warning: no running gateway has a server named {server:?}; they have {known}. \
             If it is misspelt, run `wicket grant update {grant} --server NAME`."
        );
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
fn show_token(issued: &Issued, endpoint: &Endpoint, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::print_json(issued)?);
    }
    eprintln!("The bearer token of the grant {}. It is not shown again.", issued.name);
    let url = endpoint.url.as_deref().map_or("the gateway's /mcp".into(), visible);
    eprintln!("A client connects to {url} with the header `Authorization: Bearer TOKEN`.");
    Ok(output::print(&issued.token)?)
}

fn show(grant: &Shown, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::print_json(grant)?);
    }
    let Shown { listed, updated, policy, unknown_servers, .. } = grant;
    let servers = listed.servers.as_ref().map_or("all".into(), |names| names.join(", "));
    let unknown = format!("{} (no running gateway has this)", unknown_servers.join(", "));
    let about_policy = match policy {
        Some(_) => "",
        None if listed.has_policy => POLICY_IS_LOST,
        None => "none",
    };
    let facts = [
        ("Name:", Some(&*listed.name)),
        ("Status:", Some(listed.status)),
        ("Servers:", Some(&*servers)),
        ("Unknown:", (!unknown_servers.is_empty()).then_some(&*unknown)),
        ("Created:", Some(&*listed.created)),
        ("Updated:", updated.as_deref()),
        ("Rotated:", listed.rotated.as_deref()),
        ("Revoked:", listed.revoked.as_deref()),
        ("Expires:", Some(listed.expires.as_deref().unwrap_or("never"))),
        ("Policy:", Some(about_policy)),
    ];
    for (title, value) in facts.into_iter().filter_map(|(title, value)| Some((title, value?))) {
        output::print(format!("{title:9}{}", visible(value)).trim_end())?;
    }
    let mut lines = policy.iter().flat_map(|text| text.lines());
    Ok(lines.try_for_each(|line| output::print(format!("  {}", visible(line))))?)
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
