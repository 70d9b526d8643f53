//! The paths that a sandbox opens, each with its links resolved.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::config::{SandboxConfig, StdioConfig};
use crate::confinement::program;

/// As in the kernel.
pub const MAX_LINKS: usize = 40;

/// The most that is read of a file of settings.
const MAX_TEXT: u64 = 256 << 10;

/// The most entries of a folder that are looked at.
const MAX_ENTRIES: usize = 4096;

/// The `user:password@` of a URL.
pub static USER_INFO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"://[^/ \t\r\n"']+@"#).expect("it is valid"));

pub struct Reach<'a> {
    pub stdio: &'a StdioConfig,
    pub home: Option<PathBuf>,
    /// The server's working folder.
    pub folder: PathBuf,
    pub read: BTreeSet<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
}

pub struct Resolved {
    pub path: PathBuf,
    /// The links on the way.
    links: Vec<PathBuf>,
}

impl<'a> Reach<'a> {
    pub fn listed(stdio: &'a StdioConfig, config: &SandboxConfig) -> Result<Self, String> {
        let find = |key: &str, paths: &[PathBuf]| -> Result<Vec<_>, String> {
            let explain = |path: &Path, error: io::Error| match error.kind() {
                io::ErrorKind::NotFound => format!("{} in `{key}` does not exist", path.display()),
                _ => format!("{} in `{key}` cannot be reached: {error}", path.display()),
            };
            paths.iter().map(|it| resolve(it).map_err(|error| explain(it, error))).collect()
        };
        let (read, write) = (find("read", &config.read)?, find("write", &config.write)?);
        // Or else a server could widen its next sandbox, by putting a link in a listed folder's place.
        let is_writable = |path: &Path| write.iter().any(|it| path.starts_with(&it.path));
        let is_sound = |it: &Resolved| !it.links.iter().any(|link| is_writable(link));
        let is_open =
            |path: &Path| write.iter().any(|it| is_sound(it) && path.starts_with(&it.path));
        for it in read.iter().chain(&write).filter(|it| !is_open(&it.path)) {
            if let Some(link) = it.links.iter().find(|link| is_writable(link)) {
                return Err(format!(
                    "{} is a symbolic link that the server could change; list its target instead",
                    link.display()
                ));
            }
        }
        let real = |path: &Path| fs::canonicalize(path).ok();
        Ok(Self {
            stdio,
            home: program::variable(stdio, "HOME").or_else(dirs::home_dir).and_then(|it| real(&it)),
            folder: real(program::folder(stdio)).unwrap_or_else(|| "/".into()),
            read: read.into_iter().map(|it| it.path).collect(),
            write: write.into_iter().map(|it| it.path).collect(),
            network: config.network,
        })
    }

    /// Where `path` leads, unless it is by a link that the server could have made.
    pub fn follow(&self, path: &Path) -> Option<PathBuf> {
        let Resolved { path, links } = resolve(&self.folder.join(path)).ok()?;
        (self.may_write(&path) || !links.iter().any(|link| self.may_write(link))).then_some(path)
    }

    /// Makes readable what was not listed, if it is there. That is never the home folder.
    pub fn allow(&mut self, path: impl AsRef<Path>) {
        let path = self.follow(path.as_ref()).filter(|path| !self.holds_home(path));
        self.read.extend(path);
    }

    pub fn allow_in(&mut self, folder: &Path, names: &[&str]) {
        names.iter().for_each(|name| self.allow(folder.join(name)));
    }

    pub fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.home.as_ref().is_some_and(|it| it.starts_with(folder))
    }

    pub fn may_write(&self, real: &Path) -> bool {
        self.write.iter().any(|it| real.starts_with(it))
    }

    pub fn may_read(&self, real: &Path) -> bool {
        self.may_write(real) || real.ancestors().any(|it| self.read.contains(it))
    }

    pub fn variable(&self, name: &str) -> Option<PathBuf> {
        program::variable(self.stdio, name).filter(|it| !it.as_os_str().is_empty())
    }

    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(path))
    }

    /// `name` in the folder that an XDG variable gives, which is `usual` in the home folder if unset.
    pub fn in_xdg(&self, variable: &str, usual: &str, name: &str) -> Option<PathBuf> {
        Some(self.variable(variable).or_else(|| self.in_home(usual))?.join(name))
    }

    /// A path in a file of settings, where `~/` is the home folder.
    pub fn expand(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").and_then(|rest| self.in_home(rest)).unwrap_or_else(|| path.into())
    }
}

/// `path` is absolute.
fn resolve(path: &Path) -> io::Result<Resolved> {
    let mut resolved = Resolved { path: "/".into(), links: Vec::new() };
    descend(path, &mut resolved).map(|()| resolved)
}

fn descend(path: &Path, at: &mut Resolved) -> io::Result<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(at.path.pop()),
            _ => at.path.push(part),
        }
        if fs::symlink_metadata(&at.path)?.is_symlink() {
            if at.links.len() == MAX_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            let target = fs::read_link(&at.path)?;
            at.links.push(at.path.clone());
            at.path.pop();
            descend(&target, at)?;
        }
    }
    Ok(())
}

/// The start of a regular file. A server may have left a pipe in its place, which must not block.
pub fn bytes_of(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn text_of(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes_of(path, MAX_TEXT)?).into_owned())
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES).map(|it| it.path())
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
