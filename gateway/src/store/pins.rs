//! The keys of the `pin` plugin, whose records `plugins/pin/src/records.rs` describes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::audit::Event;
use super::keys::{Key, Swap};
use super::{Moment, Store, StoreError};

/// How many definitions of one tool a replay can tell apart.
const MAX_TRUSTED: usize = 8;
/// The plugin must be able to write a shelf back, and its values hold 64 KiB.
const MAX_SHELF_BYTES: usize = 63 << 10;

type Shelf<T> = BTreeMap<String, T>;

#[derive(Default, Serialize, Deserialize)]
struct Pin {
    trusted: Vec<Trust>,
    differs: bool,
}

#[derive(Serialize, Deserialize)]
struct Trust {
    digest: String,
    from: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Held {
    digest: String,
    seen: i64,
    definition: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pinned,
    New,
    Changed,
    /// It changed, but was last seen as it is pinned.
    Reverted,
}

/// A definition. Its text is absent if it was too large to keep.
#[derive(Debug, Clone, Serialize)]
pub struct Version {
    pub digest: String,
    pub definition: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tool {
    pub server: String,
    pub tool: String,
    /// The namespace of the plugin's keys.
    pub plugin: String,
    pub state: Standing,
    pub pinned: Option<Version>,
    pub held: Option<Version>,
    /// When `held` was first seen.
    pub seen: Option<Moment>,
    /// What follows the kind in its keys.
    #[serde(skip)]
    pub(super) shelf: String,
}

impl Store {
    /// Every tool that is pinned or held, by server and name.
    pub async fn pins(&self) -> Result<Vec<Tool>, StoreError> {
        forward!(self.pins())
    }

    /// Trusts `tool.held` from now on, whatever the server has offered since it was read.
    pub async fn accept_pin(&self, tool: Tool, actor: String) -> Result<(), StoreError> {
        forward!(self.accept_pin(tool, actor))
    }
}

/// The values of the three keys that describe one group of tools.
pub(super) struct Place<'a> {
    pub namespace: &'a str,
    pub shelf: &'a str,
    pub pins: Option<String>,
    pub held: Option<String>,
    pub texts: Option<String>,
}

/// What accepting a definition writes.
pub(super) struct Acceptance {
    pub pins: Swap,
    /// These only inform the operator, so the pin stands even if there is no room for them.
    pub notes: Vec<Swap>,
    pub event: Event,
}

pub(super) fn key(namespace: &str, kind: &str, shelf: &str) -> Result<Key, StoreError> {
    Key::new(namespace, format!("pin/{kind}/{shelf}"))
}

pub(super) fn sort(tools: &mut [Tool]) {
    tools.sort_by(|a, b| (&a.server, &a.tool).cmp(&(&b.server, &b.tool)));
}

fn parse<T: DeserializeOwned>(json: &Option<String>) -> Result<Shelf<T>, StoreError> {
    Ok(serde_json::from_str(json.as_deref().unwrap_or("{}"))?)
}

impl Place<'_> {
    pub fn tools(&self) -> Result<Vec<Tool>, StoreError> {
        let (mut pins, mut held) = (parse::<Pin>(&self.pins)?, parse::<Held>(&self.held)?);
        let mut texts = parse::<String>(&self.texts)?;
        for name in held.keys() {
            pins.entry(name.clone()).or_default();
        }
        let server = self.shelf.split_once('/').map_or("", |(_, server)| server);
        let tool = |(name, mut pin): (String, Pin)| {
            let pinned = pin.trusted.pop().map(|it| Version::new(it.digest, texts.remove(&name)));
            let is_pinned =
                |held: &Held| pinned.as_ref().is_some_and(|it| it.digest == held.digest);
            let held = held.remove(&name).filter(|held| !is_pinned(held));
            Tool {
                server: server.into(),
                tool: name,
                plugin: self.namespace.into(),
                state: match (&pinned, &held) {
                    (_, None) => Standing::Pinned,
                    (None, _) => Standing::New,
                    _ if pin.differs => Standing::Changed,
                    _ => Standing::Reverted,
                },
                pinned,
                seen: held.as_ref().map(|held| Moment(held.seen)),
                held: held.map(|held| Version::new(held.digest, held.definition)),
                shelf: self.shelf.into(),
            }
        };
        Ok(pins.into_iter().map(tool).collect())
    }

    /// `None` if nothing of `tool` is held.
    pub fn accept(
        self,
        tool: &Tool,
        actor: &str,
        now: i64,
    ) -> Result<Option<Acceptance>, StoreError> {
        let Some(Version { digest, definition }) = &tool.held else { return Ok(None) };
        let mut held = parse::<Held>(&self.held)?;
        held.retain(|name, held| *name != tool.tool || held.digest != *digest);

        let mut pins = parse::<Pin>(&self.pins)?;
        let pin = pins.entry(tool.tool.clone()).or_default();
        let replaced = pin.trusted.last_mut().map(|last| {
            last.until = Some(now);
            last.digest.clone()
        });
        pin.trusted.push(Trust { digest: digest.clone(), from: now, until: None });
        pin.trusted.drain(..pin.trusted.len().saturating_sub(MAX_TRUSTED));
        pin.differs = held.contains_key(&tool.tool);
        let pins = json!(pins).to_string();
        if pins.len() > MAX_SHELF_BYTES {
            let (size, max) = (pins.len(), MAX_SHELF_BYTES);
            return Err(StoreError::TooLarge { what: "group of pins", size, max });
        }

        let mut texts = parse::<String>(&self.texts)?;
        texts.extend(definition.clone().map(|text| (tool.tool.clone(), text)));

        let detail = json!({"plugin": tool.plugin, "digest": digest, "replaces": replaced});
        let event = Event {
            kind: "pin",
            outcome: "accepted",
            name: tool.tool.clone(),
            server: Some(tool.server.clone()),
            actor: Some(actor.into()),
            detail: Some(detail.to_string()),
            ..Event::default()
        };
        let swap = |kind: &str, old: Option<String>, new: String| {
            Swap::new(key(self.namespace, kind, self.shelf)?, old, Some(new), None)
        };
        let notes = [
            swap("held", self.held, json!(held).to_string()),
            swap("texts", self.texts, json!(texts).to_string()),
        ];
        let notes = notes.into_iter().flatten().collect();
        Ok(Some(Acceptance { pins: swap("pins", self.pins, pins)?, notes, event }))
    }
}

impl Version {
    /// A text is shown only if it is the one that the digest stands for.
    fn new(digest: String, text: Option<String>) -> Self {
        Self { definition: text.filter(|text| hex::encode(Sha256::digest(text)) == digest), digest }
    }
}
