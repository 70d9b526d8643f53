//! Lets `npx` run without the user's tokens, and without changing the user's cache.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use aws_lc_rs::digest::{SHA512, digest};
use serde_json::Value;

use super::Environment;
use super::reach::{Reach, USER_INFO, name, text_of};
use super::scratch::Scratch;
use crate::confinement::program;

/// Options that do not change what is run.
const PLAIN: &[&str] = &[
    "--",
    "--no",
    "--no-install",
    "--offline",
    "--prefer-offline",
    "--quiet",
    "--silent",
    "--yes",
    "-q",
    "-s",
    "-y",
];

/// The settings that say where packages come from, and which may be installed or run.
const KEPT: &[&str] = &[
    "before",
    "cafile",
    "https-proxy",
    "ignore-scripts",
    "min-release-age",
    "noproxy",
    "proxy",
    "registry",
    "strict-ssl",
];

/// What an `npx` outside the sandbox has installed for the same command.
pub struct Installed {
    programs: PathBuf,
    program: String,
    arguments: Vec<String>,
}

/// npm writes to its cache even to read it. So without the network the package is run without npm.
/// Gives none if the command is not plainly `npx`, or if `npx` has no need of its cache.
pub fn installed(reach: &Reach) -> Result<Option<Installed>, String> {
    let Some((mut packages, word, arguments)) = parse(&reach.stdio.command) else {
        return Ok(None);
    };
    let is_named = !packages.is_empty();
    if !is_named {
        packages.push(word);
    }
    let is_local = |folder: &Path| {
        let modules = folder.join("node_modules");
        let version = word[package_name(word).len()..].trim_start_matches('@');
        let manifest = manifest(&modules, word);
        modules.join(".bin").join(word).exists()
            || manifest.is_some_and(|it| version.is_empty() || it["version"] == version)
    };
    if reach.folder.ancestors().any(is_local) {
        return Ok(None);
    }
    packages.sort_unstable();
    let hash = hex::encode(&digest(&SHA512, packages.join("\n").as_bytes()).as_ref()[..8]);
    let found = users_cache(reach).and_then(|cache| {
        let modules = cache.join("_npx").join(hash).join("node_modules");
        let program =
            if is_named { word.to_owned() } else { program_of(&manifest(&modules, word)?)? };
        let programs = modules.join(".bin");
        let arguments = arguments.to_vec();
        programs.join(&program).is_file().then_some(Installed { programs, program, arguments })
    });
    if found.is_none() && program::find(reach.stdio, word).is_none() {
        return Err("its package is not in npm's cache; run the same npx command once yourself, \
                    or set `network: true`"
            .into());
    }
    Ok(found)
}

impl Installed {
    pub fn command(self, reach: &Reach, env: &mut Environment) -> io::Result<Vec<OsString>> {
        let program = self.programs.join(self.program);
        let search = reach.variable("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let search = [self.programs].into_iter().chain(std::env::split_paths(&search));
        env.push(("PATH", std::env::join_paths(search).map_err(io::Error::other)?));
        Ok([program.into()].into_iter().chain(self.arguments.into_iter().map(Into::into)).collect())
    }
}

/// Gives the values of `--package`, the first other word, and the rest.
fn parse(command: &[String]) -> Option<(Vec<&str>, &str, &[String])> {
    let mut words = command.iter();
    words.next().filter(|it| name(Path::new(it)) == "npx")?;
    let mut packages = Vec::new();
    loop {
        match words.next()?.as_str() {
            "-p" | "--package" => packages.push(words.next()?.as_str()),
            word if PLAIN.contains(&word) => {}
            word if word.starts_with('-') => packages.push(word.strip_prefix("--package=")?),
            word if word.is_empty() || word.starts_with(['.', '/']) => return None,
            word => return Some((packages, word, words.as_slice())),
        }
    }
}

fn package_name(package: &str) -> &str {
    package.rfind('@').filter(|at| *at > 0).map_or(package, |at| &package[..at])
}

fn manifest(modules: &Path, package: &str) -> Option<Value> {
    serde_json::from_str(&text_of(&modules.join(package_name(package)).join("package.json"))?).ok()
}

/// As npm chooses: the only one, or else the one that is named as the package.
fn program_of(manifest: &Value) -> Option<String> {
    let own = manifest["name"].as_str()?.rsplit('/').next()?;
    let only = manifest["bin"]
        .as_object()
        .and_then(|all| all.iter().next().filter(|(_, first)| all.values().all(|it| it == *first)));
    only.map_or(own, |(name, _)| name).rsplit('/').next().map(Into::into)
}

fn variable(reach: &Reach, name: &str) -> Option<PathBuf> {
    reach.variable(name).or_else(|| reach.variable(&name.to_uppercase()))
}

fn users_file(reach: &Reach) -> Option<PathBuf> {
    reach.follow(&variable(reach, "npm_config_userconfig").or_else(|| reach.in_home(".npmrc"))?)
}

fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|it| it.split_once('=')).map(|(key, value)| (key.trim(), value.trim()))
}

fn users_cache(reach: &Reach) -> Option<PathBuf> {
    let configured = || {
        let text = text_of(&users_file(reach)?)?;
        settings(&text).filter(|(key, _)| *key == "cache").last().map(|it| reach.expand(it.1))
    };
    let cache = variable(reach, "npm_config_cache").or_else(configured);
    reach.follow(&cache.or_else(|| reach.in_home(".npm"))?)
}

pub fn prepare(reach: &mut Reach, scratch: &Scratch, env: &mut Environment) -> io::Result<()> {
    let cache = match reach.network {
        true => super::download_cache(reach, "npm")?,
        false => scratch.path().join("npm"),
    };
    // npm reads its variables in either case.
    env.extend(["npm_config_cache", "NPM_CONFIG_CACHE"].map(|it| (it, cache.clone().into())));
    env.push(("npm_config_update_notifier", "false".into()));
    if !reach.network {
        env.push(("npm_config_offline", "true".into()));
    }
    // Without the user's registries, a private package's name would be sought in the public one.
    let project = reach.folder.ancestors().find(|it| it.join("package.json").is_file());
    let project = reach.follow(&project.unwrap_or(&reach.folder).join(".npmrc"));
    let users = users_file(reach);
    if users.as_ref().is_some_and(|it| reach.may_read(it)) {
        return Ok(());
    }
    let mut kept = String::new();
    for text in [users, project].iter().flatten().filter_map(|it| text_of(it)) {
        let is_kept =
            |key: &str| KEPT.contains(&key) || key.starts_with('@') && key.ends_with(":registry");
        for (key, value) in settings(&text).filter(|(key, _)| is_kept(key)) {
            kept += &format!("{key}={}\n", USER_INFO.replace_all(value, "://"));
        }
    }
    // A file that the server can write must not name what it may read.
    let trusted = users_file(reach).and_then(|it| text_of(&it)).unwrap_or_default();
    for (_, file) in settings(&trusted).filter(|(key, _)| *key == "cafile") {
        reach.allow(reach.expand(file));
    }
    let copy = scratch.path().join("npmrc");
    fs::write(&copy, kept)?;
    env.extend(
        ["npm_config_userconfig", "NPM_CONFIG_USERCONFIG"].map(|it| (it, copy.clone().into())),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_npx_command_is_understood() {
        let parsed = |line: &str| {
            let command: Vec<_> = line.split(' ').map(String::from).collect();
            parse(&command).map(|(packages, word, rest)| format!("{packages:?} {word} {rest:?}"))
        };
        assert_eq!(parsed("/bin/npx -y @a/b@1 -p x").unwrap(), r#"[] @a/b@1 ["-p", "x"]"#);
        assert_eq!(parsed("npx -p a --package=b -- c").unwrap(), r#"["a", "b"] c []"#);
        for other in ["npx --registry x a", "npx -y", "npx ./here", "node a"] {
            assert_eq!(parsed(other), None, "{other}");
        }
    }
}
