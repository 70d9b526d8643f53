//! Finds a server's own program and what runs it, without starting either.
//!
//! An installation is known by its layout, and only its folders of code are opened: its root may
//! be a project, or `~/.local`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::reach::{MAX_LINKS, Reach, bytes_of, entries, name};
use crate::confinement::program;

/// The most programs that are followed, from a script to its interpreter and so on.
const MAX_PROGRAMS: usize = 64;

/// As much of a `#!` line as Linux reads.
const MAX_FIRST_LINE: u64 = 256;

const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];

const INTERPRETERS: &[&str] = &["bun", "deno", "node", "nodejs", "perl", "pypy", "python", "ruby"];

/// After these, an interpreter's arguments name no script.
const INLINE: &[&str] = &["-c", "-e", "-m", "-p", "--eval", "--print"];

/// These name a script that runs before the main one.
const PRELOADS: &[&str] = &["-r", "--import", "--loader", "--preload", "--require"];

const SCRIPTS: &[&str] = &["cjs", "js", "mjs", "mts", "pl", "py", "rb", "sh", "ts"];

/// Where a Node package has its compiled code.
const BUILT: &[&str] = &["build", "dist", "lib", "out"];

const CODE: &[&str] =
    &["lib", "lib64", "libexec", "pyvenv.cfg", "share/git-core", "share/icu", "share/zoneinfo"];

/// One of these beside `bin` marks an installation, as does Python's own library.
const MARKS: &[&str] = &[
    "conda-meta",
    "include/node",
    "lib/node_modules",
    "lib/ruby",
    "libexec/git-core",
    "pyvenv.cfg",
];

/// Those of pyenv, asdf and the like, beside their `shims`.
const MANAGED: &[&str] =
    &["bin", "installs", "lib", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"];

const VERSION_FILES: &[&str] =
    &[".node-version", ".python-version", ".ruby-version", ".tool-versions"];

/// The programs that fetch a server, among those that were found.
#[derive(Default)]
pub struct Runners {
    pub npm: bool,
    pub uv: bool,
}

struct Search<'a, 'b> {
    reach: &'a mut Reach<'b>,
    seen: HashSet<PathBuf>,
    runners: Runners,
    /// Whether the way here led through a file that the server can change.
    is_steered: bool,
}

pub fn allow(reach: &mut Reach, command: &[OsString]) -> Runners {
    let mut search =
        Search { reach, seen: HashSet::new(), runners: Runners::default(), is_steered: false };
    let command: Vec<_> = command.iter().map(|it| it.to_string_lossy().into_owned()).collect();
    for (at, word) in command.iter().enumerate() {
        let arguments = &command[at + 1..];
        let is_program = search.given(word, arguments);
        if SHELLS.contains(&name(Path::new(word))) {
            search.shell_line(arguments);
            break;
        }
        // What follows the server's own program is data, even if it could be run.
        if is_program && !program::is_wrapper(word) {
            break;
        }
    }
    search.runners
}

impl Search<'_, '_> {
    /// A word that the operator wrote. Gives whether it names a program.
    fn given(&mut self, word: &str, arguments: &[String]) -> bool {
        self.is_steered = false;
        self.command(word, arguments);
        program::find(self.reach.stdio, word).is_some()
    }

    /// A shell may run any word of its line, and any of its arguments.
    fn shell_line(&mut self, arguments: &[String]) {
        let mut words = arguments.to_vec();
        if let Some(at) = arguments.iter().position(|it| takes_line(it)) {
            let line = arguments.get(at + 1).and_then(|line| shlex::split(line));
            words.splice(at..=at, line.unwrap_or_default());
        }
        for (at, word) in words.iter().enumerate() {
            self.given(word, &words[at + 1..]);
        }
    }

    fn command(&mut self, word: &str, arguments: &[String]) {
        let Some(found) = program::find(self.reach.stdio, word) else { return };
        let Ok(found) = std::path::absolute(found) else { return };
        self.program(&found);
        for script in scripts(without_version(&found), arguments) {
            self.script(&self.reach.folder.join(script));
        }
    }

    /// A link is followed even where the server could have made it, as in a venv. But it then opens
    /// only machine code and runtimes, since the server can mark any file as executable.
    fn program(&mut self, path: &Path) {
        let is_program =
            path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        if !is_program || self.seen.len() == MAX_PROGRAMS || !self.seen.insert(path.to_owned()) {
            return;
        }
        let mut step = path.to_owned();
        for _ in 0..MAX_LINKS {
            self.is_steered |= self.reach.follow(&step).is_none_or(|it| self.reach.may_write(&it));
            let Some(Ok(folder)) = step.parent().map(fs::canonicalize) else { return };
            step = folder.join(step.file_name().unwrap_or_default());
            self.installation(&step);
            self.companions(&step);
            let Ok(target) = fs::read_link(&step) else { break };
            step = folder.join(target);
        }
        if self.is_steered && !self.reach.may_read(&step) && !is_machine_code(&step) {
            return;
        }
        self.reach.allow(&step);
        let start = bytes_of(&step, MAX_FIRST_LINE).unwrap_or_default();
        let start = String::from_utf8_lossy(&start);
        if let Some(line) = start.strip_prefix("#!").and_then(|it| it.lines().next()) {
            self.modules(&step);
            let mut words =
                line.split_whitespace().filter(|it| !it.starts_with('-') && !it.contains('='));
            let first = words.next().unwrap_or_default();
            self.command(first, &[]);
            if name(Path::new(first)) == "env" {
                self.command(words.next().unwrap_or_default(), &[]);
            }
        }
    }

    fn script(&mut self, path: &Path) {
        self.program(path);
        let Some(real) = self.reach.follow(path) else { return };
        if real.is_file() {
            self.reach.allow(&real);
            self.installation(&real);
            self.modules(&real);
        } else if let Some(folder) = real.join("package.json").is_file().then_some(&real) {
            // As in `node .`
            self.reach.allow_in(folder, &["index.js", "build", "dist"]);
            self.modules(&folder.join("index.js"));
        }
    }

    /// What a script imports, as far as that is apart from the rest of its project.
    fn modules(&mut self, script: &Path) {
        let folders = || script.ancestors().skip(1);
        let packages = folders().take_while(|it| it.join("__init__.py").is_file());
        packages.filter(|it| !is_project(it)).for_each(|it| self.reach.allow(it));
        if script.extension().is_some_and(|it| ["py", "rb", "sh"].iter().any(|other| it == *other))
        {
            return;
        }
        folders().for_each(|it| self.reach.allow(it.join("node_modules")));
        if let Some(root) = folders().find(|it| it.join("package.json").is_file()) {
            self.reach.allow(root.join("package.json"));
            let own = BUILT.iter().map(|it| root.join(it)).find(|it| script.starts_with(it));
            own.into_iter().for_each(|it| self.reach.allow(it));
        }
    }

    /// The folder of `file` is free of links.
    fn installation(&mut self, file: &Path) {
        // A server may choose its runtime, but not the packages of another project.
        let opens_packages = !self.is_steered || self.is_on_path(file);
        for folder in file.ancestors().skip(1) {
            let Some(root) = folder.parent() else { break };
            match name(folder) {
                "node_modules" if opens_packages => self.reach.allow(folder),
                "Cellar" => self.reach.allow_in(root, &["Cellar", "lib", "etc/ca-certificates"]),
                ".volta" => self.reach.allow_in(folder, &["bin", "tools"]),
                "shims" if ["versions", "installs"].iter().any(|it| root.join(it).is_dir()) => {
                    self.reach.allow_in(root, MANAGED);
                    self.version_files();
                }
                "bin" if file.parent() == Some(folder) && is_installation(root) => {
                    let is_venv = root.join("pyvenv.cfg").is_file();
                    if is_venv && !opens_packages && !self.reach.may_read(root) {
                        continue;
                    }
                    self.reach.allow_in(root, CODE);
                    if root.join("conda-meta").is_dir() {
                        self.reach.allow(root.join("ssl"));
                    }
                    // The user's own scripts may hold secrets.
                    if !self.reach.holds_home(root) && name(root) != ".local" {
                        self.reach.allow(folder);
                    }
                    if is_venv {
                        self.program(&folder.join("python"));
                    }
                }
                _ => {}
            }
        }
    }

    fn is_on_path(&self, file: &Path) -> bool {
        let search = self.reach.variable("PATH").unwrap_or_default();
        std::env::split_paths(&search).any(|it| self.reach.follow(&it).as_deref() == file.parent())
    }

    fn version_files(&mut self) {
        let folder = self.reach.folder.clone();
        for folder in folder.ancestors().chain(self.reach.home.clone().as_deref()) {
            self.reach.allow_in(folder, VERSION_FILES);
        }
    }

    /// What a program is known to start, or to load from elsewhere.
    fn companions(&mut self, file: &Path) {
        match without_version(file) {
            "npm" | "npx" => {
                self.runners.npm = true;
                self.command("node", &[]);
                self.modules(&self.reach.folder.join("index.js"));
            }
            "uv" | "uvx" => {
                self.runners.uv = true;
                self.program(&file.with_file_name("uv"));
                // A package's program may be Node's.
                ["python", "python3", "node"].iter().for_each(|it| self.command(it, &[]));
                self.version_files();
            }
            // What `pip install --user` has installed.
            "python" => {
                let libraries =
                    self.reach.in_home(".local/lib").into_iter().flat_map(|it| entries(&it));
                let libraries = libraries.filter(|it| name(it).starts_with("python"));
                let on_mac = self.reach.in_home("Library/Python");
                libraries.chain(on_mac).for_each(|it| self.reach.allow(it));
            }
            _ => {}
        }
    }
}

/// As `-c` and `-lc` do.
fn takes_line(option: &str) -> bool {
    option.strip_prefix('-').is_some_and(|it| !it.starts_with('-') && it.contains('c'))
}

/// Those among a program's arguments, if it is an interpreter.
fn scripts<'a>(program: &str, arguments: &'a [String]) -> Vec<&'a str> {
    let is_shell = SHELLS.contains(&program);
    if !is_shell && !INTERPRETERS.contains(&program) {
        return Vec::new();
    }
    let is_inline = |it: &str| if is_shell { takes_line(it) } else { INLINE.contains(&it) };
    let words = arguments.iter().map(String::as_str).take_while(|it| !is_inline(it));
    let mut words = words.skip_while(|it| *it == "run" && ["bun", "deno"].contains(&program));
    let mut scripts = Vec::new();
    // After an option, a file may be its value, as in `--env-file .env`.
    let mut may_be_value = false;
    while let Some(word) = words.next() {
        let ending = word.rsplit('.').next().unwrap_or_default();
        if !is_shell && PRELOADS.contains(&word) {
            scripts.extend(words.next());
        } else if word.starts_with('-') {
            may_be_value = true;
        } else if !may_be_value || SCRIPTS.contains(&ending) {
            scripts.push(word);
            break;
        }
    }
    scripts
}

fn without_version(program: &Path) -> &str {
    name(program).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.')
}

/// ELF, or Mach-O for one processor or several.
fn is_machine_code(file: &Path) -> bool {
    let starts = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
    bytes_of(file, 4).is_some_and(|start| starts.iter().any(|it| start == *it))
}

fn is_project(folder: &Path) -> bool {
    [".git", ".env", "pyproject.toml", "setup.py"].iter().any(|it| folder.join(it).exists())
}

fn is_installation(root: &Path) -> bool {
    MARKS.iter().any(|it| root.join(it).exists())
        || entries(&root.join("lib"))
            .any(|it| name(&it).starts_with("py") && it.join("os.py").is_file())
}

#[cfg(test)]
mod tests {
    use super::scripts;

    #[test]
    fn an_interpreters_scripts_are_told_from_its_data() {
        for (line, expected) in [
            ("node main.js data.js", "main.js"),
            ("node --require ./pre.js main.js data.js", "./pre.js main.js"),
            ("node --env-file .env main.js", "main.js"),
            ("node -e code data.js", ""),
            ("deno run --allow-read main.ts", "main.ts"),
            ("bun run main.ts", "main.ts"),
            ("python -m server data.py", ""),
            ("bash -e start.sh", "start.sh"),
            ("bash -lc line data.sh", ""),
            ("server data.js", ""),
        ] {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(scripts(&words[0], &words[1..]).join(" "), expected, "{line}");
        }
    }
}
