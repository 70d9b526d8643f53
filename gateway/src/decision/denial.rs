//! Why a call was stopped, and how the agent is told.

use std::fmt::Display;
use std::time::Duration;

use serde_json::json;

use crate::plugin::{Fault, Plugin, Reason};
use crate::protocol::{Json, Response, RpcError, code};
use crate::store::{AuditRow, Cause, Outcome};
use crate::upstream::MAY_HAVE_ACTED;

#[derive(Debug, Clone)]
pub struct Denial {
    pub outcome: Outcome,
    pub ground: Ground,
    pub cause: Cause,
    pub message: String,
    pub retry_after_seconds: Option<u64>,
    /// The call's row, if it names an approval that the call waits for or that did not let it through.
    pub(super) row: Option<Box<AuditRow>>,
    pub(super) stage: Stage,
}

/// How far the call had come when it was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Unsent,
    /// The server has had an earlier round of it.
    Started,
    /// The server has answered with an error.
    Failed,
    /// The server has answered with a result.
    Ran,
}

/// Tells apart the stops that an agent sees as the same outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Refused,
    /// The caller is not shown the entry.
    Hidden,
    /// A plugin wants a person's approval, and none can be had.
    Asked,
    /// A plugin needs a part of a replayed call that was not recorded.
    Unjudged,
}

pub(super) fn cause(plugin: &Plugin, rule: String) -> Cause {
    Cause { plugin: plugin.name().clone(), digest: plugin.digest().clone(), rule }
}

impl Denial {
    pub(super) fn by(plugin: &Plugin, reason: Reason) -> Self {
        Self::new(Outcome::Denied, cause(plugin, reason.rule), reason.message)
    }

    pub(super) fn of_hook(plugin: &Plugin, fault: Fault) -> Self {
        let Fault::Unrecorded(_) = fault else { return Self::fault(plugin, fault) };
        let message = format!("Plugin {} {fault}", plugin.name());
        Self {
            ground: Ground::Unjudged,
            ..Self::new(Outcome::Failed, cause(plugin, "plugin-fault".into()), message)
        }
    }

    pub(super) fn fault(plugin: &Plugin, fault: impl Display) -> Self {
        let message = format!("Plugin {} {fault}", plugin.name());
        tracing::warn!("{}", message.escape_debug());
        Self::new(Outcome::Failed, cause(plugin, "plugin-fault".into()), message)
    }

    /// A stop that no plugin asked for.
    pub(super) fn by_the_gateway(outcome: Outcome, rule: &str, message: String) -> Self {
        Self::new(
            outcome,
            Cause { plugin: "".into(), digest: "".into(), rule: rule.into() },
            message,
        )
    }

    pub(super) fn limited(
        cause: Cause,
        mut message: String,
        retry_after: Option<Duration>,
    ) -> Self {
        let seconds = retry_after.map(|wait| (wait.as_millis().div_ceil(1000) as u64).max(1));
        if let Some(seconds) = seconds {
            let stop = if message.ends_with(char::is_alphanumeric) { "." } else { "" };
            message = format!("{message}{stop} Try again in {seconds} s.");
        }
        Self { retry_after_seconds: seconds, ..Self::new(Outcome::Limited, cause, message) }
    }

    fn new(outcome: Outcome, cause: Cause, message: String) -> Self {
        Self {
            outcome,
            ground: Ground::Refused,
            cause,
            message,
            retry_after_seconds: None,
            row: None,
            stage: Stage::Unsent,
        }
    }

    /// For a later round of a call.
    pub fn after_start(self) -> Self {
        Self { stage: Stage::Started, ..self }
    }

    /// The approval that a person could still give.
    pub fn awaited(&self) -> Option<&str> {
        self.approval().filter(|_| self.outcome == Outcome::Held)
    }

    fn approval(&self) -> Option<&str> {
        self.row.as_ref()?.approval.as_deref()
    }

    fn text(&self, is_tool: bool) -> String {
        let heading =
            if self.outcome == Outcome::Held { "APPROVAL PENDING" } else { "POLICY DENIED" };
        let text = format!("[{heading}] {}", self.message);
        let sequel = match (self.stage, is_tool) {
            (Stage::Unsent, _) | (Stage::Started, false) => return text,
            (Stage::Started, true) => MAY_HAVE_ACTED,
            (Stage::Ran, true) => {
                "The tool ran, and only its result is withheld. Do not repeat the call"
            }
            (Stage::Failed, true) => {
                "The tool ran and failed, and its error is withheld. It may have acted"
            }
            (_, false) => "The server answered, and its answer is withheld",
        };
        let stop = if text.ends_with(['.', '!', '?']) { "" } else { "." };
        format!("{text}{stop} {sequel}.")
    }

    fn data(&self) -> serde_json::Value {
        let outcome = if self.outcome == Outcome::Held { "pending" } else { self.outcome.as_str() };
        let mut decision = json!({"outcome": outcome, "rule": self.cause.rule});
        if let Some(id) = self.approval() {
            decision["approvalId"] = id.into();
        }
        if let Some(seconds) = self.retry_after_seconds {
            decision["retryAfterSeconds"] = seconds.into();
        }
        if self.outcome == Outcome::Failed && !self.cause.plugin.is_empty() {
            decision["plugin"] = (*self.cause.plugin).into();
        }
        if self.stage != Stage::Unsent {
            decision["ran"] = true.into();
        }
        json!({"wicket/decision": decision})
    }

    /// For a tool call the answer is a result, which the model gets to read.
    pub fn to_response(&self, method: &str) -> Response {
        if method != "tools/call" {
            return self.to_error().into();
        }
        let content = json!([{"type": "text", "text": self.text(true)}]);
        Response::success(Json::from(
            json!({"isError": true, "content": content, "_meta": self.data()}),
        ))
    }

    pub fn to_error(&self) -> RpcError {
        RpcError::new(code::POLICY_DENIED, self.text(false)).with_data(self.data())
    }
}
