//! The attacks that a tool makes possible, and what answers each.

use serde::{Deserialize, Serialize};
use wicket_risk::{Assessment, Category};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pattern {
    pub id: String,
    pub why: String,
    /// The rule or plugin that answers it.
    pub answer: String,
}

/// What the tools beside it can do.
#[derive(Clone, Copy, Default)]
pub(super) struct Company {
    reads_private: bool,
    sends: bool,
}

impl Company {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Assessment>) -> Self {
        all.into_iter().fold(Self::default(), |company, tool| Self {
            reads_private: company.reads_private || tool.traits.private_output,
            sends: company.sends || can_send(tool),
        })
    }
}

/// Whatever runs a command can run one that uploads.
fn can_send(tool: &Assessment) -> bool {
    tool.traits.outbound || tool.traits.free_command
}

pub(super) fn opened_by(tool: &Assessment, company: Company, is_flagged: bool) -> Vec<Pattern> {
    let (category, traits) = (tool.category, tool.traits);
    let candidates = [
        (
            category != Category::Read,
            "runaway-loop",
            "An agent stuck in a loop repeats its effect.",
            "a `rate_limit` rule",
        ),
        (
            category >= Category::Destructive || traits.free_command || traits.proxy,
            "unattended-destruction",
            match category {
                Category::Financial => "It can move money with nobody watching.",
                Category::Destructive => "It can do what cannot be undone, with nobody watching.",
                _ => "It can do the job of a destructive tool, past the rules on that tool.",
            },
            "a `require_approval` or `deny` rule",
        ),
        (
            traits.free_command,
            "command-injection",
            "Text that the agent has read can end up in what it runs.",
            "a rule with `regex` or `in` conditions on the argument, and the `schema` plugin",
        ),
        (
            can_send(tool) && company.reads_private || traits.private_output && company.sends,
            "chained-exfiltration",
            if can_send(tool) {
                "It can send out what a tool beside it reads."
            } else {
                "A tool beside it can send out what it reads."
            },
            "the `flow` plugin",
        ),
        (
            traits.untrusted_output,
            "result-injection",
            "Its result can hold instructions that an outsider wrote.",
            "the `flow` plugin",
        ),
        (
            traits.private_output,
            "credential-leak",
            "Its result can show keys and passwords to the model.",
            "the `redact` plugin",
        ),
        (
            true,
            "poisoned-description",
            if is_flagged {
                "Its definition is suspect as it stands, and the model reads it as instructions."
            } else {
                "The server can change its description, which the model reads as instructions."
            },
            if is_flagged { "`hide`, and the `pin` plugin" } else { "the `pin` plugin" },
        ),
    ];
    let open = candidates.into_iter().filter(|(is_open, ..)| *is_open);
    open.map(|(_, id, why, answer)| Pattern {
        id: id.into(),
        why: why.into(),
        answer: answer.into(),
    })
    .collect()
}
