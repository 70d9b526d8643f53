//! Writes the policy that a scan suggests.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use wicket_risk::{Category, Confidence};

use super::ToolRecord;
use super::flags::Flag;
use crate::catalog::Entry;
use crate::protocol::Json;
use crate::text;

/// Keeps a comment to a line or two on screen.
const MAX_COMMENT_BYTES: usize = 160;

/// YAML allows no longer key on one line.
const MAX_KEY_BYTES: usize = 1000;

/// Lists each tool by name, so that one which the server adds later is denied.
pub fn write(server: &str, tools: &[ToolRecord], strict: bool, review: Option<&Entry>) -> String {
    // Of two entries with one name, the server may run either.
    let mut worst: BTreeMap<&str, &ToolRecord> = BTreeMap::new();
    for tool in tools {
        let kept = worst.entry(&tool.name).or_insert(tool);
        if tool.category > kept.category {
            *kept = tool;
        }
    }
    let mut yaml = format!(
        "# A policy for {}, written by `wicket scan`.\n\
         # The ratings come from the tools' names, descriptions and schemas, so read it before you rely on it.\n\n\
         # What is not listed is denied: tools that the server adds later, and all resources and prompts.\n\
         # To allow those two, add `resources: {{\"**\": }}` and `prompts: {{\"**\": }}`.\n\
         default: deny\n",
        comment(server)
    );
    let suspects = tools.iter().filter(|tool| tool.flags.iter().any(Flag::is_grave));
    let hidden: BTreeSet<_> = suspects.filter_map(|tool| key(&tool.name)).collect();
    if !hidden.is_empty() {
        yaml.push_str(
            "\n# Their definitions are flagged below, so the model is not shown them.\nhide:\n",
        );
        yaml.extend(hidden.iter().map(|key| format!("  - {key}\n")));
    }
    yaml.push_str("\ntools:\n");
    for category in Category::ALL {
        let mut members = worst.values().filter(|tool| tool.category == category).peekable();
        if members.peek().is_some() {
            let _ = writeln!(yaml, "\n  # ---- {} ----", heading(category, strict));
        }
        members.for_each(|tool| yaml.push_str(&entry(tool, strict, review)));
    }
    yaml
}

fn heading(category: Category, strict: bool) -> String {
    let treatment = match category {
        Category::Read => "allowed",
        Category::Write => "each 30 times a minute per grant",
        Category::Execute => "each 10 times a minute per grant",
        Category::Destructive | Category::Financial if strict => "denied",
        Category::Destructive | Category::Financial => "a person approves each call",
    };
    format!("{}: {treatment}", category.as_str())
}

fn entry(tool: &ToolRecord, strict: bool, review: Option<&Entry>) -> String {
    let Some(key) = key(&tool.name) else {
        return format!(
            "\n  # Denied, since no key would match it alone: {}\n",
            comment(&tool.name)
        );
    };
    let mut notes: Vec<String> = tool.evidence.iter().take(1).cloned().collect();
    if tool.confidence == Confidence::Low {
        notes.push("Low confidence: check what it does.".into());
    }
    if tool.patterns.iter().any(|pattern| pattern.id == "command-injection") {
        notes.push("It runs what it is given, so it can get round the other rules. Add conditions, or deny it.".into());
    }
    if let Some(Entry { name, record, .. }) = review
        && let Some(worse) =
            record.tools.iter().find(|it| it.name == tool.name && it.category > tool.category)
    {
        let category = worse.category.as_str();
        notes.push(format!("WARNING: a review rates it {category}. See `wicket lookup {name}`."));
        notes.extend(worse.note.clone());
    }
    notes.extend(tool.flags.iter().map(|flag| format!("Flagged ({}): {}", flag.id, flag.detail)));
    let notes: String = notes.iter().map(|note| format!("  # {}\n", comment(note))).collect();
    let rules = match rule(tool.category, strict) {
        Some(rule) => format!("\n    rules:\n      - {rule}"),
        None => " {}".into(),
    };
    format!("\n{notes}  {key}:{rules}\n")
}

fn rule(category: Category, strict: bool) -> Option<String> {
    let limit = |max| format!("rate_limit: {{max: {max}, window: 60s, scope: grant}}");
    let stop = |harm| {
        let action = if strict { "deny" } else { "require_approval" };
        format!("{{name: {}, action: {action}, reason: This tool can {harm}.}}", category.as_str())
    };
    match category {
        Category::Read => None,
        Category::Write => Some(limit(30)),
        Category::Execute => Some(limit(10)),
        Category::Destructive => Some(stop("destroy something for good")),
        Category::Financial => Some(stop("move money")),
    }
}

/// None for a name that a policy would read as a pattern or a list, or that a reader could mistake.
fn key(name: &str) -> Option<String> {
    let is_plain = !name.is_empty()
        && name.trim() == name
        && !name.chars().any(|c| matches!(c, '*' | '?' | ',') || text::is_unseen(c));
    // A JSON string is a YAML string.
    Some(Json::of(name).to_string()).filter(|key| is_plain && key.len() <= MAX_KEY_BYTES)
}

fn comment(foreign: &str) -> String {
    text::visible(&text::shorten(foreign.into(), MAX_COMMENT_BYTES))
}
