//! `wicket lookup`

use std::cmp::Reverse;

use anyhow::bail;
use serde::Serialize;
use wicket_base::text::{line, visible};
use wicket_risk::Category;

use super::output::{print, print_json, table};
use crate::config::ready_policies::{Entry, Match, Package, ReadyPolicies, Tool};

#[derive(clap::Args)]
pub struct Flags {
    /// A server, its package or one of its tools [default: list the servers]
    name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print only the policy, to save as a file
    #[arg(long, requires = "name", conflicts_with = "json")]
    policy: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    servers: Vec<Server<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    name: &'a str,
    package: Option<&'a Package>,
    tools: Vec<&'a Tool>,
    policy: &'a str,
}

pub fn run(flags: &Flags) -> anyhow::Result<()> {
    let ready_policies = ReadyPolicies::built_in()?;
    let found = match &flags.name {
        Some(name) => find(&ready_policies, name)?,
        None => ready_policies.entries.iter().map(|entry| Match { entry, tool: None }).collect(),
    };
    if flags.json {
        return Ok(print_json(&Report { servers: found.iter().map(as_json).collect() })?);
    }
    let text = match found.as_slice() {
        _ if flags.name.is_none() => list(&ready_policies),
        [only] if flags.policy => only.entry.policy.to_owned(),
        [only] => format!("{}\n\n{}", describe(only), only.entry.policy),
        several if flags.policy => {
            let choices: Vec<_> = several.iter().map(|found| heading(found.entry)).collect();
            bail!("several servers match; name one of these:\n  {}", choices.join("\n  "))
        }
        several => several.iter().map(|found| describe(found) + "\n\n").collect(),
    };
    Ok(print(text.trim_end())?)
}

fn find<'a>(ready_policies: &'a ReadyPolicies, name: &str) -> anyhow::Result<Vec<Match<'a>>> {
    let found = ready_policies.find(name);
    if found.is_empty() {
        let near: Vec<_> =
            ready_policies.near(name).iter().map(|near| format!("`{near}`")).collect();
        let hint = match near.as_slice() {
            [] => String::new(),
            near => format!("; did you mean {}?", near.join(" or ")),
        };
        bail!(
            "no record of `{}`{hint}\n\
             `wicket lookup` lists the records, and `wicket scan` makes one for any server",
            line(name)
        );
    }
    Ok(found)
}

fn as_json<'a>(found: &Match<'a>) -> Server<'a> {
    let Entry { name, record, policy } = found.entry;
    let tools = found.tool.map_or_else(|| record.tools.iter().collect(), |tool| vec![tool]);
    Server { name, package: record.package.as_ref(), tools, policy }
}

fn list(ready_policies: &ReadyPolicies) -> String {
    let row = |entry: &Entry| {
        let count = |category: Category| {
            let count = entry.record.tools.iter().filter(|tool| tool.category == category).count();
            (count > 0).then(|| format!("{count} {}", category.into_str()))
        };
        let counts: Vec<_> = Category::ALL.into_iter().filter_map(count).collect();
        vec![entry.name.to_owned(), subject(entry), counts.join(", ")]
    };
    table(&["NAME", "FOR", "TOOLS"], ready_policies.entries.iter().map(row))
}

fn subject(entry: &Entry) -> String {
    entry.record.package.as_ref().map_or_else(|| "any server".to_owned(), Package::to_string)
}

fn heading(entry: &Entry) -> String {
    format!("{}, for {}", entry.name, subject(entry))
}

fn describe(found: &Match<'_>) -> String {
    let mut parts = vec![heading(found.entry)];
    match (found.tool, found.entry.record.tools.as_slice()) {
        (Some(tool), _) => parts.push(describe_tool(tool)),
        (None, []) => {}
        (None, tools) => parts.push(tool_table(tools)),
    }
    parts.push(format!(
        "Save its policy: wicket lookup {} --policy > policy.yaml",
        found.entry.name
    ));
    parts.join("\n\n")
}

fn tool_table(tools: &[Tool]) -> String {
    let mut tools: Vec<_> = tools.iter().collect();
    tools.sort_by_key(|tool| Reverse((tool.severity, tool.category)));
    let row = |tool: &Tool| {
        let note = tool.note.as_deref().unwrap_or(if tool.by_name { "Rated by name" } else { "" });
        [tool.name.as_str(), tool.category.into_str(), tool.severity.into_str(), note]
            .map(str::to_owned)
            .to_vec()
    };
    table(&["TOOL", "CATEGORY", "SEVERITY", "NOTE"], tools.into_iter().map(row))
}

fn describe_tool(tool: &Tool) -> String {
    let Tool { name, category, risk, severity, note, by_name, scan } = tool;
    let mut lines = vec![format!(
        "{name}: {}, {} risk, {} severity",
        category.into_str(),
        risk.into_str(),
        severity.into_str()
    )];
    lines.extend(note.iter().map(|note| format!("  Review: {note}")));
    lines.push(format!(
        "  Scan{}: {}, with {} confidence",
        if *by_name { " of the name" } else { "" },
        scan.category.into_str(),
        scan.confidence.into_str()
    ));
    lines.extend(scan.evidence.iter().map(|evidence| format!("    {evidence}")));
    for pattern in &scan.patterns {
        lines.push(format!("    Opens {}: {}", pattern.id, pattern.why));
        lines.push(format!("      Answer: {}", pattern.answer));
    }
    lines.extend(scan.flags.iter().map(|flag| format!("    Flag: {flag}")));
    lines.iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n")
}
