//! `wicket validate`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use futures_util::future::try_join_all;
use indexmap::IndexSet;
use wicket_base::text::line;
use wicket_decision::{Categories, Definitions, ListEntry};
use wicket_store::Store;

use super::flags::{Configuration, State};
use super::running::builder_with_cache;
use crate::config::policy::{KnownTool, ToolList, unbound_rules};
use crate::config::{self, Config, Sources, UpstreamConfig};
use crate::runtime::Generation;
use crate::tools::scan::input::Target;
use crate::tools::scan::{self, Listed};

/// A server may have to be downloaded first.
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Flags {
    /// Also ask the servers for their tools, and fail on a rule that can never apply to them
    #[arg(long, conflicts_with = "tools")]
    live: bool,
    /// The same, with a saved answer to tools/list; with several servers, repeat it as SERVER=FILE
    #[arg(long, value_name = "[SERVER=]FILE")]
    tools: Vec<String>,
    #[command(flatten)]
    configuration: Configuration,
    #[command(flatten)]
    state: State,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let sources =
        Sources { only_decides: !flags.tools.is_empty(), ..flags.configuration.into_sources()? };
    let config = config::load_policy_alone(&sources)?;
    let build = builder_with_cache(Store::in_memory()?, sources.own.cache_folder.clone())?;
    let generation = build.build(config.clone(), &Generation::default()).await?;

    let mut errors = IndexSet::new();
    let mistakes = generation.policies.iter().flat_map(|(_, policy)| policy.mistakes());
    let (certain, likely): (Vec<_>, Vec<_>) = mistakes.partition(|mistake| mistake.is_certain);
    let warnings: IndexSet<_> = likely.iter().map(|mistake| mistake.error.warning()).collect();
    warnings.iter().for_each(|warning| eprintln!("{warning}\n"));
    errors.extend(certain.iter().map(|mistake| mistake.error.to_string()));

    let targets =
        if flags.live { live(&config)? } else { saved(&config, &flags.tools, sources.name)? };
    let lists = list(&targets, &config, &flags.state).await?;
    let mut servers: Vec<_> = config.servers.iter().map(|server| &*server.name).collect();
    if servers.is_empty() {
        servers.extend(lists.iter().map(|list| &*list.server));
    }
    if !lists.is_empty() {
        errors.extend(
            unbound_rules(&generation.policies, &servers, &lists).iter().map(ToString::to_string),
        );
    }
    ensure!(errors.is_empty(), "{}", Vec::from_iter(errors).join("\n\n"));

    let subject =
        sources.file.map_or_else(|| "The configuration".into(), |file| file.display().to_string());
    let plural = |count| if count == 1 { "" } else { "s" };
    let count = generation.plugins.len();
    println!("{subject} is valid: {count} plugin{} loaded and configured", plural(count));
    for ToolList { server, tools } in &lists {
        println!(
            "Its rules fit the {} tool{} of {}",
            tools.len(),
            plural(tools.len()),
            line(server)
        );
    }
    Ok(())
}

fn live(config: &Config) -> anyhow::Result<Vec<Target>> {
    ensure!(
        !config.servers.is_empty(),
        "--live needs a server: add `-- COMMAND` or `--upstream URL`, or use --tools FILE"
    );
    Ok(config.servers.iter().map(|server| Target::of_server(server.clone(), config, "")).collect())
}

fn saved(config: &Config, flags: &[String], name: Option<String>) -> anyhow::Result<Vec<Target>> {
    let target = |flag: &String| {
        let named = flag
            .split_once('=')
            .filter(|(name, _)| config.servers.iter().any(|it| it.name == *name));
        let (server, file) = match (named, &*config.servers) {
            (Some((server, file)), _) => (Some(server.to_owned()), file),
            (None, [only]) => (Some(only.name.clone()), &**flag),
            (None, []) => (name.clone(), &**flag),
            (None, _) => bail!("there are several servers: write --tools SERVER=FILE for each"),
        };
        Ok(Target::from_saved(&PathBuf::from(file), server)?)
    };
    let targets: Vec<_> = flags.iter().map(target).collect::<Result<_, _>>()?;
    let is_listed = |name: &str| targets.iter().any(|target| target.name == name);
    for server in config.servers.iter().filter(|it| !flags.is_empty() && !is_listed(&it.name)) {
        eprintln!("warning: no tools were given for {}, so its rules are not checked", server.name);
    }
    Ok(targets)
}

async fn list(targets: &[Target], config: &Config, state: &State) -> anyhow::Result<Vec<ToolList>> {
    let is_remote =
        |it: &Target| matches!(it.reach, scan::input::Reach::Live(UpstreamConfig::Http(_)));
    let logins = targets.iter().any(is_remote).then(|| state.open()).transpose()?;
    let listing = targets.iter().map(|target| scan::list(target, logins.as_ref(), LIST_TIMEOUT));
    let mut lists = Vec::new();
    for Listed { server, tools } in try_join_all(listing).await? {
        if let Some(problem) = server.error {
            let said: String =
                problem.stderr.iter().map(|it| format!("\n  {}", line(it))).collect();
            bail!("cannot get the tools of {}: {}{said}", line(server.name), line(problem.message));
        }
        let configured = config.servers.iter().find(|it| it.name == server.name);
        let categories = Categories(configured.map(|it| it.categories.clone()).unwrap_or_default());
        let definitions = Arc::<Definitions>::default();
        let entry = |tool: serde_json::Value| {
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            ListEntry::new(name, tool.into(), definitions.clone())
        };
        // A tool is classified beside the others, so all are entered first.
        let entries: Vec<_> = tools.into_iter().map(entry).collect();
        let tools = entries.iter().map(|entry| KnownTool::of(entry, &categories)).collect();
        lists.push(ToolList { server: server.name, tools });
    }
    Ok(lists)
}
