//! Takes the gateway's credentials out of a server's errors, which go on to agents and the log.

use std::cmp::Reverse;
use std::collections::VecDeque;

use bytes::Bytes;
use http::HeaderMap;
use memchr::memmem::Finder;
use parking_lot::RwLock;
use serde_json::Value;

use crate::protocol::{Json, Message, Object};

/// A shorter value is no credential, and would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Tokens and replaced headers to remember, since a slow call is answered after its token's time.
const MAX_RECENT: usize = 8;

/// What parts a secret from a scheme, a name or its neighbours in a header.
const SEPARATORS: [char; 8] = [' ', '\t', ';', ',', '=', ':', '&', '"'];

const MASK: &str = "[redacted]";

#[derive(Default)]
pub struct Concealer(RwLock<Secrets>);

#[derive(Default)]
struct Secrets {
    configured: Vec<Forms>,
    recent: VecDeque<Forms>,
}

/// The parts of one value that may be a secret.
type Forms = Vec<Known>;

struct Known {
    text: String,
    /// Its longest run of letters and digits, which no JSON encoder escapes.
    trace: Finder<'static>,
}

impl Known {
    fn new(text: &str) -> Option<Self> {
        let run = text.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len())?;
        (text.len() >= MIN_SECRET_BYTES)
            .then(|| Self { text: text.to_owned(), trace: Finder::new(run).into_owned() })
    }

    /// What follows a scheme such as `Bearer` or a name such as `key=`, and each word by itself.
    fn in_value(value: &[u8]) -> Forms {
        let text = String::from_utf8_lossy(value);
        let after_scheme = text.split_once(' ').map_or(&*text, |(_, rest)| rest.trim());
        let after_name = text.split_once(SEPARATORS).map(|(_, rest)| rest.trim());
        let mut parts: Vec<_> =
            text.split(SEPARATORS).chain([after_scheme]).chain(after_name).collect();
        parts.sort_unstable();
        parts.dedup();
        let forms: Forms = parts.into_iter().filter_map(Self::new).collect();
        if forms.is_empty() { Self::new(&text).into_iter().collect() } else { forms }
    }

    /// Each value as it is sent, and as the server reads it.
    fn in_query(query: &str) -> impl Iterator<Item = Forms> {
        query.split('&').map(|pair| {
            let sent = pair.split_once('=').map_or(pair, |(_, value)| value);
            let read = url::form_urlencoded::parse(pair.as_bytes())
                .filter_map(|(_, value)| Self::new(&value));
            read.filter(|known| known.text != sent).chain(Self::new(sent)).collect()
        })
    }
}

impl Secrets {
    fn all(&self) -> impl Iterator<Item = &Known> {
        self.configured.iter().chain(&self.recent).flatten()
    }

    fn remember(&mut self, forms: Forms) {
        if forms.iter().any(|form| self.all().all(|known| known.text != form.text)) {
            self.recent.push_front(forms);
            self.recent.truncate(MAX_RECENT);
        }
    }

    /// The longest goes first, since masking a part of it would leave the rest to be seen.
    fn mask(&self, text: &mut String) -> bool {
        let mut found: Vec<_> = self.all().filter(|known| text.contains(&known.text)).collect();
        found.sort_by_key(|known| Reverse(known.text.len()));
        for known in &found {
            *text = text.replace(&known.text, MASK);
        }
        !found.is_empty()
    }

    /// Spares the id and the method, by which the message finds its way.
    fn mask_message(&self, message: &mut Value) -> bool {
        let Value::Object(members) = message else { return self.mask_within(message) };
        let contents =
            members.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "id" | "method"));
        contents.fold(false, |changed, (_, value)| self.mask_within(value) | changed)
    }

    fn mask_within(&self, value: &mut Value) -> bool {
        let each = |changed, value| self.mask_within(value) | changed;
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().fold(false, each),
            Value::Object(members) => {
                let mut changed = false;
                for (mut key, mut value) in std::mem::take(members) {
                    changed |= self.mask(&mut key) | self.mask_within(&mut value);
                    members.insert(key, value);
                }
                changed
            }
            _ => false,
        }
    }
}

impl Concealer {
    pub fn set_configured(&self, headers: &HeaderMap, query: Option<&str>) {
        let known = headers.values().map(|value| Known::in_value(value.as_bytes()));
        let known = known.chain(query.into_iter().flat_map(Known::in_query));
        let mut secrets = self.0.write();
        for replaced in std::mem::replace(&mut secrets.configured, known.collect()) {
            secrets.remember(replaced);
        }
    }

    pub fn add_token(&self, header: &[u8]) {
        self.0.write().remember(Known::in_value(header));
    }

    /// Results are left as they are: a header may be no secret, and its value a part of the data.
    pub fn conceal(&self, message: Bytes) -> Bytes {
        let secrets = self.0.read();
        if secrets.all().all(|known| known.trace.find(&message).is_none()) || !is_report(&message) {
            return message;
        }
        match serde_json::from_slice(&message) {
            Ok(mut value) => match secrets.mask_message(&mut value) {
                true => value.to_string().into(),
                false => message,
            },
            Err(_) => {
                let mut text = String::from_utf8_lossy(&message).into_owned();
                if secrets.mask(&mut text) { text.into() } else { message }
            }
        }
    }
}

/// An error, a tool's or a task's failure, a log message, or something unreadable that an error may quote.
fn is_report(message: &Bytes) -> bool {
    match Message::parse(message.clone()) {
        Ok(Message::Response(response)) => response.open().map_or(true, |result| {
            let tasks = result.get("tasks").and_then(Json::read::<Vec<Value>>).unwrap_or_default();
            let task = result.get("task").and_then(Json::read::<Value>);
            has_failed(&result) || tasks.iter().chain(&task).any(|task| task["status"] == "failed")
        }),
        Ok(Message::Notification(notification)) => match notification.method() {
            "notifications/message" => true,
            method => method.starts_with("notifications/tasks") && has_failed(&notification.params),
        },
        Ok(Message::Request(_)) => false,
        Err(_) => true,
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
