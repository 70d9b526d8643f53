//! The running gateway: its current configuration, and what it holds for its clients.

mod approvals;
mod backend;
mod builder;
mod context;
pub mod desktop;
mod eviction;
mod generation;
pub mod outages;
mod outlet;
pub mod pins;
mod policy_check;
pub mod refusals;
pub mod reload;
mod webhook;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use approvals::Waiting;
use arc_swap::ArcSwap;
pub use backend::Backend;
pub use builder::{BuildError, Builder};
pub use context::Context;
use desktop::{Desktop, Notice};
pub use generation::Generation;
use outages::Outages;
pub use outlet::Outlet;
use refusals::Refusals;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use wicket_base::drain;
use wicket_store::Store;
use wicket_store::grants::SUBJECT_PREFIX;

use crate::auth::{Anonymous, Auth, Caller};
use crate::call::ask_client::Asking;
use crate::call::rounds::Suspended;
use crate::capacity;
use crate::config::Config;
use crate::session::expiring_map::ExpiringMap;
use crate::session::fleet::Fleet;
use crate::session::table::Sessions;
use crate::session::tasks::Tasks;
use crate::session::{ServerScope, Session};

/// How often things that have been idle too long are looked for.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// How clients reach the gateway.
pub enum Front {
    Http(Anonymous),
    /// With the name of its one caller.
    Stdio(Arc<str>),
}

pub struct Gateway {
    builder: Builder,
    current: ArcSwap<Generation>,
    /// Changes after `current` has.
    reloaded: watch::Sender<()>,
    /// Changes after `current` has, or the terms of a grant.
    views_changed: watch::Sender<()>,
    pub auth: Arc<Auth>,
    pub sessions: Sessions,
    /// Present if the store is one that other machines share.
    pub fleet: Option<Arc<Fleet>>,
    pub suspended: ExpiringMap<Suspended>,
    pub tasks: Arc<Tasks>,
    pub waiting: Waiting,
    pub asking: Asking,
    pub refusals: Refusals,
    pub outages: Outages,
    desktop: Desktop,
    pub pins_accepted: watch::Sender<()>,
    /// What is amiss in the policies, a line each.
    pub policy_warnings: watch::Sender<Vec<String>>,
    pub closing: CancellationToken,
    /// Where people reach the console, if it is on.
    pub console_url: OnceLock<String>,
    pub front: OnceLock<Front>,
    /// The URL of `/mcp` on its own port, unless it is on stdio.
    pub local_url: OnceLock<String>,
}

impl Gateway {
    pub async fn start(builder: Builder, config: Config) -> Result<Arc<Self>, BuildError> {
        let (current, reloaded, sessions, suspended, tasks, waiting, pins_accepted, closing) =
            Default::default();
        let gateway = Arc::new(Self {
            auth: Arc::new(Auth::new(builder.store.clone(), builder.host.clone())),
            fleet: builder.store.fleet().map(Fleet::join),
            builder,
            current,
            reloaded,
            views_changed: watch::Sender::default(),
            sessions,
            suspended,
            tasks,
            waiting,
            asking: Asking::default(),
            refusals: Refusals::default(),
            outages: Outages::default(),
            desktop: Desktop::default(),
            pins_accepted,
            policy_warnings: watch::Sender::default(),
            closing,
            console_url: OnceLock::new(),
            front: OnceLock::new(),
            local_url: OnceLock::new(),
        });
        gateway.reconfigure(config).await?;
        gateway.keep_running(eviction::follow);
        gateway.keep_running(approvals::follow);
        gateway.keep_running(pins::follow);
        gateway.keep_running(refusals::follow);
        gateway.keep_running(outages::follow);
        gateway.keep_running(policy_check::follow);
        if let Some(fleet) = gateway.fleet.clone() {
            gateway.keep_running(|gateway| fleet.follow(gateway));
        }
        gateway.keep_running(|gateway| async move {
            while gateway.upgrade().inspect(|gateway| gateway.sweep()).is_some() {
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        });
        Ok(gateway)
    }

    /// Runs `task` until the gateway closes.
    fn keep_running<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(Weak<Self>) -> F,
    ) {
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(task(Arc::downgrade(self))));
    }

    fn sweep(&self) {
        let generation = self.current();
        // A session may have been opening when its grant ended.
        eviction::end_orphans(self, &generation);
        // One that roams may be busy elsewhere, and ends with its record.
        self.sessions.end_each(|session| {
            session.idle_for() >= generation.limits.session_idle && session.roaming().is_none()
        });
        generation.drop_ended_views();
        generation
            .servers
            .iter()
            .for_each(|backend| backend.pool.drop_idle(generation.limits.session_idle));
        self.suspended.drop_expired();
        self.asking.sweep();
        self.tasks.0.drop_expired();
    }

    pub fn notify_desktop(&self, notice: &Notice) {
        if self.current().approvals.notify {
            self.desktop.notify(notice);
        }
    }

    pub fn store(&self) -> &Store {
        &self.builder.store
    }

    pub fn current(&self) -> Arc<Generation> {
        self.current.load_full()
    }

    /// The caller's servers, each behind the chain that judges this caller.
    pub fn current_for(&self, caller: &Caller) -> Arc<Generation> {
        self.current().seen_by(caller)
    }

    /// Where clients reach all servers, unless the gateway is on stdio.
    pub fn url(&self) -> Option<String> {
        let (local, public) = (self.local_url.get()?, self.current().auth.public_url.clone());
        Some(public.map_or_else(|| local.clone(), |it| format!("{}{}/mcp", it.origin, it.path)))
    }

    /// Waits until a reload or an update of its grant gives the caller another view than `view`.
    /// Gives none if the gateway drains or shuts down first.
    pub async fn successor_of(
        &self,
        view: &Arc<Generation>,
        caller: &Caller,
    ) -> Option<Arc<Generation>> {
        let mut changes = self.views_changed.subscribe();
        // The end of a grant is answered with an error, elsewhere.
        let next = changes.wait_for(|()| {
            !Arc::ptr_eq(&self.current_for(caller), view) && !caller.has_lost_its_grant()
        });
        self.closing.run_until_cancelled(drain::CLOSED.run_until_cancelled(next)).await??.ok()?;
        Some(self.current_for(caller))
    }

    /// Switches to `config` in one step, or not at all.
    pub async fn reconfigure(self: &Arc<Self>, config: Config) -> Result<(), BuildError> {
        let previous = self.current();
        let next = Arc::new(self.builder.build(config, &previous).await?);
        self.builder.upstreams.set_message_limit(next.limits.message);
        capacity::set_limits(&next.limits);
        for backend in &next.servers {
            backend.server.set_chain(backend.chain().clone());
        }
        self.current.store(next.clone());
        self.reloaded.send_replace(());
        self.views_changed.send_replace(());
        if previous.issuer() != next.issuer() {
            // Another issuer's subjects are other people, whatever their names.
            eviction::forget_callers(self, |name| name.starts_with(SUBJECT_PREFIX));
        }
        let gateway = self.clone();
        tokio::spawn(async move {
            for session in gateway.sessions.all() {
                let caller = session.caller();
                let [previous, next] = [&previous, &next].map(|it| it.clone().seen_by(&caller));
                reload::update_session(&gateway, &session, &previous, &next).await;
            }
        });
        Ok(())
    }

    /// A session is found only by the grant that opened it, and where it opened it.
    pub fn session(&self, id: &str, caller: &Caller, scope: &ServerScope) -> Option<Arc<Session>> {
        self.sessions
            .get(id)
            .filter(|session| session.grant == caller.grant && session.scope == *scope)
            .filter(|session| session.issuer.as_ref() == caller.issuer())
    }

    pub fn session_count(&self) -> usize {
        self.sessions.all().len()
    }

    /// Of a session that roams, this ends only the copy here.
    pub fn end_session(&self, session: &Session) {
        self.sessions.end(&session.id);
    }

    /// What to add to an error about something that only the gateway which made it knows.
    pub fn sticky_hint(&self) -> &'static str {
        match self.fleet {
            Some(_) => ". If another gateway of the fleet gave it out, only that one knows it",
            None => "",
        }
    }

    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.sessions.all().iter().for_each(|session| self.end_session(session));
        self.builder.upstreams.shut_down().await;
        self.refusals.write(self.store(), true).await;
        self.outages.write_last(self.store()).await;
        self.builder.store.flush().await;
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}
