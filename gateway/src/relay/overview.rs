//! What is known of each server's tools, for an operator. Nothing here reaches a server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinError;

use super::generation::Guarded;
use super::{Caller, Generation};
use crate::decision::Outlook;
use crate::plugin::{Call, Kind};
use crate::protocol::Json;
use crate::scan::{Counts, Grade, Secrets, ToolRecord, assess, score};
use crate::upstream::{Entry, List};

/// A verdict may rest on the time or on a plugin's keys, so plugins are asked again after this long.
const OUTLOOK_LIFETIME: Duration = Duration::from_secs(10);

/// However many tools there are, a page that stays open keeps plugins busy one part in this many.
const REST_PER_WORK: u32 = 50;

/// Lasts as long as its generation, and holds one entry for each server.
#[derive(Default)]
pub(super) struct Overview {
    ratings: Mutex<Vec<Option<Arc<Rating>>>>,
    outlooks: Mutex<HashMap<Arc<str>, Outlooks>>,
}

/// A scan's view of one list.
pub struct Rating {
    list: Arc<List>,
    /// In the list's order.
    pub tools: Vec<ToolRecord>,
    pub grade: Grade,
    pub score: usize,
    pub counts: Counts,
}

struct Outlooks {
    list: Arc<List>,
    of_tools: Arc<[Outlook]>,
    until: Instant,
}

impl Generation {
    /// In the order of [`upstreams`](Self::upstreams). None for a server that has listed nothing yet.
    pub async fn ratings(&self) -> Result<Vec<Option<Arc<Rating>>>, JoinError> {
        let mut ratings = self.overview.ratings.lock().await;
        let lists: Vec<_> = self.upstreams().map(|server| server.health.tools()).collect();
        let rated = ratings.iter().map(|it| it.as_ref().map(|it| Arc::as_ptr(&it.list).addr()));
        if !rated.eq(lists.iter().map(|it| it.as_ref().map(|it| Arc::as_ptr(it).addr()))) {
            let servers = self.servers.clone();
            *ratings = tokio::task::spawn_blocking(move || rate(&servers, lists)).await?;
        }
        Ok(ratings.clone())
    }

    /// What the server's chain does with each of the rated tools, without any grant's policy.
    pub async fn outlooks(&self, server: &str, Rating { list, .. }: &Rating) -> Arc<[Outlook]> {
        let Some(guarded) = self.server(server) else { return Arc::default() };
        let mut known = self.overview.outlooks.lock().await;
        let began = Instant::now();
        if let Some(known) =
            known.get(server).filter(|it| Arc::ptr_eq(&it.list, list) && began < it.until)
        {
            return known.of_tools.clone();
        }
        // With a session, a charge shows whether it is counted by session.
        let (caller, session) = (Caller::local(), Arc::<str>::from("console"));
        let calls = list.entries.values().cloned().collect::<Vec<_>>();
        let (on, door) = (guarded.clone(), guarded.door.clone());
        // Each call has its tool classified.
        let calls = tokio::task::spawn_blocking(move || {
            let call = |entry: &Arc<Entry>| Call {
                session: Some(session.clone()),
                arguments: sample_arguments(entry).into_source(),
                ..caller.call(&on, Kind::Tool, &entry.name, Some(entry))
            };
            calls.iter().map(call).collect()
        });
        let Ok(calls) = calls.await else { return Arc::default() };
        let of_tools: Arc<[_]> = door.outlooks(calls).await.into();
        let until = Instant::now() + OUTLOOK_LIFETIME.max(began.elapsed() * REST_PER_WORK);
        let outlooks = Outlooks { list: list.clone(), of_tools: of_tools.clone(), until };
        known.insert(guarded.server.name.clone(), outlooks);
        of_tools
    }
}

/// One of each number, so that a limit on an amount shows its counter.
fn sample_arguments(entry: &Entry) -> Json {
    let definition: Value = entry.definition.read().unwrap_or_default();
    let properties = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    let numbers = properties.filter(|(_, it)| it["type"] == "integer" || it["type"] == "number");
    numbers.map(|(name, _)| (name.clone(), 1)).collect::<Value>().into()
}

/// All servers together, as a scan of the gateway file takes them.
fn rate(servers: &[Guarded], lists: Vec<Option<Arc<List>>>) -> Vec<Option<Arc<Rating>>> {
    let read = |list: &Option<Arc<List>>| -> Vec<Value> {
        let entries = list.iter().flat_map(|list| list.entries.values());
        entries.map(|it| it.definition.read().unwrap_or_else(|| json!({"name": it.name}))).collect()
    };
    let definitions: Vec<_> = lists.iter().map(read).collect();
    let named: Vec<_> =
        servers.iter().zip(&definitions).map(|(on, tools)| (&*on.server.name, &**tools)).collect();
    let rated = servers.iter().zip(lists).zip(assess(&named)).map(|((on, list), mut tools)| {
        let secrets = Secrets::of(&on.server.config, "");
        for tool in &mut tools {
            tool.adjust(on.categories.0.get(&tool.name).copied(), &secrets);
        }
        let (grade, score, counts) = (Grade::of(&tools), score(&tools), Counts::of(&tools));
        Some(Arc::new(Rating { list: list?, tools, grade, score, counts }))
    });
    rated.collect()
}
