//! The words that show that a tool runs its input. They are kept out of the lexicon, where
//! merely being known can change a tool's category.

use crate::text;

pub const RUN: &str = "run execute executed exec eval evaluate evaluated interpret";
pub const START: &str = "invoke launch spawn send submit";
pub const TYPE: &str = "send type paste press write input interact feed";
pub const LANGUAGE: &str = "shell bash sh zsh powershell pwsh javascript js typescript python \
                            applescript osascript lua ruby php elisp";
pub const COMMAND: &str =
    "command cmd commandline cmdline subcommand script keystroke argv entrypoint exec cli repl";
/// Only the context tells whether these are a program: `code` may be a country's.
pub const CODE: &str = "code expression expr function program snippet executable";
pub const SOURCE: &str = "source cell playbook";
/// A tool with one of these tells of a command, and does not run it.
pub const ABOUT_A_COMMAND: &str = "help doc documentation explain usage man history search";
pub const ARITHMETIC: &str = "math mathematical arithmetic calculator formula";
pub const SQL: &str = "sql cypher graphql gql sparql cql ddl dml";
pub const DATABASE: &str = "database db sqlite postgres postgresql mysql duckdb";
pub const STATEMENT: &str = "query queries statement stmt mutation";
pub const SQL_CHANGE: &str = "insert update delete drop alter create write any arbitrary";
/// What a tool may do with a statement other than run it, or to show that it only reads.
pub const INSPECT: &str = "explain validate analyze read select lint format parse";
pub const SEARCH: &str = "search find list lookup generate translate suggest";
pub const TERMINAL: &str = "tmux terminal shell pane tty pty console ssh repl iterm stdin";
/// Parameters that say where, and not what.
pub const PLACE: &str = "id name target pane window session host pid cwd dir directory";
/// They add nothing at the end of a name: `command_line`, `script_text`.
const WRAPPING: &str = "string str line text body content source list";

/// The words of a name or of a sentence, in lower case.
#[derive(Default)]
pub struct Words(pub Vec<String>);

pub fn is(word: &str, list: &str) -> bool {
    let singular = word.strip_suffix('s');
    list.split_whitespace().any(|known| known == word || Some(known) == singular)
}

impl Words {
    pub fn of_name(name: &str) -> Self {
        Self::split(&text::snake(name).replace("java_script", "javascript"))
    }

    /// Of the first sentence.
    pub fn of_prose(prose: &str) -> Self {
        const MAX_BYTES: usize = 256;
        let start = text::clip(prose.trim_start(), MAX_BYTES).to_ascii_lowercase();
        Self::split(start.split(". ").next().and_then(|it| it.lines().next()).unwrap_or_default())
    }

    fn split(text: &str) -> Self {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
        Self(words.filter(|word| !word.is_empty()).map(Into::into).collect())
    }

    pub fn have(&self, list: &str) -> bool {
        self.0.iter().any(|word| is(word, list))
    }

    /// Whether the thing that they name is in `list`: "command" in "Shell command to run".
    pub fn name(&self, list: &str) -> bool {
        let ends = |word: &&String| is(word, "to for of in on with that which from and or via");
        let phrase: Vec<_> = self.0.iter().take_while(|word| !ends(word)).collect();
        phrase.iter().rfind(|word| !is(word, WRAPPING)).is_some_and(|word| is(word, list))
    }
}
