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

/// Takes Wicket out of the entries that can no longer work, in memory, so that they are protected anew.
/// Gives the gateway files that they named, and that are still there.
pub fn unwrap_stale(file: &mut ClientFile, record: &Record) -> Vec<PathBuf> {
    let mut gateway_files = Vec::new();
    for entry in file.entries().into_iter().filter(rewrite::is_from_init) {
        if is_stale(&file.path, &entry, record) {
            let named = entry.values_of("-c").into_iter().map(PathBuf::from);
            gateway_files.extend(named.filter(|it| it.is_file()));
            // One that cannot be restored stays as it is, and is reported.
            let _ = rewrite::restore(
                &mut file.content,
                &entry,
                record.undo_of(&file.path, &entry).as_deref(),
            );
        }
    }
    gateway_files
}

/// Whether its program, its gateway file or its server there is gone, or it was made for another project.
fn is_stale(file: &Path, entry: &Entry, record: &Record) -> bool {
    let is_gone = |path: &str| path.starts_with('/') && !Path::new(path).exists();
    let lacks_server = |gateway: &&str| {
        let gateway = GatewayFile::read(gateway.into()).ok().filter(|_| gateway.starts_with('/'));
        gateway.is_some_and(|it| entry.values_of("--server").iter().any(|server| !it.has(server)))
    };
    entry.words().first().and_then(|it| it.as_str()).is_some_and(is_gone)
        || entry.values_of("-c").iter().any(lacks_server)
        || record.is_copy(file, entry)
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
    let now = file.entries().into_iter().find(|it| it.path == entry.path);
    if let Some(stale) = now.filter(rewrite::is_from_init) {
        rewrite::restore(&mut file.content, &stale, record.undo_of(&file.path, &stale).as_deref())?;
    }
    ensure!(file.content.value(&entry.path) == entry.value, "its entry has changed since the scan");
    let undo = rewrite::put_behind(&mut file.content, entry, server, launcher)?;
    // First, so that no entry is ever changed without the way back.
    record.note_protected(&file.path, entry, server, undo)?;
    Ok(file.save()?)
}

/// Gives each entry that started Wicket, and whether it was restored.
pub fn undo(
    mut file: ClientFile,
    record: &mut Record,
) -> anyhow::Result<Vec<(Entry, anyhow::Result<()>)>> {
    let mut outcomes = Vec::new();
    for entry in file.entries().into_iter().filter(rewrite::is_from_init) {
        let outcome = rewrite::restore(
            &mut file.content,
            &entry,
            record.undo_of(&file.path, &entry).as_deref(),
        );
        outcomes.push((entry, outcome));
    }
    let restored: Vec<_> =
        outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(entry, _)| entry).collect();
    if !restored.is_empty() {
        file.save()?;
        let is_whole = restored.len() == outcomes.len();
        record.forget(&file.path, (!is_whole).then_some(&restored))?;
    }
    Ok(outcomes)
}
