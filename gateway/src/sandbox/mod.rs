//! A server's `sandbox`: the kernel lets its processes reach only what is listed, and what they
//! need to run at all.
//!
//! `reach` holds the paths. `runtime`, `npm`, `uv` and `git` add to them, and `kernel` enforces them.

mod git;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
mod kernel;
mod npm;
mod reach;
mod runtime;
mod scratch;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod system;
mod uv;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use reach::Reach;
use scratch::Scratch;
use tokio::process::Command;

use crate::config::{SandboxConfig, StdioConfig};
use crate::confinement::program;

/// The sandbox of one process. Its temporary folder goes with it.
pub struct Sandbox {
    /// To be started in place of the configured command.
    pub command: Vec<OsString>,
    env: Environment,
    rules: kernel::Rules,
    _scratch: Scratch,
}

type Environment = Vec<(&'static str, OsString)>;

/// Why the server's sandbox cannot be had, if it has one. Starts nothing, and writes nothing.
pub fn check(stdio: &StdioConfig) -> Result<(), String> {
    stdio.sandbox.as_ref().map_or(Ok(()), |config| survey(stdio, config).map(drop))
}

/// For `wicket status`.
pub fn describe(config: &SandboxConfig) -> String {
    let network = if config.network { "the" } else { "no" };
    format!("sandboxed, with {network} network{}", kernel::shortfall().unwrap_or_default())
}

fn survey<'a>(
    stdio: &'a StdioConfig,
    config: &SandboxConfig,
) -> Result<(Reach<'a>, Option<npm::Installed>), String> {
    kernel::check()?;
    if let Some(reason) = program::needs_own_rights(stdio) {
        return Err(format!("a sandbox cannot hold this server, as {reason}"));
    }
    let reach = Reach::listed(stdio, config)?;
    let installed = if config.network { None } else { npm::installed(&reach)? };
    Ok((reach, installed))
}

impl Sandbox {
    pub fn prepare(stdio: &StdioConfig) -> io::Result<Option<Self>> {
        let prepared = stdio.sandbox.as_ref().map(|config| Self::new(stdio, config)).transpose();
        prepared.map_err(|why| io::Error::other(format!("its sandbox cannot be had: {why}")))
    }

    fn new(stdio: &StdioConfig, config: &SandboxConfig) -> io::Result<Self> {
        let (mut reach, installed) = survey(stdio, config).map_err(io::Error::other)?;
        let scratch = Scratch::create()?;
        reach.write.push(scratch.path().to_owned());
        let temporary = OsString::from(scratch.folder("tmp")?);
        let mut env = ["TMPDIR", "TMP", "TEMP"].map(|name| (name, temporary.clone())).to_vec();
        let command = match installed {
            Some(installed) => installed.command(&reach, &mut env)?,
            None => stdio.command.iter().map(Into::into).collect(),
        };
        system::allow(&mut reach);
        let runners = runtime::allow(&mut reach, &command);
        git::prepare(&mut reach, &scratch, &mut env)?;
        if runners.npm {
            npm::prepare(&mut reach, &scratch, &mut env)?;
        }
        if runners.uv {
            uv::prepare(&mut reach, &scratch, &mut env)?;
        }
        let rules = kernel::Rules::new(&reach)?;
        Ok(Self { command: rules.wrap(command), env, rules, _scratch: scratch })
    }

    /// Comes after all else that is done to `command`, which must be spawned while `self` lives.
    pub fn apply(&self, command: &mut Command) {
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        self.rules.enforce(command);
    }
}

/// Where `npx` or `uvx` may download to. It lasts, so that only the first start is slow.
fn download_cache(reach: &mut Reach, name: &str) -> io::Result<PathBuf> {
    let folder = scratch::lasting(reach.stdio)?;
    reach.write.push(folder.clone());
    Ok(folder.join(name))
}
