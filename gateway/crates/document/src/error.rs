//! The one error of loading, rendered like a compiler's.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// Characters kept of a message: several paragraphs, yet a plugin cannot flood the log.
const MAX_MESSAGE: usize = 2000;

/// Why a configuration was refused. `Display` is safe for a terminal or a log.
#[derive(Clone, thiserror::Error)]
pub struct ConfigError {
    message: String,
    help: Option<String>,
    excerpt: Option<Box<Excerpt>>,
}

/// One line of a file, with the part at fault.
#[derive(Clone)]
pub(super) struct Excerpt {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// Counted in characters, from zero.
    pub columns: Range<usize>,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, excerpt: None }
    }

    pub(super) fn at(self, excerpt: Excerpt) -> Self {
        Self { excerpt: Some(Box::new(excerpt)), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// As a warning, for what is wrong and is not refused.
    pub fn warning(&self) -> String {
        self.render(Level::WARNING)
    }

    /// On one line, without the file's text.
    pub fn summary(&self) -> String {
        let place = self.excerpt.as_ref().map(|it| format!("{}:{}: ", it.file, it.line));
        let help = self.help.as_ref().map(|help| format!("; {help}"));
        let parts = [place, Some(self.message.clone()), help];
        paragraph(&parts.into_iter().flatten().collect::<String>().replace('\n', " "))
    }

    /// The line and column at fault, both counted from one.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.excerpt.as_ref().map(|excerpt| (excerpt.line, excerpt.columns.start + 1))
    }

    fn render(&self, level: Level) -> String {
        let message = paragraph(&self.message);
        let (title, detail) = message.split_once('\n').unwrap_or((&message, ""));
        let mut group = Group::with_title(level.primary_title(title));
        if let Some(excerpt) = &self.excerpt {
            let text = visible(&excerpt.text);
            let offset =
                |column| text.char_indices().nth(column).map_or(text.len(), |(offset, _)| offset);
            let mark = AnnotationKind::Primary
                .span(offset(excerpt.columns.start)..offset(excerpt.columns.end));
            let snippet =
                Snippet::source(text + "\n").line_start(excerpt.line).path(visible(&excerpt.file));
            group = group.element(snippet.annotation(mark));
        }
        if !detail.is_empty() {
            group = group.element(Level::NOTE.message(detail));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(paragraph(help)));
        }
        Renderer::plain().render(&[group])
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Level::ERROR))
    }
}

impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn paragraph(text: &str) -> String {
    let kept = match text.char_indices().nth(MAX_MESSAGE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    kept.lines().map(visible).collect::<Vec<_>>().join("\n")
}

/// Replaces what would steer a terminal, one character for one so that columns stay right.
fn visible(text: &str) -> String {
    let picture = |c: char| match c {
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        '\x7f'..='\u{9f}'
        | '\u{61c}'
        | '\u{200b}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}' => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(picture).collect()
}

/// The known word that `word` is probably a slip for.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    known
        .iter()
        .map(|candidate| (strsim::osa_distance(&word, candidate), *candidate))
        .filter(|(distance, candidate)| *distance <= candidate.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Help for a `word` that is not among the `known`.
pub fn suggestion(word: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(candidate) => format!("did you mean `{candidate}`?"),
        None => format!("expected one of: {}", known.join(", ")),
    }
}
