//! What the words of a tool's or a parameter's name say about it.

use std::collections::HashMap;
use std::sync::LazyLock;

/// A set of the groups below.
pub type Groups = u32;

macro_rules! groups {
    ($($name:ident: $words:literal,)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($name),* }
        $(pub const $name: Groups = 1 << Index::$name as u32;)*
        const WORDS: &[(Groups, &str)] = &[$(($name, $words)),*];
    };
}

groups! {
    // The last word of a parameter's name tells what it holds.
    REMARKS: "comment description explanation message note reason summary title",
    CONTENT: "body content contents pattern patterns query regex str string text",
    COMMANDS: "args arguments argv cmd cmdline command commands keys script shell",
    FOLDERS: "dir directory folder",
    PATHS: "file filename filepath files from input location name output path paths source \
            sources src target uri url",
    PATCHES: "diff patch",
    QUERY: "query",
    SQL: "sql",
    NAME: "name",
    STRING: "str string",
    // Any of its words does for these.
    WORKING_FOLDERS: "base cwd project repo repository root workdir working workspace",
    DESTINATIONS: "dest destination dst new target to",
    FILE: "file",
    // A word of the tool's name, or its `action`, tells what it does.
    RUNS: "bash command eval exec execute run shell",
    MOVES: "move mv rename",
    DELETES: "del delete destroy erase purge remove rm rmdir rmtree trash unlink",
    COPIES: "copy cp",
    ON_FILES: "file files",
    ON_PATHS: "fs path paths rm rmdir rmtree mv cp unlink",
}

static GROUPS_OF: LazyLock<HashMap<&str, Groups>> = LazyLock::new(|| {
    let mut groups = HashMap::new();
    for (group, words) in WORDS {
        words.split(' ').for_each(|word| *groups.entry(word).or_default() |= group);
    }
    groups
});

/// The words of a name in snake or camel case.
#[derive(Default)]
pub struct Words {
    pub count: usize,
    all: Groups,
    last: Groups,
    before_last: Groups,
}

impl Words {
    pub fn of(name: &str) -> Self {
        let mut words = Self::default();
        words.extend(name);
        words
    }

    /// `path_str` holds a path, and `old_str` content.
    pub fn of_parameter(name: &str) -> Self {
        let mut words = Self::of(name);
        if words.ends(STRING) && words.before_last & (PATHS | FOLDERS | COMMANDS) != 0 {
            words.last = words.before_last;
        }
        words
    }

    pub fn extend(&mut self, name: &str) {
        if name.len() <= 128 && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_') {
            return name.split('_').for_each(|word| self.push(word));
        }
        let (mut word, mut previous) = (String::new(), ' ');
        for letter in name.chars().take(128) {
            if !letter.is_alphanumeric() || letter.is_uppercase() && previous.is_lowercase() {
                self.push(&word);
                word.clear();
            }
            word.extend(letter.is_alphanumeric().then(|| letter.to_ascii_lowercase()));
            previous = letter;
        }
        self.push(&word);
    }

    fn push(&mut self, word: &str) {
        let groups = GROUPS_OF.get(word).copied().unwrap_or_default();
        (self.before_last, self.last) = (self.last, groups);
        self.all |= groups;
        self.count += 1;
    }

    pub fn any(&self, groups: Groups) -> bool {
        self.all & groups != 0
    }

    pub fn ends(&self, groups: Groups) -> bool {
        self.last & groups != 0
    }
}
