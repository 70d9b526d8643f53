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
use crate::upstream::{Failure, Greeting, Link, List, Server};

/// A session-based server needs a link for each set of capabilities. Past this the least used goes.
const MAX_LINKS_PER_GRANT: usize = 16;

pub(super) struct Pool {
    server: Arc<Server>,
    /// By grant, so that what a server remembers of one never shows to another.
    links: Mutex<HashMap<Arc<str>, Vec<Pooled>>>,
    /// Locked while an operator's check runs.
    pub last_check: tokio::sync::Mutex<Option<Check>>,
}

/// When it ended, and how.
type Check = (Instant, Result<Arc<List>, Failure>);

struct Pooled {
    /// A digest, since a client chooses their size.
    capabilities: u64,
    lane: Lane,
    last_used: Instant,
}

/// A link, marked as having a call on it for as long as this is kept.
#[derive(Clone)]
pub(super) struct Lane {
    pub link: Arc<Link>,
    users: Arc<()>,
}

impl Lane {
    pub fn of(link: Arc<Link>) -> Self {
        Self { link, users: Arc::default() }
    }
}

impl Pool {
    pub fn new(server: Arc<Server>) -> Arc<Self> {
        Arc::new(Self { server, links: Mutex::default(), last_check: Default::default() })
    }

    pub fn link(&self, caller: &Caller, client: &Profile) -> Arc<Link> {
        self.lane(caller, client, false).link
    }

    /// A session-based process cannot say which call a question belongs to. Once it has asked one,
    /// a call that `wants_own` gets a process on which no other is running, while there is room.
    pub fn lane(&self, caller: &Caller, client: &Profile, wants_own: bool) -> Lane {
        let for_all = self.server.is_shared();
        let is_single = for_all || self.server.is_in_foreground();
        let mut links = self.links.lock();
        let capabilities = links.hasher().hash_one(&client.capabilities);
        let links =
            links.entry(if for_all { Arc::default() } else { caller.grant.clone() }).or_default();
        let fits = |pooled: &Pooled| {
            is_single
                || pooled.capabilities == capabilities
                || pooled.lane.link.connected().is_some_and(|peer| peer.revision.is_stateless())
        };
        let first = links.iter().position(fits);
        let chosen = if wants_own
            && !is_single
            && first.is_some_and(|first| links[first].lane.link.has_asked())
        {
            let free = links
                .iter()
                .position(|pooled| fits(pooled) && Arc::strong_count(&pooled.lane.users) == 1);
            free.or(first.filter(|_| links.len() == MAX_LINKS_PER_GRANT))
        } else {
            first
        };
        if let Some(pooled) = chosen.map(|index| &mut links[index]) {
            pooled.last_used = Instant::now();
            return pooled.lane.clone();
        }
        let greeting = if for_all { None } else { greeting(client) }
            .or_else(|| greeting(&anyone(client.revision)))
            .expect("the gateway's own greeting is small");
        let lane = Lane::of(Link::new(self.server.clone(), greeting, true));
        if links.len() == MAX_LINKS_PER_GRANT {
            let oldest = (0..links.len()).min_by_key(|index| links[*index].last_used);
            links.remove(oldest.unwrap_or_default());
        }
        links.push(Pooled { capabilities, lane: lane.clone(), last_used: Instant::now() });
        lane
    }

    pub fn drop_idle(&self, limit: Duration) {
        let is_needed = |Pooled { lane: Lane { link, .. }, last_used, .. }: &Pooled| {
            last_used.elapsed() < limit || Arc::strong_count(link) > 1 || link.is_in_use()
        };
        self.links.lock().retain(|_, links| {
            links.retain(is_needed);
            !links.is_empty()
        });
    }

    pub fn forget_each(&self, is_gone: impl Fn(&str) -> bool) {
        self.links.lock().retain(|grant, _| !is_gone(grant));
    }

    pub fn clear(&self) {
        self.links.lock().clear();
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
