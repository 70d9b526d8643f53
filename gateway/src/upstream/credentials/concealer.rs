//! Takes a server's credentials out of what it says, which goes on to agents and the log.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use parking_lot::RwLock;
use regex::bytes::Regex;
use serde_json::Value;
use wicket_protocol::{Json, Message, Object};

use super::known::Known;
use super::secrets::{self, Parts};
use crate::config::{HttpConfig, StdioConfig};

/// Tokens and replaced headers to remember, since a slow call is answered after its token's time.
const MAX_RECENT: usize = 8;

/// By these a message finds its way, or the gateway asks for more. Each is spared at its own depth.
const SPARED: [(usize, &str); 5] = [
    (1, "\"id\""),
    (1, "\"method\""),
    (2, "\"progressToken\""),
    (2, "\"requestState\""),
    (2, "\"nextCursor\""),
];

#[derive(Default)]
pub struct Concealer(RwLock<Secrets>);

#[derive(Default)]
struct Secrets {
    configured: Vec<Parts>,
    recent: VecDeque<Parts>,
    /// The longest is first, since masking a part of it would leave the rest to be seen.
    all: Vec<Known>,
    /// Rules out nearly every message in one pass. Without it, each is searched.
    traces: Option<Regex>,
}

impl Secrets {
    fn remember(&mut self, parts: Parts) {
        if !parts.is_empty() && !self.configured.iter().chain(&self.recent).any(|it| *it == parts) {
            self.recent.push_front(parts);
            self.recent.truncate(MAX_RECENT);
        }
    }

    fn index(&mut self) {
        self.all = self.configured.iter().chain(&self.recent).flatten().cloned().collect();
        self.all.sort_by_cached_key(|it| (Reverse(it.text.len()), it.text.clone()));
        self.all.dedup();
        let mut traces: Vec<_> = self.all.iter().map(|known| &*known.trace).collect();
        traces.sort_unstable();
        traces.dedup();
        self.traces = (!traces.is_empty()).then(|| Regex::new(&traces.join("|")).ok()).flatten();
    }

    fn may_be_in(&self, text: &[u8]) -> bool {
        !self.all.is_empty() && self.traces.as_ref().is_none_or(|traces| traces.is_match(text))
    }

    fn mask(&self, text: &str, is_report: bool) -> Option<String> {
        let wanted = self.all.iter().filter(|known| known.is_credential || is_report);
        wanted.fold(None, |done, known| known.mask(done.as_deref().unwrap_or(text)).or(done))
    }

    /// Changes only the strings that hold a secret, so that all else keeps its spelling.
    fn mask_json(&self, json: &str, is_report: bool) -> Option<String> {
        let (mut masked, mut copied) = (String::new(), 0);
        for at in strings(json).filter(|at| self.may_be_in(json[at.clone()].as_bytes())) {
            let string = &json[at.clone()];
            let new = match serde_json::from_str::<String>(string) {
                Ok(text) => self.mask(&text, is_report).map(|text| Value::from(text).to_string()),
                // It has half of a surrogate pair.
                Err(_) => self.mask(string, is_report),
            };
            if let Some(new) = new {
                masked.extend([&json[copied..at.start], &new]);
                copied = at.end;
            }
        }
        (copied > 0).then(|| masked + &json[copied..])
    }
}

impl Concealer {
    pub fn of_process(config: &StdioConfig) -> Self {
        let configured = vec![secrets::of_process(config)];
        let mut secrets = Secrets { configured, ..Secrets::default() };
        secrets.index();
        Self(RwLock::new(secrets))
    }

    pub fn set_configured(&self, config: &HttpConfig) {
        let configured = secrets::of_http(config);
        let mut secrets = self.0.write();
        for replaced in std::mem::replace(&mut secrets.configured, configured) {
            secrets.remember(replaced);
        }
        secrets.index();
    }

    pub fn add_token(&self, header: &[u8]) {
        let mut secrets = self.0.write();
        secrets.remember(secrets::in_header(&String::from_utf8_lossy(header), true));
        secrets.index();
    }

    /// Takes a message, or any other text.
    pub fn conceal(&self, message: Bytes) -> Bytes {
        let secrets = self.0.read();
        if !secrets.may_be_in(&message) {
            return message;
        }
        let text = String::from_utf8_lossy(&message);
        let masked = match Message::parse(message.clone()) {
            Ok(parsed) => secrets.mask_json(&text, is_report(parsed)),
            // An error or the log may quote it.
            Err(_) => secrets.mask(&text, true),
        };
        masked.map_or(message, Bytes::from)
    }
}

/// Where the keys and strings of valid JSON are, with their quotes, but for the [`SPARED`] values.
fn strings(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at, mut depth, mut last) = (json.as_bytes(), 0, 0_usize, 0..0);
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            match bytes.get(start)? {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b'"' => {
                    loop {
                        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                        if bytes[at - 1] == b'"' {
                            break;
                        }
                        at += 1;
                    }
                    let key = std::mem::replace(&mut last, start..at);
                    let is_value = json[key.end..start].trim() == ":";
                    if !is_value || !SPARED.contains(&(depth, &json[key])) {
                        return Some(start..at);
                    }
                }
                _ => {}
            }
        }
    })
}

/// An error, a tool's or a task's failure, or a log message.
fn is_report(message: Message) -> bool {
    match message {
        Message::Response(response) => response.open().map_or(true, |result| {
            let tasks = result.get("tasks").and_then(Json::read::<Vec<Value>>).unwrap_or_default();
            let task = result.get("task").and_then(Json::read::<Value>);
            has_failed(&result) || tasks.iter().chain(&task).any(|task| task["status"] == "failed")
        }),
        Message::Notification(notification) => match notification.method() {
            "notifications/message" => true,
            method => method.starts_with("notifications/tasks") && has_failed(&notification.params),
        },
        Message::Request(_) => false,
    }
}

/// Of a tool's result, or of a task, which may hold one.
fn has_failed(outcome: &Object) -> bool {
    outcome.get("isError").and_then(Json::read) == Some(true)
        || outcome.text("status").as_deref() == Some("failed")
        || outcome
            .get("result")
            .and_then(Json::read::<Value>)
            .is_some_and(|it| it["isError"] == true)
}
