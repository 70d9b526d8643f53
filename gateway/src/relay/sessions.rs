//! The table of open sessions.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::Session;
use crate::protocol::RpcError;

#[derive(Default)]
pub(super) struct Sessions(RwLock<HashMap<Arc<str>, Arc<Session>>>);

impl Sessions {
    pub fn insert(&self, session: Arc<Session>, limit: usize) -> Result<(), RpcError> {
        let mut sessions = self.0.write();
        if sessions.len() >= limit {
            return Err(RpcError::internal(format!(
                "The gateway's limit of {limit} open sessions is reached"
            )));
        }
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
