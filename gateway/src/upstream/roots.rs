//! Sees that a session-based server has its client's roots before a call is sent to it.
//!
//! Such a server asks once, as a session opens, and until it is answered may allow more than the roots do.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use wicket_base::token;
use wicket_protocol::{Json, Notification, Object, Response};

use super::{Failure, Link, Peer};

/// How long a server that may not use roots at all is given to ask for them.
const GRACE: Duration = Duration::from_millis(500);

/// The same for one that is known to ask.
const PATIENCE: Duration = Duration::from_secs(3);

/// Nothing shows when a server has applied an answer, so it is given this long after a ping.
const APPLY_WAIT: Duration = Duration::from_millis(250);

/// An answer of this age needs no such wait.
const APPLIED_AFTER: Duration = Duration::from_secs(2);

/// The most that is kept of a client's answer.
pub const MAX_ROOTS_BYTES: usize = 64 << 10;

/// When a server has been seen to ask for roots.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Habit {
    #[default]
    Unknown,
    Never,
    InCalls,
    AtStart,
}

/// How far the link's connection is with the roots.
#[derive(Default, Clone, Copy, PartialEq)]
enum Phase {
    #[default]
    Settled,
    /// The session has opened, and the server may ask.
    Opened(Instant),
    /// Its client has said that they have changed.
    Changed(Instant),
    /// It waits for the answer to the request with this serial.
    Asked(u64),
    Answered(Instant),
    /// It got no answer, or got other roots than the link has now.
    Outdated,
    /// The gateway has told it so.
    Reminded(Instant),
}

#[derive(Default)]
struct State {
    phase: Phase,
    /// The answer that the gateway gives on behalf of stateless clients.
    kept: Option<Json>,
}

pub(super) struct Roots {
    /// The same for all of a server's links.
    habit: Arc<Mutex<Habit>>,
    state: Mutex<State>,
    changed: Notify,
}

/// A server's request for roots. Dropping it records how it ended.
pub(super) struct Inquiry {
    roots: Arc<Roots>,
    serial: u64,
    keeps_answer: bool,
    is_answered: bool,
}

impl Inquiry {
    pub fn note_answer(&mut self, response: &Response) {
        self.is_answered = true;
        if let Some(roots) = response.result().filter(|_| self.keeps_answer)
            && roots.as_str().len() <= MAX_ROOTS_BYTES
        {
            self.roots.state.lock().kept.get_or_insert_with(|| roots.detached());
        }
    }
}

impl Drop for Inquiry {
    fn drop(&mut self) {
        let next = if self.is_answered { Phase::Answered(Instant::now()) } else { Phase::Outdated };
        self.roots.advance(Phase::Asked(self.serial), next);
    }
}

impl Roots {
    /// A process for all clients has `no_roots`, since it would keep one client's for the others.
    pub fn new(habit: Arc<Mutex<Habit>>, no_roots: bool) -> Arc<Self> {
        let kept = no_roots.then(|| serde_json::json!({"roots": []}).into());
        let state = Mutex::new(State { phase: Phase::Settled, kept });
        Arc::new(Self { habit, state, changed: Notify::new() })
    }

    /// A session is about to open, in which the server is offered roots.
    pub fn expect(&self) {
        self.set(Phase::Opened(Instant::now()));
    }

    /// The server's time to ask starts now, unless it has asked.
    pub fn note_opened(&self) {
        let phase = &mut self.state.lock().phase;
        if let Phase::Opened(since) = phase {
            *since = Instant::now();
        }
    }

    pub fn note_change(&self) {
        if self.habit() == Habit::AtStart {
            self.set(Phase::Changed(Instant::now()));
        }
    }

    /// Also gives the answer, if the gateway has it.
    pub fn inquire(self: &Arc<Self>, in_call: bool, keeps_answer: bool) -> (Inquiry, Option<Json>) {
        let is_at_start = !in_call || matches!(self.phase(), Phase::Opened(_));
        self.learn(if is_at_start { Habit::AtStart } else { Habit::InCalls });
        let serial = token::serial();
        self.set(Phase::Asked(serial));
        let inquiry = Inquiry { roots: self.clone(), serial, keeps_answer, is_answered: false };
        (inquiry, self.state.lock().kept.clone())
    }

    fn habit(&self) -> Habit {
        *self.habit.lock()
    }

    fn learn(&self, seen: Habit) {
        let mut habit = self.habit.lock();
        *habit = seen.max(*habit);
    }

    fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    fn set(&self, phase: Phase) {
        self.state.lock().phase = phase;
        self.changed.notify_waiters();
    }

    /// False if something else has happened since `from`.
    fn advance(&self, from: Phase, to: Phase) -> bool {
        let phase = &mut self.state.lock().phase;
        let is_next = *phase == from;
        if is_next {
            *phase = to;
            self.changed.notify_waiters();
        }
        is_next
    }

    async fn leave(&self, phase: Phase) {
        loop {
            let changed = self.changed.notified();
            if self.phase() != phase {
                return;
            }
            changed.await;
        }
    }

    /// Waits until the server has asked, or has had its time.
    async fn let_it_ask(&self) {
        let phase = self.phase();
        let (Phase::Opened(since) | Phase::Changed(since)) = phase else { return };
        let wait = match (phase, self.habit()) {
            (_, Habit::Never) => Duration::ZERO,
            (Phase::Opened(_), Habit::AtStart) => PATIENCE,
            _ => GRACE,
        };
        if timeout_at(since + wait, self.leave(phase)).await.is_err() {
            self.learn(Habit::Never);
            self.advance(phase, Phase::Settled);
        }
    }
}

impl Link {
    /// Whether the server is session-based, and asks for roots.
    pub async fn uses_roots(&self) -> bool {
        let roots = &self.listeners.roots;
        if roots.habit() == Habit::Never
            || !self.peer().await.is_ok_and(|peer| !peer.revision.is_stateless())
        {
            return false;
        }
        roots.let_it_ask().await;
        roots.habit() >= Habit::InCalls
    }

    /// Those of the stateless clients whom the link serves.
    pub fn roots(&self) -> Option<Json> {
        self.listeners.roots.state.lock().kept.clone()
    }

    pub fn set_roots(&self, given: &Json) {
        let roots = &self.listeners.roots;
        let mut state = roots.state.lock();
        if state.kept.as_ref() != Some(given) {
            state.kept = Some(given.detached());
            if !matches!(state.phase, Phase::Opened(_)) {
                state.phase = Phase::Outdated;
                roots.changed.notify_waiters();
            }
        }
    }

    /// Waits until the server's open request for roots, if it has one, is answered or given up.
    pub async fn until_roots_are_answered(&self) {
        let roots = &self.listeners.roots;
        if let phase @ Phase::Asked(_) = roots.phase() {
            roots.leave(phase).await;
        }
    }

    /// Ends when `peer` has applied the roots, does not want them, or has been closed to start afresh.
    pub(super) async fn deliver_roots(&self, peer: &Peer) -> Result<(), Failure> {
        let roots = &self.listeners.roots;
        let mut has_reminded = false;
        loop {
            roots.let_it_ask().await;
            let (phase, habit) = (roots.phase(), roots.habit());
            if habit >= Habit::InCalls && self.server.is_shared() {
                return Err(Failure::NoRoots(
                    "one process serves all clients and cannot keep to one's roots; \
                     the operator should turn `share` off",
                ));
            }
            let is_for_stateless = self.source().is_shared;
            if habit >= Habit::InCalls && is_for_stateless && self.roots().is_none() {
                return Err(Failure::NoRoots("it has only now asked for them; call again"));
            }
            match phase {
                Phase::Settled => return Ok(()),
                Phase::Opened(_) | Phase::Changed(_) => {}
                Phase::Outdated if has_reminded => {
                    return Err(Failure::NoRoots("its request for them was not answered"));
                }
                Phase::Outdated => {
                    let next = match habit {
                        Habit::AtStart => Phase::Reminded(Instant::now()),
                        _ => Phase::Settled,
                    };
                    if roots.advance(phase, next) {
                        has_reminded = true;
                        let notice = Notification::new(ROOTS_CHANGED, Object::default());
                        peer.connection.transport.post_later(notice.encode());
                    }
                }
                // It asks when it needs them, and waits for the answer.
                _ if habit < Habit::AtStart => return Ok(()),
                Phase::Asked(_) if is_for_stateless => roots.leave(phase).await,
                Phase::Asked(_) => return Err(Failure::AwaitsRoots),
                Phase::Answered(when) => {
                    if when.elapsed() < APPLIED_AFTER {
                        let _ = peer.ping().await;
                        sleep(APPLY_WAIT).await;
                    }
                    roots.advance(phase, Phase::Settled);
                }
                Phase::Reminded(since) => {
                    if timeout_at(since + 2 * GRACE, roots.leave(phase)).await.is_err() {
                        return self.restart_if_unused().then_some(()).ok_or(Failure::NoRoots(
                            "it takes them only as it starts, and is busy",
                        ));
                    }
                }
            }
        }
    }
}

pub(super) const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
