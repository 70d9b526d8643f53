//! Takes the gateway's credentials out of a server's errors, which go on to agents and the log.

use std::collections::VecDeque;

use bytes::Bytes;
use http::HeaderMap;
use memchr::memmem::Finder;
use parking_lot::RwLock;
use serde_json::Value;

use crate::protocol::{Json, Message};

/// A shorter value is no credential, and would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

/// Tokens and replaced headers to remember, since a slow call is answered after its token's time.
const MAX_RECENT: usize = 8;

const MASK: &str = "[redacted]";

#[derive(Default)]
pub struct Concealer(RwLock<Secrets>);

#[derive(Default)]
struct Secrets {
    headers: Vec<Known>,
    recent: VecDeque<Known>,
}

struct Known {
    text: String,
    /// Its longest run of letters and digits, which no JSON encoder escapes.
    trace: Finder<'static>,
}

impl Known {
    /// The secret in a header is what follows a scheme such as `Bearer`.
    fn in_header(value: &[u8]) -> Option<Self> {
        let text = str::from_utf8(value).ok()?;
        let text = text.split_once(' ').map_or(text, |(_, rest)| rest.trim());
        let run = text.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len())?;
        (text.len() >= MIN_SECRET_BYTES)
            .then(|| Self { text: text.to_owned(), trace: Finder::new(run).into_owned() })
    }
}

impl Secrets {
    fn all(&self) -> impl Iterator<Item = &Known> {
        self.headers.iter().chain(&self.recent)
    }

    fn remember(&mut self, secret: Known) {
        if self.all().all(|known| known.text != secret.text) {
            self.recent.push_front(secret);
            self.recent.truncate(MAX_RECENT);
        }
    }

    fn mask(&self, text: &mut String) -> bool {
        let mut changed = false;
        for known in self.all() {
            if text.contains(&known.text) {
                (*text, changed) = (text.replace(&known.text, MASK), true);
            }
        }
        changed
    }

    fn mask_within(&self, value: &mut Value) -> bool {
        let each = |changed, value| self.mask_within(value) | changed;
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().fold(false, each),
            Value::Object(members) => members.values_mut().fold(false, each),
            _ => false,
        }
    }
}

impl Concealer {
    pub fn set_headers(&self, headers: &HeaderMap) {
        let known = headers.values().filter_map(|value| Known::in_header(value.as_bytes()));
        let mut secrets = self.0.write();
        for replaced in std::mem::replace(&mut secrets.headers, known.collect()) {
            secrets.remember(replaced);
        }
    }

    pub fn add_token(&self, header: &[u8]) {
        if let Some(known) = Known::in_header(header) {
            self.0.write().remember(known);
        }
    }

    /// Results are left as they are: a header may be no secret, and its value a part of the data.
    pub fn conceal(&self, message: Bytes) -> Bytes {
        let secrets = self.0.read();
        if secrets.all().all(|known| known.trace.find(&message).is_none()) || !is_report(&message) {
            return message;
        }
        match serde_json::from_slice(&message) {
            Ok(mut value) => match secrets.mask_within(&mut value) {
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

/// An error, a tool's failure, a log message, or something unreadable that an error may quote.
fn is_report(message: &Bytes) -> bool {
    match Message::parse(message.clone()) {
        Ok(Message::Response(response)) => response
            .open()
            .map_or(true, |result| result.get("isError").and_then(Json::read) == Some(true)),
        Ok(Message::Notification(notification)) => notification.method() == "notifications/message",
        Ok(Message::Request(_)) => false,
        Err(_) => true,
    }
}
