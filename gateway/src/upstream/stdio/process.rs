//! Starts a server's process, and stops it with everything that it started.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::config::StdioConfig;

/// What a program needs to run at all. None of it is a secret.
const MINIMAL_ENVIRONMENT: &[&str] = &[
    "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ",
    "USER",
];

/// How long a process gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Process {
    child: Child,
    /// Its own process group first, then those of descendants that left it.
    groups: Vec<Pid>,
}

impl Process {
    pub fn start(config: &StdioConfig) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        let mut command = Command::new(&config.command[0]);
        command.args(&config.command[1..]).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if !config.inherit_env {
            command.env_clear();
            command.envs(
                MINIMAL_ENVIRONMENT.iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
            );
        }
        command.envs(config.env.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &config.cwd {
            command.current_dir(folder);
        }
        die_with_the_gateway(&mut command);
        let mut child = command.spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let groups =
            child.id().and_then(|id| Pid::from_raw(id.cast_signed())).into_iter().collect();
        Ok((Self { child, groups }, stdin, stdout, stderr))
    }

    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Descendants can be found only while their parents live, so this comes before the input closes.
    pub fn note_descendants(&mut self) {
        let mut unvisited: Vec<u32> = self.child.id().into_iter().collect();
        let own_group = getpgid(None).ok();
        while let Some(id) = unvisited.pop() {
            let group = getpgid(Pid::from_raw(id.cast_signed())).ok();
            self.groups.extend(
                group.filter(|group| !self.groups.contains(group) && Some(*group) != own_group),
            );
            for thread in
                std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten()
            {
                let children =
                    std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                unvisited.extend(
                    children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()),
                );
            }
        }
    }

    /// Says how the process ended.
    pub async fn stop(mut self) -> String {
        for signal in [Signal::TERM, Signal::KILL] {
            if timeout(GRACE, self.child.wait()).await.is_err() {
                self.signal(signal);
            }
        }
        self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    fn signal(&self, signal: Signal) {
        for group in &self.groups {
            let _ = kill_process_group(*group, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Covers the one case in which the gateway cannot clean up: its own SIGKILL.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_the_gateway(command: &mut Command) {
    // SAFETY: the closure makes one system call and does not allocate.
    unsafe {
        command
            .pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?))
    };
}

#[cfg(not(target_os = "linux"))]
fn die_with_the_gateway(_: &mut Command) {}
