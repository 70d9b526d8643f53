//! A policy's regular expressions. All are checked at load, but the ordinary ones are compiled
//! on first use: thousands would otherwise cost every instance seconds and most of its memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::Answer;

/// Up to this many states compile in a few milliseconds, which a call's deadline can spare, and
/// stay well inside the library's size limit. Larger expressions are compiled at load.
const MAX_STATES_ON_DEMAND: usize = 5_000;
/// What expressions compiled on demand may take together: under half of a plugin's default memory.
const MAX_CACHE_BYTES: usize = 56 << 20;
/// Estimates of what a compiled expression takes once it has been used.
const BYTES_PER_REGEX: usize = 8 << 10;
const BYTES_PER_STATE: usize = 96;
/// Bounds what hostile text can add to one expression's automaton; the default is 2 MiB.
const MAX_AUTOMATON_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegexId(usize);

#[derive(Default)]
pub struct Regexes {
    ids: HashMap<String, RegexId>,
    slots: Vec<Slot>,
    cache: RefCell<Cache>,
}

enum Slot {
    Compiled(Regex),
    OnDemand { pattern: String, bytes: usize },
}

#[derive(Default)]
struct Cache {
    compiled: HashMap<RegexId, Regex>,
    bytes: usize,
}

impl Regexes {
    /// The error says what is wrong with the expression.
    pub fn add(&mut self, written: &str) -> Result<RegexId, String> {
        if let Some(id) = self.ids.get(written) {
            return Ok(*id);
        }
        let pattern = with_ascii_words(written)?;
        let hir = regex_syntax::parse(&pattern).map_err(|error| match error {
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        })?;
        let id = RegexId(self.slots.len());
        self.slots.push(match states(&hir) {
            states @ ..=MAX_STATES_ON_DEMAND => {
                Slot::OnDemand { pattern, bytes: BYTES_PER_REGEX + states * BYTES_PER_STATE }
            }
            _ => Slot::Compiled(Regex::new(&pattern).map_err(|error| error.to_string())?),
        });
        self.ids.insert(written.to_owned(), id);
        Ok(id)
    }

    pub fn search(&self, id: RegexId, text: &str) -> Answer {
        let (pattern, bytes) = match &self.slots[id.0] {
            Slot::Compiled(regex) => return regex.is_match(text).into(),
            Slot::OnDemand { pattern, bytes } => (pattern, *bytes),
        };
        let mut cache = self.cache.borrow_mut();
        if let Some(regex) = cache.compiled.get(&id) {
            return regex.is_match(text).into();
        }
        let Ok(regex) = RegexBuilder::new(pattern).dfa_size_limit(MAX_AUTOMATON_BYTES).build()
        else {
            return Answer::Doubtful;
        };
        if cache.bytes + bytes > MAX_CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += bytes;
        cache.compiled.entry(id).or_insert(regex).is_match(text).into()
    }
}

/// Roughly how many states the expression compiles to.
fn states(hir: &Hir) -> usize {
    /// The byte sequences of UTF-8 that a class such as `.` needs.
    const WIDE_CLASS: usize = 8;
    let sum = |parts: &[Hir]| parts.iter().map(states).fold(1, usize::saturating_add);
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => {
            WIDE_CLASS + class.ranges().len()
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Repetition(repeat) => {
            let copies = repeat.max.unwrap_or(repeat.min).max(1);
            states(&repeat.sub).saturating_add(1).saturating_mul(copies as usize)
        }
        HirKind::Capture(group) => states(&group.sub).saturating_add(2),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => sum(parts),
    }
}

/// Gives `\d`, `\w` and `\b` their ASCII meaning, as in Go, for which existing policies were
/// written. The Unicode ones are also far larger, and slow on long text.
fn with_ascii_words(written: &str) -> Result<String, String> {
    let tree =
        ast::parse::Parser::new().parse(written).map_err(|error| error.kind().to_string())?;
    let Ok(edits) = ast::visit(&tree, AsciiEdits(Vec::new()));
    let mut pattern = written.to_owned();
    for (span, replacement) in edits.into_iter().rev() {
        pattern.replace_range(span.start.offset..span.end.offset, replacement);
    }
    Ok(pattern)
}

struct AsciiEdits(Vec<(Span, &'static str)>);

impl AsciiEdits {
    fn class(&mut self, class: &ClassPerl) {
        let replacement = match (&class.kind, class.negated) {
            (ClassPerlKind::Digit, false) => "[[:digit:]]",
            (ClassPerlKind::Digit, true) => "[[:^digit:]]",
            (ClassPerlKind::Word, false) => "[[:word:]]",
            (ClassPerlKind::Word, true) => "[[:^word:]]",
            (ClassPerlKind::Space, _) => return,
        };
        self.0.push((class.span, replacement));
    }
}

impl ast::Visitor for AsciiEdits {
    type Output = Vec<(Span, &'static str)>;
    type Err = Infallible;

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        match node {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::WordBoundary => self.0.push((assertion.span, r"(?-u:\b)")),
                AssertionKind::NotWordBoundary => self.0.push((assertion.span, r"(?-u:\B)")),
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        if let ClassSetItem::Perl(class) = item {
            self.class(class);
        }
        Ok(())
    }
}
