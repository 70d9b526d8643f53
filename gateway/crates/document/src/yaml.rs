//! Builds the tree from YAML events, resolving aliases, merge keys and tags.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{Entry, Fault, MAX_DEPTH, Node, Scalar, Source, Span, Value, check_unique, scalar};

/// What all aliases together may add, roughly in bytes. A few lines of them can describe gigabytes.
const MAX_EXPANSION: usize = 16 << 20;
/// What one node counts towards [`MAX_EXPANSION`], besides its text.
const NODE_COST: usize = 32;

pub(super) fn parse(source: &Source) -> Result<Node, Fault> {
    let mut builder = Builder {
        source,
        parser: Parser::new_from_str(&source.text),
        offsets: Offsets::new(&source.text),
        anchors: HashMap::new(),
        expansion: 0,
    };
    let mut root = Node { span: Span::point(0), value: Value::Scalar("".into(), Scalar::Null) };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::DocumentStart(_), start) => {
                let first = builder.next()?;
                let node = builder.node(first, 0)?;
                if matches!(root.value, Value::Scalar(_, Scalar::Null)) {
                    root = node;
                } else if !matches!(node.value, Value::Scalar(_, Scalar::Null)) {
                    let help = "join them into one, or move the second to its own file";
                    return Err(Fault::new(start, "the file holds several YAML documents", help));
                }
            }
            _ => {}
        }
    }
}

/// Turns the parser's lines and character columns into byte offsets.
struct Offsets {
    /// For each line, the number of characters before it.
    lines: Vec<usize>,
    characters: Vec<usize>,
    end: usize,
}

impl Offsets {
    fn new(text: &str) -> Self {
        let breaks =
            text.chars().enumerate().filter(|(_, c)| *c == '\n').map(|(index, _)| index + 1);
        let characters = text.char_indices().map(|(offset, _)| offset).collect();
        Self {
            lines: std::iter::once(0).chain(breaks).collect(),
            characters,
            end: text.trim_end().len(),
        }
    }

    fn of(&self, marker: &Marker) -> usize {
        let line = self.lines.get(marker.line().saturating_sub(1));
        line.and_then(|line| self.characters.get(line + marker.col())).copied().unwrap_or(self.end)
    }
}

struct Builder<'a> {
    source: &'a Source,
    parser: Parser<'a, StrInput<'a>>,
    offsets: Offsets,
    anchors: HashMap<usize, Node>,
    expansion: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((
                event,
                Span { start: self.offsets.of(&span.start), end: self.offsets.of(&span.end) },
            )),
            Some(Err(error)) => Err(self.syntax_fault(&error)),
            None => Ok((Event::StreamEnd, Span::point(self.offsets.end))),
        }
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Fault> {
        let (anchor, value) = match event {
            Event::Alias(anchor) => return self.alias(anchor, span, depth),
            Event::Scalar(text, style, anchor, tag) => {
                (anchor, self.scalar(&text, style, tag.as_deref(), span)?)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(Fault::too_deep(span));
            }
            Event::SequenceStart(anchor, tag) => {
                check_tag(tag.as_deref(), &["seq"], span)?;
                (anchor, self.list(depth + 1)?)
            }
            Event::MappingStart(anchor, tag) => {
                check_tag(tag.as_deref(), &["map"], span)?;
                (anchor, self.map(depth + 1)?)
            }
            _ => {
                return Err(Fault::new(
                    span,
                    "not valid YAML: a value is missing",
                    "give a value here",
                ));
            }
        };
        let node = Node { span, value };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn scalar(
        &self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<Value, Fault> {
        if style == ScalarStyle::Plain && (text.starts_with("// ") || text.starts_with("/* ")) {
            return Err(Fault::new(
                span,
                "this is not a comment in YAML",
                "start a comment with `#`, or quote the text",
            ));
        }
        check_tag(tag, &["str", "int", "float", "bool", "null"], span)?;
        let meaning = match tag.map(|tag| tag.suffix.as_str()) {
            None if style == ScalarStyle::Plain => scalar::resolve(text, span)?,
            None | Some("str") => Scalar::String,
            Some(name) => match (name, scalar::resolve(text, span)?) {
                ("int" | "float", meaning @ Scalar::Number(_))
                | ("bool", meaning @ Scalar::Bool(_))
                | ("null", meaning @ Scalar::Null) => meaning,
                _ => {
                    return Err(Fault::new(
                        span,
                        format!("this value is not a `!!{name}`"),
                        "remove the tag",
                    ));
                }
            },
        };
        Ok(Value::Scalar(text.into(), meaning))
    }

    fn list(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items.into())),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut entries = Vec::new();
        let mut merge_at = None;
        loop {
            let (event, key_span) = self.next()?;
            match &event {
                Event::MappingEnd => break,
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => {
                    merge_at = Some(entries.len())
                }
                _ => {}
            }
            let key = self.key(event, key_span, depth)?;
            let event = self.next()?;
            let mut value = self.node(event, depth)?;
            // The parser places a missing value at whatever comes next, often on another line.
            if matches!(&value.value, Value::Scalar(text, Scalar::Null) if text.is_empty()) {
                value.span = key_span;
            }
            entries.push(Entry { key, key_span, value });
        }
        check_unique(self.source, &entries)?;
        if let Some(index) = merge_at {
            merge(&mut entries, index)?;
        }
        Ok(Value::Map(entries.into()))
    }

    /// A key is its text as written, so `404`, `007` and `true` can name tools.
    fn key(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Arc<str>, Fault> {
        let event = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => {
                let written = self.source.text.get(span.start..span.end).unwrap_or_default();
                // Indentation made of these would become part of the name, which then matches nothing.
                if let Some(offset) = written.find(is_odd_space) {
                    return Err(odd_space_fault(span.start + offset));
                }
                if text.is_empty() || written.trim_end().contains('\n') || text.starts_with("//") {
                    let help = "look for a missing colon or comma, or a comment that does not start with `#`";
                    return Err(Fault::new(span, "this is not a usable key", help));
                }
                Event::Scalar(text, ScalarStyle::DoubleQuoted, anchor, None)
            }
            other => other,
        };
        match self.node((event, span), depth)?.value {
            Value::Scalar(text, _) => Ok(text),
            _ => Err(Fault::new(
                span,
                "a key cannot be a list or a mapping",
                "quote it if it is a name or a glob",
            )),
        }
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Node, Fault> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return Err(Fault::new(
                span,
                "this alias is inside its own anchor",
                "write the value out",
            ));
        };
        let (cost, height) = measure(&node);
        self.expansion += cost;
        if self.expansion > MAX_EXPANSION {
            let message = format!("aliases expand to more than {} MiB", MAX_EXPANSION >> 20);
            return Err(Fault::new(span, message, "use fewer aliases inside anchored values"));
        }
        if depth + height > MAX_DEPTH {
            return Err(Fault::too_deep(span));
        }
        Ok(node)
    }

    /// Names the usual causes, which the parser describes only by their symptoms.
    fn syntax_fault(&self, error: &ScanError) -> Fault {
        let (text, info) = (&self.source.text, error.info());
        if let Some(fault) = paste_fault(text) {
            return fault;
        }
        let offset = self.offsets.of(error.marker());
        let span = Span::point(offset);
        let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        // Some tabs are reported at the value that ends the line before.
        let about_tab = info.split([' ', ',']).any(|word| matches!(word, "tab" | "tabs"));
        let mut start = line_start;
        for candidate in
            text[line_start..].split_inclusive('\n').take(if about_tab { usize::MAX } else { 1 })
        {
            let indent = &candidate[..candidate.len() - candidate.trim_start().len()];
            if let Some(tab) = indent.find('\t').filter(|_| !candidate.trim().is_empty()) {
                return Fault::new(
                    Span::point(start + tab),
                    "YAML cannot be indented with tabs",
                    "use spaces",
                );
            }
            start += candidate.len();
        }
        if text[offset..].starts_with('*') {
            let help =
                "quote a name or glob, as in \"*\"; define an anchor with `&name` before its alias";
            return Fault::new(
                span,
                "an unquoted `*` starts an alias, and this one has no anchor",
                help,
            );
        }
        let help = if info.contains("escape") || info.contains("hexadecimal") {
            "use single quotes around text with backslashes, such as a regex or a Windows path"
        } else if line.contains("${") {
            "inside [ ] or { }, quote a value that holds `${NAME}`"
        } else if info.contains("mapping values are not allowed") {
            "check the indentation, and quote a value that holds `: `"
        } else {
            "check the indentation, quotes and brackets up to here"
        };
        Fault::new(span, format!("not valid YAML: {info}"), help)
    }
}

/// What copying from a web page leaves behind, in a text that does not parse.
fn paste_fault(text: &str) -> Option<Fault> {
    if text.trim_start().starts_with("```") {
        let span = Span::point(text.len() - text.trim_start().len());
        return Some(Fault::new(
            span,
            "the file starts with a Markdown code fence",
            "remove the ``` lines",
        ));
    }
    let mut spaces = text.match_indices(is_odd_space).map(|(offset, _)| offset);
    spaces.find(|offset| text[..*offset].ends_with([':', '-', '\n'])).map(odd_space_fault)
}

fn is_odd_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

fn odd_space_fault(offset: usize) -> Fault {
    Fault::new(
        Span::point(offset),
        "YAML takes this no-break or wide space for text",
        "type an ordinary space",
    )
}

fn check_tag(tag: Option<&Tag>, known: &[&str], span: Span) -> Result<(), Fault> {
    match tag {
        Some(tag) if !(tag.is_yaml_core_schema() && known.contains(&tag.suffix.as_str())) => {
            Err(Fault::new(
                span,
                "this value has an unknown YAML tag",
                "remove the tag, or quote text that starts with `!`",
            ))
        }
        _ => Ok(()),
    }
}

/// Replaces the `<<` entry with what it names. Keys written out win, then earlier mappings.
fn merge(entries: &mut Vec<Entry>, index: usize) -> Result<(), Fault> {
    let Entry { key_span, value, .. } = entries.remove(index);
    let mappings = match &value.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(&value),
    };
    let mut taken: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    let mut merged = Vec::new();
    for mapping in mappings {
        let Value::Map(more) = &mapping.value else {
            return Err(Fault::new(
                key_span,
                "`<<` merges only mappings",
                "write `<<: *name` or `<<: [*one, *two]`",
            ));
        };
        merged.extend(more.iter().filter(|entry| taken.insert(entry.key.clone())).cloned());
    }
    entries.splice(index..index, merged);
    Ok(())
}

/// The cost and the nesting height of a node, written out in full.
fn measure(node: &Node) -> (usize, usize) {
    let add = |(cost, height): (usize, usize), key: &str, child: &Node| {
        let (child_cost, child_height) = measure(child);
        (cost + key.len() + child_cost, height.max(child_height + 1))
    };
    match &node.value {
        Value::Scalar(text, _) => (NODE_COST + text.len(), 0),
        Value::List(items) => items.iter().fold((NODE_COST, 1), |sum, item| add(sum, "", item)),
        Value::Map(entries) => {
            entries.iter().fold((NODE_COST, 1), |sum, entry| add(sum, &entry.key, &entry.value))
        }
    }
}
