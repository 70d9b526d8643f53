//! `glob`: whether a whole text matches one of some patterns.

use percent_encoding::percent_decode_str;
use wicket_sdk::fold_case;
use wildmatch::WildMatch;

use super::Answer;

/// Each `**/` doubles the patterns that are tried.
const MAX_OPTIONAL_FOLDERS: usize = 4;

/// Each as it was written, and with its case folded.
#[derive(Default)]
pub struct Globs(Vec<(WildMatch, WildMatch)>);

impl Globs {
    /// The error is a fault and its cure.
    pub fn add(&mut self, pattern: &str) -> Result<(), (&'static str, &'static str)> {
        if pattern.contains(['[', '{']) {
            let help =
                "list several patterns; if the bracket is part of the text, write `?` for it";
            return Err(("a glob has no `[…]` or `{…}`", help));
        }
        if pattern.matches("**/").count() > MAX_OPTIONAL_FOLDERS {
            return Err(("this glob has too many `**/`", "`*` also crosses folders"));
        }
        let mut parts = pattern.split("**/");
        let mut forms = Vec::from_iter(parts.next().map(str::to_owned));
        for part in parts {
            let with_and_without = |form| [format!("{form}{part}"), format!("{form}*/{part}")];
            forms = forms.into_iter().flat_map(with_and_without).collect();
        }
        let compile = |form: &String| (WildMatch::new(form), WildMatch::new(&fold_case(form)));
        self.0.extend(forms.iter().map(compile));
        Ok(())
    }

    /// Text that climbs with `..` may name anything, whatever it starts with. Text that matches
    /// only as a server might tidy it is in doubt too.
    pub fn matches(&self, text: &str) -> Answer {
        let decoded = percent_decode_str(text).decode_utf8_lossy();
        if decoded.split(['/', '\\']).any(|segment| segment.trim() == "..") {
            return Answer::Doubtful;
        }
        if self.0.iter().any(|(exact, _)| exact.matches(text)) {
            return Answer::Yes;
        }
        let slashed = decoded.trim().replace('\\', "/");
        let segments = slashed.split('/').filter(|segment| !matches!(*segment, "" | "."));
        let root = if slashed.starts_with('/') { "/" } else { "" };
        let tidied = root.to_owned() + &segments.collect::<Vec<_>>().join("/");
        let as_folder =
            if slashed.ends_with(['/', '.']) { format!("{tidied}/") } else { tidied.clone() };
        let may_match = [text, &slashed, &tidied, &as_folder]
            .map(fold_case)
            .iter()
            .any(|reading| self.0.iter().any(|(_, folded)| folded.matches(reading)));
        Answer::agreed(false, may_match)
    }
}
