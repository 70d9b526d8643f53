//! `/api/servers`

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use wicket_decision::Forecast;
use wicket_protocol::Json;
use wicket_risk::Category;
use wicket_store::approvals::Approval;
use wicket_store::status::QuotaUse;
use wicket_store::{Charge, Moment, Scope};

use super::{Answer, ApiRequest, Problem};
use crate::admin::overview::Rating;
use crate::runtime::{Gateway, Generation};
use crate::tools::scan;
use crate::tools::scan::{Counts, Grade, Secrets, ToolRecord};
use crate::upstream::Server;

/// Of the sessions or grants that have a counter each, a tool shows this many: the fullest.
const MAX_HOLDERS: usize = 5;

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    transport: &'static str,
    health: &'static str,
    error: Option<String>,
    checked: Option<Moment>,
    grade: Option<Grade>,
    score: Option<usize>,
    counts: Counts,
}

#[derive(Serialize)]
struct Detail<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    tools: Vec<Tool<'a>>,
    /// All that are in use here, including any that no tool's sample call reached.
    quotas: Vec<Quota<'a>>,
    quotas_truncated: bool,
}

#[derive(Serialize)]
struct Tool<'a> {
    #[serde(flatten)]
    record: &'a ToolRecord,
    policy: &'a Forecast,
    quotas: Vec<Quota<'a>>,
}

#[derive(Serialize)]
struct Quota<'a> {
    counter: &'a str,
    plugin: &'a str,
    scope: &'a str,
    holder: Option<&'a str>,
    used: u128,
    max: u128,
    seconds: u32,
}

pub async fn list(request: &ApiRequest) -> Answer {
    request.only_queries(&[])?;
    let generation = request.console.gateway.current();
    let ratings =
        request.console.overview.ratings(&generation).await.map_err(Problem::unavailable)?;
    let servers = generation.upstreams().zip(&ratings);
    Ok(Json::array(servers.map(|(server, rating)| Json::of(&summary(server, rating.as_deref())))))
}

pub async fn show(request: &ApiRequest, name: &str) -> Answer {
    request.only_queries(&[])?;
    describe(request, &request.console.gateway.current(), name).await
}

pub async fn check(request: &ApiRequest, name: &str) -> Answer {
    request.only_queries(&[])?;
    let generation = request.console.gateway.current();
    if let Some(backend) = generation.server(name) {
        // The server's health tells how it went.
        let _ = super::health::check(backend).await;
    }
    describe(request, &generation, name).await
}

/// As a scan would rate the tool, with the category that the call was judged by.
pub fn risk_of(gateway: &Gateway, approval: &Approval) -> &'static str {
    let category = Category::parse(&approval.category).unwrap_or(Category::Execute);
    if approval.kind != "tool" {
        return category.risk().into_str();
    }
    let generation = gateway.current();
    let server = generation.upstreams().find(|server| *server.name == *approval.server);
    let listed = server.and_then(|it| it.health.tools()?.find(&approval.name)?.definition.read());
    let definition: Value = listed.unwrap_or_else(|| json!({"name": approval.name}));
    let records = scan::assess(&[(&approval.server, &[definition])]);
    let levels = records.into_iter().flatten().map(|mut record| {
        if record.category != category {
            record.set_category(category);
        }
        scan::level(&record)
    });
    levels.fold(category.risk(), Ord::max).into_str()
}

async fn describe(request: &ApiRequest, generation: &Generation, name: &str) -> Answer {
    let ratings =
        request.console.overview.ratings(generation).await.map_err(Problem::unavailable)?;
    let (server, rating) = generation
        .upstreams()
        .zip(ratings)
        .find(|(server, _)| *server.name == *name)
        .ok_or_else(|| Problem::not_found(format!("there is no server named {name:?}")))?;
    let forecasts = match &rating {
        Some(rating) => request.console.overview.forecasts(generation, name, rating).await,
        None => Arc::default(),
    };
    let (mut in_use, quotas_truncated) = request.store().quotas().await?;
    let chain = generation.evaluator(name).chain;
    in_use.retain(|quota| match &quota.server {
        Some(server) => server == name,
        None => chain.enforced().iter().any(|plugin| **plugin.state_name() == *quota.plugin),
    });
    let mut by_counter = HashMap::<_, Vec<_>>::new();
    for quota in &in_use {
        by_counter.entry(&*quota.counter).or_default().push(quota);
    }
    let records = rating.iter().flat_map(|rating| &rating.tools);
    let tools = records.zip(forecasts.iter()).map(|(record, policy)| {
        let quotas = policy.charges.iter().flat_map(|charge| {
            uses(charge, by_counter.get(&*charge.counter.name).map_or(&[], Vec::as_slice))
        });
        // A counter that is not in a partial list may still be in use.
        let quotas = quotas.filter(|quota| quota.used > 0 || !quotas_truncated);
        Tool { record, policy, quotas: quotas.collect() }
    });
    Ok(Json::of(&Detail {
        summary: summary(server, rating.as_deref()),
        tools: tools.collect(),
        quotas: in_use.iter().map(Quota::from).collect(),
        quotas_truncated,
    }))
}

fn summary<'a>(server: &'a Server, rating: Option<&Rating>) -> Summary<'a> {
    let (checked, failure) = (server.health.checked(), server.health.failure());
    Summary {
        name: &server.name,
        transport: if server.is_process() { "stdio" } else { "http" },
        health: match (checked, &failure) {
            (_, Some(_)) => "down",
            (Some(_), None) => "up",
            (None, None) => "unknown",
        },
        error: failure
            .map(|it| Secrets::of(&server.config, "").mask(&it.to_error(&server.name).message)),
        checked: checked.map(|time| Moment(time.cast_signed())),
        grade: rating.map(|rating| rating.grade),
        score: rating.map(|rating| rating.score),
        counts: rating.map(|rating| rating.counts).unwrap_or_default(),
    }
}

/// What the charge's counter holds, for each holder. `named` are the counters of its name.
fn uses<'a>(Charge { counter, max, .. }: &'a Charge, named: &[&'a QuotaUse]) -> Vec<Quota<'a>> {
    // A client without a session is counted by its grant.
    let scopes: &[&str] = match counter.scope {
        Scope::Session { .. } => &["session", "grant"],
        Scope::Grant { .. } => &["grant"],
        Scope::Server(_) => &["server"],
        Scope::Global => &["global"],
    };
    let (seconds, max) = (counter.window.seconds(), u128::from(*max));
    let held = named.iter().filter(|it| {
        *it.plugin == *counter.plugin && it.seconds == seconds && scopes.contains(&&*it.scope)
    });
    let mut uses: Vec<_> =
        held.take(MAX_HOLDERS).map(|quota| Quota { max, ..Quota::from(*quota) }).collect();
    if uses.is_empty() {
        let (plugin, counter, scope) = (&*counter.plugin, &*counter.name, scopes[0]);
        uses.push(Quota { counter, plugin, scope, holder: None, used: 0, max, seconds });
    }
    uses
}

impl<'a> From<&'a QuotaUse> for Quota<'a> {
    fn from(quota: &'a QuotaUse) -> Self {
        Self {
            counter: &quota.counter,
            plugin: &quota.plugin,
            scope: &quota.scope,
            holder: quota.holder.as_deref(),
            used: quota.used,
            max: quota.max,
            seconds: quota.seconds,
        }
    }
}
