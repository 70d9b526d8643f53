//! `wicket admin`

use std::sync::Arc;

use anyhow::anyhow;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use wicket_base::token;
use wicket_store::StoreError;
use wicket_store::admins::{Admin, Role};

use super::flags::{OnState, State};
use super::{actor, output};
use crate::admin::TOKEN_PREFIX;
use crate::auth::grants;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an admin and show its token, once
    Create {
        /// What the audit log calls this person or program
        name: String,
        /// What it may do
        #[arg(long, value_enum)]
        role: Role,
    },
    /// Show every admin, without its token
    List,
    /// End an admin's token and sign-ins, for good
    Revoke { name: String },
}

pub async fn run(OnState { command, json, state }: OnState<Command>) -> anyhow::Result<()> {
    // Unhandled, a limit on file size would kill the process where a write should only fail.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    match command {
        Command::Create { name, role } => {
            let store = state.open()?;
            let name = grants::parse_name(&name).map_err(|rule| anyhow!("an admin's {rule}"))?;
            let (token, digest) = token::bearer(TOKEN_PREFIX);
            store.create_admin(name.clone(), role, digest, actor()).await?;
            if json {
                output::print_json(&json!({"name": name, "role": role, "token": token}))?
            } else {
                eprintln!("The console token of {name}. It is not shown again.");
                output::print(token)?
            }
        }
        Command::List if json => output::print_json(&state.open()?.admins().await?)?,
        Command::List => output::print(table(&state.open()?.admins().await?))?,
        Command::Revoke { name } => match revoke(&state, &name).await? {
            _ if json => output::print_json(&json!({"name": name, "status": "revoked"}))?,
            true => output::print(format!("The admin {name} is revoked."))?,
            false => output::print(format!("The admin {name} is already revoked."))?,
        },
    }
    Ok(())
}

/// On a full disk, the database cannot even be opened.
async fn revoke(state: &State, name: &str) -> anyhow::Result<bool> {
    let cause = match state.open() {
        Ok(store) => return Ok(store.revoke_admin(name.into(), actor()).await?),
        Err(error) => error.downcast::<StoreError>()?,
    };
    let revocations = Arc::new(state.revocations().map_err(|_| cause.clone())?);
    Ok(revocations.revoke_admin_alone(name, cause).await?)
}

fn table(admins: &[Admin]) -> String {
    if admins.is_empty() {
        return "There are no admins. Make one with `wicket admin create NAME --role admin`."
            .into();
    }
    let rows = admins.iter().map(|Admin { name, role, created, revoked }| {
        let status = if revoked.is_some() { "revoked" } else { "active" };
        vec![name.clone(), role.into_str().into(), status.into(), created.to_string()]
    });
    output::table(&["NAME", "ROLE", "STATUS", "CREATED"], rows)
}
