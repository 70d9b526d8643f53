//! Turns flags and files into the servers to scan.

mod client;
mod saved;

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use wicket_risk::Category;

pub(super) use self::client::input_variable;
use super::Secrets;
use super::output::command_line;
use crate::config::{self, Config, ConfigError, Limits, ServerConfig, Sources, UpstreamConfig};

/// Twice the largest list that a gateway takes by default, since a saved one may be indented.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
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

    /// `file` is the text of its gateway file.
    pub fn of_server(server: ServerConfig, config: &Config, file: &str) -> Self {
        Self {
            login_name: server.name.clone(),
            in_gateway_file: true,
            categories: server.categories,
            message_limit: config.limits.message,
            ..Self::new(server.name, Reach::Live(server.upstream), file)
        }
    }

    pub fn from_saved(file: &Path, name: Option<String>) -> Result<Self, InputError> {
        let tools = saved::tools(file, &read(file)?)?;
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
    let text = read(path)?;
    let found = match wicket_document::read_json(&text) {
        Ok(root) => client::servers(path, &root, &text).map(Ok),
        Err(error) if client::is_named_so(path) || text.contains("\"mcpServers\"") => {
            Some(Err(InputError::Syntax(path.to_owned(), error.into())))
        }
        Err(_) => None,
    };
    let found = found.unwrap_or_else(|| from_gateway_file(path, &text))?;
    if found.targets.is_empty() {
        let problem = "has no server to scan: -c takes a gateway file or a client's configuration";
        return Err(InputError::Content(path.to_owned(), problem.into()));
    }
    Ok(found)
}

fn from_gateway_file(path: &Path, text: &str) -> Result<Found, InputError> {
    let sources = Sources { file: Some(path.to_owned()), only_lists: true, ..Sources::default() };
    let config = config::load_policy_alone(&sources)?;
    let targets =
        config.servers.iter().map(|server| Target::of_server(server.clone(), &config, text));
    Ok(Found { targets: targets.collect(), disabled: Vec::new() })
}

fn read(path: &Path) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| InputError::Unreadable(path.to_owned(), error))?;
    let refuse = |problem: String| InputError::Content(path.to_owned(), problem);
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    // Editors and shells on Windows write a byte order mark, and often UTF-16.
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(refuse("is not UTF-8 text".into())),
    }
}
