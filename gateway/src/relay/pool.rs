//! The links to one server that belong to no session: those of stateless clients, or the one that all share.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::Caller;
use crate::protocol::Revision;
use crate::protocol::meta::{Profile, own_info};
use crate::upstream::{Greeting, Link, Server};

/// A session-based server needs a link for each set of capabilities. Past this the least used goes.
const MAX_LINKS_PER_GRANT: usize = 16;

pub(super) struct Pool {
    server: Arc<Server>,
    /// By grant, so that what a server remembers of one never shows to another.
    links: Mutex<HashMap<Arc<str>, Vec<Pooled>>>,
}

struct Pooled {
    /// A digest, since a client chooses their size.
    capabilities: u64,
    link: Arc<Link>,
    last_used: Instant,
}

impl Pool {
    pub fn new(server: Arc<Server>) -> Arc<Self> {
        Arc::new(Self { server, links: Mutex::default() })
    }

    pub fn link(&self, caller: &Caller, client: &Profile) -> Arc<Link> {
        let for_all = self.server.is_shared();
        let mut links = self.links.lock();
        let capabilities = links.hasher().hash_one(&client.capabilities);
        let links =
            links.entry(if for_all { Arc::default() } else { caller.grant.clone() }).or_default();
        let fits = |pooled: &&mut Pooled| {
            for_all
                || pooled.capabilities == capabilities
                || pooled.link.connected().is_some_and(|peer| peer.revision.is_stateless())
        };
        if let Some(pooled) = links.iter_mut().find(fits) {
            pooled.last_used = Instant::now();
            return pooled.link.clone();
        }
        let greeting = if for_all { None } else { greeting(client) }
            .or_else(|| greeting(&anyone(client.revision)))
            .expect("the gateway's own greeting is small");
        let link = Link::new(self.server.clone(), greeting, true);
        if links.len() == MAX_LINKS_PER_GRANT {
            links.sort_by_key(|pooled| pooled.last_used);
            links.remove(0);
        }
        links.push(Pooled { capabilities, link: link.clone(), last_used: Instant::now() });
        link
    }

    pub fn drop_idle(&self, limit: Duration) {
        self.links.lock().retain(|_, links| {
            links.retain(|pooled| {
                pooled.last_used.elapsed() < limit || Arc::strong_count(&pooled.link) > 1
            });
            !links.is_empty()
        });
    }
}

/// Roots are left out: a server would keep one client's for all the others.
fn anyone(revision: Revision) -> Profile {
    let capabilities = json!({"sampling": {}, "elicitation": {"form": {}, "url": {}}}).into();
    Profile { revision, capabilities, info: Some(own_info()), log_level: None }
}

fn greeting(client: &Profile) -> Option<Greeting> {
    let initialize = client.to_initialize().to_keep().ok()?;
    let client = Profile {
        revision: client.revision,
        log_level: None,
        ..Profile::of_initialize(&initialize).ok()?
    };
    Some(Greeting { client, initialize })
}
