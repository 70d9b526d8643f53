//! Says whether a client's entry is protected, by loading what it would load. No server is started.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Serialize;
use strum::IntoStaticStr;
use wicket_host::{Code, Mode};
use wicket_store::Store;

use super::clients::Entry;
use super::guards::pin::{self, PinStatus};
use super::init::Record;
use crate::config::{self, Config, SandboxConfig, Sources, StdioConfig, UpstreamConfig};
use crate::confinement::find_program;
use crate::runtime::{Builder, Generation};

#[derive(Clone, Copy, PartialEq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Health {
    Protected,
    Unprotected,
    /// The client cannot start it.
    Broken,
    Disabled,
}

#[derive(Serialize)]
pub struct Finding {
    pub client: &'static str,
    pub file: PathBuf,
    pub name: String,
    pub state: Health,
    /// Why it is not protected.
    pub reason: Option<String>,
    /// Those that enforce, in their order. A policy is `rules`.
    pub plugins: Vec<String>,
    pub sandbox: Option<SandboxConfig>,
    pub warnings: Vec<String>,
}

pub struct Doctor {
    pub builder: Builder,
    pub record: Record,
    /// The state of an entry that names none.
    pub state_folder: PathBuf,
}

impl Doctor {
    pub async fn examine(&self, file: &Path, entry: &Entry) -> Finding {
        let mut finding = Finding {
            client: entry.client.into_str(),
            file: file.into(),
            name: entry.name.clone(),
            state: if entry.is_disabled { Health::Disabled } else { Health::Unprotected },
            reason: None,
            plugins: Vec::new(),
            sandbox: None,
            warnings: Vec::new(),
        };
        if entry.is_disabled {
            return finding;
        }
        if !entry.is_behind_wicket() {
            finding.reason = Some(match self.record.why_left(file, entry) {
                Some(why) => format!("`wicket init` left it as it was: {why}"),
                None => "its client reaches it directly; run `wicket init`".into(),
            });
        } else if let Err(error) = self.load(entry, &mut finding).await {
            let reason = error
                .downcast_ref()
                .map_or_else(|| format!("{error:#}"), config::ConfigError::summary);
            (finding.state, finding.reason) = (Health::Broken, Some(reason));
        } else if finding.plugins.is_empty() {
            finding.reason = Some("all its plugins are in shadow, so nothing is enforced".into());
        } else {
            finding.state = Health::Protected;
        }
        finding
    }

    async fn load(&self, entry: &Entry, finding: &mut Finding) -> anyhow::Result<()> {
        let started = entry.command_as_far_as_known();
        let (own, server) = match started.command.iter().position(|word| word == "--") {
            Some(mark) => (&started.command[..mark], &started.command[mark + 1..]),
            None => (&started.command[..], &[][..]),
        };
        for program in
            [own.first(), server.first()].into_iter().flatten().filter(|it| !it.contains('{'))
        {
            ensure!(
                find_program(&started, program).is_some(),
                "the program {program} is not there; install it, or run `wicket init` again"
            );
        }
        let headers = entry
            .values_of("--header-env")
            .into_iter()
            .filter_map(|it| Some(it.split_once('=')?.1));
        for variable in
            headers.chain(entry.values_of("--upstream-env")).filter(|it| it.starts_with("WICKET_"))
        {
            ensure!(
                entry.value[entry.client.env_key()].get(variable).is_some(),
                "its entry has no variable {variable}"
            );
        }
        let flag =
            |name: &str| own.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1].clone());
        let path = |name| flag(name).map(|path| entry.workspace().join(path));
        let upstream = (!server.is_empty())
            .then(|| StdioConfig { command: server.to_vec(), ..started.clone() });
        let config = config::load_policy_alone(&Sources {
            file: path("-c").or_else(|| path("--config")),
            server: flag("--server"),
            name: flag("--name"),
            plugins: own
                .windows(2)
                .filter(|pair| pair[0] == "--plugin")
                .map(|pair| pair[1].clone())
                .collect(),
            only_decides: upstream.is_none(),
            upstream: upstream.map(UpstreamConfig::Stdio),
            ..Sources::default()
        })?;
        let name = config.servers.first().map(|server| server.name.clone()).unwrap_or_default();
        finding.sandbox = sandbox(&config)?;
        let generation = match self.builder.build(config, &Generation::default()).await {
            Ok(generation) => generation,
            Err(crate::runtime::BuildError::Config(error)) => bail!(error),
            Err(other) => bail!(other),
        };
        let chain = generation.evaluator(&name).chain;
        finding.plugins = chain.enforced().iter().map(|plugin| plugin.name().to_string()).collect();
        let shadows =
            generation.plugins.iter().filter(|(_, plugin)| plugin.spec().mode == Mode::Shadow);
        finding
            .warnings
            .extend(shadows.map(|(_, plugin)| {
                format!("{} is in shadow, and enforces nothing", plugin.name())
            }));
        let mistakes = generation.policies.iter().flat_map(|(_, policy)| policy.mistakes());
        finding.warnings.extend(mistakes.map(|mistake| mistake.error.summary()));

        if self.record.is_copy(&finding.file, entry) {
            finding
                .warnings
                .push("its entry was made for another file; run `wicket init` here".into());
        }

        let state = path("--state-dir").unwrap_or_else(|| self.state_folder.clone());
        if chain.enforced().iter().any(|plugin| plugin.spec().code == Code::BuiltIn("pin"))
            && let Ok(store) =
                Store::open_to_read(&state, &flag("--state-prefix").unwrap_or_default())
        {
            let tools = pin::list(&store).await.context("its state cannot be read")?;
            let held = tools.iter().filter(|it| {
                it.server == name && matches!(it.state, PinStatus::New | PinStatus::Changed)
            });
            finding.warnings.extend(held.map(|it| {
                format!(
                    "{} is hidden, since it is {}; see `wicket pin accept {name}`",
                    it.tool,
                    it.state.into_str()
                )
            }));
        }
        Ok(())
    }
}

fn sandbox(config: &Config) -> anyhow::Result<Option<SandboxConfig>> {
    let Some(UpstreamConfig::Stdio(stdio)) = config.servers.first().map(|it| &it.upstream) else {
        return Ok(None);
    };
    crate::sandbox::check(stdio).map_err(|why| anyhow!(why))?;
    Ok(stdio.sandbox.clone())
}
