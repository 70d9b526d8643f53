//! What must outlast the store, kept in a file of the state folder: that grants were made, and
//! which tokens and approvals have ended.
//!
//! All that the store says passes through here. What is new is written down, and what the store
//! has lost is corrected and later written back.

mod file;
mod list;
mod restore;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use file::SharedFile;
use list::List;
pub(super) use list::{Entry, Revocation};
use parking_lot::{Mutex, RwLock};
use wicket_base::clock;

use super::StoreError;
use super::grant_updates::GrantUpdate;
use super::grants::{Grant, Rotation, names_a_subject};
use super::redis::Dsn;
use super::text::escape_prefix;

/// The actor in the audit row of a change that follows from a revocation, or is made again.
pub(crate) const ACTOR: &str = "wicket";

/// The file is written afresh once it has this many lines more than twice those that count.
const SPARE_LINES: usize = 1000;

/// How long a file that cannot be written is left alone, unless there is more to write.
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Revocations {
    path: PathBuf,
    /// The state is in the same folder, so every gateway on it reads this file.
    reaches_all: bool,
    /// The file was there before this process, or this process is a gateway.
    is_in_use: AtomicBool,
    list: RwLock<List>,
    /// Grants whose revocation, rotation or update the store may lack.
    owed: Mutex<HashSet<String>>,
    disk: Mutex<Disk>,
}

struct Disk {
    file: SharedFile,
    lines: usize,
    was_read: bool,
    failed: Option<Instant>,
}

impl Revocations {
    /// Those of the state in `folder`, or else of that in Redis. Nothing is read yet.
    pub fn new(folder: &Path, prefix: &str, redis: Option<&Dsn>) -> Result<Self, StoreError> {
        let dash = if prefix.is_empty() { "" } else { "-" };
        let place = redis.map(|dsn| format!(".{}", dsn.digest())).unwrap_or_default();
        let name = format!("revocations{dash}{}{place}.jsonl", escape_prefix(prefix)?);
        let path = std::path::absolute(folder)?.join(name);
        let file = SharedFile::new(path.clone());
        let disk = Mutex::new(Disk { file, lines: 0, was_read: false, failed: None });
        let (list, owed) = Default::default();
        let is_in_use = AtomicBool::new(path.exists());
        Ok(Self { path, reaches_all: redis.is_none(), is_in_use, list, owed, disk })
    }

    /// Reads the file, and makes it if need be.
    pub fn load(&self) -> Result<(), StoreError> {
        self.exchange(&mut self.disk.lock(), Vec::new()).map_err(|error| StoreError::Open {
            path: self.path.clone(),
            reason: Box::new(error.into()),
        })
    }

    /// Revokes a grant that the store cannot, because of `cause`. False if it was revoked already.
    pub async fn revoke_alone(
        self: &Arc<Self>,
        name: &str,
        actor: &str,
        cause: StoreError,
    ) -> Result<bool, StoreError> {
        self.check_in_use(&cause)?;
        self.note(Vec::new()).await;
        if !self.knows_grant(name) && !names_a_subject(name) {
            return Err(cause);
        }
        let is_news = !self.has_revoked(name);
        self.owed.lock().insert(name.into());
        if !self.note_revoked(name, actor).await {
            return Err(cause);
        }
        self.report_reach(cause).map(|()| is_news)
    }

    /// As [`Self::revoke_alone`], for an admin.
    pub async fn revoke_admin_alone(
        self: &Arc<Self>,
        name: &str,
        cause: StoreError,
    ) -> Result<bool, StoreError> {
        self.check_in_use(&cause)?;
        self.note(Vec::new()).await;
        let entry = Entry::RevokedAdmin { name: name.into() };
        let is_known = self.list.read().has(&Entry::Admin { name: name.into() });
        let is_news = !self.list.read().has(&entry);
        if !is_known || !self.note(vec![entry]).await {
            return Err(cause);
        }
        self.report_reach(cause).map(|()| is_news)
    }

    /// Gateways that know Redis by another address have another file, and would never read this.
    fn check_in_use(&self, cause: &StoreError) -> Result<(), StoreError> {
        if self.reaches_all || self.is_in_use.load(Relaxed) {
            return Ok(());
        }
        // Or the next attempt would take it for a gateway's.
        let _ = std::fs::remove_file(&self.path);
        Err(StoreError::RevokedNowhere(Box::new(cause.clone())))
    }

    fn report_reach(&self, cause: StoreError) -> Result<(), StoreError> {
        if !self.reaches_all {
            return Err(StoreError::RevokedOnlyHere(Box::new(cause)));
        }
        tracing::warn!("the revocation holds, and its audit row will be written later: {cause}");
        Ok(())
    }

    pub(super) async fn note_revoked(self: &Arc<Self>, name: &str, actor: &str) -> bool {
        let revocation = Revocation { time: clock::now(), actor: Some(actor.into()) };
        self.note(vec![Entry::RevokedGrant { name: name.into(), revocation }]).await
    }

    pub(super) fn knows_grant(&self, name: &str) -> bool {
        self.list.read().has(&Entry::Grant { name: name.into() })
    }

    pub(super) fn has_revoked(&self, name: &str) -> bool {
        self.list.read().revoked.contains_key(name)
    }

    /// Learns from what the store says of grants, and corrects it. `are_all` if it has no others.
    pub(super) async fn review(self: &Arc<Self>, grants: &mut [Grant], are_all: bool) {
        let mut entries = Vec::new();
        for grant in grants.iter() {
            let name = grant.name.clone();
            if let Some(time) = grant.revoked {
                let revocation = Revocation { time, actor: None };
                entries.push(Entry::RevokedGrant { name, revocation });
                continue;
            }
            entries.push(Entry::Grant { name: name.clone() });
            if let Some(update) = GrantUpdate::of(grant) {
                entries.push(Entry::UpdatedGrant { name: name.clone(), update });
            }
            entries
                .extend(Rotation::of(grant).map(|rotation| Entry::RotatedGrant { name, rotation }));
        }
        self.note(entries).await;

        let list = self.list.read();
        let mut owed = self.owed.lock();
        if are_all {
            owed.extend(list.revoked.keys().cloned());
        }
        for grant in grants {
            let rotation = list.rotated.get(&grant.name).filter(|it| it.overtakes(grant));
            let update = list.updated.get(&grant.name).filter(|it| it.overtakes(grant));
            match list.revoked.get(&grant.name).filter(|_| grant.revoked.is_none()) {
                Some(revocation) => grant.revoked = Some(revocation.time),
                None if rotation.is_none() && update.is_none() => {
                    owed.remove(&grant.name);
                    continue;
                }
                None => {
                    rotation.inspect(|it| it.apply(grant));
                    update.inspect(|it| it.apply(grant));
                }
            }
            owed.insert(grant.name.clone());
        }
    }

    /// Adds the entries, and reads what other processes have added. False if the file fails, which
    /// is logged; the entries then hold in this process, and are written when it works again.
    pub(super) async fn note(self: &Arc<Self>, entries: Vec<Entry>) -> bool {
        let this = self.clone();
        tokio::task::spawn_blocking(move || this.note_now(entries)).await.unwrap_or(false)
    }

    fn note_now(&self, mut entries: Vec<Entry>) -> bool {
        let mut disk = self.disk.lock();
        {
            let mut list = self.list.write();
            entries.retain(|entry| list.add(entry));
        }
        match disk.failed {
            _ if !entries.is_empty() => {}
            Some(failed) if failed.elapsed() < RETRY_AFTER => return false,
            None if disk.file.is_unchanged() => return true,
            _ => {}
        }
        let had_failed = disk.failed.is_some();
        let outcome = self.exchange(&mut disk, entries);
        match &outcome {
            Err(error) if !had_failed => tracing::error!("cannot write {:?}: {error}", self.path),
            Ok(()) if had_failed => tracing::info!("{:?} can be written again", self.path),
            _ => {}
        }
        outcome.is_ok()
    }

    /// Makes the file and the list each hold all that the other does. `news` are in the list.
    fn exchange(&self, disk: &mut Disk, news: Vec<Entry>) -> io::Result<()> {
        disk.failed = Some(Instant::now());
        let (turn, text, is_whole) = disk.file.take_turn()?;
        let mut stored = List::default();
        let mut lines = if is_whole { 0 } else { disk.lines };
        for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            lines += 1;
            match serde_json::from_slice(line) {
                Ok(entry) => drop(stored.add(&entry)),
                Err(_) => stored.has_gaps = true,
            }
        }
        if stored.has_gaps {
            tracing::error!("{:?} is damaged; a line that cannot be read is left out", self.path);
        }
        let mut missing = if is_whole { self.list.read().entries() } else { news };
        missing.retain(|entry| !stored.has(entry));
        self.take_in(&stored, std::mem::replace(&mut disk.was_read, true));

        disk.lines = lines + missing.len();
        let list = self.list.read();
        let is_wasteful = disk.lines > 2 * list.count() + SPARE_LINES;
        let afresh = is_wasteful.then(|| list.entries());
        drop(list);
        match afresh {
            Some(all) if turn.replace(&encode(&all)?).is_ok() => {}
            _ => turn.append(&encode(&missing)?)?,
        }
        disk.failed = None;
        Ok(())
    }

    /// `are_recent` if another process has only just added them, and may not have reached the store.
    fn take_in(&self, stored: &List, are_recent: bool) {
        let mut list = self.list.write();
        list.has_gaps |= stored.has_gaps;
        for entry in stored.entries() {
            if list.add(&entry)
                && are_recent
                && let Entry::RevokedGrant { name, .. }
                | Entry::RotatedGrant { name, .. }
                | Entry::UpdatedGrant { name, .. } = entry
            {
                self.owed.lock().insert(name);
            }
        }
    }
}

fn encode(entries: &[Entry]) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for entry in entries {
        serde_json::to_writer(&mut lines, entry)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

#[cfg(test)]
mod tests;
