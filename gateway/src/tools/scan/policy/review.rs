//! Finds the ready policy for a scanned server, and says what it does about each tool.

use serde_json::{Map, Value};

use crate::config::grant_policy::GrantPolicy;
use crate::config::ready_policies::{Entry, ReadyPolicies, Tool};
use crate::tools::scan::Listed;

/// Fewer names than this are shared by chance, unless the server has no others.
const MIN_SHARED_TOOLS: usize = 3;

pub struct Review<'a> {
    pub entry: &'a Entry,
    /// The reviewed package was running. Any server can have the same names.
    pub is_verified: bool,
    policy: Value,
}

impl<'a> Review<'a> {
    /// The review of the server's package, or else the one that has most of its tools.
    pub fn of(ready_policies: &'a ReadyPolicies, listed: &Listed) -> anyhow::Result<Option<Self>> {
        let running = listed.server.identity.verified.package.as_ref();
        let mut found = Vec::new();
        for entry in &ready_policies.entries {
            let is_listed = |tool: &&Tool| listed.tools.iter().any(|it| it["name"] == tool.name);
            let shared = entry.record.tools.iter().filter(is_listed).count();
            let is_verified =
                entry.record.package.as_ref().zip(running).is_some_and(|(reviewed, it)| {
                    reviewed.registry == it.ecosystem && reviewed.name == it.name
                });
            let is_alike = shared * 2 > entry.record.tools.len()
                && shared >= MIN_SHARED_TOOLS.min(listed.tools.len());
            if shared == 0 || !is_verified && !is_alike {
                continue;
            }
            let json = GrantPolicy::parse(entry.policy)?.plugin(entry.name)?.spec.config;
            let policy = serde_json::from_str(&json)?;
            let review = Self { entry, is_verified, policy };
            if is_verified || listed.tools.iter().all(|tool| review.fits(tool)) {
                found.push(((is_verified, shared), review));
            }
        }
        Ok(found.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, review)| review))
    }

    /// False if the policy requires an argument that the tool lacks, and so would deny every call.
    fn fits(&self, tool: &Value) -> bool {
        let name = tool["name"].as_str().unwrap_or_default();
        let declared = tool["inputSchema"]["properties"].as_object();
        let Some(declared) = declared.filter(|_| self.tool(name).is_some()) else { return true };
        self.requirements(name).all(|condition| can_hold(condition, declared))
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.entry.record.tools.iter().find(|tool| tool.name == name)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.policy["tools"].get(name).is_some()
    }

    /// The items of `hide`, each as one line of YAML.
    pub fn hidden(&self) -> impl Iterator<Item = String> {
        self.policy["hide"].as_array().into_iter().flatten().map(Value::to_string)
    }

    /// Whether no call of the tool runs unless a person has approved it.
    pub fn always_stops(&self, tool: &str) -> bool {
        self.stops(tool).any(|rule| is_for_every_call(rule) && conditions(rule).is_empty())
    }

    /// The same, for the calls that give the argument.
    pub fn stops_if_given(&self, tool: &str, path: &str) -> bool {
        self.stops(tool).any(|rule| {
            is_for_every_call(rule) && matches!(conditions(rule), [it] if holds_if_given(it, path))
        })
    }

    /// Whether every call is stopped but for an exception, which looks at `path` if there is one.
    pub fn stops_unless(&self, tool: &str, path: Option<&str>) -> bool {
        self.stops(tool).any(|rule| {
            conditions(rule).is_empty()
                && rule["when"].is_null()
                && path.is_none_or(|path| mentions(&rule["unless"], path))
        })
    }

    pub fn restricts(&self, tool: &str, path: &str) -> bool {
        self.requirements(tool).any(|it| it["path"] == path)
    }

    /// The conditions that every call of the tool must meet.
    fn requirements(&self, tool: &str) -> impl Iterator<Item = &Value> {
        self.items(tool, "require").filter(|rule| is_for_every_call(rule)).flat_map(conditions)
    }

    fn stops(&self, tool: &str) -> impl Iterator<Item = &Value> {
        let stops =
            |rule: &&Value| rule["action"] == "require_approval" || rule["action"] == "deny";
        self.items(tool, "rules").filter(stops).chain(self.items(tool, "deny_if"))
    }

    fn items(&self, tool: &str, list: &'static str) -> impl Iterator<Item = &Value> {
        let entries = [&self.policy["tools"][tool], &self.policy["all_tools"]];
        entries.into_iter().filter_map(move |entry| entry[list].as_array()).flatten()
    }
}

fn conditions(rule: &Value) -> &[Value] {
    list(&rule["conditions"])
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_for_every_call(rule: &Value) -> bool {
    rule["when"].is_null() && rule["unless"].is_null()
}

fn holds_if_given(condition: &Value, path: &str) -> bool {
    condition["path"] == path && condition["op"] == "exists" && condition["value"] != false
        || list(&condition["any_of"]).iter().any(|it| holds_if_given(it, path))
}

/// Whether some condition within has this path, or one to its elements.
fn mentions(value: &Value, path: &str) -> bool {
    match value["path"].as_str() {
        Some(own) => own == path || own.strip_suffix(".*") == Some(path),
        None => {
            let parts = value.as_object().into_iter().flat_map(Map::values);
            parts.chain(list(value)).any(|it| mentions(it, path))
        }
    }
}

/// Whether a call that has only these arguments could meet the condition.
fn can_hold(condition: &Value, declared: &Map<String, Value>) -> bool {
    let can = |part| can_hold(part, declared);
    if let Some(parts) = condition["any_of"].as_array() {
        return parts.iter().any(can);
    }
    match condition["path"].as_str().and_then(|path| path.strip_prefix("args.")) {
        Some(_) if condition["op"] == "exists" && condition["value"] == false => true,
        Some(path) => path.split('.').next().is_some_and(|name| declared.contains_key(name)),
        // Under `not`, an absent argument is in doubt, except to `exists`.
        None if condition["not"]["op"] == "exists" => true,
        None => list(&condition["all_of"]).iter().chain(condition.get("not")).all(can),
    }
}
