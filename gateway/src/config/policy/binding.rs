//! Holds a policy against the tools that its servers really have.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use wicket_decision::{Categories, ListEntry};
use wicket_document::{ConfigError, Node, Span, nearest, suggestion};
use wildmatch::WildMatch;

use super::join::denies_by_default;
use super::lint::has_operator;
use super::outline::mappings;
use super::{Policy, schema};

/// The keys of a rule that hold a path.
const PATH_KEYS: [&str; 5] = ["path", "value_from", "increment_from", "distinct", "per"];

pub struct ToolList {
    pub server: String,
    pub tools: Vec<KnownTool>,
}

pub struct KnownTool {
    name: String,
    category: &'static str,
    schema: Value,
}

impl KnownTool {
    pub fn of(entry: &ListEntry, categories: &Categories) -> Self {
        let classified = Categories::classified(&entry.name, Some(entry));
        let mut definition = entry.definition.read::<Value>().unwrap_or_default();
        Self {
            name: entry.name.clone(),
            category: categories.applied(&entry.name, classified).into_str(),
            schema: definition.get_mut("inputSchema").map(Value::take).unwrap_or_default(),
        }
    }
}

/// Each policy has its server, unless it is for all of `servers`. A file may serve several servers,
/// so a rule is reported only when the lists of all of them are known, and it binds on none.
pub fn unbound_rules(
    policies: &[(Option<String>, Arc<Policy>)],
    servers: &[&str],
    lists: &[ToolList],
) -> Vec<ConfigError> {
    let mut verdicts = IndexMap::<_, Option<ConfigError>>::new();
    for (server, policy) in policies {
        let server = server.as_deref();
        let names = if server.is_some() { server.as_slice() } else { servers };
        let find = |name: &&str| lists.iter().find(|list| list.server == *name);
        let lists: Option<Vec<_>> = names.iter().map(find).collect();
        for (span, subject, fault) in policy.bindings(lists.as_deref()) {
            if policy.is_from_ready_policy(span) {
                continue;
            }
            let (file, within) = policy.file_of(span);
            let place = (file.document.source.name(), within, subject);
            match fault {
                None => drop(verdicts.insert(place, None)),
                Some((message, help)) => {
                    let error = || Some(policy.error(span, message).help(help));
                    verdicts.entry(place).or_insert_with(error);
                }
            }
        }
    }
    verdicts.into_values().flatten().collect()
}

/// A message and its help.
type Fault = (String, String);

impl Policy {
    /// Each name and path, the key that it stands under, and why it can never bind. Without `lists`
    /// every one may.
    fn bindings(&self, lists: Option<&[&ToolList]>) -> Vec<(Span, String, Option<Fault>)> {
        let tools = || {
            let lists = lists.into_iter().flatten();
            lists.flat_map(|list| list.tools.iter().map(|tool| (&*list.server, tool)))
        };
        let no_such_tool = |key: &str| {
            let servers: Vec<_> = lists?.iter().map(|list| &*list.server).collect();
            let names: Vec<_> = tools().map(|(_, tool)| &*tool.name).collect();
            let help = match nearest(key, &names) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "`wicket scan` lists its tools".into(),
            };
            Some((format!("no tool of {} matches `{key}`", servers.join(" or ")), help))
        };
        let mut bindings = Vec::new();
        for hiding in self.hidings() {
            let is_bound = tools().any(|(server, tool)| hiding.covers(server, &tool.name));
            let fault = if is_bound { None } else { no_such_tool(hiding.pattern) };
            bindings.push((hiding.span, "hide".into(), fault));
        }
        for entry in self.entries() {
            let covered =
                tools().filter(|(server, it)| entry.covers(server, &it.name, it.category));
            let covered: Vec<_> = covered.map(|(_, tool)| tool).collect();
            let is_named = entry.section == "tools" && !entry.is_for_every_tool();
            if is_named {
                // Only the exact letter case lists a tool.
                let lists_nothing = denies_by_default(&self.root)
                    && covered
                        .iter()
                        .all(|it| it.name != entry.key && it.name.eq_ignore_ascii_case(entry.key));
                let fault = if covered.is_empty() || lists_nothing {
                    no_such_tool(entry.key)
                } else {
                    None
                };
                bindings.push((entry.key_span, entry.place(), fault));
            }
            // Where the tool is missing, its paths say nothing, either way.
            if covered.is_empty() && lists.is_some() {
                continue;
            }
            for mapping in entry.rules().flat_map(|rule| mappings(rule.node)) {
                // A rule for many tools may look out for an argument that none of them has yet.
                if is_named || !has_operator(mapping, &["exists"]) {
                    let paths = PATH_KEYS.iter().filter_map(|key| mapping.get(key));
                    bindings
                        .extend(paths.map(|it| (it.span, entry.place(), missing(it, &covered))));
                }
            }
        }
        let is_on_name = |it: &&Node| {
            has_operator(it, &["eq", "neq", "in", "not_in", "glob"])
                && it.get("path").and_then(Node::text) == Some("tool.name")
        };
        let parts = self.root.entries().iter().filter(|it| !it.key.starts_with("x-"));
        let on_names = parts.flat_map(|it| mappings(&it.value)).filter(is_on_name);
        for value in on_names.filter_map(|it| it.get("value")).flat_map(Node::one_or_more) {
            let name = value.text().unwrap_or_default();
            let glob = WildMatch::new(name);
            let is_bound = tools().any(|(_, tool)| glob.matches(&tool.name));
            bindings.push((
                value.span,
                String::new(),
                if is_bound { None } else { no_such_tool(name) },
            ));
        }
        bindings
    }
}

/// Why the path leads nowhere in any of the tools.
fn missing(path: &Node, tools: &[&KnownTool]) -> Option<Fault> {
    let path = path.text()?;
    let steps = path.strip_prefix("args.")?.replace("\\.", "\0");
    let steps: Vec<_> = steps.split('.').map(|step| step.replace('\0', ".")).collect();
    let dead_ends: Option<Vec<_>> =
        tools.iter().map(|it| schema::dead_end(&it.schema, &steps)).collect();
    let dead_ends = dead_ends?;
    let depth = dead_ends.iter().map(|it| it.depth).max()?;
    let deepest = dead_ends.iter().filter(|it| it.depth == depth);
    let known =
        Vec::from_iter(deepest.flat_map(|it| it.known.iter().copied()).collect::<BTreeSet<_>>());
    let message = match tools {
        [tool] => format!("`{}` has no `{path}`, so this rule cannot do its job", tool.name),
        _ => format!(
            "none of these {} tools has `{path}`, so this rule cannot do its job",
            tools.len()
        ),
    };
    let help = match (&*known, depth) {
        ([], 0) => "it takes no arguments".into(),
        ([], _) => format!("its schema has nothing within `{}`", steps[depth - 1]),
        _ => suggestion(&steps[depth], &known),
    };
    Some((message, help))
}
