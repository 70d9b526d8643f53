//! Keeps the list of what is amiss in the policies, as they and the servers' tools change.

use std::sync::{Arc, Weak};

use indexmap::IndexSet;

use super::{Gateway, Generation};
use crate::config::policy::{KnownTool, ToolList, unbound_rules};

/// Every heartbeat carries them. `wicket validate --live` shows the rest.
const MAX_WARNINGS: usize = 50;

pub async fn follow(gateway: Weak<Gateway>) {
    let subscribe =
        |it: Arc<Gateway>| (it.reloaded.subscribe(), it.builder.upstreams.new_tools.subscribe());
    let Some((mut reloads, mut new_tools)) = gateway.upgrade().map(subscribe) else { return };
    while let Some(gateway) = gateway.upgrade() {
        let generation = gateway.current();
        if let Ok(warnings) = tokio::task::spawn_blocking(move || warnings(&generation)).await {
            gateway.policy_warnings.send_if_modified(|before| {
                for warning in warnings.iter().filter(|warning| !before.contains(warning)) {
                    tracing::warn!("{warning}");
                }
                std::mem::replace(before, warnings) != *before
            });
        }
        drop(gateway);
        tokio::select! {
            _ = reloads.changed() => {}
            _ = new_tools.changed() => {}
        }
    }
}

fn warnings(generation: &Generation) -> Vec<String> {
    let servers: Vec<_> = generation.upstreams().map(|server| &*server.name).collect();
    let lists = generation.servers.iter().filter_map(|backend| {
        let list = backend.server.health.tools().filter(|_| !generation.policies.is_empty())?;
        let tools = list.entries.values().map(|entry| KnownTool::of(entry, &backend.categories));
        Some(ToolList { server: backend.server.name.to_string(), tools: tools.collect() })
    });
    let unbound = unbound_rules(&generation.policies, &servers, &lists.collect::<Vec<_>>());
    let mistakes = generation.policies.iter().flat_map(|(_, policy)| policy.mistakes());
    let all = mistakes.map(|mistake| mistake.error).chain(unbound).map(|error| error.summary());
    all.collect::<IndexSet<_>>().into_iter().take(MAX_WARNINGS).collect()
}
