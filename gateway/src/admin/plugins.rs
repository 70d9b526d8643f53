//! Each server's chain, and how its plugins are doing.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::{Answer, Asked};
use crate::plugin::{Code, Mode, Plugin};
use crate::protocol::Json;
use crate::relay::Generation;
use crate::store::Moment;
use crate::store::status::Reload;

#[derive(Serialize)]
struct Overview {
    last_reload: Option<Reload>,
    started: Moment,
    chains: Vec<ChainView>,
}

#[derive(Serialize)]
struct ChainView {
    server: String,
    plugins: Vec<PluginView>,
}

#[derive(Serialize)]
struct PluginView {
    name: String,
    /// It is in every server's chain, and its figures are those of all together.
    shared: bool,
    built_in: bool,
    digest: String,
    mode: &'static str,
    permissions: Permissions,
    hooks_run: u64,
    mean_us: u128,
    max_us: u128,
    faults: u64,
    last_fault: Option<LastFault>,
}

#[derive(Serialize)]
struct Permissions {
    store: bool,
    rewrite: bool,
    http: Vec<String>,
}

#[derive(Serialize)]
struct LastFault {
    time: Moment,
    message: String,
}

pub async fn list(asked: &Asked) -> Answer {
    asked.only_queries(&[])?;
    let generation = asked.console.gateway.current();
    Ok(Json::of(&Overview {
        last_reload: (asked.console.last_reload)(),
        started: asked.console.started,
        chains: generation.upstreams().map(|server| chain(&generation, &server.name)).collect(),
    }))
}

fn chain(generation: &Generation, server: &str) -> ChainView {
    let loaded = generation.plugins();
    let is_shared = |plugin| loaded.iter().any(|(of, it)| of.is_none() && Arc::ptr_eq(it, plugin));
    let shadows = loaded.iter().filter_map(|(of, plugin)| {
        let applies = of.as_deref().is_none_or(|of| of == server);
        (applies && plugin.blueprint().mode == Mode::Shadow).then_some(plugin)
    });
    let chain = generation.chain(server);
    let plugins = chain.enforced().iter().chain(shadows);
    let plugins = plugins.map(|plugin| describe(plugin, is_shared(plugin))).collect();
    ChainView { server: server.into(), plugins }
}

fn describe(plugin: &Plugin, shared: bool) -> PluginView {
    let (blueprint, stats) = (plugin.blueprint(), plugin.stats());
    let micros = |time: Duration| time.as_nanos().div_ceil(1000);
    PluginView {
        name: plugin.name().to_string(),
        shared,
        built_in: matches!(blueprint.code, Code::BuiltIn(_)),
        digest: plugin.digest().to_string(),
        mode: blueprint.mode.as_str(),
        permissions: Permissions {
            store: blueprint.permit.store,
            rewrite: blueprint.permit.rewrite,
            http: blueprint.permit.http.iter().map(ToString::to_string).collect(),
        },
        hooks_run: stats.hooks_run,
        mean_us: micros(stats.mean()),
        max_us: micros(stats.max),
        faults: stats.faults,
        last_fault: stats.last_fault.map(|(time, fault)| LastFault {
            time: Moment(time.cast_signed()),
            message: fault.to_string(),
        }),
    }
}
