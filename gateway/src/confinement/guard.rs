//! What keeps one server from the gateway's files.

use std::ffi::CString;
use std::net::UdpSocket;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use wicket_decision::Veto;

use wicket_host::{Call, Category};
use wicket_store::status::ServerProtection;

use super::mentions::Mentions;
use super::names::{Names, Place};
use super::walk::real;
use super::{Confinement, program};
use crate::config::{StdioConfig, UpstreamConfig};
use crate::sandbox;

/// Larger arguments are searched away from the threads that serve calls.
const QUICK_BYTES: usize = 16 << 10;

pub struct FileGuard {
    confinement: Arc<Confinement>,
    /// Why it does not run in the namespace.
    outside: Option<String>,
    /// False until its host is known to be another machine.
    is_remote: AtomicBool,
    place: Place,
    /// What its sandbox is like, if it has one.
    sandbox: Option<String>,
}

impl FileGuard {
    /// Blocks for the first server that is to run in the namespace.
    pub fn new(confinement: Arc<Confinement>, name: &str, config: &UpstreamConfig) -> Arc<Self> {
        let (outside, place, sandbox) = match config {
            UpstreamConfig::Stdio(stdio) => {
                let outside = why_outside(&confinement, name, stdio);
                if let Some(reason) = &outside {
                    tracing::info!(
                        "server {name}: only a check of names keeps it from the gateway's files, as {reason}"
                    );
                }
                if let Err(why) = sandbox::check(stdio) {
                    tracing::warn!(
                        "server {name} will not start, as its sandbox cannot be had: {why}"
                    );
                }
                (outside, place(stdio), stdio.sandbox.as_ref().map(sandbox::describe))
            }
            UpstreamConfig::Http(_) => {
                let place = Place { home: dirs::home_dir(), ..Place::default() };
                (Some("the gateway does not start it".into()), place, None)
            }
        };
        let guard =
            Arc::new(Self { confinement, outside, is_remote: false.into(), place, sandbox });
        if let UpstreamConfig::Http(http) = config {
            let host = http.url.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
            let guard = guard.clone();
            tokio::spawn(async move { guard.is_remote.store(is_remote(&host).await, Relaxed) });
        }
        guard
    }

    /// Has `command` start in the namespace, if this server is to.
    pub fn confine(&self, command: &mut tokio::process::Command) -> std::io::Result<()> {
        if let (None, Some(Ok(namespace))) = (&self.outside, self.confinement.namespace.get()) {
            self.catch_up();
            // Entering loses the working folder. Opened anew, it has the mounts in it.
            let own = command.as_std().get_current_dir().map(Path::to_owned);
            let inherited = || std::env::current_dir().ok().filter(|it| it.join(".").exists());
            let folder = own.or_else(inherited).unwrap_or_else(|| "/".into());
            namespace.enter(command, CString::new(folder.into_os_string().into_vec())?);
        }
        Ok(())
    }

    fn check_names(&self, mentions: &Mentions) -> Result<(), String> {
        Names::new(&self.confinement.layout.load(), &self.place, self.has_kernel()).check(mentions)
    }

    fn has_kernel(&self) -> bool {
        self.outside.is_none()
            && self.confinement.layout.load().gap.is_none()
            && self.confinement.failure.lock().is_none()
    }

    /// Whether a file was replaced since it was covered.
    fn is_behind(&self) -> bool {
        self.outside.is_none() && !self.confinement.layout.load().has_same_files()
    }

    fn catch_up(&self) {
        if self.is_behind() {
            self.confinement.catch_up();
        }
    }

    pub fn protection(&self, server: &str) -> ServerProtection {
        let failure = || self.confinement.failure.lock().as_ref().map(|(_, why)| why.clone());
        let gap = || self.confinement.layout.load().gap.clone();
        let (kind, reason) = match self.outside.clone().or_else(failure).or_else(gap) {
            _ if self.is_remote.load(Relaxed) => {
                ("remote", Some("it is on another machine".into()))
            }
            None => ("kernel", None),
            reason => ("names", reason),
        };
        let reason = match (self.sandbox.clone(), reason) {
            (Some(sandbox), Some(reason)) => Some(format!("{sandbox}; {reason}")),
            (sandbox, reason) => sandbox.or(reason),
        };
        ServerProtection { server: server.into(), kind: kind.into(), reason }
    }
}

impl Veto for FileGuard {
    fn check_quickly(&self, call: &Call) -> Option<Result<(), String>> {
        if self.is_remote.load(Relaxed) {
            return Some(Ok(()));
        }
        if self.is_behind() {
            return None;
        }
        if call.category == Category::Read && self.has_kernel() {
            return Some(Ok(()));
        }
        let mentions = (call.arguments.as_str().len() <= QUICK_BYTES).then(|| Mentions::of(call));
        mentions.filter(Mentions::are_quick).map(|mentions| self.check_names(&mentions))
    }

    /// Also sees that the mounts are in place.
    fn check(&self, call: &Call) -> Result<(), String> {
        self.catch_up();
        if call.category == Category::Read && self.has_kernel() {
            return Ok(());
        }
        self.check_names(&Mentions::of(call))
    }
}

fn why_outside(confinement: &Confinement, name: &str, stdio: &StdioConfig) -> Option<String> {
    if confinement.unconfined.iter().any(|it| it == name || it == "*") {
        return Some("--unconfined exempts it".into());
    }
    let is_beyond_reach = stdio.cwd.is_none()
        && Path::new("./.").exists()
        && std::env::current_dir().is_ok_and(|folder| !folder.exists());
    if is_beyond_reach {
        return Some("a folder above its working folder is closed".into());
    }
    program::needs_own_rights(stdio).or_else(|| confinement.namespace().err().cloned())
}

fn place(stdio: &StdioConfig) -> Place {
    let served: Vec<PathBuf> =
        program::paths_given(stdio).filter(|it| it.is_dir()).map(|it| real(&it)).collect();
    let working = Some(real(program::folder(stdio)));
    Place { served, working, home: program::variable(stdio, "HOME") }
}

/// Only an address of this machine can be bound. A name that does not resolve may yet be one.
async fn is_remote(host: &str) -> bool {
    let is_foreign = |address: std::net::SocketAddr| {
        let ip = address.ip().to_canonical();
        let is_refused = |error: std::io::Error| error.kind() != std::io::ErrorKind::AddrInUse;
        !ip.is_loopback() && !ip.is_unspecified() && UdpSocket::bind((ip, 0)).is_err_and(is_refused)
    };
    tokio::net::lookup_host((host, 0)).await.is_ok_and(|mut addresses| addresses.all(is_foreign))
}
