//! The files in which MCP clients keep their servers. `scan`, `init` and `doctor` all read them here.

mod entry;
mod known;
mod variables;

use std::path::{Path, PathBuf};

pub use entry::{Entry, URL_KEYS};
pub use known::{Client, discover};
use serde_json::Value;
pub use variables::{in_home, input_variable};
use wicket_document::foreign::{ForeignFile, Syntax};

use super::files::{self, Encoding, FileError};

/// A gateway file has `servers` too, but never one of these in a server.
const CLIENT_KEYS: &[&str] = &["type", "args", "envFile", "disabled", "enabled"];

/// The folders in which a project keeps such a file.
const SETTINGS_FOLDERS: &[&str] =
    &[".vscode", ".cursor", ".gemini", ".codex", ".zed", ".opencode", ".claude-plugin"];

pub struct ClientFile {
    /// Absolute, with no link resolved.
    pub path: PathBuf,
    pub content: ForeignFile,
    encoding: Encoding,
}

impl ClientFile {
    /// `None` if the file is not a client's.
    pub fn read(path: &Path) -> Result<Option<Self>, FileError> {
        let (text, encoding) = files::read(path)?;
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let is_meant = is_toml || known::is_named_so(path) || text.contains("\"mcpServers\"");
        let (syntax, name) = if is_toml { (Syntax::Toml, "TOML") } else { (Syntax::Json, "JSON") };
        let content = match ForeignFile::parse(text, syntax) {
            Ok(content) => content,
            Err(error) if is_meant => {
                return Err(FileError::Content(
                    path.into(),
                    format!("is not valid {name}: {error}"),
                ));
            }
            Err(_) => return Ok(None),
        };
        let path =
            std::path::absolute(path).map_err(|error| FileError::Unreadable(path.into(), error))?;
        let file = Self { path, content, encoding };
        Ok((is_meant || !file.entries().is_empty()).then_some(file))
    }

    pub fn save(&self) -> Result<(), FileError> {
        files::save(&self.path, &self.encoding.encode(self.content.text()), true)
    }

    pub fn entries(&self) -> Vec<Entry> {
        let root = self.content.value(&[]);
        let mut folder = self.path.parent().unwrap_or(&self.path).to_owned();
        if SETTINGS_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            folder.pop();
        }
        let inputs = root.get("inputs").unwrap_or(&root["mcp"]["inputs"]);
        let is_for_user = known::is_for_user(&self.path);
        let mut entries = Vec::new();
        for (keys, servers) in self.lists(&root) {
            let project = keys.get(1).filter(|_| keys[0] == "projects");
            let turned_off = self.turned_off(&root, project, &folder);
            // Claude Code never forgets a project.
            let is_gone = project.is_some_and(|folder| !Path::new(folder).is_dir());
            for (name, value) in servers.iter().filter(|(_, value)| value.is_object()) {
                entries.push(Entry {
                    client: Client::of(&self.path, &keys, value),
                    name: name.clone(),
                    path: [&keys[..], std::slice::from_ref(name)].concat(),
                    value: value.clone(),
                    project: project.map(PathBuf::from).or((!is_for_user).then(|| folder.clone())),
                    folder: folder.clone(),
                    inputs: inputs.clone(),
                    is_disabled: value["disabled"] == true
                        || value["enabled"] == false
                        || is_gone
                        || turned_off.contains(name),
                });
            }
        }
        entries
    }

    /// The names that are turned off apart from their entries, such as those that a user has refused to run.
    fn turned_off(&self, root: &Value, project: Option<&String>, folder: &Path) -> Vec<String> {
        let mut lists = vec![root["mcp"]["excluded"].clone()];
        lists.extend(project.map(|it| root["projects"][it]["disabledMcpServers"].clone()));
        if self.path.ends_with(".mcp.json") {
            let read = |path: PathBuf| {
                Some(ForeignFile::parse(files::read(&path).ok()?.0, Syntax::Json).ok()?.value(&[]))
            };
            let own = ["settings.json", "settings.local.json"]
                .map(|name| read(folder.join(".claude").join(name)));
            let user = known::claude_code_file().and_then(read);
            let user = user.map(|root| root["projects"][&*folder.to_string_lossy()].clone());
            let everywhere = known::claude_code_settings().and_then(read);
            for settings in own.into_iter().chain([user, everywhere]).flatten() {
                lists.extend(
                    ["disabledMcpjsonServers", "disabledMcpServers"]
                        .map(|key| settings[key].clone()),
                );
            }
        }
        let names = lists.iter().filter_map(Value::as_array).flatten();
        names.filter_map(Value::as_str).map(String::from).collect()
    }

    /// Each mapping of names to servers, with the keys that lead to it.
    fn lists<'a>(&self, root: &'a Value) -> Vec<(Vec<String>, &'a serde_json::Map<String, Value>)> {
        let any = |servers: &Value, keys: &[&str]| {
            let mut entries = servers.as_object().into_iter().flat_map(|servers| servers.values());
            entries.any(|entry| {
                keys.iter().any(|key| entry.get(key).is_some_and(|it| !it.is_object()))
            })
        };
        let starts = [&["command"][..], URL_KEYS].concat();
        let mut places = vec![
            vec!["mcpServers"],
            vec!["mcp_servers"],
            vec!["context_servers"],
            vec!["mcp.servers"],
        ];
        places.push(if any(&root["mcp"], &starts) { vec!["mcp"] } else { vec!["mcp", "servers"] });
        if known::is_named_so(&self.path)
            || root.get("inputs").is_some()
            || any(&root["servers"], CLIENT_KEYS)
        {
            places.push(vec!["servers"]);
        }
        let projects =
            root["projects"].as_object().into_iter().flat_map(|projects| projects.keys());
        places.extend(projects.map(|project| vec!["projects", project, "mcpServers"]));
        let find = |keys: Vec<&str>| {
            let servers = keys.iter().fold(root, |value, key| &value[key]).as_object()?;
            Some((keys.into_iter().map(String::from).collect(), servers))
        };
        let mut lists: Vec<_> = places.into_iter().filter_map(find).collect();
        // A plugin's `.mcp.json` may have no wrapper. Other settings have commands and URLs too.
        let is_settings = known::is_settings(&self.path) || root.get("servers").is_some();
        if lists.is_empty() && !is_settings && any(root, &starts) {
            lists.extend(find(Vec::new()));
        }
        lists
    }
}
