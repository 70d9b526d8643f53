//! The keys of the `pin` plugin, whose records `plugins/pin/src/records.rs` describes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::IntoStaticStr;
use wicket_base::digest::sha256;
use wicket_store::audit::Event;
use wicket_store::{FoundKey, Moment, Store, StoreError};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum PinStatus {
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
    pub state: PinStatus,
    pub pinned: Option<Version>,
    pub held: Option<Version>,
    /// When `held` was first seen.
    pub seen: Option<Moment>,
    /// What follows the kind in its keys.
    #[serde(skip)]
    shelf: String,
}

/// The kinds of key that describe one shelf. The last two only inform the operator, so a pin
/// stands even if there is no room for them.
const KINDS: [&str; 3] = ["pins", "held", "texts"];

/// The values of a shelf's keys, in the order of [`KINDS`].
type Values = [Option<String>; KINDS.len()];

/// Every tool that is pinned or held, by server and name.
pub async fn list(store: &Store) -> Result<Vec<Tool>, StoreError> {
    let mut shelves = BTreeMap::<(String, String), Values>::new();
    for FoundKey { namespace, key, value } in store.find_keys("pin/*/*/*").await? {
        if let Some((kind, shelf)) = key.strip_prefix("pin/").and_then(|it| it.split_once('/'))
            && let Some(index) = KINDS.iter().position(|it| *it == kind)
        {
            shelves.entry((namespace, shelf.into())).or_default()[index] = Some(value);
        }
    }
    let mut tools = Vec::new();
    for ((plugin, shelf), values) in shelves {
        if values[..2].iter().any(Option::is_some) {
            tools.extend(tools_on(&plugin, &shelf, values)?);
        }
    }
    tools.sort_by(|a, b| (&a.server, &a.tool).cmp(&(&b.server, &b.tool)));
    Ok(tools)
}

/// Trusts `tool.held` from now on, whatever the server has offered since it was read.
pub async fn accept(store: &Store, tool: Tool, actor: String) -> Result<(), StoreError> {
    let (plugin, keys) = (tool.plugin.clone(), KINDS.map(|it| format!("pin/{it}/{}", tool.shelf)));
    store
        .update_keys(&plugin, keys, move |values, now| accepted(values, &tool, &actor, now.0))
        .await
}

fn parse<T: DeserializeOwned>(json: &Option<String>) -> Result<Shelf<T>, StoreError> {
    Ok(serde_json::from_str(json.as_deref().unwrap_or("{}"))?)
}

fn tools_on(
    plugin: &str,
    shelf: &str,
    [pins, held, texts]: Values,
) -> Result<Vec<Tool>, StoreError> {
    let (mut pins, mut held) = (parse::<Pin>(&pins)?, parse::<Held>(&held)?);
    let mut texts = parse::<String>(&texts)?;
    for name in held.keys() {
        pins.entry(name.clone()).or_default();
    }
    let server = shelf.split_once('/').map_or("", |(_, server)| server);
    let tool = |(name, mut pin): (String, Pin)| {
        let pinned = pin.trusted.pop().map(|it| Version::new(it.digest, texts.remove(&name)));
        let is_pinned = |held: &Held| pinned.as_ref().is_some_and(|it| it.digest == held.digest);
        let held = held.remove(&name).filter(|held| !is_pinned(held));
        Tool {
            server: server.into(),
            tool: name,
            plugin: plugin.into(),
            state: match (&pinned, &held) {
                (_, None) => PinStatus::Pinned,
                (None, _) => PinStatus::New,
                _ if pin.differs => PinStatus::Changed,
                _ => PinStatus::Reverted,
            },
            pinned,
            seen: held.as_ref().map(|held| Moment(held.seen)),
            held: held.map(|held| Version::new(held.digest, held.definition)),
            shelf: shelf.into(),
        }
    };
    Ok(pins.into_iter().map(tool).collect())
}

/// The shelf's new values, and the event. `None` if nothing of `tool` is held.
fn accepted(
    [pins, held, texts]: Values,
    tool: &Tool,
    actor: &str,
    now: i64,
) -> Result<Option<([String; 3], Event)>, StoreError> {
    let Some(Version { digest, definition }) = &tool.held else { return Ok(None) };
    let mut held = parse::<Held>(&held)?;
    held.retain(|name, held| *name != tool.tool || held.digest != *digest);

    let mut pins = parse::<Pin>(&pins)?;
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

    let mut texts = parse::<String>(&texts)?;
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
    Ok(Some(([pins, json!(held).to_string(), json!(texts).to_string()], event)))
}

impl Version {
    /// A text is shown only if it is the one that the digest stands for.
    fn new(digest: String, text: Option<String>) -> Self {
        Self { definition: text.filter(|text| hex::encode(sha256(text)) == digest), digest }
    }
}

#[cfg(test)]
mod tests {
    use wicket_store::audit::{Filter, Seek};

    use super::*;

    #[tokio::test]
    async fn a_held_definition_is_pinned_by_accepting_it() {
        let (store, text) = (Store::in_memory().unwrap(), r#"{"name":"pay"}"#);
        let digest = hex::encode(sha256(text));
        let pins = json!({"pay": {"trusted": [{"digest": "old", "from": 1}], "differs": true}});
        let held = json!({"pay": {"digest": digest, "seen": 2, "definition": text}});
        for (key, value) in [
            ("pin/pins/0/shop", pins.to_string()),
            ("pin/held/0/shop", held.to_string()),
            ("unrelated", "not JSON".into()),
        ] {
            assert!(store.swap_key("plugin", key.into(), None, Some(value), None).await.unwrap());
        }

        let [tool] = list(&store).await.unwrap().try_into().unwrap();
        assert_eq!((&*tool.server, &*tool.tool, tool.state), ("shop", "pay", PinStatus::Changed));
        accept(&store, tool, "ann".into()).await.unwrap();
        let [tool] = list(&store).await.unwrap().try_into().unwrap();
        assert_eq!(tool.state, PinStatus::Pinned);
        assert_eq!(json!(tool.pinned), json!({"digest": digest, "definition": text}));
        let page = store.search_audit(Filter::default(), Seek::OLDEST, 9).await.unwrap();
        let [row] = page.entries.try_into().unwrap();
        let noted = json!([row.kind, row.outcome, row.name, row.actor]);
        assert_eq!(noted, json!(["pin", "accepted", "pay", "ann"]));
    }
}
