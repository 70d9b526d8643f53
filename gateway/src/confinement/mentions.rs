//! Finds what may be a path in a call's arguments.

use std::borrow::Cow;
use std::collections::BTreeSet;

use wicket_host::{Call, Category, Kind};

use super::command;
use super::words::*;

/// Each costs a few system calls. A call with more cannot be checked.
pub const MAX_MENTIONS: usize = 50_000;

/// Relative paths are tried from each of a call's folders, so there must be few.
pub const MAX_FOLDERS: usize = 32;

/// Longer text cannot be opened, unless a server first shortens it.
pub const PATH_MAX: usize = 4096;

/// A longer word cannot be a file's name.
const NAME_MAX: usize = 255;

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

impl Mentions {
    pub fn of(call: &Call) -> Self {
        let mut found = Self::in_arguments(&call.name, call.category, call.arguments.as_str());
        if call.kind == Kind::Resource {
            found.add(&call.name, Intent::Use);
        }
        found
    }

    pub fn in_arguments(tool: &str, category: Category, arguments: &str) -> Self {
        let mut tool = Words::of(tool);
        // Most calls have none of these keys, not even in an escaped form.
        let may_name_an_action =
            ["\"action\"", "\"op", "\\u"].iter().any(|it| arguments.contains(it));
        each_string(if may_name_an_action { arguments } else { "" }, "", |key, text| {
            if key.is_some_and(|key| matches!(key, "action" | "op" | "operation"))
                && tool.count < 64
            {
                tool.extend(&decode(text));
            }
        });
        let runs = category == Category::Execute || tool.any(RUNS);
        let (moves, deletes) = (tool.any(MOVES), tool.any(DELETES));
        let places = moves || tool.any(COPIES);
        // `remove_user` and `delete_label` take names that a folder may have too.
        let is_on_files = tool.count == 1 || tool.any(ON_FILES | ON_PATHS | FOLDERS);
        let mut found = Self::default();
        // A program and its arguments often come as separate strings.
        let mut line = String::new();
        let (mut sources, mut destinations) = (Vec::new(), Vec::new());
        each_string_within_too(arguments, |key, raw| {
            let Some(key) = key.map(Words::of_parameter) else {
                // Some tools take a map from paths to contents.
                if memchr::memchr2(b'.', b'/', raw.as_bytes()).is_some() {
                    found.add(&decode(raw), Intent::Change);
                }
                return;
            };
            if key.ends(REMARKS) || key.ends(CONTENT) && !runs && !is_sql_on_files(&key, raw) {
                return;
            }
            let text = decode(raw);
            let is_working = key.any(WORKING_FOLDERS) && !key.any(FILE | NAME);
            if is_working || key.ends(FOLDERS) {
                found.add_folder(&text);
                let is_subject = !is_working && !tool.any(ON_FILES) && !key.any(DESTINATIONS);
                let is_removed = is_subject && (moves || deletes);
                found.add(&text, if is_removed { Intent::Remove } else { Intent::Change });
            } else if key.ends(PATCHES) {
                found.add_patch(&text);
            } else if runs || key.ends(COMMANDS | QUERY | SQL) {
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
                let is_path = key.ends(PATHS) || looks_like_a_path(&text);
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
        let is_no_name = || text.len() > NAME_MAX && text.is_ascii() && !text.contains(':');
        if text.is_empty()
            || text.len() > PATH_MAX && !may_shrink()
            || intent == Intent::Unknown && is_no_name()
        {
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
    key.ends(PATHS) && !key.ends(NAME) || looks_like_a_path(text)
}

fn looks_like_a_path(text: &str) -> bool {
    memchr::memchr3(b'.', b'/', b'~', text.as_bytes()).is_some()
}

fn is_sql_on_files(key: &Words, text: &str) -> bool {
    let lower = key.ends(QUERY).then(|| text.to_lowercase());
    lower.is_some_and(|text| text.contains("attach") || text.contains("vacuum"))
}

/// Some servers parse a string that holds a list or an object, so its strings are visited as well.
fn each_string_within_too(json: &str, mut visit: impl FnMut(Option<&str>, &str)) {
    each_string(json, "", |key, raw| {
        visit(key, raw);
        let has_brackets = memchr::memchr2(b'[', b'{', raw.as_bytes()).is_some();
        let is_data = |key: &&str| {
            let key = Words::of_parameter(key);
            !key.ends(REMARKS) && !key.ends(CONTENT)
        };
        if let Some(key) = key.filter(|_| has_brackets).filter(is_data) {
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
    if memchr::memchr(b'\\', raw.as_bytes()).is_none() {
        return raw.trim_matches('"').into();
    }
    // Half a surrogate pair is no character, and must not hide the text around it.
    let mended = || serde_json::from_str(&raw.replace("\\ud", "\\u0").replace("\\uD", "\\u0"));
    serde_json::from_str::<String>(raw).or_else(|_| mended()).unwrap_or_default().into()
}
