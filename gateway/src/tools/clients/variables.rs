//! What each client fills in before it starts a server.

use std::sync::LazyLock;

use regex::Regex;

use super::{Client, Entry};
use crate::tools::files;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static BRACED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^}]*)\}"));
static BRACED_OR_BARE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{([^}]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)"));
static OPENCODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{((?:env|file):[^}]+)\}"));

impl Entry {
    pub(super) fn expand(&self, text: &str) -> Result<String, String> {
        let references: &Regex = match self.client {
            Client::Codex | Client::Zed => return Ok(text.into()),
            Client::Gemini => &BRACED_OR_BARE,
            Client::Opencode => &OPENCODE,
            _ => &BRACED,
        };
        let (mut expanded, mut copied) = (String::new(), 0);
        for found in references.captures_iter(text) {
            let (whole, reference) = (found.get_match(), found.get(1).or(found.get(2)));
            expanded += &text[copied..whole.start()];
            expanded += &self.resolve(reference.map_or("", |it| it.as_str()))?;
            copied = whole.end();
        }
        Ok(expanded + &text[copied..])
    }

    /// The editors read `~` in a program, an argument or a folder. The others leave it to the server.
    pub(super) fn with_home(&self, text: String) -> String {
        if matches!(self.client, Client::VsCode | Client::Cursor) { in_home(&text) } else { text }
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
        if let Some(file) = reference.strip_prefix("file:") {
            let (text, _) =
                files::read(&self.folder.join(in_home(file))).map_err(|it| it.to_string())?;
            return Ok(text.trim().into());
        }
        let workspace = self.workspace();
        let name = match reference {
            "workspaceFolder" | "workspaceRoot" | "cwd" | "CLAUDE_PROJECT_DIR" => {
                return Ok(workspace.display().to_string());
            }
            "CLAUDE_PLUGIN_ROOT" | "extensionPath" => return Ok(self.folder.display().to_string()),
            "workspaceFolderBasename" => {
                return Ok(workspace.file_name().unwrap_or_default().display().to_string());
            }
            "pathSeparator" | "/" => return Ok("/".into()),
            "userHome" => "HOME",
            other => other.strip_prefix("env:").unwrap_or(other),
        };
        match name.split_once(":-") {
            Some((name, default)) => {
                Ok(std::env::var(name).ok().filter(|it| !it.is_empty()).unwrap_or(default.into()))
            }
            None => required(name),
        }
    }
}

pub fn in_home(text: &str) -> String {
    let rest = text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    rest.zip(dirs::home_dir())
        .map_or(text.into(), |(rest, home)| format!("{}{rest}", home.display()))
}

pub(super) fn required(name: &str) -> Result<String, String> {
    std::env::var(name)
        .map_err(|_| format!("it needs the environment variable {name}, which is not set"))
}

/// The environment variable that stands in for `${input:ID}`.
pub fn input_variable(id: &str) -> String {
    let name = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("WICKET_INPUT_{}", name.to_ascii_uppercase())
}
