//! `wicket flow`

use anyhow::ensure;
use wicket_base::text::line;

use super::flags::State;
use super::output::{print, print_json, table};
use crate::tools::guards::flow::{self, Known};

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Command,
    /// Only this caller's
    #[arg(long, global = true, value_name = "NAME")]
    grant: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    state: State,
}

#[derive(clap::Subcommand)]
enum Command {
    /// See and forget the destinations that were learned from approvals
    #[command(subcommand)]
    Known(Action),
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show what each caller may reach because a person approved it
    List,
    /// Have a person asked again about a destination
    Forget {
        /// As `list` shows it. A host stands for all its pages
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        destinations: Vec<String>,
        /// Forget every destination
        #[arg(long)]
        all: bool,
    },
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let Flags { command: Command::Known(action), grant, json, state } = flags;
    let store = state.open()?;
    let is_theirs = |known: &Known| grant.as_ref().is_none_or(|grant| *grant == known.grant);
    match action {
        Action::List => {
            let mut all = flow::known(&store).await?;
            all.retain(is_theirs);
            list(&all, json)
        }
        Action::Forget { destinations, all } => {
            let learned = flow::known(&store).await?;
            for name in &destinations {
                ensure!(
                    learned.iter().any(|known| is_theirs(known) && names(name, known)),
                    "`{}` was not learned, so nothing is forgotten; see `wicket flow known list`. \
                     What `known` lists is removed in the gateway file",
                    line(name)
                );
            }
            let is_named = |known: &Known| all || destinations.iter().any(|it| names(it, known));
            report(&flow::forget(&store, |known| is_theirs(known) && is_named(known)).await?, json)
        }
    }
}

fn names(given: &str, known: &Known) -> bool {
    let given = given.trim().to_ascii_lowercase();
    let given = given.split_once("://").map_or(&*given, |(_, rest)| rest);
    let given = given.trim_start_matches("www.").trim_start_matches(['#', '@']);
    let stored = known.destination.to_ascii_lowercase();
    let rest = stored.strip_prefix(given.trim_end_matches('/')).filter(|_| !given.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn list(all: &[Known], json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(print_json(&all)?);
    }
    if all.is_empty() {
        return Ok(print("No destination has been learned.")?);
    }
    let row = |it: &Known| {
        [&it.destination, &it.r#use, &it.grant, &it.expires.to_string(), &it.plugin]
            .map(Clone::clone)
            .into()
    };
    Ok(print(table(&["DESTINATION", "USE", "GRANT", "EXPIRES", "PLUGIN"], all.iter().map(row)))?)
}

fn report(forgotten: &[Known], json: bool) -> anyhow::Result<()> {
    if json || forgotten.is_empty() {
        return list(forgotten, json);
    }
    for Known { destination, grant, .. } in forgotten {
        print(line(format_args!("Forgot {destination} for {grant}.")))?;
    }
    Ok(())
}
