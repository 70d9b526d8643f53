//! Reads and replaces the files that commands work on.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// Twice the largest list of tools that a gateway takes by default, since a saved one may be indented.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("cannot write {0:?}: {1}")]
    Unwritable(PathBuf, io::Error),
    #[error("{0:?} {1}")]
    Content(PathBuf, String),
}

/// That of a file's byte order mark, if it has one.
pub struct Encoding(Option<&'static encoding_rs::Encoding>);

impl Encoding {
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.0 {
            None => text.into(),
            Some(it) if it == UTF_16LE => {
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(it) if it == UTF_16BE => {
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Some(_) => marked.into(),
        }
    }
}

pub fn read(path: &Path) -> Result<(String, Encoding), FileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| FileError::Unreadable(path.into(), error))?;
    let refuse = |problem: String| FileError::Content(path.into(), problem);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(format!("is larger than {} MiB", MAX_BYTES >> 20)));
    }
    // Editors and shells on Windows write a byte order mark, and often UTF-16.
    let marked = encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    match UTF_8.decode(&bytes) {
        (text, _, false) => Ok((text.into_owned(), Encoding(marked))),
        _ => Err(refuse("is not UTF-8 text".into())),
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// In one step, since a program may be watching the file. A link to it and its mode stay.
pub fn save(path: &Path, content: &[u8], may_replace: bool) -> Result<(), FileError> {
    let write = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let old = path.metadata().ok().map(|old| old.permissions());
        let permissions = old.clone().unwrap_or(Permissions::from_mode(0o666));
        let mut file =
            tempfile::Builder::new().permissions(permissions).tempfile_in(folder_of(&path))?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        if may_replace { file.persist(path) } else { file.persist_noclobber(path) }?;
        Ok(())
    };
    write().map_err(|error| FileError::Unwritable(path.into(), error))
}
