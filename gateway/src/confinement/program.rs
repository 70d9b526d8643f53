//! What a server's command says about the files and the rights that it needs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::walk::{absolute, tidy};
use crate::config::{Config, StdioConfig, UpstreamConfig};

/// These change user, make namespaces of their own, or have another process start the server.
const LAUNCHERS: &[&str] = &[
    "bwrap",
    "doas",
    "docker",
    "firejail",
    "flatpak",
    "nerdctl",
    "nsenter",
    "pkexec",
    "podman",
    "run0",
    "runuser",
    "snap",
    "ssh",
    "su",
    "sudo",
    "sudo-rs",
    "systemd-run",
    "unshare",
];

/// These run a program that is among their arguments.
const WRAPPERS: &[&str] =
    &["bash", "dash", "env", "ionice", "nice", "nohup", "setsid", "sh", "stdbuf", "timeout", "zsh"];

const SET_ID_BITS: u32 = 0o6000;

/// Searches as the child will: from its own folder, and in its own `PATH`.
pub fn find(stdio: &StdioConfig, program: &str) -> Option<PathBuf> {
    let runs = |path: &Path| {
        let path = folder(stdio).join(path);
        (path.is_file() && access(&path, Access::EXEC_OK).is_ok()).then_some(path)
    };
    if program.contains('/') {
        return runs(Path::new(program));
    }
    let search = variable(stdio, "PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    std::env::split_paths(&search).find_map(|folder| runs(&folder.join(program)))
}

pub fn folder(stdio: &StdioConfig) -> &Path {
    stdio.cwd.as_deref().unwrap_or(Path::new("."))
}

pub fn variable(stdio: &StdioConfig, name: &str) -> Option<PathBuf> {
    let own = stdio.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.into());
    own.or_else(|| std::env::var_os(name).map(Into::into))
}

/// Why the command cannot run in a user namespace. The reason quotes nothing of the command, which
/// may hold a secret.
pub fn needs_own_rights(stdio: &StdioConfig) -> Option<String> {
    let (program, arguments) = stdio.command.split_first()?;
    if name(Path::new(program)) == "wicket" && arguments.iter().all(|it| it != "demo-server") {
        return Some("it is another gateway, which needs its state".into());
    }
    let wrapped = if is_wrapper(program) { arguments } else { &[] };
    let words = wrapped.iter().flat_map(|it| it.split([' ', '\t', '\n', ';', '&', '|', '(']));
    [program.as_str()].into_iter().chain(words).find_map(|word| {
        let found = find(stdio, word)?;
        // Not by a link's target, which a server could change. Only root can write to these.
        let is_snap =
            ["/snap/bin", "/var/lib/snapd/snap/bin"].iter().any(|it| found.starts_with(it));
        let own = if is_snap { "snap" } else { name(&found) };
        if let Some(known) = LAUNCHERS.iter().find(|it| **it == own) {
            return Some(format!("it is started through {known}"));
        }
        // A server could set the bit on a file of its own, to be let out at the next start.
        let metadata = found.metadata().ok()?;
        let is_foreign = metadata.uid() != rustix::process::geteuid().as_raw();
        (is_foreign && metadata.mode() & SET_ID_BITS != 0)
            .then(|| "its program is setuid or setgid".into())
    })
}

pub fn is_wrapper(program: &str) -> bool {
    WRAPPERS.contains(&name(Path::new(program)))
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The files and folders that its arguments and its environment name.
pub fn paths_given(stdio: &StdioConfig) -> impl Iterator<Item = PathBuf> {
    let values = stdio.command.iter().chain(stdio.env.iter().map(|(_, value)| value));
    values
        .flat_map(|word| [Some(&**word), word.split_once('=').map(|(_, value)| value)])
        .flatten()
        .filter(|word| !word.is_empty())
        .map(|word| match (Path::new(word).strip_prefix("~"), variable(stdio, "HOME")) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder(stdio).join(word),
        })
        .filter(|path| path.exists())
        .map(|path| tidy(&absolute(&path)))
}

/// Those of all servers, with their working folders.
pub fn paths_used(config: &Config) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for server in &config.servers {
        if let UpstreamConfig::Stdio(stdio) = &server.upstream {
            paths.extend(paths_given(stdio).chain([absolute(folder(stdio))]));
        }
    }
    paths
}
