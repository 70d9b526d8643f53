//! Small edits that leave every other byte alone. Each has an exact opposite, which finds its place
//! by keys and so survives later changes to the file. Values are swapped and never copied, so that
//! an opposite holds no secret.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ForeignFile, Part, Syntax};

/// Keys and positions, from the root.
type Path = Vec<String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Adds a member behind the one named `after`, or else as the last. `value` is a string, a list
    /// of them or an empty mapping.
    Add {
        path: Path,
        after: Option<String>,
        value: Value,
    },
    /// With `if_empty`, a list or a mapping that has gained members stays. The opposite holds the value.
    Remove {
        path: Path,
        if_empty: bool,
    },
    /// Puts back what was removed from behind the member `after`, or from the start.
    PutBack {
        path: Path,
        after: Option<String>,
        written: String,
    },
    Prepend {
        path: Path,
        words: Vec<String>,
    },
    RemoveFirst {
        path: Path,
        count: usize,
    },
    /// `written` is the new key as the file is to have it.
    Rename {
        path: Path,
        key: String,
        written: Option<String>,
    },
    Swap(Path, Path),
    /// The opposite holds the old value.
    Set {
        path: Path,
        written: String,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("it has no `{0}`")]
    Missing(String),
    #[error("it has `{0}` already")]
    Taken(String),
    #[error("`{0}` is written in a form that cannot be edited in place")]
    Form(String),
}

type Splice = (Range<usize>, String);

impl ForeignFile {
    /// Makes all the edits, and gives those that undo them. After an error the file is as it was.
    pub fn apply(&mut self, edits: &[Edit]) -> Result<Vec<Edit>, EditError> {
        let (mut file, mut opposites) = (self.clone(), Vec::new());
        for edit in edits {
            let (mut splices, opposite) = file.plan(edit)?;
            splices.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
            let mut text = file.text;
            splices.into_iter().for_each(|(range, new)| text.replace_range(range, &new));
            file =
                Self::parse(text, self.syntax).map_err(|_| EditError::Form(last(edit.path())))?;
            opposites.extend(opposite);
        }
        *self = file;
        opposites.reverse();
        Ok(opposites)
    }

    /// The opposite is absent for what is only ever done to undo.
    fn plan(&self, edit: &Edit) -> Result<(Vec<Splice>, Option<Edit>), EditError> {
        let path = edit.path();
        let find =
            |path: &[String]| self.root.find(path).ok_or_else(|| EditError::Missing(last(path)));
        let parent = find(&path[..path.len().saturating_sub(1)])?;
        let (splice, opposite) = match edit.clone() {
            Edit::Add { path, after, value } => {
                let if_empty = value == serde_json::json!([]) || value.is_object();
                (
                    self.add(parent, &last(&path), after, &value)?,
                    Some(Edit::Remove { path, if_empty }),
                )
            }
            Edit::Remove { path, if_empty } if if_empty && !find(&path)?.children.is_empty() => {
                return Ok((Vec::new(), None));
            }
            Edit::Remove { path, .. } => {
                let (range, kept) = self.remove(parent, &last(&path))?;
                let before = parent.position(&last(&path)).and_then(|at| at.checked_sub(1));
                let after = before.and_then(|at| Some(parent.children[at].key.clone()?.0));
                let written = self.text[range.clone()].into();
                ((range, kept), Some(Edit::PutBack { path, after, written }))
            }
            Edit::PutBack { path, after, written } => {
                let at = match after {
                    Some(key) => parent.position(&key).map(|at| parent.children[at].span.end),
                    None => parent.children.first().map(Part::start),
                };
                let at = at.ok_or(EditError::Form(last(&path)))?;
                ((at..at, written), None)
            }
            Edit::Prepend { path, words } => {
                let splice =
                    self.prepend(find(&path)?, &words).ok_or(EditError::Form(last(&path)))?;
                (splice, Some(Edit::RemoveFirst { path, count: words.len() }))
            }
            Edit::RemoveFirst { path, count } => {
                (self.remove_first(find(&path)?, count).ok_or(EditError::Form(last(&path)))?, None)
            }
            Edit::Rename { key, .. } if parent.position(&key).is_some() => {
                return Err(EditError::Taken(key));
            }
            Edit::Rename { mut path, key, written } => {
                let (old, span) = find(&path)?.key.clone().ok_or(EditError::Form(last(&path)))?;
                let was = Some(self.text[span.clone()].to_owned());
                let written = written.unwrap_or_else(|| self.key(&key));
                path.splice(path.len() - 1.., [key]);
                ((span, written), Some(Edit::Rename { path, key: old, written: was }))
            }
            Edit::Swap(one, other) => {
                let (one, other) = (find(&one)?.span.clone(), find(&other)?.span.clone());
                let texts = [&other, &one].map(|span| self.text[span.clone()].to_owned());
                return Ok(([one, other].into_iter().zip(texts).collect(), Some(edit.clone())));
            }
            Edit::Set { path, written } => {
                let span = find(&path)?.span.clone();
                let was = self.text[span.clone()].to_owned();
                ((span, written), Some(Edit::Set { path, written: was }))
            }
        };
        Ok((vec![splice], opposite))
    }

    fn add(
        &self,
        parent: &Part,
        key: &str,
        after: Option<String>,
        value: &Value,
    ) -> Result<Splice, EditError> {
        if parent.position(key).is_some() {
            return Err(EditError::Taken(key.into()));
        }
        let value = match value {
            Value::Array(items) => {
                format!("[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        };
        let member = match self.syntax {
            Syntax::Json => format!("{}: {value}", self.key(key)),
            Syntax::Toml => format!("{key} = {value}"),
        };
        let sibling = match &after {
            Some(after) => parent.position(after).map(|at| &parent.children[at]),
            None => parent.children.last(),
        };
        let (at, separator) = match (sibling, self.is_bracketed(parent)) {
            (Some(sibling), true) => (sibling.span.end, self.separator(sibling)),
            // The line's start has the indentation, and the rest of a dotted key.
            (Some(sibling), false) => {
                (sibling.span.end, self.text[self.line_break(sibling)..sibling.start()].into())
            }
            (None, true) if parent.children.is_empty() => (parent.span.start + 1, String::new()),
            (None, _) => return Err(EditError::Form(key.into())),
        };
        Ok((at..at, separator + &member))
    }

    fn remove(&self, parent: &Part, key: &str) -> Result<Splice, EditError> {
        let at = parent.position(key).ok_or_else(|| EditError::Missing(key.into()))?;
        let part = &parent.children[at];
        let before = at.checked_sub(1).map(|before| &parent.children[before]);
        let (range, gap) = match (before, parent.children.get(at + 1)) {
            _ if !self.is_bracketed(parent) => (self.line_break(part)..part.span.end, 0..0),
            (Some(before), _) => (before.span.end..part.span.end, before.span.end..part.start()),
            (None, Some(next)) => (part.start()..next.start(), part.span.end..next.start()),
            (None, None) => (part.start()..self.past_comma(part), 0..0),
        };
        Ok((range, self.comment_in(gap)))
    }

    /// What stands between two parts besides their comma, unless that is only space.
    fn comment_in(&self, gap: Range<usize>) -> String {
        let rest = self.text[gap].replacen(',', "", 1);
        if rest.trim().is_empty() { String::new() } else { rest }
    }

    fn prepend(&self, list: &Part, words: &[String]) -> Option<Splice> {
        let words = words.iter().map(|word| Value::from(&**word).to_string());
        let (at, text) = match list.children.first() {
            Some(first) => {
                (first.start(), words.map(|word| word + &self.separator(first)).collect())
            }
            None => (list.span.start + 1, words.collect::<Vec<_>>().join(", ")),
        };
        list.value.is_array().then_some((at..at, text))
    }

    fn remove_first(&self, list: &Part, count: usize) -> Option<Splice> {
        let last = list.children.get(count.checked_sub(1)?)?;
        let end = list.children.get(count).map_or(self.past_comma(last), Part::start);
        let gaps =
            list.children.windows(2).take(count).map(|pair| pair[0].span.end..pair[1].start());
        let comments: String = gaps.map(|gap| self.comment_in(gap)).collect();
        Some((list.children[0].start()..end, comments.trim_start().into()))
    }

    /// Otherwise it is a TOML table, with a line for each member.
    fn is_bracketed(&self, mapping: &Part) -> bool {
        self.text[mapping.span.clone()].starts_with('{')
    }

    /// A comma, and a new line if `part` has one to itself.
    fn separator(&self, part: &Part) -> String {
        let lead = &self.text[self.line_break(part)..part.start()];
        format!(",{}", if lead.contains('\n') && lead.trim().is_empty() { lead } else { " " })
    }

    /// Where the line before that of `part` ends.
    fn line_break(&self, part: &Part) -> usize {
        let at = self.text[..part.start()].rfind('\n').unwrap_or(0);
        at - usize::from(self.text[..at].ends_with('\r'))
    }

    fn past_comma(&self, part: &Part) -> usize {
        part.span.end + usize::from(self.text[part.span.end..].starts_with(','))
    }

    /// The keys that are added need no quotes in TOML.
    fn key(&self, key: &str) -> String {
        match self.syntax {
            Syntax::Json => Value::from(key).to_string(),
            Syntax::Toml => key.into(),
        }
    }
}

impl Edit {
    /// The same edit, for a mapping that was `depth` keys from the root and is now at `place`.
    pub fn moved(mut self, depth: usize, place: &[String]) -> Self {
        let paths = match &mut self {
            Self::Swap(one, other) => vec![one, other],
            Self::Add { path, .. }
            | Self::Remove { path, .. }
            | Self::PutBack { path, .. }
            | Self::Prepend { path, .. }
            | Self::RemoveFirst { path, .. }
            | Self::Rename { path, .. }
            | Self::Set { path, .. } => vec![path],
        };
        for path in paths {
            path.splice(..depth.min(path.len()), place.iter().cloned());
        }
        self
    }

    fn path(&self) -> &[String] {
        match self {
            Self::Add { path, .. }
            | Self::Remove { path, .. }
            | Self::Prepend { path, .. }
            | Self::PutBack { path, .. }
            | Self::RemoveFirst { path, .. }
            | Self::Rename { path, .. }
            | Self::Swap(path, _)
            | Self::Set { path, .. } => path,
        }
    }
}

fn last(path: &[String]) -> String {
    path.last().cloned().unwrap_or_default()
}
