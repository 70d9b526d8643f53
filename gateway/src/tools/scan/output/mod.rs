//! A report for people.

pub mod html;
pub mod terminal;

use indexmap::{IndexMap, IndexSet};

use super::ToolRecord;
use super::patterns::Pattern;

/// How many tools are named under a pattern, before the rest are counted.
const MAX_NAMED: usize = 6;

/// One attack pattern, told once for all the tools that open it in the same way.
struct Opening<'a> {
    pattern: &'a Pattern,
    tools: Vec<&'a str>,
}

impl<'a> Opening<'a> {
    fn all(tools: &[&'a ToolRecord]) -> Vec<Self> {
        let mut openings = IndexMap::new();
        for tool in tools {
            for pattern in &tool.patterns {
                let new = || Self { pattern, tools: Vec::new() };
                let opening = openings.entry((&pattern.id, &pattern.why)).or_insert_with(new);
                opening.tools.push(&tool.name);
            }
        }
        let ids: IndexSet<_> = openings.keys().map(|(id, _)| *id).collect();
        openings.sort_by_cached_key(|(id, _), _| ids.get_index_of(id));
        openings.into_values().collect()
    }

    fn names(&self) -> String {
        match self.tools.split_at_checked(MAX_NAMED) {
            Some((named, rest @ [_, ..])) => {
                format!("{} and {} more", named.join(", "), rest.len())
            }
            _ => self.tools.join(", "),
        }
    }
}

pub fn count_of_tools(count: usize) -> String {
    format!("{count} tool{}", if count == 1 { "" } else { "s" })
}

/// The words as a shell takes them. No process can be given a NUL, which is all that cannot be quoted.
pub fn command_line(words: impl IntoIterator<Item = String>) -> String {
    let quoted = |word: String| shlex::try_quote(&word).map_or_else(|_| "''".into(), String::from);
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}
