//! The links to one server that belong to no session: those of stateless clients, or the one that all share.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::Caller;
use crate::protocol::meta::{Profile, own_info};
use crate::protocol::{Json, Revision};
use crate::upstream::{Failure, Greeting, Link, List, Origin, Server};

/// A session-based server needs a link for each set of capabilities and of roots. Past this the least used goes.
const MAX_LINKS_PER_GRANT: usize = 16;

/// Past this many, no further tool is remembered as one that asks questions.
const MAX_ASKERS: usize = 4096;

pub(super) struct Pool {
    server: Arc<Server>,
    /// By grant, so that what a server remembers of one never shows to another.
    links: Mutex<HashMap<Arc<str>, Vec<Pooled>>>,
    /// Digests of the names of the tools, resources and prompts that have asked a question.
    askers: Mutex<HashSet<u64>>,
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
        let (links, askers, last_check) = Default::default();
        Arc::new(Self { server, links, askers, last_check })
    }

    pub fn note_asker(&self, name: &str) {
        let mut askers = self.askers.lock();
        if askers.len() < MAX_ASKERS {
            let digest = askers.hasher().hash_one(name);
            askers.insert(digest);
        }
    }

    pub fn is_asker(&self, name: &str) -> bool {
        let askers = self.askers.lock();
        askers.contains(&askers.hasher().hash_one(name))
    }

    pub fn link(&self, caller: &Caller, client: &Profile) -> Arc<Link> {
        self.lane(caller, client, None, None).link
    }

    /// A session-based process cannot say which call a question belongs to. Once it has asked one,
    /// a call that is `apart` gets a process on which no other is running, while there is room.
    /// A link has the `roots` of the first call that brings any, and takes no call with others.
    pub fn lane(
        &self,
        caller: &Caller,
        client: &Profile,
        apart: Option<&Origin>,
        roots: Option<&Json>,
    ) -> Lane {
        let for_all = self.server.is_shared();
        let is_single = for_all || self.server.is_in_foreground();
        let mut links = self.links.lock();
        let capabilities = links.hasher().hash_one(&client.capabilities);
        let links =
            links.entry(if for_all { Arc::default() } else { caller.grant.clone() }).or_default();
        let fits = |Pooled { capabilities: its, lane: Lane { link, .. }, .. }: &Pooled| {
            is_single
                || *its == capabilities
                    && roots.is_none_or(|roots| link.roots().is_none_or(|it| it == *roots))
                || link.connected().is_some_and(|peer| peer.revision.is_stateless())
        };
        let give_roots = |lane: &Lane| {
            roots.filter(|_| !for_all).inspect(|roots| lane.link.set_roots(roots));
        };
        let with_these_roots = roots.and_then(|roots| {
            links.iter().position(|it| fits(it) && it.lane.link.roots().as_ref() == Some(roots))
        });
        let first = with_these_roots.or_else(|| links.iter().position(fits));
        let chosen = if let Some(origin) = apart
            && !is_single
            && first.is_some_and(|first| links[first].lane.link.has_asked())
        {
            let free = links.iter().position(|pooled| {
                fits(pooled)
                    && Arc::strong_count(&pooled.lane.users) == 1
                    && !pooled.lane.link.stays_in_doubt(origin)
            });
            free.or(first.filter(|_| links.len() == MAX_LINKS_PER_GRANT))
        } else {
            first
        };
        if let Some(pooled) = chosen.map(|index| &mut links[index]) {
            pooled.last_used = Instant::now();
            give_roots(&pooled.lane);
            return pooled.lane.clone();
        }
        let greeting = if for_all { None } else { greeting(client) }
            .or_else(|| greeting(&anyone(client.revision)))
            .expect("the gateway's own greeting is small");
        let lane = Lane::of(Link::new(self.server.clone(), greeting, true));
        give_roots(&lane);
        if links.len() == MAX_LINKS_PER_GRANT {
            let oldest = (0..links.len()).min_by_key(|index| links[*index].last_used);
            links.remove(oldest.unwrap_or_default());
        }
        links.push(Pooled { capabilities, lane: lane.clone(), last_used: Instant::now() });
        lane
    }

    /// An idle link like `old` on which `origin` can be asked. None if there can be no further link.
    pub fn spare_lane(
        &self,
        caller: &Caller,
        client: &Profile,
        origin: &Origin,
        old: &Lane,
    ) -> Option<Lane> {
        if self.server.is_shared() || self.server.is_in_foreground() {
            return None;
        }
        let roots = old.link.roots();
        let mut links = self.links.lock();
        let capabilities = links.hasher().hash_one(&client.capabilities);
        let links = links.get_mut(&caller.grant)?;
        let free = links.iter().position(|pooled| {
            pooled.capabilities == capabilities
                && Arc::strong_count(&pooled.lane.users) == 1
                && pooled.lane.link.roots() == roots
                && !pooled.lane.link.is_in_doubt(origin)
        });
        if let Some(index) = free {
            links[index].last_used = Instant::now();
            return Some(links[index].lane.clone());
        }
        if links.len() == MAX_LINKS_PER_GRANT {
            return None;
        }
        let lane = Lane::of(Link::new(self.server.clone(), greeting(client)?, true));
        if let Some(roots) = &roots {
            lane.link.set_roots(roots);
        }
        links.push(Pooled { capabilities, lane: lane.clone(), last_used: Instant::now() });
        Some(lane)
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

/// Roots are offered to find out whether the server would keep to them. It is told that there are none.
fn anyone(revision: Revision) -> Profile {
    let capabilities =
        json!({"roots": {}, "sampling": {}, "elicitation": {"form": {}, "url": {}}}).into();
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
