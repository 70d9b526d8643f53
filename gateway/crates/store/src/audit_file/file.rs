//! Appends to a file that a collector may rotate at any time, or to standard output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub struct LogFile {
    /// None for standard output.
    path: Option<PathBuf>,
    file: File,
    /// A write failed midway, so the next must begin a line of its own.
    is_torn: bool,
}

impl LogFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        if is_standard_output(path) {
            return Ok(Self { path: None, file: standard_output()?, is_torn: false });
        }
        let file = append_to(path)?;
        Ok(Self { path: Some(std::path::absolute(path)?), file, is_torn: ends_torn(path) })
    }

    /// One write as a rule, so that the lines of several processes do not mix. Takes out of `lines`
    /// those that were written whole, also if it fails.
    pub(super) fn append(&mut self, lines: &mut Vec<u8>) -> io::Result<()> {
        if let Some(path) = self.path.as_deref().filter(|path| !names(path, &self.file)) {
            (self.file, self.is_torn) = (append_to(path)?, ends_torn(path));
        }
        if self.is_torn {
            self.file.write_all(b"\n")?;
        }
        let written;
        (written, self.is_torn) = write_lines(&mut self.file, lines);
        written
    }
}

/// Also tells whether it stopped within a line.
fn write_lines(to: &mut impl Write, lines: &mut Vec<u8>) -> (io::Result<()>, bool) {
    let mut done = 0;
    let outcome = loop {
        if done == lines.len() {
            break Ok(());
        }
        match to.write(&lines[done..]) {
            Ok(0) => break Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => done += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => break Err(error),
        }
    };
    // A line that lacks only its end gets it before the next.
    let reached = &lines[..lines.len().min(done + 1)];
    let whole = memchr::memrchr(b'\n', reached).map_or(0, |end| end + 1);
    lines.drain(..whole);
    (outcome, done != whole)
}

pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || standard_output().is_ok_and(|output| names(path, &output))
}

fn standard_output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

fn names(path: &Path, file: &File) -> bool {
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    fs::metadata(path).map(identity).is_ok_and(|it| file.metadata().map(identity).ok() == Some(it))
}

fn ends_torn(path: &Path) -> bool {
    let size = fs::metadata(path).ok().filter(|it| it.is_file()).map_or(0, |it| it.len());
    let mut last = [0];
    size > 0
        && File::open(path).and_then(|file| file.read_exact_at(&mut last, size - 1)).is_ok()
        && last != *b"\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_does_not_spoil_the_next() {
        let dir = tempfile::TempDir::new().unwrap();
        let path = dir.path().join("audit.jsonl");
        fs::write(&path, "{\"cut").unwrap();
        for _ in 0..2 {
            LogFile::open(&path).unwrap().append(&mut b"{}\n".to_vec()).unwrap();
        }
        assert_eq!(fs::read_to_string(path).unwrap(), "{\"cut\n{}\n{}\n");
    }

    #[test]
    fn a_write_that_stops_keeps_the_lines_that_it_did_not_finish() {
        let cases = [(0, "ab\ncd\n", false), (1, "ab\ncd\n", true), (2, "cd\n", true)];
        for (room, left, is_torn) in cases.into_iter().chain([(3, "cd\n", false), (5, "", true)]) {
            let mut lines = b"ab\ncd\n".to_vec();
            let (outcome, torn) = write_lines(&mut &mut vec![0; room][..], &mut lines);
            assert_eq!((outcome.is_ok(), &*lines, torn), (false, left.as_bytes(), is_torn));
        }
    }
}
