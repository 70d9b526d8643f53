//! The clients, and where each keeps its files.

use std::env::var_os;
use std::path::{Path, PathBuf};

use serde_json::Value;
use strum::IntoStaticStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(const_into_str)]
pub enum Client {
    #[strum(serialize = "Claude Code")]
    ClaudeCode,
    #[strum(serialize = "Claude Desktop")]
    ClaudeDesktop,
    Cursor,
    #[strum(serialize = "VS Code")]
    VsCode,
    #[strum(serialize = "Gemini CLI")]
    Gemini,
    Codex,
    Zed,
    #[strum(serialize = "opencode")]
    Opencode,
}

const PROJECT_FILES: &[&str] = &[
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".vscode/settings.json",
    ".gemini/settings.json",
    ".codex/config.toml",
    ".zed/settings.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];

impl Client {
    /// `keys` lead to the list that has `entry`.
    pub(super) fn of(file: &Path, keys: &[String], entry: &Value) -> Self {
        let is_in = |folder: &str| file.parent().is_some_and(|it| it.ends_with(folder));
        match keys.first().map_or("", String::as_str) {
            "mcp_servers" => Self::Codex,
            "context_servers" => Self::Zed,
            "mcp"
                if keys.len() == 1 || entry["type"] == "remote" || entry["command"].is_array() =>
            {
                Self::Opencode
            }
            "servers" | "mcp" | "mcp.servers" => Self::VsCode,
            _ if is_in(".gemini") || entry.get("httpUrl").is_some() => Self::Gemini,
            _ if is_in(".cursor") => Self::Cursor,
            _ if file.ends_with("claude_desktop_config.json") => Self::ClaudeDesktop,
            _ => Self::ClaudeCode,
        }
    }

    /// Whether it may tell a server which folders it is working in.
    pub fn sends_roots(self) -> bool {
        !matches!(self, Self::ClaudeDesktop | Self::Codex | Self::Zed)
    }

    pub fn env_key(self) -> &'static str {
        if self == Self::Opencode { "environment" } else { "env" }
    }

    pub fn headers_key(self) -> &'static str {
        if self == Self::Codex { "http_headers" } else { "headers" }
    }
}

/// The files that exist: those of the project in the current folder, then the user's.
pub fn discover() -> Vec<PathBuf> {
    let mut seen = std::collections::HashSet::new();
    let mut files: Vec<_> = PROJECT_FILES.iter().map(PathBuf::from).chain(user_files()).collect();
    files.retain(|file| file.is_file() && file.canonicalize().is_ok_and(|real| seen.insert(real)));
    files
}

fn user_files() -> Vec<PathBuf> {
    let (Some(home), Some(applications)) = (dirs::home_dir(), dirs::config_dir()) else {
        return Vec::new();
    };
    let folder = |variable, usual: &str| {
        var_os(variable).filter(|it| !it.is_empty()).map_or_else(|| home.join(usual), PathBuf::from)
    };
    // These two use it on a Mac too.
    let xdg = folder("XDG_CONFIG_HOME", ".config");
    let mut files = vec![
        applications.join("Claude/claude_desktop_config.json"),
        home.join(".cursor/mcp.json"),
        home.join(".gemini/settings.json"),
        folder("CODEX_HOME", ".codex").join("config.toml"),
        xdg.join("zed/settings.json"),
        xdg.join("opencode/opencode.json"),
        xdg.join("opencode/opencode.jsonc"),
    ];
    files.extend(claude_code_file());
    for editor in ["Code", "Code - Insiders", "VSCodium"] {
        let user = applications.join(editor).join("User");
        let profiles = std::fs::read_dir(user.join("profiles")).into_iter().flatten().flatten();
        files.extend([user.join("mcp.json"), user.join("settings.json")]);
        files.extend(profiles.map(|profile| profile.path().join("mcp.json")));
    }
    files
}

pub(super) fn claude_code_file() -> Option<PathBuf> {
    let chosen = var_os("CLAUDE_CONFIG_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(dirs::home_dir)?.join(".claude.json"))
}

pub(super) fn claude_code_settings() -> Option<PathBuf> {
    let chosen = var_os("CLAUDE_CONFIG_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(dirs::home_dir()?.join(".claude")))?.join("settings.json"))
}

/// Whether its servers are for every project.
pub(super) fn is_for_user(file: &Path) -> bool {
    let real = file.canonicalize().ok();
    real.is_some() && user_files().iter().any(|known| known.canonicalize().ok() == real)
}

pub(super) fn is_named_so(file: &Path) -> bool {
    is_settings(file)
        || ["mcp.json", ".mcp.json", "claude_desktop_config.json"]
            .iter()
            .any(|name| file.ends_with(name))
}

/// Whether it holds much besides servers.
pub(super) fn is_settings(file: &Path) -> bool {
    let names = ["settings.json", ".claude.json", "opencode.json", "opencode.jsonc", "config.toml"];
    names.iter().any(|name| file.ends_with(name))
}
