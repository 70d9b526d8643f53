//! `wicket init`: puts the gateway in front of each server in clients' files, and takes it out again.
//!
//! An entry keeps its command, its variables and its secrets. It only gains Wicket's own words in
//! front, so the gateway file holds nothing but policies.

mod gateway_file;
mod needs;
mod plan;
mod record;
mod rewrite;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
pub use gateway_file::GatewayFile;
pub use plan::{Protection, Step, Verdict, plan};
pub use record::Record;
pub use rewrite::Launcher;

use super::clients::{ClientFile, Entry};

pub fn default_gateway_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("wicket/gateway.yaml"))
}

/// Rewrites one entry. The file is read anew, since its client may have saved it during the scan.
pub fn protect(
    file: &Path,
    entry: &Entry,
    server: &str,
    launcher: &Launcher,
    record: &mut Record,
) -> anyhow::Result<()> {
    let mut file = ClientFile::read(file)?.context("it is no longer a client's file")?;
    ensure!(file.content.value(&entry.path) == entry.value, "its entry has changed since the scan");
    let undo = rewrite::put_behind(&mut file.content, entry, server, launcher)?;
    // First, so that no entry is ever changed without the way back.
    record.note_protected(&file.path, entry, undo)?;
    Ok(file.save()?)
}

/// Gives each entry that started Wicket, and whether it was restored.
pub fn undo(
    mut file: ClientFile,
    record: &mut Record,
) -> anyhow::Result<Vec<(Entry, anyhow::Result<()>)>> {
    let mut outcomes = Vec::new();
    for entry in file.entries().into_iter().filter(rewrite::is_from_init) {
        let outcome =
            rewrite::restore(&mut file.content, &entry, record.undo_of(&file.path, &entry));
        outcomes.push((entry, outcome));
    }
    let restored: Vec<_> =
        outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(entry, _)| entry).collect();
    if !restored.is_empty() {
        file.save()?;
        record.forget(&file.path, &restored)?;
    }
    Ok(outcomes)
}
