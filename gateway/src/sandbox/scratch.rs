//! The folders that a sandbox has to itself.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use super::reach::{entries, name};
use crate::config::StdioConfig;

const PREFIX: &str = "wicket-sandbox-";

/// Time enough for a new folder to have been locked.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

const CACHE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// How deep a folder that its server closed is opened again, to be removed.
const MAX_DEPTH: usize = 64;

/// One process's temporary folder.
pub struct Scratch {
    path: PathBuf,
    /// Tells other gateways that it is in use.
    _lock: File,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        static SWEEP: Once = Once::new();
        SWEEP.call_once(|| drop(std::thread::Builder::new().spawn(sweep)));
        let create = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
            let folder = builder.tempdir_in(fs::canonicalize(std::env::temp_dir())?)?;
            let lock = File::open(folder.path())?;
            // Where there are no locks, no sweep gets one either.
            let _ = lock.try_lock();
            Ok(Self { path: folder.keep(), _lock: lock })
        };
        create().map_err(|error: io::Error| {
            io::Error::other(format!("making its temporary folder: {error}"))
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.path.join(name);
        fs::create_dir(&folder).map(|()| folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Removes what gateways that were killed have left.
fn sweep() {
    let all = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for folder in all.map(|it| it.path()).filter(|it| name(it).starts_with(PREFIX)) {
        if is_older(&folder, ABANDONED_AFTER)
            && File::open(&folder).is_ok_and(|it| it.try_lock().is_ok())
        {
            remove(&folder);
        }
    }
}

/// A folder for the servers with this very command, environment and sandbox. So what one of them
/// leaves in it never runs with other rights or secrets.
pub fn lasting(stdio: &StdioConfig) -> io::Result<PathBuf> {
    let create = || {
        let all = dirs::cache_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
        let all = all.join("wicket-sandbox");
        let key = format!("{:?}", (&stdio.command, &stdio.env, &stdio.sandbox));
        let folder = all.join(hex::encode(&wicket_base::digest::sha256(key)[..16]));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        File::open(&folder)?.set_modified(SystemTime::now())?;
        let unused: Vec<_> = entries(&all).filter(|it| is_older(it, CACHE_LIFE)).collect();
        if !unused.is_empty() {
            let _ =
                std::thread::Builder::new().spawn(move || unused.iter().for_each(|it| remove(it)));
        }
        fs::canonicalize(folder)
    };
    create().map_err(|error| io::Error::other(format!("making its package cache: {error}")))
}

/// Only a folder of this user's can be.
fn is_older(folder: &Path, age: Duration) -> bool {
    fs::symlink_metadata(folder).is_ok_and(|it| {
        let elapsed = it.modified().ok().and_then(|at| at.elapsed().ok());
        it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && elapsed > Some(age)
    })
}

fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        reopen(folder, MAX_DEPTH);
        let _ = fs::remove_dir_all(folder);
    }
}

fn reopen(folder: &Path, depth: usize) {
    if depth > 0 && fs::symlink_metadata(folder).is_ok_and(|it| it.is_dir()) {
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        entries(folder).for_each(|it| reopen(&it, depth - 1));
    }
}
