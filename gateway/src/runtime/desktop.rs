//! Tells the desktop, where there is one, that a call waits for a person.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::process::Command;
use wicket_host::Kind;

const MAX_IN_WINDOW: usize = 10;
const WINDOW: Duration = Duration::from_secs(60);

/// Approvals that are remembered as told. At the highest rate that is over an hour and a half of them.
const MAX_TOLD: usize = 1000;

/// Then the program is killed.
const PATIENCE: Duration = Duration::from_secs(10);

const MAX_NAME_CHARS: usize = 64;
const TITLE: &str = "Wicket: a call needs your approval";
const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";

/// All that is said of an approval. Reasons are left out, since they may quote arguments.
#[derive(Clone)]
pub struct Notice {
    pub approval: String,
    body: String,
}

impl Notice {
    pub fn new(approval: &str, server: &str, kind: Kind, name: &str) -> Self {
        // A resource's URI is as private as an argument.
        let what = if kind == Kind::Resource { "A resource".into() } else { plain(name) };
        let body = format!(
            "{what} on {} is waiting ({approval}). To decide, run: wicket approvals watch",
            plain(server)
        );
        Self { approval: approval.into(), body }
    }
}

/// Notification services read markup, escapes and links, each in its own way. None reads these characters.
fn plain(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "_-.".contains(c) { c } else { '?' };
    name.chars().take(MAX_NAME_CHARS).map(keep).collect()
}

#[derive(Default)]
pub struct Desktop(Mutex<Shown>);

#[derive(Default)]
struct Shown {
    approvals: IndexSet<String>,
    times: VecDeque<Instant>,
}

impl Desktop {
    /// Returns at once. One that comes too fast is left for its call's retry.
    pub fn notify(&self, notice: &Notice) {
        let Shown { approvals, times } = &mut *self.0.lock();
        if approvals.contains(&notice.approval) {
            return;
        }
        times.retain(|time| time.elapsed() < WINDOW);
        if times.len() >= MAX_IN_WINDOW {
            return tracing::debug!(
                approval = notice.approval,
                "no desktop notification: too many"
            );
        }
        times.push_back(Instant::now());
        approvals.insert(notice.approval.clone());
        if approvals.len() > MAX_TOLD {
            approvals.shift_remove_index(0);
        }
        let Notice { approval, body } = notice.clone();
        tokio::spawn(async move {
            if let Err(error) = show(body).await {
                tracing::debug!(approval, "no desktop notification: {error}");
            }
        });
    }
}

async fn show(body: String) -> io::Result<()> {
    let mut child = tokio::task::spawn_blocking(move || {
        let mut command = if cfg!(target_os = "macos") { osascript() } else { notify_send() }?;
        // The gateway's own streams may be its client's.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.args([TITLE, &body]).kill_on_drop(true).spawn()
    })
    .await??;
    let status = tokio::time::timeout(PATIENCE, child.wait()).await??;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

/// The text is given as arguments, so none of it is script.
fn osascript() -> io::Result<Command> {
    let mut command = Command::new(find("osascript")?);
    let display = "display notification (item 2 of argv) with title (item 1 of argv)";
    command.args(["-e", "on run argv", "-e", display, "-e", "end run"]);
    Ok(command)
}

fn notify_send() -> io::Result<Command> {
    let mut command = Command::new(find("notify-send")?);
    command.args(["--app-name=Wicket", "--"]);
    // MCP clients start their servers with few variables.
    let bus = format!("/run/user/{}/bus", rustix::process::getuid().as_raw());
    if std::env::var_os(BUS_VARIABLE).is_none() && Path::new(&bus).exists() {
        command.env(BUS_VARIABLE, format!("unix:path={bus}"));
    }
    Ok(command)
}

/// Skips PATH's relative folders, which lead into the project that an agent writes.
fn find(program: &str) -> io::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .map(|folder| folder.join(program))
        .find(|file| file.is_absolute() && file.is_file())
        .ok_or_else(|| io::Error::other(format!("{program} is not in PATH")))
}
