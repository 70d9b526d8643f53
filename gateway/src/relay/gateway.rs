//! The running gateway: the current generation and the open sessions.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;

use super::sessions::Sessions;
use super::{BuildError, Builder, Caller, Generation, Session, lists};
use crate::config::Config;

/// How often idle sessions are looked for.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub struct Gateway {
    builder: Builder,
    current: ArcSwap<Generation>,
    pub(super) sessions: Sessions,
}

impl Gateway {
    pub async fn start(builder: Builder, config: Config) -> Result<Arc<Self>, BuildError> {
        let gateway =
            Arc::new(Self { builder, current: ArcSwap::default(), sessions: Sessions::default() });
        gateway.reconfigure(config).await?;
        let weak = Arc::downgrade(&gateway);
        tokio::spawn(async move {
            while weak.upgrade().inspect(|gateway| gateway.sweep()).is_some() {
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        });
        Ok(gateway)
    }

    fn sweep(&self) {
        self.sessions.end_idle(self.current().limits.session_idle);
    }

    pub fn current(&self) -> Arc<Generation> {
        self.current.load_full()
    }

    /// Switches to `config` in one step, or not at all.
    pub async fn reconfigure(&self, config: Config) -> Result<(), BuildError> {
        let previous = self.current();
        let next = Arc::new(self.builder.build(config, &previous).await?);
        self.builder.upstreams.set_message_limit(next.limits.message);
        self.current.store(next.clone());
        let sessions = self.sessions.all();
        tokio::spawn(async move {
            for session in sessions {
                lists::announce_changes(&session, &previous, &next).await;
            }
        });
        Ok(())
    }

    /// A session is found only by the grant that opened it.
    pub fn session(&self, id: &str, caller: &Caller) -> Option<Arc<Session>> {
        self.sessions.get(id).filter(|session| session.caller.grant == caller.grant)
    }

    pub fn end_session(&self, session: &Session) {
        self.sessions.end(&session.id);
    }

    pub async fn shut_down(&self) {
        self.sessions.all().iter().for_each(|session| self.end_session(session));
        self.builder.upstreams.shut_down().await;
        self.builder.store.flush().await;
    }
}
