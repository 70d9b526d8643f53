//! Follows a path as the kernel does, and tells what it passes.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// Linux's own limit.
const MAX_LINKS: usize = 40;

/// A device and an inode.
pub type Identity = (u64, u64);

pub fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

/// Gives where `path` leads from `base`, which has no links in it. `visit` gets each entry on the
/// way, up to the first that is missing. The rest of the path is then taken as it is written.
pub fn walk(base: &Path, path: &Path, mut visit: impl FnMut(&Path, Option<&Metadata>)) -> PathBuf {
    let (mut here, mut ahead) = (base.to_owned(), parts(path));
    let (mut links, mut is_lost) = (0, false);
    while let Some(part) = ahead.pop() {
        if part == ".." {
            here.pop();
            continue;
        }
        // The root replaces all before it.
        here.push(&part);
        if is_lost || part == "/" {
            continue;
        }
        let found = fs::symlink_metadata(&here).and_then(|metadata| {
            let is_followed = metadata.is_symlink() && links < MAX_LINKS;
            Ok((metadata, is_followed.then(|| fs::read_link(&here)).transpose()?))
        });
        visit(&here, found.as_ref().ok().map(|(metadata, _)| metadata));
        is_lost = found.is_err();
        if let Ok((_, Some(target))) = found {
            links += 1;
            ahead.extend(parts(&target));
            here.pop();
        }
    }
    here
}

/// Last first.
fn parts(path: &Path) -> Vec<OsString> {
    let parts = path.components().rev().filter(|part| *part != Component::CurDir);
    parts.map(|part| part.as_os_str().to_owned()).collect()
}

/// The path without links, whether or not it exists.
pub fn real(path: &Path) -> PathBuf {
    walk(Path::new("/"), &absolute(path), |_, _| {})
}

pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Takes out each `..` with the name before it, as many servers do before they open a path.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(part);
        }
    }
    tidy
}
