//! A generation as one grant has it: only that grant's servers, with its policy in their chains.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::generation::Guarded;
use super::rights::Rights;
use super::{Caller, Generation};
use crate::decision::Chain;

/// By [`Rights::serial`]: at most one for each active grant, made at its first request.
#[derive(Default)]
pub(super) struct Views(RwLock<HashMap<u64, View>>);

type View = (Arc<Rights>, Arc<Generation>);

impl Views {
    pub fn drop_ended(&self) {
        self.0.write().retain(|_, (rights, _)| !rights.ended.is_cancelled());
    }
}

impl Generation {
    pub(super) fn seen_by(self: &Arc<Self>, caller: &Caller) -> Arc<Self> {
        let Some(rights) = &caller.rights else { return self.clone() };
        // A request may have been on its way in when the grant ended.
        if rights.ended.is_cancelled() || !rights.are_ready() {
            return self.with_servers(Vec::new());
        }
        if !rights.are_limited() {
            return self.clone();
        }
        if let Some((_, view)) = self.views.0.read().get(&rights.serial) {
            return view.clone();
        }
        let reached = self.servers.iter().filter(|guarded| rights.reach(&guarded.server.name));
        let view = self.with_servers(reached.map(|guarded| guarded.under(rights)).collect());
        self.views.0.write().insert(rights.serial, (rights.clone(), view.clone()));
        view
    }

    fn with_servers(&self, servers: Vec<Guarded>) -> Arc<Self> {
        Arc::new(Self { servers, views: Arc::default(), overview: Arc::default(), ..self.clone() })
    }
}

impl Guarded {
    fn under(&self, rights: &Rights) -> Self {
        let Some(policy) = rights.policy() else { return self.clone() };
        let chain = self.policy.iter().chain([policy]).chain(&self.plugins).cloned().collect();
        Self { door: self.door.with_chain(Chain::new(chain)), ..self.clone() }
    }
}
