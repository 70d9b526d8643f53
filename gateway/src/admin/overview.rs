//! What is known of each server's tools, for an operator. Nothing here reaches a server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{MappedMutexGuard, MutexGuard};

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::JoinError;
use wicket_host::{Call, Kind};
use wicket_protocol::Json;

use crate::auth::Caller;
use crate::runtime::{Backend, Generation};
use crate::tools::scan::{Counts, Grade, Secrets, ToolRecord, assess, score};
use crate::upstream::List;
use wicket_decision::Forecast;
use wicket_decision::ListEntry;

/// A verdict may rest on the time or on a plugin's keys, so plugins are asked again after this long.
const FORECAST_LIFETIME: Duration = Duration::from_secs(10);

/// However many tools there are, a page that stays open keeps plugins busy one part in this many.
const REST_PER_WORK: u32 = 50;

/// Holds one entry for each server of the generation whose number stands beside them.
#[derive(Default)]
pub struct Overview {
    ratings: Mutex<(u64, Vec<Option<Arc<Rating>>>)>,
    forecasts: Mutex<(u64, HashMap<Arc<str>, Forecasts>)>,
}

/// Empties `cache` if it is of another generation.
async fn lock<'a, T: Default>(
    cache: &'a Mutex<(u64, T)>,
    generation: &Generation,
) -> MappedMutexGuard<'a, T> {
    let mut cache = cache.lock().await;
    if cache.0 != generation.number {
        *cache = (generation.number, T::default());
    }
    MutexGuard::map(cache, |cache| &mut cache.1)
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

struct Forecasts {
    list: Arc<List>,
    of_tools: Arc<[Forecast]>,
    until: Instant,
}

impl Overview {
    /// In the order of [`Generation::upstreams`]. None for a server that has listed nothing yet.
    pub async fn ratings(
        &self,
        generation: &Generation,
    ) -> Result<Vec<Option<Arc<Rating>>>, JoinError> {
        let mut ratings = lock(&self.ratings, generation).await;
        let lists: Vec<_> = generation.upstreams().map(|server| server.health.tools()).collect();
        let rated = ratings.iter().map(|it| it.as_ref().map(|it| Arc::as_ptr(&it.list).addr()));
        if !rated.eq(lists.iter().map(|it| it.as_ref().map(|it| Arc::as_ptr(it).addr()))) {
            let servers = generation.servers.clone();
            *ratings = tokio::task::spawn_blocking(move || rate(&servers, lists)).await?;
        }
        Ok(ratings.clone())
    }

    /// What the server's chain does with each of the rated tools, without any grant's policy.
    pub async fn forecasts(
        &self,
        generation: &Generation,
        server: &str,
        Rating { list, .. }: &Rating,
    ) -> Arc<[Forecast]> {
        let Some(backend) = generation.server(server) else { return Arc::default() };
        let mut known = lock(&self.forecasts, generation).await;
        let began = Instant::now();
        if let Some(known) =
            known.get(server).filter(|it| Arc::ptr_eq(&it.list, list) && began < it.until)
        {
            return known.of_tools.clone();
        }
        // With a session, a charge shows whether it is counted by session.
        let (caller, session) = (Caller::local(), Arc::<str>::from("console"));
        let calls = list.entries.values().cloned().collect::<Vec<_>>();
        let on = backend.clone();
        // Each call has its tool classified.
        let calls = tokio::task::spawn_blocking(move || {
            let call = |entry: &Arc<ListEntry>| Call {
                session: Some(session.clone()),
                arguments: sample_arguments(entry),
                ..on.call(&caller, Kind::Tool, &entry.name, Some(entry))
            };
            calls.iter().map(call).collect()
        });
        let Ok(calls) = calls.await else { return Arc::default() };
        let of_tools: Arc<[_]> = backend.evaluator.forecasts(calls).await.into();
        let until = Instant::now() + FORECAST_LIFETIME.max(began.elapsed() * REST_PER_WORK);
        let forecasts = Forecasts { list: list.clone(), of_tools: of_tools.clone(), until };
        known.insert(backend.server.name.clone(), forecasts);
        of_tools
    }
}

/// One of each number, so that a limit on an amount shows its counter.
fn sample_arguments(entry: &ListEntry) -> Json {
    let definition: Value = entry.definition.read().unwrap_or_default();
    let properties = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
    let numbers = properties.filter(|(_, it)| it["type"] == "integer" || it["type"] == "number");
    numbers.map(|(name, _)| (name.clone(), 1)).collect::<Value>().into()
}

/// All servers together, as a scan of the gateway file takes them.
fn rate(servers: &[Arc<Backend>], lists: Vec<Option<Arc<List>>>) -> Vec<Option<Arc<Rating>>> {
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
