//! Lets `uvx` run without the user's passwords, and without changing the user's cache.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Environment;
use super::reach::{Reach, USER_INFO, entries, name, text_of};
use super::scratch::Scratch;

/// The parts of the cache that a run reads, with how many levels of folders it also writes in.
const BUCKETS: &[(&str, usize)] = &[
    ("archive", 0),
    ("files", 0),
    ("flat-index", 0),
    ("simple", 0),
    ("wheels", 0),
    ("environments", 2),
    ("interpreter", 2),
    ("sdists", 4),
];

/// Beyond this many entries, a folder is linked whole.
const MAX_MIRRORED: usize = 4096;

pub fn prepare(reach: &mut Reach, scratch: &Scratch, env: &mut Environment) -> io::Result<()> {
    let data = |reach: &Reach, variable, name| {
        reach.variable(variable).or_else(|| reach.in_xdg("XDG_DATA_HOME", ".local/share", name))
    };
    data(reach, "UV_PYTHON_INSTALL_DIR", "uv/python").into_iter().for_each(|it| reach.allow(it));

    let mut room = MAX_MIRRORED;
    let tools = scratch.path().join("uv-tools");
    if let Some(users) = data(reach, "UV_TOOL_DIR", "uv/tools").and_then(|it| reach.follow(&it)) {
        // Not a tool's receipt, which may hold its index's password.
        for tool in entries(&users) {
            reach.allow_in(&tool, &["bin", "lib", "pyvenv.cfg"]);
            let receipt = tool.join("uv-receipt.toml");
            if text_of(&receipt).is_some_and(|it| !USER_INFO.is_match(&it)) {
                reach.allow(receipt);
            }
        }
        mirror(&users, &tools, 1, &mut room)?;
    }
    env.push(("UV_TOOL_DIR", tools.into()));

    let cache = if reach.network {
        super::download_cache(reach, "uv")?
    } else {
        env.push(("UV_OFFLINE", "1".into()));
        let cache = scratch.folder("uv")?;
        for bucket in users_cache(reach).into_iter().flat_map(|it| entries(&it)) {
            let kind = name(&bucket).rsplit_once("-v").map(|(kind, _)| kind);
            if let Some((_, levels)) = BUCKETS.iter().find(|(it, _)| Some(*it) == kind) {
                reach.allow(&bucket);
                mirror(&bucket, &cache.join(name(&bucket)), *levels, &mut room)?;
            }
        }
        cache
    };
    env.push(("UV_CACHE_DIR", cache.into()));

    // Without the user's indexes, a private package's name would be sought in the public one.
    if let Some(file) = users_file(reach).filter(|it| !reach.may_read(it))
        && let Some(text) = text_of(&file)
    {
        let copy = scratch.path().join("uv.toml");
        fs::write(&copy, USER_INFO.replace_all(&text, "://").as_bytes())?;
        env.push(("UV_CONFIG_FILE", copy.into()));
    }
    Ok(())
}

fn users_file(reach: &Reach) -> Option<PathBuf> {
    let usual = || reach.in_xdg("XDG_CONFIG_HOME", ".config", "uv/uv.toml");
    reach.follow(&reach.variable("UV_CONFIG_FILE").or_else(usual)?)
}

fn users_cache(reach: &Reach) -> Option<PathBuf> {
    let usual = || reach.in_xdg("XDG_CACHE_HOME", ".cache", "uv");
    reach.follow(&reach.variable("UV_CACHE_DIR").or_else(usual)?)
}

/// Makes `levels` of new folders, and below them links to what is in `from`. What uv opens to
/// write, such as locks, is left out.
fn mirror(from: &Path, to: &Path, levels: usize, room: &mut usize) -> io::Result<()> {
    if levels == 0 || *room == 0 || !from.is_dir() {
        return symlink(from, to);
    }
    fs::create_dir(to)?;
    for entry in
        entries(from).filter(|it| !name(it).ends_with(".lock") && !name(it).starts_with(".git"))
    {
        *room = room.saturating_sub(1);
        let copy = to.join(entry.file_name().unwrap_or_default());
        match fs::read_link(&entry) {
            // uv takes an environment's name in the archive from its link.
            Ok(target) => symlink(target, copy)?,
            Err(_) => mirror(&entry, &copy, levels - 1, room)?,
        }
    }
    Ok(())
}
