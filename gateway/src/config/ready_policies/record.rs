//! What `scripts/policy-records` writes to each `record.json`.

use std::fmt;

use serde::{Deserialize, Serialize};
use wicket_risk::{Category, Confidence, Level};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The baseline has none.
    pub package: Option<Package>,
    pub tools: Vec<Tool>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub registry: String,
    pub name: String,
    pub version: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    /// The review's.
    pub category: Category,
    pub risk: Level,
    pub severity: Level,
    /// What the review found that the tool's definition does not say.
    pub note: Option<String>,
    /// Whether the tool was rated without a running server.
    pub by_name: bool,
    pub scan: Scan,
}

/// What `wicket scan` made of the tool.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    pub category: Category,
    pub confidence: Confidence,
    pub evidence: Vec<String>,
    pub patterns: Vec<Pattern>,
    /// Only their ids, since the details quote the server.
    pub flags: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pattern {
    pub id: String,
    pub why: String,
    pub answer: String,
}

impl Package {
    /// A repository also goes by its name without the owner, which another package may share.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let repository = self.name.split_once('/').filter(|_| self.registry == "github");
        std::iter::once(self.name.as_str()).chain(repository.map(|(_, name)| name))
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name, self.version, self.registry)
    }
}
