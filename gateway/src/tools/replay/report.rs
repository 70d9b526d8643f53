//! What a replay found. Its JSON form is what `wicket replay --json` prints.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use wicket_base::text::shorten;
use wicket_store::{Cause, Moment};

use super::recorded::Recorded;

const MAX_EXAMPLES: usize = 3;
/// Enough to know the call by. `wicket audit` has the rest.
const MAX_EXAMPLE_BYTES: usize = 300;
/// Agents choose the names. Calls past this many groups are counted, and not listed.
const MAX_GROUPS: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Allowed,
    /// It goes on as before, with other arguments.
    Rewritten,
    Asked,
    Limited,
    Denied,
    Hidden,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Decision {
    pub outcome: Outcome,
    pub plugin: Option<String>,
    pub rule: Option<String>,
}

impl Decision {
    pub fn new(outcome: Outcome, cause: Option<&Cause>) -> Self {
        let plugin = cause.map(|it| it.plugin.to_string()).filter(|name| !name.is_empty());
        Self { outcome, plugin, rule: cause.map(|it| it.rule.clone()) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    StoppedByGateway,
    AllowedMethod,
    UnknownServer,
}

/// What it would take to judge a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Arguments,
    Claims,
    /// Arguments or claims that were too large to record.
    LargeValue,
    ListEntry,
    Name,
    Http,
}

impl Need {
    fn advice(self) -> &'static str {
        match self {
            Self::Arguments => {
                "it reads arguments, which were not recorded: turn on `audit: {values: true}` or --audit-values"
            }
            Self::Claims => {
                "it reads claims, which were not recorded: turn on `audit: {claims: true}`"
            }
            Self::LargeValue => "it reads a value that was too large to record",
            Self::ListEntry => "it may read the definition, which the log has not kept",
            Self::Name => "the name was too long to record whole",
            Self::Http => {
                "it makes HTTP requests, which a replay does not send: try `mode: shadow`"
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Finding {
    Change { before: Decision, after: Decision },
    Unjudged { plugin: String, needs: Need, advice: &'static str },
}

impl Finding {
    pub fn unjudged(plugin: &str, needs: Need) -> Self {
        Self::Unjudged { plugin: plugin.into(), needs, advice: needs.advice() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Topic {
    pub server: String,
    pub kind: String,
    pub name: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub topic: Topic,
    pub calls: u64,
    pub examples: Vec<Example>,
}

#[derive(Serialize)]
pub struct Example {
    /// Its row in the audit log.
    pub id: i64,
    pub time: Moment,
    pub grant: String,
    /// The start of their JSON text.
    pub arguments: Option<String>,
    /// What the agent would be told.
    pub message: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub unchanged: u64,
    pub changed: u64,
    pub unjudged: u64,
    pub skipped: BTreeMap<Skip, u64>,
    /// The largest group first.
    pub changes: Vec<Group>,
    pub cannot_be_judged: Vec<Group>,
    pub notes: Vec<String>,
}

/// A report in the making.
#[derive(Default)]
pub struct Tally {
    report: Report,
    groups: HashMap<Topic, (u64, Vec<Example>)>,
    unlisted: u64,
}

impl Tally {
    pub fn skip(&mut self, why: Skip) {
        *self.report.skipped.entry(why).or_default() += 1;
    }

    pub fn add(&mut self, row: &Recorded, finding: Option<Finding>, message: Option<String>) {
        *match finding {
            None => &mut self.report.unchanged,
            Some(Finding::Change { .. }) => &mut self.report.changed,
            Some(Finding::Unjudged { .. }) => &mut self.report.unjudged,
        } += 1;
        let Some(finding) = finding else { return };
        let (kind, name) = (row.0.kind.clone(), row.0.name.clone());
        let topic = Topic { server: row.server().into(), kind, name, finding };
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(&topic) {
            self.unlisted += 1;
            return;
        }
        let (calls, examples) = self.groups.entry(topic).or_default();
        *calls += 1;
        if examples.len() < MAX_EXAMPLES {
            // Copied, so that the room of a long text is not kept.
            let short = |text: &str| shorten(text.into(), MAX_EXAMPLE_BYTES).as_str().into();
            examples.push(Example {
                id: row.0.id,
                time: row.0.time,
                grant: row.grant().into(),
                arguments: row.given_arguments().map(short),
                message: message.as_deref().map(short),
            });
        }
    }

    pub fn into_report(self, mut notes: Vec<String>) -> Report {
        let group = |(topic, (calls, examples))| Group { topic, calls, examples };
        let mut groups: Vec<_> = self.groups.into_iter().map(group).collect();
        groups.sort_by(|one, other| (other.calls, &one.topic).cmp(&(one.calls, &other.topic)));
        let (changes, cannot_be_judged) =
            groups.into_iter().partition(|it| matches!(it.topic.finding, Finding::Change { .. }));
        if self.unlisted > 0 {
            notes.push(format!("{} calls are counted, and not listed", self.unlisted));
        }
        Report { changes, cannot_be_judged, notes, ..self.report }
    }
}
