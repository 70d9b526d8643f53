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

const INTERPRETERS: &[&str] = &[
    "bash", "bun", "dash", "deno", "node", "nodejs", "perl", "pypy", "python", "ruby", "sh", "zsh",
];

/// After these, an interpreter's arguments name no script.
const INLINE: &[&str] = &["-c", "-e", "-m", "-p", "--eval", "--print"];

const SCRIPTS: &[&str] = &["cjs", "js", "mjs", "mts", "pl", "py", "rb", "sh", "ts"];

/// Where a Node package has its compiled code.
const BUILT: &[&str] = &["build", "dist", "lib", "out"];

const CODE: &[&str] = &[
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "share/git-core",
    "share/icu",
    "share/zoneinfo",
    "ssl",
];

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
    let mut words = command.clone();
    let is_wrapper = program::is_wrapper(&command[0]);
    if is_wrapper && let Some(at) = command.iter().position(|it| it == "-c") {
        let inner = command.get(at + 1).and_then(|text| shlex::split(text));
        words.splice(at..=at, inner.unwrap_or_default());
    }
    for at in 0..if is_wrapper { words.len() } else { 1 } {
        search.is_steered = false;
        search.command(&words[at], &words[at + 1..]);
    }
    search.runners
}

impl Search<'_, '_> {
    fn command(&mut self, word: &str, arguments: &[String]) {
        let Some(found) = program::find(self.reach.stdio, word) else { return };
        let Ok(found) = std::path::absolute(found) else { return };
        self.program(&found);
        if INTERPRETERS.contains(&without_version(&found)) {
            let options = arguments.iter().take_while(|it| !INLINE.contains(&it.as_str()));
            // After an option, a file may be its value, as in `--env-file .env`.
            let is_script = |(at, word): &(usize, &String)| {
                let ending = word.rsplit('.').next().unwrap_or_default();
                !word.starts_with('-') && (*at == 0 || SCRIPTS.contains(&ending))
            };
            if let Some((_, script)) = options.enumerate().find(is_script) {
                self.script(&self.reach.folder.join(script));
            }
        }
    }

    /// A link is followed even where the server could have made it, as in a venv. But it then opens
    /// only machine code and installations, since the server can mark any file as executable.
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
        for folder in file.ancestors().skip(1) {
            let Some(root) = folder.parent() else { break };
            match name(folder) {
                "node_modules" => self.reach.allow(folder),
                "Cellar" => self.reach.allow_in(root, &["Cellar", "lib", "etc/ca-certificates"]),
                ".volta" => self.reach.allow_in(folder, &["bin", "tools"]),
                "shims" if ["versions", "installs"].iter().any(|it| root.join(it).is_dir()) => {
                    self.reach.allow_in(root, MANAGED);
                    self.version_files();
                }
                "bin" if file.parent() == Some(folder) && is_installation(root) => {
                    self.reach.allow_in(root, CODE);
                    // The user's own scripts may hold secrets.
                    if !self.reach.holds_home(root) && name(root) != ".local" {
                        self.reach.allow(folder);
                    }
                    if root.join("pyvenv.cfg").is_file() {
                        self.program(&folder.join("python"));
                    }
                }
                _ => {}
            }
        }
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
