//! Finds the installed package that a server's process runs, from its command line and the files on disk.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::server::Package;
use crate::upstream::processes;

/// Programs that only start the server, as their child.
const RUNNERS: &[&str] =
    &["npx", "npm", "pnpm", "pnpx", "yarn", "bunx", "uv", "uvx", "pipx", "sh", "bash", "dash"];

/// `npx` starts a shell, which starts the server; a wrapper or two may come first.
const MAX_DEPTH: usize = 6;

pub fn of_process(mut id: u32) -> Option<Package> {
    for _ in 0..MAX_DEPTH {
        let arguments = processes::arguments(id)?;
        let mut words = arguments.iter();
        // npm rewrites its arguments into one title, in which a package's scope has a slash.
        let first = words.next()?;
        let program = if first.starts_with("npm ") {
            "npm"
        } else {
            file_name(Path::new(first))?.split(' ').next()?
        };
        // It is `Python` on macOS.
        let is_interpreter = program == "node" || program.to_lowercase().starts_with("python");
        let file = if is_interpreter { Path::new(words.next()?) } else { Path::new(program) };
        if RUNNERS.contains(&file_name(file)?) {
            [id] = processes::children(id).try_into().ok()?;
            continue;
        }
        let file = if is_interpreter {
            processes::folder(id)?.join(file)
        } else {
            processes::program(id)?
        };
        let file = file.canonicalize().ok()?;
        return of_npm(&file).or_else(|| of_python(&file));
    }
    None
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn of_npm(file: &Path) -> Option<Package> {
    let is_package = |folder: &&Path| {
        let mut above = folder.ancestors().skip(1).filter_map(file_name);
        above.find(|name| !name.starts_with('@')) == Some("node_modules")
    };
    let manifest = fs::read(file.ancestors().find(is_package)?.join("package.json")).ok()?;
    let manifest: Value = serde_json::from_slice(&manifest).ok()?;
    let text = |key: &str| manifest[key].as_str().map(str::to_owned);
    Some(Package { ecosystem: "npm".into(), name: text("name")?, version: text("version")? })
}

/// A script in `bin` belongs to the distribution whose `RECORD` lists it.
fn of_python(file: &Path) -> Option<Package> {
    let listed = format!("../../../bin/{},", file_name(file)?);
    let root = file.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let mut installed = entries(root.join("lib")).flat_map(|it| entries(it.join("site-packages")));
    let owner = installed.find(|folder| {
        let record = fs::read_to_string(folder.join("RECORD")).unwrap_or_default();
        record.lines().any(|line| line.starts_with(&listed))
    })?;
    let metadata = fs::read_to_string(owner.join("METADATA")).ok()?;
    let text = |key: &str| metadata.lines().find_map(|it| it.strip_prefix(key)).map(str::to_owned);
    Some(Package { ecosystem: "pypi".into(), name: text("Name: ")?, version: text("Version: ")? })
}
