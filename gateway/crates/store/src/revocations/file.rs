//! A file of lines that several processes add to and follow.
//!
//! It ends in empty lines, which new ones overwrite. So it takes more even when its disk is full.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// At least half of it is kept: room for about 250 revocations.
const RESERVE: usize = 64 << 10;

/// How much of the last lines is compared, to notice that the file was overwritten.
const TAIL: usize = 64;

/// Others hold the lock for one sync.
const LOCK_WAIT: Duration = Duration::from_secs(5);

pub struct SharedFile {
    path: PathBuf,
    seen: Option<Seen>,
}

/// How far a file has been read.
struct Seen {
    /// Kept open, so that no other file gets its inode.
    file: File,
    end: u64,
    tail: Vec<u8>,
}

/// The file, with other processes kept out.
pub struct Turn<'a> {
    shared: &'a mut SharedFile,
    seen: Seen,
}

impl SharedFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, seen: None }
    }

    pub fn is_unchanged(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.has_grown(&self.path) == Some(false))
    }

    /// Makes the file if need be. Gives the lines that are new, and whether those are all that it
    /// has, as they are after a turn that was not finished.
    pub fn take_turn(&mut self) -> io::Result<(Turn<'_>, Vec<u8>, bool)> {
        let before = self.seen.take();
        let file = lock(&self.path)?;
        let before = before.filter(|seen| seen.has_grown(&self.path).is_some());
        let is_whole = before.is_none();
        let (end, tail) = before.map(|seen| (seen.end, seen.tail)).unwrap_or_default();
        let mut lines = vec![0; file.metadata()?.len().saturating_sub(end) as usize];
        file.read_exact_at(&mut lines, end)?;
        lines.truncate(lines.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1));
        if !lines.is_empty() {
            lines.push(b'\n');
        }
        let mut seen = Seen { file, end, tail };
        seen.pass(&lines);
        Ok((Turn { shared: self, seen }, lines, is_whole))
    }
}

impl Turn<'_> {
    /// Returns once `lines` are on disk.
    pub fn append(self, lines: &[u8]) -> io::Result<()> {
        let Self { shared, mut seen } = self;
        let length = seen.file.metadata()?.len();
        if length < seen.end {
            seen.file.write_all_at(b"\n", length)?;
        }
        seen.file.write_all_at(lines, seen.end)?;
        seen.pass(lines);
        let is_short = length < seen.end + RESERVE as u64 / 2;
        if is_short {
            // A full disk refuses this, and the next turn tries again.
            let _ = seen.file.write_all_at(&vec![b'\n'; RESERVE], seen.end);
        }
        if is_short || !lines.is_empty() {
            seen.file.sync_data()?;
        }
        if length == 0 {
            File::open(folder_of(&shared.path))?.sync_all()?;
        }
        seen.file.unlock()?;
        shared.seen = Some(seen);
        Ok(())
    }

    /// Puts a file of only these lines in its place, or leaves it as it is.
    pub fn replace(&self, lines: &[u8]) -> io::Result<()> {
        let folder = folder_of(&self.shared.path);
        let new = tempfile::NamedTempFile::new_in(folder)?;
        give_to_owner_of(folder, new.as_file());
        new.as_file().write_all_at(&[lines, &vec![b'\n'; RESERVE]].concat(), 0)?;
        new.as_file().sync_data()?;
        new.persist(&self.shared.path)?;
        File::open(folder)?.sync_all()
    }
}

impl Seen {
    fn pass(&mut self, lines: &[u8]) {
        self.end += lines.len() as u64;
        self.tail.extend(&lines[lines.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    /// None if `path` no longer holds what was read.
    fn has_grown(&self, path: &Path) -> Option<bool> {
        let mut found = vec![b'\n'; self.tail.len() + 1];
        self.file.read_at(&mut found, self.end - self.tail.len() as u64).ok()?;
        let (next, tail) = found.split_last()?;
        (is_at(&self.file, path) && tail == self.tail).then_some(*next != b'\n')
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let folder = folder_of(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let deadline = Instant::now() + LOCK_WAIT;
    while Instant::now() < deadline {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) if is_at(&file, path) => {
                if file.metadata()?.len() == 0 && !path.is_symlink() {
                    give_to_owner_of(folder, &file);
                }
                return Ok(file);
            }
            Err(TryLockError::Error(error)) => return Err(error),
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, "another process keeps it locked"))
}

/// A command run with sudo must not leave a file that the gateway cannot open.
fn give_to_owner_of(folder: &Path, file: &File) {
    if let Ok(folder) = fs::metadata(folder)
        && rustix::process::geteuid().is_root()
    {
        let _ = fchown(file, Some(folder.uid()), Some(folder.gid()));
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: io::Result<Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
    identity(fs::metadata(path)).is_some_and(|named| Some(named) == identity(file.metadata()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
