//! The servers in a client's own configuration: Claude Code, Claude Desktop, Cursor or VS Code.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Found, Reach, Target};
use crate::config::{self, HttpConfig, HttpTransport, StdioConfig, UpstreamConfig};

/// A gateway file has `servers` too, but never one of these in a server.
const CLIENT_KEYS: &[&str] = &["type", "args", "envFile", "disabled", "enabled"];

pub fn is_named_so(path: &Path) -> bool {
    ["mcp.json", ".mcp.json", "settings.json"].iter().any(|name| path.ends_with(name))
}

/// `None` if the file is not a client's.
pub fn servers(path: &Path, root: &Value, text: &str) -> Option<Found> {
    let is_clients = |servers: &&Value| {
        let mut entries = servers.as_object().into_iter().flat_map(|servers| servers.values());
        is_named_so(path)
            || root.get("inputs").is_some()
            || entries.any(|entry| CLIENT_KEYS.iter().any(|key| entry.get(key).is_some()))
    };
    let servers =
        (root.get("mcpServers").or(root["mcp"].get("servers")).or(root.get("mcp.servers")))
            .or(root.get("servers").filter(is_clients))
            .or(is_named_so(path).then_some(&Value::Null))?;
    let file = File {
        workspace: workspace(path),
        inputs: root.get("inputs").unwrap_or(&root["mcp"]["inputs"]),
    };
    let mut found = Found::default();
    for (name, entry) in servers.as_object().into_iter().flatten() {
        if entry["disabled"] == true || entry["enabled"] == false {
            found.disabled.push(name.clone());
        } else {
            let reach = file.upstream(entry).map_or_else(Reach::Unusable, Reach::Live);
            found.targets.push(Target::new(name.clone(), reach, text));
        }
    }
    Some(found)
}

/// The project that the file belongs to.
fn workspace(path: &Path) -> PathBuf {
    let mut folder = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    folder.pop();
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder.pop();
    }
    folder
}

struct File<'a> {
    workspace: PathBuf,
    inputs: &'a Value,
}

impl File<'_> {
    fn upstream(&self, entry: &Value) -> Result<UpstreamConfig, String> {
        if entry["command"].as_str().is_some_and(|command| !command.is_empty()) {
            return self.stdio(entry).map(UpstreamConfig::Stdio);
        }
        let url = entry.get("url").or(entry.get("serverUrl"));
        let url = self.text(url.ok_or("its entry has neither a `command` nor a `url`")?, "url")?;
        let headers = self.pairs(entry, "headers")?.into_iter();
        let headers =
            headers.map(|(name, value)| config::parse_header(&format!("{name}: {value}")));
        Ok(UpstreamConfig::Http(HttpConfig {
            url: config::parse_url(&url).map_err(|problem| format!("its `url`: {problem}"))?,
            headers: headers.collect::<Result<_, _>>()?,
            headers_from_files: Vec::new(),
            oauth: None,
            transport: (entry["type"] == "sse").then_some(HttpTransport::Sse),
            ca: Vec::new(),
            is_from_flags: true,
        }))
    }

    fn stdio(&self, entry: &Value) -> Result<StdioConfig, String> {
        let mut command = vec![self.text(&entry["command"], "command")?];
        if !entry["args"].is_null() {
            for word in entry["args"].as_array().ok_or("its `args` is not a list")? {
                command.push(self.text(word, "args")?);
            }
        }
        let path = |key: &str| {
            let given = entry.get(key).filter(|value| !value.is_null());
            given.map(|it| self.text(it, key).map(|path| self.workspace.join(path))).transpose()
        };
        let mut env = path("envFile")?.map_or(Ok(Vec::new()), |file| read_env_file(&file))?;
        env.extend(self.pairs(entry, "env")?);
        Ok(StdioConfig {
            command,
            cwd: Some(path("cwd")?.unwrap_or_else(|| self.workspace.clone())),
            inherit_env: true,
            env,
            share: false,
            max_processes: config::DEFAULT_MAX_PROCESSES,
            idle: config::DEFAULT_IDLE,
        })
    }

    fn pairs(&self, entry: &Value, key: &str) -> Result<Vec<(String, String)>, String> {
        match &entry[key] {
            Value::Null => Ok(Vec::new()),
            Value::Object(pairs) => (pairs.iter().filter(|(_, value)| !value.is_null()))
                .map(|(name, value)| Ok((name.clone(), self.text(value, key)?)))
                .collect(),
            _ => Err(format!("its `{key}` is not an object")),
        }
    }

    fn text(&self, value: &Value, key: &str) -> Result<String, String> {
        let mut rest = match value {
            Value::String(text) => text.as_str(),
            Value::Number(_) | Value::Bool(_) => return Ok(value.to_string()),
            _ => return Err(format!("its `{key}` holds something that is not text")),
        };
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${")
            && let Some((reference, after)) = after.split_once('}')
        {
            text.extend([before, &self.resolve(reference)?]);
            rest = after;
        }
        Ok(text + rest)
    }

    fn resolve(&self, reference: &str) -> Result<String, String> {
        if let Some(id) = reference.strip_prefix("input:") {
            let name = input_variable(id);
            let declared = self.inputs.as_array().into_iter().flatten().find(|it| it["id"] == id);
            let default = declared.and_then(|input| input["default"].as_str()).map(str::to_owned);
            return std::env::var(&name).ok().or(default).ok_or_else(|| {
                format!("it needs the input {id:?}, which an editor asks for: set {name}")
            });
        }
        let name = match reference {
            "workspaceFolder" | "workspaceRoot" => return Ok(self.workspace.display().to_string()),
            "workspaceFolderBasename" => {
                return Ok(self.workspace.file_name().unwrap_or_default().display().to_string());
            }
            "pathSeparator" | "/" => return Ok("/".into()),
            "userHome" => "HOME",
            other => other.strip_prefix("env:").unwrap_or(other),
        };
        match name.split_once(":-") {
            Some((name, default)) => {
                Ok(std::env::var(name).ok().filter(|it| !it.is_empty()).unwrap_or(default.into()))
            }
            None => std::env::var(name)
                .map_err(|_| format!("it needs the environment variable {name}, which is not set")),
        }
    }
}

/// The environment variable that stands in for `${input:ID}`.
pub fn input_variable(id: &str) -> String {
    let name = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("WICKET_INPUT_{}", name.to_ascii_uppercase())
}

fn read_env_file(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = super::read(path).map_err(|error| format!("its `envFile`: {error}"))?;
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let pairs = lines.filter_map(|line| line.trim_start_matches("export ").split_once('='));
    let unquoted = |value: &str| value.trim().trim_matches(['"', '\'']).to_owned();
    Ok(pairs.map(|(name, value)| (name.trim().to_owned(), unquoted(value))).collect())
}
