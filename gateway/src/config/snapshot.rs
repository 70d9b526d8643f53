//! Reads files, and remembers what state each was in.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wicket_base::digest::sha256;
use wicket_document::{Document, MAX_FILE_BYTES};

use super::ConfigError;
use super::field::NamedPath;

/// The files that one load read or tried to read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    files: Vec<FileState>,
    secrets: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct FileState {
    path: PathBuf,
    max_bytes: u64,
    stamp: Result<Stamp, ErrorKind>,
    /// Tells two versions apart that were written within one tick of the file system's clock.
    digest: Result<[u8; 32], ErrorKind>,
}

/// What `stat` says at the end of all symlinks, so a switch anywhere along the path shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Snapshot {
    /// Whether every file is still as it was read. Blocks, as it reads them again.
    pub fn is_current(&self) -> bool {
        self.refreshed(true) == *self
    }

    /// Each with whether it holds a secret.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, bool)> {
        self.files.iter().map(|file| (&*file.path, self.secrets.contains(&file.path)))
    }

    pub(super) fn note_secret(&mut self, path: &Path) {
        self.secrets.push(path.to_owned());
    }

    /// Whether both read the same bytes at `path`.
    pub(super) fn agrees_on(&self, path: &Path, other: &Self) -> bool {
        let digest = |of: &Self| of.files.iter().find(|it| it.path == path).map(|it| it.digest);
        digest(self) == digest(other)
    }

    /// Whether `other` knows each of these files in the same state.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.files.iter().all(|file| other.files.contains(file))
    }

    /// The same files as they are now. Without `reread`, an unchanged stamp is trusted.
    pub(super) fn refreshed(&self, reread: bool) -> Self {
        let refresh = |file: &FileState| {
            if !reread && file.digest.is_ok() && stamp(&file.path) == file.stamp {
                file.clone()
            } else {
                observe(&file.path, file.max_bytes).0
            }
        };
        Self { files: self.files.iter().map(refresh).collect(), secrets: self.secrets.clone() }
    }

    /// What a file system with a coarse clock would have recorded.
    #[cfg(test)]
    pub(super) fn adopt_current_stamps(&mut self) {
        for file in &mut self.files {
            file.stamp = stamp(&file.path);
        }
    }

    /// Reads a file and records the attempt. `error` gives a failure its place.
    pub(super) fn read(
        &mut self,
        file: &NamedPath,
        max_bytes: u64,
        error: impl FnOnce(String) -> ConfigError,
    ) -> Result<Vec<u8>, ConfigError> {
        let (state, content) = observe(&file.path, max_bytes);
        // A file that changed between two reads is listed twice, so the snapshot is never current.
        if !self.files.contains(&state) {
            self.files.push(state);
        }
        content.map_err(|cause| {
            error(format!("cannot read {}: {cause}", file.name)).help(match cause.kind() {
                ErrorKind::NotFound if file.name.ends_with(".wasm") => {
                    "check the path, which in a file is relative to that file, or build it with `wicket plugin build`"
                }
                ErrorKind::NotFound => {
                    "check the path; one in a gateway file is relative to that file"
                }
                ErrorKind::PermissionDenied => {
                    "let the gateway's user read the file and enter its folders"
                }
                _ => "check that the path names the right file",
            })
        })
    }

    pub(super) fn document(
        &mut self,
        file: &NamedPath,
        error: impl FnOnce(String) -> ConfigError,
    ) -> Result<Arc<Document>, ConfigError> {
        Document::parse(file.name.clone(), &self.read(file, MAX_FILE_BYTES, error)?).map(Arc::new)
    }
}

fn observe(path: &Path, max_bytes: u64) -> (FileState, io::Result<Vec<u8>>) {
    // The stamp comes first: a write during the read then leaves it outdated, and is noticed.
    let stamp = stamp(path);
    let content = read_bounded(path, max_bytes);
    let digest = content.as_ref().map(sha256).map_err(io::Error::kind);
    (FileState { path: path.to_owned(), max_bytes, stamp, digest }, content)
}

fn stamp(path: &Path) -> Result<Stamp, ErrorKind> {
    let metadata = fs::metadata(path).map_err(|error| error.kind())?;
    Ok(Stamp {
        device: metadata.dev(),
        inode: metadata.ino(),
        size: metadata.size(),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    })
}

fn read_bounded(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is larger than {} MiB", max_bytes >> 20),
        )
    };
    let metadata = fs::metadata(path)?;
    // A pipe could block for ever, and cannot be read again for a reload.
    if !metadata.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    if metadata.len() > max_bytes {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or(0));
    let mut reader = File::open(path)?.take(max_bytes + 1);
    reader.read_to_end(&mut content)?;
    if reader.limit() == 0 { Err(too_large()) } else { Ok(content) }
}
