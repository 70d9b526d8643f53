//! Compiled code on disk. An entry is a checksum followed by wasmtime's serialised component.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::SystemTime;

use wasmtime::component::Component;
use wasmtime::{Engine, ensure};
use wicket_base::digest::sha256_of;

/// About ten Python plugins, the largest kind.
const MAX_BYTES: u64 = 512 << 20;
/// More plugins than a gateway runs, yet few enough to list at every write.
const MAX_ENTRIES: usize = 128;
/// Unfinished files have it too, so that those left by a crash are evicted like any other.
const SUFFIX: &str = ".compiled";
const CHECKSUM_BYTES: usize = 32;

pub struct DiskCache {
    folder: PathBuf,
    /// Stands for wasmtime's version and settings, and the CPU's features.
    engine_key: u64,
}

impl DiskCache {
    /// `None` if the folder cannot be made, or others could put code in it.
    pub fn open(folder: PathBuf, engine: &Engine) -> Option<Self> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        match created.and_then(|()| fs::metadata(&folder)) {
            Ok(metadata) if is_private(&metadata) => {
                let mut hasher = DefaultHasher::new();
                engine.precompile_compatibility_hash().hash(&mut hasher);
                Some(Self { folder, engine_key: hasher.finish() })
            }
            Ok(_) => {
                tracing::warn!(
                    ?folder,
                    "the plugin cache is not used, since it is not private: delete it, or make it yours with mode 700"
                );
                None
            }
            Err(error) => {
                tracing::warn!(?folder, %error, "no plugin cache: every start will compile");
                None
            }
        }
    }

    pub fn load(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let path = self.path(digest);
        let file = File::open(&path).ok()?;
        read(file, engine, digest)
            .inspect_err(|error| tracing::warn!(?path, %error, "compiling a cached plugin again"))
            .ok()
    }

    pub fn save(&self, digest: &str, code: &[u8]) {
        if let Err(error) = self.write(digest, code) {
            tracing::warn!(folder = ?self.folder, %error, "cannot write to the plugin cache");
        }
    }

    fn write(&self, digest: &str, code: &[u8]) -> wasmtime::Result<()> {
        // No fsync: the checksum catches what a power cut leaves.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&checksum(digest, code))?;
        file.write_all(code)?;
        file.persist(self.path(digest))?;
        Ok(self.evict()?)
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    fn evict(&self) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX))
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            .collect();
        entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut bytes = 0;
        for (newer, (path, metadata)) in entries.into_iter().enumerate() {
            bytes += metadata.len();
            if newer >= MAX_ENTRIES || bytes > MAX_BYTES {
                // Another process may get there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}{SUFFIX}", self.engine_key))
    }
}

fn read(mut file: File, engine: &Engine, digest: &str) -> wasmtime::Result<Component> {
    // Checked on the open file, since the folder could have been replaced after its own check.
    let metadata = file.metadata()?;
    ensure!(is_private(&metadata), "the entry is not private");
    ensure!(metadata.len() <= MAX_BYTES, "the entry is too large");
    let mut entry = Vec::new();
    file.read_to_end(&mut entry)?;
    let (expected, code) = entry.split_at_checked(CHECKSUM_BYTES).unwrap_or_default();
    ensure!(expected == checksum(digest, code), "the entry is damaged");
    // Marks it as used. A read-only cache still works.
    let _ = file.set_modified(SystemTime::now());
    // SAFETY: only this user can write the file, and the checksum shows that these are the bytes
    // that wasmtime made for this digest. Wasmtime itself refuses another engine's code.
    #[expect(unsafe_code)]
    unsafe {
        Component::deserialize(engine, code)
    }
}

/// Covers the digest too, so that an entry under another's name is not accepted.
fn checksum(digest: &str, code: &[u8]) -> [u8; CHECKSUM_BYTES] {
    sha256_of([digest.as_bytes(), code])
}

fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0
}
