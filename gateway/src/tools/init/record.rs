//! What `init` has done. It holds no secret, and lies in the state folder, where no server reaches it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use wicket_document::foreign::Edit;

use crate::tools::clients::Entry;
use crate::tools::files;

/// It has an item for each entry in the user's own files, and so no bound of its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    #[serde(skip)]
    path: PathBuf,
    /// The name in the gateway file, by a digest of how the server is reached.
    pub(super) servers: BTreeMap<String, String>,
    entries: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    file: PathBuf,
    path: Vec<String>,
    /// Where `init` was run.
    folder: PathBuf,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    /// Its name in the gateway file, and the way back.
    Protected { server: String, undo: Vec<Edit> },
    /// Why it was left as it was.
    Left(String),
}

impl Record {
    pub fn read(state_folder: &Path) -> anyhow::Result<Self> {
        let path = state_folder.join("init.json");
        if !path.exists() {
            return Ok(Self { path, ..Self::default() });
        }
        let record = serde_json::from_str(&files::read(&path)?.0);
        Ok(Self { path: path.clone(), ..record.with_context(|| format!("{path:?} is damaged"))? })
    }

    /// The files that `init` has seen when run in the current folder, and that are still there.
    pub fn files(&self) -> Vec<PathBuf> {
        let here = std::env::current_dir().unwrap_or_default();
        let seen = self.entries.iter().filter(|item| item.folder == here && item.file.is_file());
        seen.map(|item| item.file.clone()).collect()
    }

    pub fn why_left(&self, file: &Path, entry: &Entry) -> Option<&str> {
        if let Outcome::Left(why) = self.outcome(file, entry)? { Some(why) } else { None }
    }

    /// An entry that has been renamed or copied is known by its server.
    pub(super) fn undo_of(&self, file: &Path, entry: &Entry) -> Option<Vec<Edit>> {
        let items = self.entries.iter().filter_map(|item| match &item.outcome {
            Outcome::Protected { server, undo } if entry.values_of("--server") == [server] => {
                Some((item, undo))
            }
            _ => None,
        });
        let (item, undo) = items.max_by_key(|(item, _)| item.is(file, entry))?;
        Some(undo.iter().map(|edit| edit.clone().moved(item.path.len(), &entry.path)).collect())
    }

    /// Whether the entry was made for another file, as in a copy of a project. A project that has
    /// only been moved keeps its policy.
    pub fn is_copy(&self, file: &Path, entry: &Entry) -> bool {
        let is_original = |item: &Item| match &item.outcome {
            Outcome::Protected { server, .. } => {
                entry.values_of("--server") == [server] && item.file.is_file()
            }
            Outcome::Left(_) => false,
        };
        self.entries.iter().any(is_original) && !self.entries.iter().any(|item| item.is_in(file))
    }

    /// Every file that is known to have an entry of Wicket's.
    pub fn protected_files(&self) -> BTreeSet<&Path> {
        let items =
            self.entries.iter().filter(|it| matches!(it.outcome, Outcome::Protected { .. }));
        items.map(|item| &*item.file).filter(|file| file.is_file()).collect()
    }

    pub fn note_left(&mut self, file: &Path, entry: &Entry, why: String) -> anyhow::Result<()> {
        self.note(file, entry, Outcome::Left(why))
    }

    pub(super) fn note_protected(
        &mut self,
        file: &Path,
        entry: &Entry,
        server: &str,
        undo: Vec<Edit>,
    ) -> anyhow::Result<()> {
        self.note(file, entry, Outcome::Protected { server: server.into(), undo })
    }

    /// Without `only`, all the file's protected entries, under whatever name they had.
    pub(super) fn forget(&mut self, file: &Path, only: Option<&[&Entry]>) -> anyhow::Result<()> {
        let known = self.entries.len();
        self.entries.retain(|item| match only {
            Some(entries) => !entries.iter().any(|entry| item.is(file, entry)),
            None => !item.is_in(file) || matches!(item.outcome, Outcome::Left(_)),
        });
        if self.entries.len() < known { self.save() } else { Ok(()) }
    }

    fn outcome(&self, file: &Path, entry: &Entry) -> Option<&Outcome> {
        self.entries.iter().find(|item| item.is(file, entry)).map(|item| &item.outcome)
    }

    fn note(&mut self, file: &Path, entry: &Entry, outcome: Outcome) -> anyhow::Result<()> {
        self.entries.retain(|item| !item.is(file, entry));
        let folder = std::env::current_dir()?;
        self.entries.push(Item { file: file.into(), path: entry.path.clone(), folder, outcome });
        self.save()
    }

    fn save(&self) -> anyhow::Result<()> {
        Ok(files::save(&self.path, &serde_json::to_vec_pretty(self)?, true)?)
    }
}

impl Item {
    fn is(&self, file: &Path, entry: &Entry) -> bool {
        self.path == entry.path && self.is_in(file)
    }

    fn is_in(&self, file: &Path) -> bool {
        self.file.canonicalize().ok() == file.canonicalize().ok()
    }
}
