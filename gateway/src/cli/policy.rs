//! `wicket policy`

use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::value::RawValue;
use wicket_protocol::{Json, Object};
use wicket_store::Store;

use super::output::{print, print_json};
use super::running::builder;
use crate::config::{self, Config, Sources};
use crate::runtime::Generation;
use crate::tools::policy::{as_json, as_yaml};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a policy joined with all that it extends, and where each rule was written
    Show {
        /// A policy, a gateway file or the name of a ready policy
        #[arg(value_name = "FILE|NAME", required_unless_present = "file")]
        subject: Option<String>,
        /// The same, as other commands take it
        #[arg(short = 'c', long = "config", value_name = "FILE", conflicts_with = "subject")]
        file: Option<PathBuf>,
        /// Only this server's policies
        #[arg(long)]
        server: Option<String>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(Command::Show { subject, file, server, json }: Command) -> anyhow::Result<()> {
    let config = match subject {
        Some(name) if !Path::new(&name).is_file() => {
            Config { plugins: vec![config::load_policy(&name)?], ..Config::default() }
        }
        subject => {
            let file = subject.map(PathBuf::from).or(file);
            config::load_policy_alone(&Sources { file, only_decides: true, ..Sources::default() })?
        }
    };
    if let Some(name) = &server {
        ensure!(config.servers.iter().any(|it| it.name == *name), "there is no server {name:?}");
    }
    // What the plugin would refuse must not be shown as if it were in force.
    let mut policies =
        builder(Store::in_memory()?)?.build(config, &Generation::default()).await?.policies;
    policies.retain(|(of, _)| of.is_none() || server.is_none() || *of == server);
    if json {
        let all = policies.iter().map(|(server, policy)| as_json(server.as_deref(), policy));
        let all = Json::array(all.collect::<Result<Vec<_>, _>>()?);
        let whole = Object::default().with("policies", all).to_json();
        return Ok(print_json(&RawValue::from_string(whole.to_string())?)?);
    }
    ensure!(!policies.is_empty(), "there is no policy here, only other plugins");
    let texts = policies.iter().map(|(server, policy)| match server {
        Some(server) => format!("# The policy of {server}\n{}", as_yaml(policy)),
        None => as_yaml(policy),
    });
    Ok(print(texts.collect::<Vec<_>>().join("---\n").trim_end())?)
}
