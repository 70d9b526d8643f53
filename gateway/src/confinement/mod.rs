//! Keeps servers from the gateway's own files.
//!
//! `layout` finds the files, `namespace` has the kernel cover them, and `names` checks calls for
//! them. A [`FileGuard`] applies both to one server.

mod command;
mod guard;
#[cfg(target_os = "linux")]
mod helper;
mod layout;
mod mentions;
mod names;
#[cfg_attr(not(target_os = "linux"), path = "no_namespace.rs")]
mod namespace;
pub mod program;
#[cfg(test)]
mod tests;
mod walk;
mod words;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
pub use guard::FileGuard;
#[cfg(target_os = "linux")]
pub use helper::run_if_called as run_helper_if_called;
use layout::{Access, Layout, Wanted};
use namespace::Namespace;
use parking_lot::Mutex;
pub use program::find as find_program;

use crate::config::{Config, OwnFiles, Snapshot};

/// A file that is replaced from outside is uncovered for about this long.
const POLL: Duration = Duration::from_millis(50);

/// How soon mounts that failed are tried again.
const RETRY: Duration = Duration::from_secs(5);

pub struct Confinement {
    own: OwnFiles,
    unconfined: Vec<String>,
    /// Locked for as long as the layout is being renewed.
    wanted: Mutex<Wanted>,
    layout: ArcSwap<Layout>,
    /// Made for the first server that can run in it.
    namespace: OnceLock<Result<Namespace, String>>,
    /// When and why the namespace last failed to follow the layout.
    failure: Mutex<Option<(Instant, String)>>,
}

impl Confinement {
    pub fn new(own: OwnFiles, unconfined: Vec<String>, config: &Config) -> Arc<Self> {
        let wanted = Wanted::new(own.state_folder.as_deref(), config);
        let wanted = Mutex::new(Wanted { cache: own.cache_folder.clone(), ..wanted });
        let (layout, namespace, failure) = Default::default();
        Arc::new(Self { own, unconfined, wanted, layout, namespace, failure })
    }

    /// Protects the files that `loads` read, in place of earlier ones. Blocks.
    pub fn protect(&self, config: Option<&Config>, loads: &[&Snapshot]) {
        let mut wanted = self.wanted.lock();
        if let Some(config) = config {
            wanted.given = program::paths_used(config);
        }
        let with = |access| move |path: &PathBuf| (path.clone(), access);
        let loaded = loads.iter().flat_map(|load| load.paths()).map(|(path, is_secret)| {
            (path.to_owned(), if is_secret { Access::Hidden } else { Access::ReadOnly })
        });
        wanted.files = loaded
            .chain(self.own.hidden.iter().map(with(Access::Hidden)))
            .chain(self.own.read_only.iter().map(with(Access::ReadOnly)))
            .collect();
        self.renew(&wanted);
    }

    /// Follows files that are replaced between calls.
    pub async fn keep_up(self: Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(POLL).await;
            let this = self.clone();
            let _ = tokio::task::spawn_blocking(move || this.catch_up()).await;
        }
    }

    /// Blocks until the layout is that of the files as they are now.
    fn catch_up(&self) {
        let wanted = self.wanted.lock();
        let is_due = self.failure.lock().as_ref().is_some_and(|(at, _)| at.elapsed() >= RETRY);
        if is_due || !self.layout.load().is_current() {
            self.renew(&wanted);
        }
    }

    /// The layout is stored last, so that no call finds it current before the mounts are there.
    fn renew(&self, wanted: &Wanted) {
        let next = Layout::survey(wanted);
        if let Some(Ok(namespace)) = self.namespace.get() {
            let failure = namespace.cover(&next).err().map(|error| error.to_string());
            let mut last = self.failure.lock();
            if let (Some(error), None) = (&failure, &*last) {
                tracing::warn!("the kernel no longer protects all the gateway's files: {error}");
            }
            *last = failure.map(|error| (Instant::now(), error));
        }
        self.layout.store(Arc::new(next));
    }

    /// Blocks the first time.
    fn namespace(&self) -> Result<&Namespace, &String> {
        let _renewing = self.wanted.lock();
        let create = || {
            let namespace = Namespace::create()?;
            namespace.cover(&self.layout.load()).map(|()| namespace)
        };
        let explain = |error: std::io::Error| format!("namespaces cannot be used here: {error}");
        self.namespace.get_or_init(|| create().map_err(explain)).as_ref()
    }
}
