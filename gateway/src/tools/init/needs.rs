//! The sandbox that a well-known server needs, worked out from how it is started.

use std::path::{Path, PathBuf};

use crate::config::{SandboxConfig, StdioConfig};
use crate::tools::clients::{Entry, in_home};

/// `ready` is the name of the server's ready policy. None where its needs are not known.
pub fn sandbox(ready: &str, entry: &Entry, stdio: &StdioConfig) -> Option<SandboxConfig> {
    let (words, written) = (&stdio.command[1..], entry.value.to_string());
    let place = |word: &str| {
        // For every project, only a path that is written out means the same each time.
        let is_fixed =
            entry.project.is_some() || (word.starts_with(['/', '~']) && written.contains(word));
        let path = std::path::absolute(stdio.cwd.as_ref()?.join(in_home(word))).ok()?;
        is_fixed.then(|| path.canonicalize().unwrap_or(path))
    };
    let option = |names: &[&str]| {
        let apart = words.windows(2).find(|pair| names.contains(&&*pair[0])).map(|pair| &*pair[1]);
        let mut joined = words.iter().filter_map(|word| word.split_once('='));
        place(apart.or_else(|| Some(joined.find(|(name, _)| names.contains(name))?.1))?)
    };
    let folder_of = |file: PathBuf| file.parent().map(Path::to_owned);
    let mut write = match ready {
        "time" => Vec::new(),
        "fetch" => return Some(SandboxConfig { network: true, ..SandboxConfig::default() }),
        // It takes the client's roots in place of its own folders.
        "filesystem" if entry.project.is_none() && entry.client.sends_roots() => return None,
        "filesystem" => {
            let folders = words.rsplit(|word| word.contains("server-filesystem")).next()?;
            let folders = folders.iter().map(|word| place(word).filter(|it| it.is_dir()));
            let root = entry.project.clone().filter(|_| entry.client.sends_roots());
            let folders = folders.chain(root.map(|it| it.canonicalize().ok()));
            Some(folders.collect::<Option<Vec<_>>>()?).filter(|folders| !folders.is_empty())?
        }
        "git" => vec![option(&["--repository", "-r"]).filter(|it| is_self_contained(it))?],
        "sqlite" => vec![folder_of(option(&["--db-path"])?)?],
        "memory" => {
            let (_, file) = stdio.env.iter().find(|(name, _)| name == "MEMORY_FILE_PATH")?;
            vec![folder_of(place(file).filter(|_| file.starts_with('/'))?)?]
        }
        _ => return None,
    };
    write.sort();
    write.dedup_by(|inner, outer| inner.starts_with(outer));
    Some(SandboxConfig { write, ..SandboxConfig::default() })
}

/// A worktree keeps its history elsewhere, and a hook may need anything.
fn is_self_contained(repository: &Path) -> bool {
    let mut hooks =
        std::fs::read_dir(repository.join(".git/hooks")).into_iter().flatten().flatten();
    repository.join(".git").is_dir()
        && hooks.all(|hook| hook.path().extension().is_some_and(|it| it == "sample"))
}
