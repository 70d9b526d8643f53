//! What is remembered of a caller that has read something, and for how long.

use serde::{Deserialize, Serialize};
use wicket_sdk::{Call, Refused};

/// Each lost swap means that another call has won, and only 16 run at once.
pub const MAX_SWAPS: usize = 256;

const HOUR: u64 = 3_600_000;
/// A plugin is not told when a session ends. Marks must go some time, or they would fill the store.
const SESSION_MILLIS: u64 = 7 * 24 * HOUR;
/// Without sessions, a conversation is taken to be over after a day.
const SESSIONLESS_MILLIS: u64 = 24 * HOUR;
/// Well within what a key's lifetime can express.
const MAX_MILLIS: u64 = 10 * 366 * 24 * HOUR;
/// The key outlives its mark by this, for calls that are judged some time after they came.
const GRACE_SECONDS: u64 = 300;
/// As many as a person takes in from one message.
const MAX_SOURCES: usize = 4;

/// The `for` setting.
#[derive(Deserialize, Default)]
#[serde(try_from = "String")]
pub enum Span {
    #[default]
    Grant,
    Session,
    Millis(u64),
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_str() {
            "grant" => return Ok(Self::Grant),
            "session" => return Ok(Self::Session),
            _ => {}
        }
        millis(&text)
            .map(Self::Millis)
            .ok_or("expected `grant`, `session`, or a duration from 1s to 10 years, such as 30m")
    }
}

/// Of a duration in the configuration.
pub fn millis(text: &str) -> Option<u64> {
    let millis = u64::try_from(humantime::parse_duration(text).ok()?.as_millis()).ok()?;
    (1000..=MAX_MILLIS).contains(&millis).then_some(millis)
}

/// For a key whose content counts until then.
pub fn ttl_seconds(until: u64, now: u64) -> u32 {
    (until.saturating_sub(now) / 1000 + GRACE_SECONDS).try_into().unwrap_or(u32::MAX)
}

impl Span {
    /// Gives the caller's mark, and adds `source` to it unless `reads` says no to that mark.
    /// The two are one step, so of two parallel calls one sees the other.
    pub fn mark(
        &self,
        call: &dyn Call,
        source: Option<&Source>,
        reads: impl Fn(&Mark) -> bool,
    ) -> Result<Option<Mark>, Refused> {
        let (store, now) = (call.store(), call.time());
        let (key, until) = self.key_and_end(call);
        let current = |stored: Option<&str>| -> Result<_, Refused> {
            Ok(stored.map(Mark::parse).transpose()?.filter(|it| it.until > now))
        };
        for _ in 0..MAX_SWAPS {
            let stored = store.get(&key)?;
            let mut before = current(stored.as_deref())?;
            if let (None, Some(earlier)) = (&before, self.earlier_key(call)) {
                before = current(store.get(&earlier)?.as_deref())?;
            }
            let Some(source) = source.filter(|_| before.as_ref().is_none_or(&reads)) else {
                return Ok(before);
            };
            let mark = before.clone().unwrap_or_else(|| Mark::new(&call.id())).with(source, until);
            let (text, ttl) = (mark.to_json(), ttl_seconds(mark.until, now));
            if stored.as_ref() == Some(&text)
                || store.swap(&key, stored.as_deref(), Some(&text), Some(ttl))?
            {
                return Ok(before);
            }
        }
        Err(Refused("too many of its calls came at once".into()))
    }

    /// Where this caller's mark is kept, and when one that is made now ends.
    pub fn key_and_end(&self, call: &dyn Call) -> (String, u64) {
        let after = |millis| call.time().saturating_add(millis);
        // Rounded, so that most reads find the mark as they would write it.
        let about = |millis| after(millis).div_ceil(HOUR).saturating_mul(HOUR);
        let of_grant = || format!("grant:{}", call.grant());
        match (self, call.session()) {
            (Self::Grant, Some(_)) => (of_grant(), about(SESSION_MILLIS)),
            (Self::Session, Some(session)) => (session_key(&session), about(SESSION_MILLIS)),
            (Self::Grant | Self::Session, None) => (of_grant(), about(SESSIONLESS_MILLIS)),
            (Self::Millis(millis), _) => (of_grant(), after(*millis)),
        }
    }

    /// Where a mark from when the setting was `session` would be. It still counts.
    fn earlier_key(&self, call: &dyn Call) -> Option<String> {
        matches!(self, Self::Grant).then(|| call.session()).flatten().as_deref().map(session_key)
    }
}

fn session_key(session: &str) -> String {
    format!("session:{session}")
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct Source {
    label: String,
    name: String,
}

impl Source {
    pub fn new(label: &str, server: &str, name: &str) -> Self {
        Self { label: label.into(), name: format!("{server}/{name:.200}") }
    }
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Mark {
    until: u64,
    /// The id of the call that began it.
    first: String,
    sources: Vec<Source>,
}

impl Mark {
    fn new(call: &str) -> Self {
        Self { until: 0, first: call.into(), sources: Vec::new() }
    }

    fn parse(text: &str) -> Result<Self, Refused> {
        let mark = serde_json::from_str::<Self>(text).ok().filter(|it| !it.sources.is_empty());
        mark.ok_or_else(|| Refused("its stored mark is damaged".into()))
    }

    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it has only text and numbers")
    }

    fn with(mut self, source: &Source, until: u64) -> Self {
        if self.sources.len() < MAX_SOURCES && !self.sources.contains(source) {
            self.sources.push(source.clone());
        }
        Self { until: self.until.max(until), ..self }
    }

    /// A hook may run again for the same call, which must not then meet its own mark.
    pub fn is_only_from(&self, call: &str) -> bool {
        self.is_from(call) && self.sources.len() == 1
    }

    pub fn is_from(&self, call: &str) -> bool {
        self.first == call
    }

    /// Without its server.
    pub fn first_source(&self) -> &str {
        let name = &self.sources[0].name;
        name.split_once('/').map_or(name, |(_, name)| name)
    }

    /// The first label, and what was read. An approval holds only while its message stays the
    /// same, so the source that the held call itself adds is left out.
    pub fn describe(&self, own: Option<&Source>) -> (&str, String) {
        let sources = self.sources.iter().enumerate();
        let named: Vec<_> = sources
            .filter(|(index, source)| *index == 0 || Some(*source) != own)
            .map(|(_, Source { label, name })| format!("{name} ({label})"))
            .collect();
        (&self.sources[0].label, named.join(", "))
    }
}
