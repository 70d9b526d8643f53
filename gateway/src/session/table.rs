//! The table of open sessions.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use wicket_base::shares::{Account, has_room};
use wicket_protocol::RpcError;

use super::Session;
use crate::auth::LOCAL;
use crate::capacity::{Cap, eviction};
use crate::config::Limits;

/// Whether `grant` may open a session, given the owner of each that is open.
pub fn check_room<'a>(
    owners: impl ExactSizeIterator<Item = &'a str>,
    grant: &str,
    limits: &Limits,
) -> Result<(), RpcError> {
    let (all, each, open) = (limits.sessions, limits.sessions_of_one_grant(), owners.len());
    if open < all.min(each) {
        return Ok(());
    }
    let held = owners.filter(|it| *it == grant).count();
    if !has_room(all, open, held, 1) {
        return Err(Cap::Sessions.refuse(all).into());
    }
    if grant != LOCAL && held >= each {
        return Err(Cap::SessionsPerGrant.refuse(each).into());
    }
    Ok(())
}

#[derive(Default)]
pub struct Sessions(RwLock<HashMap<Arc<str>, Arc<Session>>>);

impl Sessions {
    /// At a cap, this first ends sessions that have been abandoned.
    pub fn make_room(&self, grant: &str, limits: &Limits) -> Result<(), RpcError> {
        let (all, each) = (limits.sessions, limits.sessions_of_one_grant());
        if self.0.read().len() >= all.min(each) {
            let (mut open, account) = (self.all(), Account::of(grant));
            let held = open.iter().filter(|it| &*it.grant == grant).count();
            let is_at_its_own_cap = grant != LOCAL && held >= each;
            if is_at_its_own_cap {
                open.retain(|it| &*it.grant == grant);
            }
            if is_at_its_own_cap || !has_room(all, open.len(), held, 1) {
                let holders: Vec<_> = open.iter().map(|it| (it.account, it.idle_for())).collect();
                let limit = if is_at_its_own_cap { each } else { all };
                for index in eviction::choose(&holders, account, limit) {
                    self.end(&open[index].id);
                }
            }
        }
        check_room(self.0.read().values().map(|it| &*it.grant), grant, limits)
    }

    pub fn insert(&self, session: Arc<Session>, limits: &Limits) -> Result<(), RpcError> {
        let mut sessions = self.0.write();
        check_room(sessions.values().map(|it| &*it.grant), &session.grant, limits)?;
        sessions.insert(session.id.clone(), session);
        Ok(())
    }

    pub fn get(&self, id: &str) -> Option<Arc<Session>> {
        self.0.read().get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.0.read().values().cloned().collect()
    }

    pub fn end(&self, id: &str) {
        let session = self.0.write().remove(id);
        session.inspect(|session| session.end());
    }

    pub fn end_each(&self, is_over: impl Fn(&Session) -> bool) {
        for session in self.all().iter().filter(|session| is_over(session)) {
            self.end(&session.id);
        }
    }
}
