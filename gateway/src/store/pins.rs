//! The keys of the `pin` plugin, whose records `plugins/pin/src/records.rs` describes.

use std::collections::BTreeMap;

use rusqlite::{Connection, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::audit::{self, Event};
use super::database::from_json;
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
    shelf: String,
}

impl Store {
    /// Every tool that is pinned or held, by server and name.
    pub async fn pins(&self) -> Result<Vec<Tool>, StoreError> {
        self.read(|db, now| {
            let mut shelves = db.prepare(
                "SELECT DISTINCT namespace, substr(key, length('pin/pins/') + 1) FROM keys
                 WHERE key GLOB 'pin/pins/*/*' OR key GLOB 'pin/held/*/*'",
            )?;
            let mut tools = Vec::new();
            for row in shelves.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
                let (namespace, shelf): (String, String) = row?;
                tools.extend(Place { db, now, namespace: &namespace, shelf: &shelf }.tools()?);
            }
            tools.sort_by(|a, b| (&a.server, &a.tool).cmp(&(&b.server, &b.tool)));
            Ok(tools)
        })
        .await
    }

    /// Trusts `tool.held` from now on, whatever the server has offered since it was read.
    pub async fn accept_pin(&self, tool: Tool, actor: String) -> Result<(), StoreError> {
        self.write(move |db, now| {
            Place { db, now, namespace: &tool.plugin, shelf: &tool.shelf }.accept(&tool, actor)
        })
        .await?
    }
}

struct Place<'a> {
    db: &'a Connection,
    now: i64,
    namespace: &'a str,
    shelf: &'a str,
}

impl Place<'_> {
    fn key(&self, kind: &str) -> Result<Key> {
        Key::new(self.namespace, format!("pin/{kind}/{}", self.shelf))
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.to_string().into()))
    }

    fn get<T: DeserializeOwned>(&self, kind: &str) -> Result<Shelf<T>> {
        from_json(self.key(kind)?.get(self.db, self.now)?.as_deref().unwrap_or("{}"))
    }

    fn set(&self, kind: &str, value: String) -> Result<Result<bool, StoreError>> {
        let key = self.key(kind)?;
        let old = key.get(self.db, self.now)?;
        match Swap::new(key, old, Some(value), None) {
            Ok(swap) => swap.apply(self.db, self.now),
            Err(error) => Ok(Err(error)),
        }
    }

    fn tools(&self) -> Result<Vec<Tool>> {
        let (mut pins, mut held) = (self.get::<Pin>("pins")?, self.get::<Held>("held")?);
        let mut texts = self.get::<String>("texts")?;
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

    /// The inner error refuses this change alone; the outer one fails the transaction.
    fn accept(&self, tool: &Tool, actor: String) -> Result<Result<(), StoreError>> {
        let Some(Version { digest, definition }) = &tool.held else { return Ok(Ok(())) };
        let mut held = self.get::<Held>("held")?;
        held.retain(|name, held| *name != tool.tool || held.digest != *digest);

        let mut pins = self.get::<Pin>("pins")?;
        let pin = pins.entry(tool.tool.clone()).or_default();
        let replaced = pin.trusted.last_mut().map(|last| {
            last.until = Some(self.now);
            last.digest.clone()
        });
        pin.trusted.push(Trust { digest: digest.clone(), from: self.now, until: None });
        pin.trusted.drain(..pin.trusted.len().saturating_sub(MAX_TRUSTED));
        pin.differs = held.contains_key(&tool.tool);
        let pins = json!(pins).to_string();
        if pins.len() > MAX_SHELF_BYTES {
            let (size, max) = (pins.len(), MAX_SHELF_BYTES);
            return Ok(Err(StoreError::TooLarge { what: "group of pins", size, max }));
        }
        if let Err(error) = self.set("pins", pins)? {
            return Ok(Err(error));
        }

        // These two only inform the operator, so the pin stands even if there is no room for them.
        let _ = self.set("held", json!(held).to_string())?;
        let mut texts = self.get::<String>("texts")?;
        texts.extend(definition.clone().map(|text| (tool.tool.clone(), text)));
        let _ = self.set("texts", json!(texts).to_string())?;

        let detail = json!({"plugin": tool.plugin, "digest": digest, "replaces": replaced});
        let event = Event {
            kind: "pin",
            outcome: "accepted",
            name: tool.tool.clone(),
            server: Some(tool.server.clone()),
            actor: Some(actor),
            detail: Some(detail.to_string()),
            ..Event::default()
        };
        audit::note(self.db, self.now, &event).map(Ok)
    }
}

impl Version {
    /// A text is shown only if it is the one that the digest stands for.
    fn new(digest: String, text: Option<String>) -> Self {
        Self { definition: text.filter(|text| hex::encode(Sha256::digest(text)) == digest), digest }
    }
}
