//! What a search asks for, and how the command line and the API spell it.

use wicket_base::clock;

pub const OUTCOMES: [&str; 18] = [
    "allowed",
    "denied",
    "limited",
    "held",
    "failed",
    "voted",
    "approved",
    "expired",
    "reloaded",
    "created",
    "rotated",
    "updated",
    "revoked",
    "removed",
    "accepted",
    "withdrawn",
    "refused",
    "reset",
];

pub const KINDS: [&str; 14] = [
    "tool", "resource", "prompt", "method", "reload", "grant", "login", "approval", "pin", "admin",
    "token", "request", "key", "outage",
];

/// An entry must match all that is given. Text matches exactly.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    /// At or after this time.
    pub since: Option<u64>,
    /// Before this time.
    pub until: Option<u64>,
    /// With a higher id than this.
    pub after: Option<i64>,
    pub session: Option<String>,
    pub approval: Option<String>,
    pub rule: Option<String>,
    pub name: Option<String>,
    pub grant: Option<String>,
    pub server: Option<String>,
    pub outcome: Option<String>,
    /// As [`super::Entry::status`] gives it.
    pub status: Option<String>,
    pub kind: Option<String>,
    /// Only calls to which a plugin in shadow objected.
    pub shadow: bool,
}

impl Filter {
    /// Whether no call can match.
    pub(crate) fn is_for_events(&self) -> bool {
        let is_call = |kind| matches!(kind, "tool" | "resource" | "prompt" | "method");
        self.kind.as_deref().is_some_and(|kind| !is_call(kind))
    }

    /// Whether it asks for no more than the time, server, grant and status, which blocks keep count of.
    pub(crate) fn is_coarse(&self) -> bool {
        let (since, until, server, grant, status) = Default::default();
        Self { since, until, server, grant, status, ..self.clone() } == Self::default()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("write an age such as 24h, or a time such as 2026-03-01 or 2026-03-01T09:30:00Z")]
pub struct InvalidTime;

/// A time without an offset is in UTC.
pub fn parse_time(text: &str) -> Result<u64, InvalidTime> {
    if let Ok(age) = humantime::parse_duration(text) {
        return Ok(clock::now().saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX)));
    }
    let mut times = ["", "Z", "T00:00:00Z"].into_iter().map(|rest| format!("{text}{rest}"));
    let time = times.find_map(|it| clock::parse_rfc3339(&it)).ok_or(InvalidTime)?;
    Ok(time.max(0).cast_unsigned())
}
