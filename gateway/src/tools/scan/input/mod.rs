//! Turns flags and files into the servers to scan.

mod saved;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use wicket_risk::Category;

use super::Secrets;
use super::output::command_line;
use crate::config::{
    self, Config, ConfigError, Limits, ServerConfig, Sources, StdioConfig, UpstreamConfig,
};
use crate::tools::clients::{ClientFile, Entry};
use crate::tools::files::{self, FileError};

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0:?} is not valid JSON: {1}")]
    Syntax(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    #[error("{0:?} {1}")]
    Content(PathBuf, String),
    #[error(transparent)]
    Gateway(#[from] ConfigError),
}

pub struct Target {
    pub name: String,
    pub reach: Reach,
    /// The name under which `wicket login` keeps its login.
    pub login_name: String,
    pub in_gateway_file: bool,
    pub categories: HashMap<String, Category>,
    pub message_limit: usize,
    pub secrets: Secrets,
}

pub enum Reach {
    Live(UpstreamConfig),
    Saved {
        file: PathBuf,
        tools: Vec<Value>,
    },
    /// Why its entry in a client's file cannot be used.
    Unusable(String),
}

#[derive(Default)]
pub struct Found {
    pub targets: Vec<Target>,
    /// The names of entries that a client's file turns off.
    pub disabled: Vec<String>,
}

impl Target {
    /// `file` is the text of the file that names it, if one does.
    fn new(name: String, reach: Reach, file: &str) -> Self {
        let (login_name, secrets) = match &reach {
            Reach::Live(upstream) => (config::default_name(upstream), Secrets::of(upstream, file)),
            _ => Default::default(),
        };
        let (categories, message_limit) = (HashMap::new(), Limits::default().message);
        Self { name, reach, login_name, in_gateway_file: false, categories, message_limit, secrets }
    }

    /// Without a name it goes by its program's or its host's.
    pub fn from_flags(upstream: UpstreamConfig, name: Option<String>) -> Self {
        let usual = match &upstream {
            UpstreamConfig::Stdio(stdio) => stdio.command[0].rsplit('/').next(),
            UpstreamConfig::Http(http) => http.url.host(),
        };
        let mut target = Self::new(usual.unwrap_or_default().to_owned(), Reach::Live(upstream), "");
        if let Some(name) = name {
            (target.name, target.login_name) = (name.clone(), name);
        }
        target
    }

    /// Where the client starts Wicket in front of a command, this is that command.
    pub fn of_entry(entry: &Entry) -> Self {
        let mut upstream = entry.upstream();
        if let Ok(UpstreamConfig::Stdio(StdioConfig { command, .. })) = &mut upstream
            && entry.is_behind_wicket()
            && let Some(mark) =
                command.iter().position(|word| word == "--").filter(|at| at + 1 < command.len())
        {
            command.drain(..=mark);
        }
        let reach = upstream.map_or_else(Reach::Unusable, Reach::Live);
        Self::new(entry.name.clone(), reach, &entry.value.to_string())
    }

    /// `file` is the text of its gateway file.
    pub fn of_server(server: ServerConfig, config: &Config, file: &str) -> Self {
        let reach = match server.awaits_client {
            true => Reach::Unusable(
                "only its client knows how it is reached: scan that client's file".into(),
            ),
            false => Reach::Live(server.upstream),
        };
        Self {
            login_name: server.name.clone(),
            in_gateway_file: true,
            categories: server.categories,
            message_limit: config.limits.message,
            ..Self::new(server.name, reach, file)
        }
    }

    pub fn from_saved(file: &Path, name: Option<String>) -> Result<Self, InputError> {
        let tools = saved::tools(file, &files::read(file)?.0)?;
        let name =
            name.unwrap_or_else(|| file.file_stem().unwrap_or_default().display().to_string());
        Ok(Self::new(name, Reach::Saved { file: file.to_owned(), tools }, ""))
    }

    /// Of a URL only the origin, since any other part may be a key.
    pub fn source(&self) -> String {
        match &self.reach {
            Reach::Live(UpstreamConfig::Stdio(stdio)) => {
                command_line(stdio.command.iter().map(|word| self.secrets.mask(word)))
            }
            Reach::Live(UpstreamConfig::Http(http)) => {
                let authority = http.url.authority().map_or("", |authority| authority.as_str());
                format!("{}://{authority}", http.url.scheme_str().unwrap_or_default())
            }
            Reach::Saved { file, .. } => file.display().to_string(),
            Reach::Unusable(_) => String::new(),
        }
    }
}

/// Reads a gateway file or a client's configuration.
pub fn from_file(path: &Path) -> Result<Found, InputError> {
    let found = match ClientFile::read(path)? {
        Some(file) => from_client(&file),
        None => from_gateway_file(path, &files::read(path)?.0)?,
    };
    if found.targets.is_empty() {
        let problem = "has no server to scan: -c takes a gateway file or a client's configuration";
        return Err(InputError::Content(path.to_owned(), problem.into()));
    }
    Ok(found)
}

fn from_client(file: &ClientFile) -> Found {
    let (entries, mut found) = (file.entries(), Found::default());
    for entry in &entries {
        let mut target = Target::of_entry(entry);
        let is_repeated = entries.iter().filter(|other| other.name == entry.name).count() > 1;
        if let Some(project) = entry.project.as_ref().filter(|_| is_repeated) {
            target.name = format!("{} ({})", entry.name, project.display());
        }
        if entry.is_disabled {
            found.disabled.push(target.name)
        } else {
            found.targets.push(target)
        }
    }
    found
}

fn from_gateway_file(path: &Path, text: &str) -> Result<Found, InputError> {
    let sources = Sources { file: Some(path.to_owned()), only_lists: true, ..Sources::default() };
    let config = config::load_policy_alone(&sources)?;
    let targets =
        config.servers.iter().map(|server| Target::of_server(server.clone(), &config, text));
    Ok(Found { targets: targets.collect(), disabled: Vec::new() })
}
