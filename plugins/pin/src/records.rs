//! What is kept in the store. `gateway/src/tools/guards/pin.rs` reads and writes the same records.
//!
//! A server's tools are spread over shelves by name, so that a call reads one small key and a whole
//! list is written in few. Each `pin/KIND/SHELF/SERVER` holds a JSON object by tool.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wicket_sdk::{Refused, Store};

use crate::canonical::digest;

/// The gateway's limit.
pub const MAX_VALUE_BYTES: usize = 64 << 10;
/// Each holds the pins of some 400 tools.
const SHELVES: u8 = 64;
/// The longest tool name that MCP recommends. A longer one is cut, and told apart by its digest.
const MAX_NAME_BYTES: usize = 128;
/// As many as the plugin can have instances.
const MAX_ATTEMPTS: usize = 16;

pub type Shelf<T> = BTreeMap<String, T>;

pub struct Place {
    pub shelf: u8,
    pub id: String,
}

impl Place {
    pub fn of(name: &str) -> Self {
        let id = if name.len() <= MAX_NAME_BYTES {
            name.into()
        } else {
            format!("{}#{}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)], digest(name))
        };
        Self { shelf: Sha256::digest(name)[0] % SHELVES, id }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub trusted: Vec<Trust>,
    /// Whether the tool was last seen with another definition.
    pub differs: bool,
}

/// Times are in milliseconds since 1970.
#[derive(Serialize, Deserialize)]
pub struct Trust {
    pub digest: String,
    pub from: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
}

impl Pin {
    pub fn trusts(&self, digest: &str, time: u64) -> bool {
        self.trusted.iter().any(|trust| {
            trust.digest == digest && (trust.from..trust.until.unwrap_or(u64::MAX)).contains(&time)
        })
    }
}

/// The last definition of a tool that was refused.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub digest: String,
    pub seen: u64,
    /// None if it is too large to keep.
    pub definition: Option<String>,
}

pub fn key(kind: &str, shelf: u8, server: &str) -> String {
    format!("pin/{kind}/{shelf}/{server}")
}

pub fn encode(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("records have only strings as keys")
}

pub fn size(record: &impl Serialize) -> usize {
    encode(record).len()
}

fn decode<T: DeserializeOwned>(key: &str, text: &str) -> Result<T, Refused> {
    serde_json::from_str(text).map_err(|error| Refused(format!("{key} is damaged: {error}")))
}

pub fn read<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>, Refused> {
    store.get(key)?.map(|text| decode(key, &text)).transpose()
}

pub fn update<T: Serialize + DeserializeOwned>(
    store: &dyn Store,
    key: &str,
    ttl_seconds: Option<u32>,
    mut change: impl FnMut(&mut Shelf<T>),
) -> Result<(), Refused> {
    for _ in 0..MAX_ATTEMPTS {
        let old = store.get(key)?;
        let mut shelf = decode(key, old.as_deref().unwrap_or("{}"))?;
        change(&mut shelf);
        let new = encode(&shelf);
        if old.as_ref() == Some(&new) || store.swap(key, old.as_deref(), Some(&new), ttl_seconds)? {
            return Ok(());
        }
    }
    Err(Refused(format!("{key} keeps changing")))
}
