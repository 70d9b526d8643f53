//! Finds the ready policy for a scanned server, and says what it does about each tool.

use serde_json::Value;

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
        let mut paths = self.items(name, "require").flat_map(conditions).map(|it| &it["path"]);
        paths.all(|path| {
            let argument = path.as_str().and_then(|path| path.split('.').nth(1));
            argument.is_some_and(|argument| declared.contains_key(argument))
        })
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.entry.record.tools.iter().find(|tool| tool.name == name)
    }

    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.policy["hide"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Whether no call of the tool runs unless a person has approved it.
    pub fn always_stops(&self, tool: &str) -> bool {
        self.stops(tool).any(|rule| conditions(rule).is_empty())
    }

    /// The same, for the calls that give the argument.
    pub fn stops_if_given(&self, tool: &str, path: &str) -> bool {
        self.stops(tool).any(|rule| {
            matches!(conditions(rule), [it] if it["path"] == path && it["op"] == "exists" && it["value"] == true)
        })
    }

    pub fn restricts(&self, tool: &str, path: &str) -> bool {
        self.items(tool, "require").flat_map(conditions).any(|it| it["path"] == path)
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
    rule["conditions"].as_array().map_or(&[], Vec::as_slice)
}
