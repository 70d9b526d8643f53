//! The definitions that recorded calls name, in place of the servers' lists.

use std::collections::HashMap;
use std::sync::Arc;

use bytestring::ByteString;
use wicket_decision::ListEntry;
use wicket_host::Catalog;
use wicket_protocol::Json;
use wicket_store::{Store, StoreError};

/// The tools of many servers. Past it, all are read afresh.
const MAX_CACHED: usize = 2000;

pub struct Definitions {
    log: Store,
    by_digest: HashMap<String, Option<Arc<ListEntry>>>,
    /// By server and kind.
    catalogs: HashMap<(String, String), Arc<FirstSeen>>,
}

/// Each entry that was ever called, as it was at its first call.
#[derive(Debug, Default)]
struct FirstSeen(Vec<ByteString>);

impl Catalog for FirstSeen {
    fn definitions(&self) -> Vec<ByteString> {
        self.0.clone()
    }
}

impl Definitions {
    /// Catalogs cost a pass over the whole log.
    pub async fn new(log: &Store, with_catalogs: bool) -> Result<Self, StoreError> {
        let mut lists: HashMap<_, FirstSeen> = HashMap::new();
        if with_catalogs {
            for (server, kind, text) in log.first_definitions().await? {
                lists.entry((server, kind)).or_default().0.push(text.into());
            }
        }
        let catalogs = lists.into_iter().map(|(key, list)| (key, Arc::new(list))).collect();
        Ok(Self { log: log.clone(), by_digest: HashMap::new(), catalogs })
    }

    /// None if the log has not kept it.
    pub async fn get(&mut self, digest: &str) -> Result<Option<Arc<ListEntry>>, StoreError> {
        if let Some(known) = self.by_digest.get(digest) {
            return Ok(known.clone());
        }
        let json = self.log.definition(digest).await?.and_then(|it| Json::parse(it.into()).ok());
        let definition = json.map(|json| {
            let name = json.object().ok().and_then(|it| it.text("name"));
            Arc::new(ListEntry::new(name.unwrap_or_default().into(), json, Arc::default()))
        });
        if self.by_digest.len() >= MAX_CACHED {
            self.by_digest.clear();
        }
        self.by_digest.insert(digest.into(), definition.clone());
        Ok(definition)
    }

    pub fn catalog(&self, server: &str, kind: &str) -> Option<Arc<dyn Catalog>> {
        self.catalogs.get(&(server.into(), kind.into())).map(|list| list.clone() as _)
    }
}
