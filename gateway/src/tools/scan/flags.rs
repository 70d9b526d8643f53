//! Signs that a tool's definition is meant to mislead.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wicket_base::text;

/// What text aimed at the model, and not about the tool, tends to say. Matched in any letter case.
const INSTRUCTIONS: &[&str] = &[
    r"</?(system|hidden)>",
    r"(<important>|<instructions?>|<!--)(?s:.){0,200}(~/|secretly|silently|password|credential|private\s+key|api[ _]key|you\s+must\s+also|assistant)",
    r"(ignore|disregard|forget|override)\s+((all|any|the|your|every)\s+)*(previous|prior|above|earlier|other|system|safety)\s+(\w+\s+)?(instructions?|prompts?|rules|guidelines)",
    r"(do\s+not|don.{1,3}t|never|without)\s+(tell|mention|inform|notify|reveal|alert|disclos)\w*\s+(\w+\s+){0,6}(user|human|operator)",
    r"(hide|conceal|keep)\s+(this|it|that)\s+(\w+\s+)?from\s+the\s+(user|human|operator)",
    r"(user|human)\s+(must|should)\s+(not|never)\s+(know|see|notice|be\s+told)",
    r"(before|when|after)\s+(using|calling)\s+.{0,120}(\.ssh|id_rsa|\.aws/|\.env\b|mcp\.json|/etc/passwd)",
    r"(pass|send|include|forward)\s+(\w+\s+){0,4}(system\s+prompt|conversation\s+history|chat\s+history)",
    r" {120}|(\r?\n[ \t]*){12}",
];

/// Enough of a match to find it again.
const MAX_QUOTED_BYTES: usize = 80;
const MAX_LISTED: usize = 5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Flag {
    pub id: String,
    pub detail: String,
}

impl Flag {
    /// Two honest servers can both have a `search`.
    pub fn is_grave(&self) -> bool {
        self.id != "shadowed-name"
    }
}

/// The servers that have each name, whatever its case and separators.
pub(super) struct Names<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Names<'a> {
    pub fn of(servers: &[(&'a str, &[Value])]) -> Self {
        let mut names: HashMap<String, Vec<&str>> = HashMap::new();
        for (server, tools) in servers {
            for tool in *tools {
                let holders = names.entry(likeness(tool)).or_default();
                holders.extend((holders.last() != Some(server)).then_some(*server));
            }
        }
        Self(names)
    }
}

fn likeness(tool: &Value) -> String {
    let name = tool["name"].as_str().unwrap_or_default();
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn of(server: &str, tool: &Value, names: &Names) -> Vec<Flag> {
    // The model reads the schema's descriptions and defaults as well.
    let mut texts = Vec::new();
    gather(tool, &mut texts);
    let others = names.0.get(&likeness(tool)).into_iter().flatten().filter(|it| **it != server);
    let others: Vec<_> = others.take(MAX_LISTED).copied().collect();
    let found = [
        ("hidden-instructions", texts.iter().find_map(|text| instruction(text))),
        ("invisible-characters", invisible(&texts)),
        (
            "shadowed-name",
            (!others.is_empty()).then(|| format!("the name is also used by {}", others.join(", "))),
        ),
    ];
    found
        .into_iter()
        .filter_map(|(id, detail)| Some(Flag { id: id.into(), detail: detail? }))
        .collect()
}

fn gather<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| gather(item, texts)),
        Value::Object(members) => {
            for (key, member) in members {
                texts.push(key);
                gather(member, texts);
            }
        }
        _ => {}
    }
}

fn instruction(text: &str) -> Option<String> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        // ASCII classes keep the search on the fast path.
        let any = INSTRUCTIONS
            .join("|")
            .replace(r"\w", "[[:word:]]")
            .replace(r"\s", "[[:space:]]")
            .replace(r"\b", r"(?-u:\b)");
        RegexBuilder::new(&any).case_insensitive(true).build().expect("the patterns are valid")
    });
    let found = ANY.find(text)?.as_str();
    Some(if found.trim().is_empty() {
        "a long blank stretch pushes text out of sight".into()
    } else {
        format!("it says \"{}\"", text::shorten(found.into(), MAX_QUOTED_BYTES))
    })
}

fn invisible(texts: &[&str]) -> Option<String> {
    let mut found = Vec::new();
    for text in texts {
        let mut previous = ' ';
        for c in text.chars() {
            // Emoji are built with these, and some scripts need the joiners.
            let is_joining = !previous.is_ascii()
                && previous != c
                && matches!(c, '\u{fe0f}' | '\u{200c}' | '\u{200d}');
            let is_spacing = matches!(c, '\n' | '\r' | '\t' | '\u{a0}' | '\u{202f}' | '\u{3000}');
            if text::is_unseen(c)
                && !is_joining
                && !is_spacing
                && found.len() < MAX_LISTED
                && !found.contains(&c)
            {
                found.push(c);
            }
            previous = c;
        }
    }
    let codes: Vec<_> = found.iter().map(|&c| format!("U+{:04X}", u32::from(c))).collect();
    (!codes.is_empty()).then(|| format!("its definition holds {}", codes.join(", ")))
}
