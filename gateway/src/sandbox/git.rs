//! Lets git know its user. Any server may run git, which stops at settings that it cannot read.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Environment;
use super::reach::{Reach, USER_INFO, text_of};
use super::scratch::Scratch;

/// The most files of settings, with those that they include.
const MAX_FILES: usize = 32;

/// Parts of the keys whose values are secrets.
const SECRET_KEYS: &[&str] = &["apikey", "extraheader", "oauth", "pass", "secret", "token"];

/// What a commit needs.
const KEPT_SECTIONS: &[&str] = &["author", "committer", "init", "safe", "user"];

pub fn prepare(reach: &mut Reach, scratch: &Scratch, env: &mut Environment) -> io::Result<()> {
    let folder = reach.in_xdg("XDG_CONFIG_HOME", ".config", "git");
    folder.iter().for_each(|it| reach.allow_in(it, &["attributes", "ignore"]));
    let mut files: Vec<PathBuf> = match reach.variable("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file],
        None => folder
            .map(|it| it.join("config"))
            .into_iter()
            .chain(reach.in_home(".gitconfig"))
            .collect(),
    };
    let always = files.len();
    let (mut kept, mut is_withheld, mut next) = (String::new(), false, 0);
    let mut conditional = Vec::new();
    while let Some(file) = files.get(next).filter(|_| next < MAX_FILES).cloned() {
        let is_conditional = next >= always && conditional[next - always];
        next += 1;
        let Some(real) = reach.follow(&file) else { continue };
        let Some(text) = text_of(&real) else { continue };
        // A file that the server can write must not name what it may read.
        let is_trusted = !reach.may_write(&real);
        for (section, key, value) in settings(&text) {
            let path = || {
                file.parent().unwrap_or(Path::new("/")).join(reach.expand(value.trim_matches('"')))
            };
            match (section.as_str(), key.as_str()) {
                ("include" | "includeif", "path") if is_trusted => {
                    files.push(path());
                    conditional.push(is_conditional || section == "includeif");
                }
                ("core", "excludesfile" | "attributesfile") if is_trusted => {
                    kept += &format!("[core]\n{key} = {value}\n");
                    reach.allow(path());
                }
                (section, _) if KEPT_SECTIONS.contains(&section) && !is_conditional => {
                    kept += &format!("[{section}]\n{key} = {value}\n");
                }
                _ => {}
            }
        }
        if holds_secret(&text) {
            is_withheld |= !reach.may_read(&real);
        } else {
            reach.allow(real);
        }
    }
    if is_withheld {
        let copy = scratch.path().join("gitconfig");
        fs::write(&copy, kept)?;
        env.push(("GIT_CONFIG_GLOBAL", copy.into()));
    }
    Ok(())
}

/// Gives each line's section and key in lower case, and its value.
fn settings(text: &str) -> impl Iterator<Item = (String, String, &str)> {
    let mut section = String::new();
    text.lines().filter_map(move |line| {
        let mut line = line.trim();
        if let Some((heading, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            section = heading.split([' ', '.']).next().unwrap_or_default().to_lowercase();
            line = rest;
        }
        let (key, value) = line.split_once('=').filter(|_| !line.starts_with(['#', ';']))?;
        Some((section.clone(), key.trim().to_lowercase(), value.trim()))
    })
}

fn holds_secret(text: &str) -> bool {
    USER_INFO.find_iter(text).any(|it| it.as_str() != "://git@")
        || settings(text).any(|(_, key, value)| {
            SECRET_KEYS.iter().any(|it| key.contains(it)) || value.contains("password=")
        })
}
