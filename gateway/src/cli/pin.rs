//! `wicket pin`

use std::io::{self, IsTerminal};

use anyhow::{Context, bail, ensure};
use wicket_base::text::{line, visible};
use wicket_protocol::Json;
use wicket_store::Store;

use super::difference;
use super::flags::OnState;
use super::output::{print, print_json, table};
use crate::runtime::pins::announce_acceptance;
use crate::tools::guards::pin::{self, PinStatus, Tool, Version};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the pinned tools, and how those that are held differ
    List(Selection),
    /// Show how a held tool differs, and trust that definition from now on
    Accept(Acceptance),
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only this server's tools
    server: Option<String>,
    /// Only this tool, by the name that its server gives it
    tool: Option<String>,
}

#[derive(clap::Args)]
pub struct Acceptance {
    #[command(flatten)]
    selection: Selection,
    /// Accept several tools
    #[arg(long)]
    all: bool,
    /// Only the definition with this digest, as `list` showed it
    #[arg(long, value_name = "SHA256")]
    digest: Option<String>,
}

pub async fn run(OnState { command, json, state }: OnState<Command>) -> anyhow::Result<()> {
    let store = state.open()?;
    match command {
        Command::List(selection) => list(&selection.of(&store).await?, json),
        Command::Accept(acceptance) => accept(&store, acceptance, json).await,
    }
}

impl Selection {
    async fn of(&self, store: &Store) -> anyhow::Result<Vec<Tool>> {
        let mut tools = pin::list(store).await?;
        if let Some(server) = &self.server {
            tools.retain(|it| it.server == *server);
            ensure!(
                !tools.is_empty(),
                "no server `{}` has pins; see `wicket pin list`",
                line(server)
            );
        }
        if let Some(tool) = &self.tool {
            tools.retain(|it| it.tool == *tool);
            ensure!(!tools.is_empty(), "no tool `{}` was seen; see `wicket pin list`", line(tool));
        }
        Ok(tools)
    }
}

fn list(tools: &[Tool], json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(print_json(&tools)?);
    }
    if tools.is_empty() {
        return Ok(print("No tool is pinned.")?);
    }
    let row =
        |it: &Tool| [&*it.server, &it.tool, it.state.into_str(), &it.plugin].map(Into::into).into();
    print(table(&["SERVER", "TOOL", "STATE", "PLUGIN"], tools.iter().map(row)))?;
    for tool in tools.iter().filter(|tool| tool.held.is_some()) {
        print(format!("\n{}", describe(tool)))?;
    }
    Ok(())
}

async fn accept(store: &Store, acceptance: Acceptance, json: bool) -> anyhow::Result<()> {
    let Acceptance { selection, all, digest } = acceptance;
    let mut tools = selection.of(store).await?;
    let is_named = selection.tool.is_some() || digest.is_some();
    tools.retain(|tool| tool.held.is_some() && (is_named || tool.state != PinStatus::Reverted));
    if let Some(digest) = &digest {
        tools.retain(|tool| tool.held.as_ref().is_some_and(|held| held.digest == *digest));
        ensure!(!tools.is_empty(), "no held definition has that digest; see `wicket pin list`");
    }
    if !all
        && tools.windows(2).any(|it| (&it[0].server, &it[0].tool) != (&it[1].server, &it[1].tool))
    {
        bail!(
            "several tools are held: name a server and a tool from `wicket pin list`, or pass --all"
        );
    }
    let is_unseen = |tool: &&Tool| tool.held.as_ref().is_some_and(|it| it.definition.is_none());
    if let Some(tool) = tools.iter().find(is_unseen).filter(|_| digest.is_none()) {
        bail!(
            "the definition of `{}` is too large to show; read it at its server, then pass the \
             --digest that `wicket pin list` gives",
            line(&tool.tool)
        );
    }

    let asks = io::stdin().is_terminal() && !tools.is_empty();
    for tool in &tools {
        if asks {
            eprintln!("{}\n", describe(tool));
        } else if !json {
            print(describe(tool) + "\n")?;
        }
    }
    if asks {
        eprint!("Accept? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was accepted");
    }
    for tool in &tools {
        let name = line(format_args!("{} of {}", tool.tool, tool.server));
        let accepting = pin::accept(store, tool.clone(), super::actor());
        accepting.await.with_context(|| format!("cannot accept {name}"))?;
        if let Err(error) = announce_acceptance(store).await {
            eprintln!("warning: clients are not told to list {name}: {error}");
        }
        if !json {
            print(format!("Accepted {name}."))?;
        }
    }
    match tools.as_slice() {
        _ if json => print_json(&tools)?,
        [] => print("No tool is held.")?,
        _ => {}
    }
    Ok(())
}

fn describe(tool: &Tool) -> String {
    let Tool { server, tool: name, plugin, state, pinned, held, seen, .. } = tool;
    let mut lines = vec![format!("{name} of {server}: {} [{plugin}]", state.into_str())];
    lines.extend(
        held.iter().zip(seen).map(|(it, seen)| format!("digest {}, seen {seen}", it.digest)),
    );
    match (pinned.as_ref().and_then(laid_out), held.as_ref().and_then(laid_out)) {
        (_, None) => lines.push("The definition is too large to show.".into()),
        (old, Some(new)) => {
            if old.is_none() && pinned.is_some() {
                lines.push("The pinned text was not kept, so this is the whole definition.".into());
            }
            lines.extend(difference::between(&old.unwrap_or_default(), &new));
        }
    }
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}

/// Indented, unless that would lose something, such as a repeated key.
fn laid_out(version: &Version) -> Option<String> {
    let text = version.definition.as_ref()?;
    let json = Json::parse(text.clone().into()).ok().filter(|json| json.compact() == *text);
    Some(json.map_or_else(|| text.clone(), |json| json.indented()))
}
