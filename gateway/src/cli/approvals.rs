//! `wicket approvals`

use std::time::Duration;

use anyhow::anyhow;
use wicket_base::clock;
use wicket_base::text::visible;
use wicket_store::approvals;
use wicket_store::approvals::{Approval, Decision, Undecidable};

use super::flags::OnState;
use super::output::{print, print_json};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show every call that waits, with its whole arguments
    List,
    /// Show one approval, waiting or not
    Show { id: String },
    /// Let the call run, once
    Approve(Verdict),
    /// Refuse the call
    Deny(Verdict),
}

#[derive(clap::Args)]
pub struct Verdict {
    id: String,
    /// For the audit log. The agent is told the reason for a refusal
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(OnState { command, json, state }: OnState<Command>) -> anyhow::Result<()> {
    let store = state.open()?;
    let approves = matches!(command, Command::Approve(_));
    let (id, found) = match command {
        Command::List => return list(&store.pending_approvals().await?, json),
        Command::Show { id } => (id.clone(), store.approval(id).await?.ok_or(Undecidable::Unknown)),
        Command::Approve(Verdict { id, reason }) | Command::Deny(Verdict { id, reason }) => {
            let decision = Decision { approves, approver: super::actor(), reason };
            (id.clone(), store.decide(id, decision).await?)
        }
    };
    let approval = found.map_err(|why| anyhow!("{}: {why}", visible(&id)))?;
    if json {
        print_json(&approval)?
    } else {
        print(describe(&approval))?
    }
    Ok(())
}

fn list(pending: &[Approval], json: bool) -> anyhow::Result<()> {
    match pending {
        _ if json => print_json(&pending)?,
        [] => print("No call is waiting for approval.")?,
        _ => {
            pending.iter().try_for_each(|approval| print(describe(approval) + "\n"))?;
            print(
                "Decide with `wicket approvals approve ID` or `wicket approvals deny ID --reason TEXT`.",
            )?
        }
    }
    Ok(())
}

fn describe(approval: &Approval) -> String {
    let Approval { id, state, grant, server, kind, name, category, .. } = approval;
    let mut lines = vec![match (state, &approval.approver) {
        (approvals::State::Pending, _) => {
            let left = Duration::from_secs(approval.expires.saturating_sub(clock::now()) / 1000);
            format!("{id}  pending, expires in {}", humantime::format_duration(left))
        }
        (approvals::State::Expired, _) | (_, None) => format!("{id}  expired"),
        (approvals::State::Used, Some(approver)) => {
            format!("{id}  approved by {approver}, and used")
        }
        (_, Some(approver)) => format!("{id}  {} by {approver}", state.into_str()),
    }];
    let mut field = |label: &str, value: &str| lines.push(format!("  {label:<10} {value}"));
    field("grant", grant);
    field("server", server);
    field(kind, &format!("{name} ({category})"));
    for ask in &approval.coverage.asks {
        field("why", &format!("{} [{}: {}]", ask.message, ask.plugin, ask.rule));
    }
    approval.reason.iter().for_each(|reason| field("reason", reason));
    let values =
        [("arguments", approval.arguments_laid_out()), ("also sent", approval.extras_laid_out())];
    for (label, text) in values {
        for (index, line) in text.iter().flat_map(|text| text.split('\n')).enumerate() {
            field(if index == 0 { label } else { "" }, line);
        }
    }
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}
