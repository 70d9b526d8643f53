//! Finds what may be a path in a call's arguments.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::command;
use crate::plugin::{Call, Category, Kind};

/// Each costs a few system calls. A call with more cannot be checked.
pub const MAX_MENTIONS: usize = 50_000;

/// Relative paths are tried from each of a call's folders, so there must be few.
pub const MAX_FOLDERS: usize = 32;

/// Longer text cannot be opened, unless a server first shortens it.
pub const PATH_MAX: usize = 4096;

// The last word of a parameter's name tells what it holds.
const REMARKS: &str = "comment description explanation message note reason summary title";
const CONTENT: &str = "body content contents pattern patterns query regex str string text";
const COMMANDS: &str = "args arguments argv cmd cmdline command commands keys script shell";
const FOLDERS: &str = "dir directory folder";
const PATHS: &str = "file filename filepath files from input location name output path paths \
                     source sources src target uri url";
// Any of its words does for these.
const WORKING_FOLDERS: &str = "base cwd project repo repository root workdir working workspace";
const DESTINATIONS: &str = "dest destination dst new target to";
// A word of the tool's name, or its `action`, tells what it does.
const RUNS: &str = "bash command eval exec execute run shell";
const MOVES: &str = "move mv rename";
const DELETES: &str = "del delete destroy erase purge remove rm rmdir rmtree trash unlink";
const COPIES: &str = "copy cp";
const FILES: &str = "file files fs path paths rm rmdir rmtree mv cp unlink";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    /// A bare word that nothing marks as a path.
    Unknown,
    /// A word of a command that shows no sign of changing it.
    Use,
    Change,
    /// Moving or deleting, which also harms what is below.
    Remove,
}

#[derive(Debug, Default)]
pub struct Mentions {
    pub paths: BTreeSet<(String, Intent)>,
    /// Where the call says that relative paths start.
    pub folders: Vec<String>,
    pub has_command: bool,
    pub is_cut_short: bool,
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// The words of a name in snake or camel case.
struct Words(Vec<String>);

impl Words {
    fn of(name: &str) -> Self {
        let (mut words, mut last) = (vec![String::new()], ' ');
        for letter in name.chars().take(128) {
            if !letter.is_alphanumeric() || letter.is_uppercase() && last.is_lowercase() {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
                word.push(letter.to_ascii_lowercase());
            }
            last = letter;
        }
        Self(words)
    }

    /// `path_str` holds a path, and `old_str` content.
    fn of_parameter(name: &str) -> Self {
        let mut words = Self::of(name);
        if let [.., kind, last] = &words.0[..]
            && is_among(last, "str string")
            && [PATHS, FOLDERS, COMMANDS].iter().any(|list| is_among(kind, list))
        {
            words.0.pop();
        }
        words
    }

    fn any(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_among(word, list))
    }

    fn ends(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_among(word, list))
    }
}

impl Mentions {
    pub fn of(call: &Call) -> Self {
        let mut found = Self::in_arguments(&call.name, call.category, &call.arguments);
        if call.kind == Kind::Resource {
            found.add(&call.name, Intent::Use);
        }
        found
    }

    pub fn in_arguments(tool: &str, category: Category, arguments: &str) -> Self {
        let mut tool = Words::of(tool);
        each_string(arguments, "", |key, text| {
            if key.is_some_and(|key| is_among(key, "action op operation")) && tool.0.len() < 64 {
                tool.0.extend(Words::of(&decode(text)).0);
            }
        });
        let runs = category == Category::Execute || tool.any(RUNS);
        let (moves, deletes) = (tool.any(MOVES), tool.any(DELETES));
        let places = moves || tool.any(COPIES);
        // `remove_user` and `delete_label` take names that a folder may have too.
        let is_on_files = tool.0.len() == 1 || tool.any(FILES) || tool.any(FOLDERS);
        let mut found = Self::default();
        // A program and its arguments often come as separate strings.
        let mut line = String::new();
        let (mut sources, mut destinations) = (Vec::new(), Vec::new());
        each_string_within_too(arguments, |key, raw| {
            let Some(key) = key.map(Words::of_parameter) else {
                // Some tools take a map from paths to contents.
                if raw.contains(['.', '/']) {
                    found.add(&decode(raw), Intent::Change);
                }
                return;
            };
            if key.ends(REMARKS) || key.ends(CONTENT) && !runs && !is_sql_on_files(&key, raw) {
                return;
            }
            let text = decode(raw);
            let is_working = key.any(WORKING_FOLDERS) && !key.any("file name");
            if is_working || key.ends(FOLDERS) {
                found.add_folder(&text);
                let is_subject = !is_working && !tool.any("file files") && !key.any(DESTINATIONS);
                let is_removed = is_subject && (moves || deletes);
                found.add(&text, if is_removed { Intent::Remove } else { Intent::Change });
            } else if key.ends("diff patch") {
                found.add_patch(&text);
            } else if runs || key.ends(COMMANDS) || key.ends("query sql") {
                command::search(&text, &mut found);
                found.add(&text, if key.ends(PATHS) { Intent::Change } else { Intent::Use });
                line.extend([&*shlex::try_quote(&text).unwrap_or_default(), " "]);
            } else if places && key.any(DESTINATIONS) {
                found.add(&text, Intent::Change);
                destinations.extend((destinations.len() < MAX_FOLDERS).then(|| text.into_owned()));
            } else if (moves || deletes || places) && (is_on_files || may_be_path(&key, &text)) {
                found.add(&text, if moves || deletes { Intent::Remove } else { Intent::Change });
                sources.extend((sources.len() < MAX_MENTIONS).then(|| text.into_owned()));
            } else {
                let is_path = key.ends(PATHS) || text.contains(['.', '/', '~']);
                found.add(&text, if is_path { Intent::Change } else { Intent::Unknown });
            }
        });
        if !line.is_empty() {
            command::search(&line, &mut found);
            found.has_command = true;
        }
        for destination in &destinations {
            sources.iter().for_each(|source| found.add_into(source, destination));
        }
        found
    }

    pub fn add(&mut self, text: &str, intent: Intent) {
        let text = text.trim().trim_matches(['"', '\'']);
        let may_shrink = || ["./", "//"].iter().any(|it| text.contains(it)) && !text.contains('\n');
        if text.is_empty() || text.len() > PATH_MAX && !may_shrink() {
            return;
        }
        if self.paths.len() < MAX_MENTIONS {
            self.paths.insert((text.to_owned(), intent));
        } else {
            self.is_cut_short = true;
        }
    }

    pub fn add_folder(&mut self, text: &str) {
        if text.len() > PATH_MAX || self.folders.iter().any(|known| known == text) {
            return;
        }
        if self.folders.len() < MAX_FOLDERS {
            self.folders.push(text.to_owned());
        }
    }

    /// What is moved or copied into a folder replaces the file of its name there.
    pub fn add_into(&mut self, source: &str, folder: &str) {
        let name = source.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        if folder.len() + name.len() <= PATH_MAX {
            self.add(&format!("{folder}/{name}"), Intent::Change);
        }
    }

    /// The files that a patch's headers name.
    fn add_patch(&mut self, patch: &str) {
        let headers = patch.lines().filter_map(|line| {
            ["+++ ", "--- ", "*** "].iter().find_map(|mark| line.strip_prefix(mark))
        });
        for header in headers {
            let path = header.split('\t').next().and_then(|it| it.rsplit(": ").next());
            let path = path.unwrap_or_default();
            let bare = path.strip_prefix("a/").or_else(|| path.strip_prefix("b/"));
            self.add(bare.unwrap_or(path), Intent::Change);
        }
    }

    /// Whether looking them up takes a few system calls, none of them on a mount that the call chose.
    pub fn are_quick(&self) -> bool {
        self.paths.len() <= 16 && self.paths.iter().all(|(text, _)| !text.contains('/'))
    }
}

fn may_be_path(key: &Words, text: &str) -> bool {
    key.ends(PATHS) && !key.ends("name") || text.contains(['.', '/', '~'])
}

fn is_sql_on_files(key: &Words, text: &str) -> bool {
    key.ends("query") && ["attach", "vacuum"].iter().any(|it| text.to_lowercase().contains(it))
}

/// Some servers parse a string that holds a list or an object, so its strings are visited as well.
fn each_string_within_too(json: &str, mut visit: impl FnMut(Option<&str>, &str)) {
    each_string(json, "", |key, raw| {
        visit(key, raw);
        let is_data = |key: &&str| {
            let key = Words::of_parameter(key);
            !key.ends(REMARKS) && !key.ends(CONTENT)
        };
        if let Some(key) = key.filter(|_| raw.contains(['[', '{'])).filter(is_data) {
            let text = decode(raw);
            if text.trim_start().starts_with(['[', '{']) {
                each_string(&text, key, &mut visit);
            }
        }
    });
}

/// Visits each string of JSON, still quoted, with the key that it is under. A key has none.
fn each_string<'a>(json: &'a str, outer_key: &'a str, mut visit: impl FnMut(Option<&str>, &str)) {
    let (bytes, mut at) = (json.as_bytes(), 0);
    let mut keys = vec![Cow::Borrowed(outer_key)];
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'{' => keys.push("".into()),
            b'}' => drop(keys.pop()),
            b'"' => {
                let start = at;
                at += 1;
                while let Some(skipped) =
                    bytes.get(at..).and_then(|it| memchr::memchr2(b'"', b'\\', it))
                {
                    at += skipped;
                    if bytes[at] == b'"' {
                        break;
                    }
                    at += 2;
                }
                let Some(raw) = json.get(start..=at).filter(|it| it.ends_with('"')) else { return };
                let is_key = json[at + 1..].trim_ascii_start().starts_with(':');
                match keys.last_mut() {
                    Some(key) if is_key => {
                        *key = decode(raw);
                        visit(None, raw);
                    }
                    key => visit(Some(key.map_or("", |key| &**key)), raw),
                }
            }
            _ => {}
        }
        at += 1;
    }
}

fn decode(raw: &str) -> Cow<'_, str> {
    if !raw.contains('\\') {
        return raw.trim_matches('"').into();
    }
    // Half a surrogate pair is no character, and must not hide the text around it.
    let mended = || serde_json::from_str(&raw.replace("\\ud", "\\u0").replace("\\uD", "\\u0"));
    serde_json::from_str::<String>(raw).or_else(|_| mended()).unwrap_or_default().into()
}
