//! The running gateway: the current generation, and what it holds for its clients.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::conversation::Suspended;
use super::fleet::Fleet;
use super::held::Held;
use super::holding::{self, Waiting};
use super::roster::Roster;
use super::sessions::Sessions;
use super::tasks::Tasks;
use super::{BuildError, Builder, Caller, Generation, Route, Session, changes};
use crate::config::Config;
use crate::plugin::{Host, Kind};
use crate::store::Store;
use crate::store::redis::fleet::FleetStore;
use crate::{capacity, drain};

/// How often things that have been idle too long are looked for.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub struct Gateway {
    pub(super) builder: Builder,
    current: watch::Sender<Arc<Generation>>,
    pub(super) roster: Arc<Roster>,
    pub(super) sessions: Sessions,
    /// Present if the store is one that other machines share.
    pub(super) fleet: Option<Arc<Fleet>>,
    pub(super) suspended: Held<Suspended>,
    pub(super) tasks: Arc<Tasks>,
    pub(super) waiting: Waiting,
    pub(super) pins_accepted: watch::Sender<()>,
    pub(super) closing: CancellationToken,
    /// Where people reach the console, if it is on.
    pub console_url: OnceLock<String>,
}

impl Gateway {
    pub async fn start(builder: Builder, config: Config) -> Result<Arc<Self>, BuildError> {
        let (current, roster, sessions, suspended, tasks, waiting, closing) = Default::default();
        let gateway = Arc::new(Self {
            fleet: builder.store.redis().map(FleetStore::new).map(Fleet::join),
            builder,
            current,
            roster,
            sessions,
            suspended,
            tasks,
            waiting,
            pins_accepted: watch::Sender::new(()),
            closing,
            console_url: OnceLock::new(),
        });
        gateway.reconfigure(config).await?;
        gateway.follow_grants();
        holding::start(&gateway);
        super::pins::follow(&gateway);
        if let Some(fleet) = gateway.fleet.clone() {
            fleet.follow(&gateway);
        }
        let weak = Arc::downgrade(&gateway);
        tokio::spawn(async move {
            while weak.upgrade().inspect(|gateway| gateway.sweep()).is_some() {
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        });
        Ok(gateway)
    }

    fn sweep(&self) {
        let generation = self.current();
        // A session may have been opening when its grant ended.
        self.end_orphans(&generation);
        // One that roams may be busy elsewhere, and ends with its record.
        self.sessions.end_each(|session| {
            session.idle_for() >= generation.limits.session_idle && session.roaming().is_none()
        });
        generation.views.drop_ended();
        generation
            .servers
            .iter()
            .for_each(|guarded| guarded.pool.drop_idle(generation.limits.session_idle));
        self.suspended.drop_expired();
        self.tasks.0.drop_expired();
    }

    pub fn host(&self) -> &Host {
        &self.builder.host
    }

    pub fn store(&self) -> &Store {
        &self.builder.store
    }

    pub fn current(&self) -> Arc<Generation> {
        self.current.borrow().clone()
    }

    /// Waits for a reload. Gives none if the gateway drains or shuts down first.
    pub(super) async fn successor_of(&self, generation: &Generation) -> Option<Arc<Generation>> {
        let mut generations = self.current.subscribe();
        let next = generations.wait_for(|current| current.number != generation.number);
        let next = drain::CLOSED.run_until_cancelled(next);
        self.closing.run_until_cancelled(next).await??.ok().map(|next| next.clone())
    }

    /// Switches to `config` in one step, or not at all.
    pub async fn reconfigure(self: &Arc<Self>, config: Config) -> Result<(), BuildError> {
        let previous = self.current();
        let next = Arc::new(self.builder.build(config, &previous).await?);
        self.builder.upstreams.set_message_limit(next.limits.message);
        capacity::set_limits(&next.limits);
        for guarded in &next.servers {
            guarded.server.set_muted(guarded.door.chain.reviews(Kind::Tool));
        }
        self.current.send_replace(next.clone());
        if previous.issuer() != next.issuer() {
            self.see_off_subjects();
        }
        let gateway = self.clone();
        tokio::spawn(async move {
            for session in gateway.sessions.all() {
                changes::update_session(&gateway, &session, &previous, &next).await;
            }
        });
        Ok(())
    }

    /// A session is found only by the grant that opened it, and where it opened it.
    pub fn session(&self, id: &str, caller: &Caller, route: &Route) -> Option<Arc<Session>> {
        self.sessions
            .get(id)
            .filter(|session| session.grant == caller.grant && session.route == *route)
            .filter(|session| session.issuer.as_ref() == caller.issuer())
    }

    pub fn session_count(&self) -> usize {
        self.sessions.all().len()
    }

    /// Of a session that roams, this ends only the copy here.
    pub fn end_session(&self, session: &Session) {
        self.sessions.end(&session.id);
    }

    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.sessions.all().iter().for_each(|session| self.end_session(session));
        self.builder.upstreams.shut_down().await;
        self.builder.store.flush().await;
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}
