//! One connection to the master that all requests share, and that is opened again when it is lost.
//!
//! No command is ever sent twice. While Redis is known to be away, requests fail at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{Cmd, FromRedisValue, RedisResult, cmd};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use wicket_base::clock;
use wicket_base::clock::Steady;

use super::dial::{Dialer, Line, within};
use super::dsn::Address;
use super::fault::{self, unavailable};
use super::settings::Settings;
use crate::StoreError;
use crate::text::escape_prefix;

/// How long a request waits for its reply. It leaves time to deny a call within a second.
pub const DEADLINE: Duration = Duration::from_millis(750);

/// How often the server is asked for its time and settings, and the sentinels for the master.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

const RECONNECT_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    dialer: Dialer,
    prefix: String,
    state: watch::Sender<State>,
    is_reachable: AtomicBool,
    /// Why a Redis that answers turned the last write away.
    refusal: Mutex<Option<StoreError>>,
    links: AtomicU64,
    started: Instant,
    /// What Redis's clock showed at `started`.
    clock_at_start: AtomicI64,
    steady: Steady,
}

#[derive(Clone)]
enum State {
    Up(Arc<Link>),
    /// The connection was closed, which may be all that is wrong. Requests wait for one attempt.
    Reconnecting,
    Down(StoreError),
}

struct Link {
    wire: MultiplexedConnection,
    address: Address,
    /// Of the failover that made it the master.
    epoch: u64,
}

impl Connection {
    /// Connects, and keeps connected for as long as the present runtime runs.
    pub(super) async fn open(settings: &Settings) -> Result<Self, StoreError> {
        let connection = Self(Arc::new(Shared {
            dialer: Dialer::new(settings.dsn.clone(), &settings.ca),
            // An escaped prefix has no colon, so no tenant's keys start like another's.
            prefix: format!("wicket:{}:", escape_prefix(&settings.prefix)?),
            state: watch::Sender::new(State::Reconnecting),
            is_reachable: AtomicBool::new(false),
            refusal: Mutex::default(),
            links: AtomicU64::new(0),
            started: Instant::now(),
            clock_at_start: AtomicI64::new(0),
            steady: Steady::new("Redis's clock"),
        }));
        let first = connection.connect().await?;
        // If the two clocks disagree, the one that is ahead may soon be put right.
        clock::allow_return_to(connection.now());
        connection.0.steady.allow_return_to(connection.now(), clock::now().cast_signed());
        tokio::spawn(connection.clone().keep_up(first));
        Ok(connection)
    }

    /// The key of that name under the state's prefix.
    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.0.prefix)
    }

    /// The same for a channel, which Redis does not keep apart by database.
    pub fn channel(&self, name: &str) -> String {
        format!("{}{}:{name}", self.0.prefix, self.0.dialer.dsn.login.db())
    }

    pub(super) fn prefix(&self) -> &str {
        &self.0.prefix
    }

    pub fn is_reachable(&self) -> bool {
        self.0.is_reachable.load(Ordering::Relaxed)
    }

    /// Why Redis would not take a call now.
    pub fn obstacle(&self) -> Option<StoreError> {
        match &*self.0.state.borrow() {
            State::Down(error) => Some(error.clone()),
            State::Reconnecting if !self.is_reachable() => Some(fault::closed()),
            _ => self.0.refusal.lock().clone(),
        }
    }

    pub(super) fn note_write(&self, error: Option<StoreError>) {
        // The loss of the connection is known without this, and so is its end.
        let is_up = matches!(*self.0.state.borrow(), State::Up(_));
        *self.0.refusal.lock() = error.filter(|_| is_up);
    }

    /// How many connections there have been.
    pub fn count(&self) -> u64 {
        self.0.links.load(Ordering::Relaxed)
    }

    /// Another connection to the same server.
    pub(super) async fn dedicated(&self) -> Result<Line, StoreError> {
        let link = self.link().await?;
        self.0.dialer.open(&link.address).await
    }

    /// After an error, the command may or may not have run.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        self.send(command).await?.map_err(|error| fault::explain(&error))
    }

    /// A connection of its own for subscriptions. It is of no more use once [`Self::lost`] returns.
    pub async fn pubsub(&self) -> Result<PubSub, StoreError> {
        let link = self.link().await?;
        self.0.dialer.open_pubsub(&link.address).await
    }

    /// Returns when the connection that is open at this call is lost, or at once if none is.
    pub fn lost(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut state = self.0.state.subscribe();
        let is_up = matches!(*state.borrow_and_update(), State::Up(_));
        async move {
            if is_up {
                let _ = state.changed().await;
            }
        }
    }

    /// Redis's time in milliseconds since the Unix epoch. It is off by a round trip at most.
    pub fn now(&self) -> i64 {
        self.0.clock_at_start.load(Ordering::Relaxed) + self.0.started.elapsed().as_millis() as i64
    }

    /// The time that Redis's clock would show without its latest step, while that is in doubt.
    pub(super) fn time_despite_step(&self) -> Option<i64> {
        let shown = self.now();
        Some(self.0.steady.read(shown, clock::uptime())).filter(|time| *time != shown)
    }

    /// Redis showed `time` at some moment since `asked`. An estimate that agrees with that stays.
    pub(super) fn note_time(&self, time: i64, asked: Instant) {
        let [least, most] = [Instant::now(), asked]
            .map(|moment| time - moment.duration_since(self.0.started).as_millis() as i64);
        self.0.clock_at_start.fetch_min(most, Ordering::Relaxed);
        self.0.clock_at_start.fetch_max(least, Ordering::Relaxed);
    }

    /// The inner error is Redis's own answer.
    pub(super) async fn send<T: FromRedisValue>(
        &self,
        command: &Cmd,
    ) -> Result<RedisResult<T>, StoreError> {
        self.exchange(|mut wire| async move { command.query_async(&mut wire).await }).await
    }

    async fn exchange<T, Reply: Future<Output = RedisResult<T>>>(
        &self,
        send: impl FnOnce(MultiplexedConnection) -> Reply,
    ) -> Result<RedisResult<T>, StoreError> {
        let start = Instant::now();
        let link = self.link().await?;
        let left = DEADLINE.saturating_sub(start.elapsed());
        match timeout(left, send(link.wire.clone())).await {
            Ok(Err(error)) if fault::ends_connection(&error) => {
                self.give_up(&link, State::Reconnecting);
                Err(fault::explain(&error))
            }
            Ok(reply) => Ok(reply),
            Err(_) => {
                self.give_up(&link, State::Down(fault::silent(DEADLINE)));
                Err(fault::silent(DEADLINE))
            }
        }
    }

    async fn link(&self) -> Result<Arc<Link>, StoreError> {
        let mut state = self.0.state.subscribe();
        let is_settled = |state: &State| !matches!(state, State::Reconnecting);
        if timeout(DEADLINE, state.wait_for(is_settled)).await.is_err() {
            // Or a call that asks twice would wait twice.
            self.0.state.send_if_modified(|state| {
                let is_stuck = !is_settled(state);
                if is_stuck {
                    self.enter(state, State::Down(fault::silent(DEADLINE)));
                }
                is_stuck
            });
        }
        match &*state.borrow() {
            State::Up(link) => Ok(link.clone()),
            State::Down(error) => Err(error.clone()),
            State::Reconnecting => Err(fault::closed()),
        }
    }

    /// Does nothing if `link` has been replaced already.
    fn give_up(&self, link: &Arc<Link>, next: State) {
        self.0.state.send_if_modified(|state| {
            let is_current = matches!(state, State::Up(current) if Arc::ptr_eq(current, link));
            if is_current {
                self.enter(state, next);
            }
            is_current
        });
    }

    fn enter(&self, state: &mut State, next: State) {
        match (&*state, &next) {
            (State::Down(_), State::Up(link)) => {
                tracing::info!("the state store (Redis) works again, at {}", link.address);
            }
            (State::Up(_) | State::Reconnecting, State::Down(error)) => tracing::error!("{error}"),
            _ => {}
        }
        if !matches!(next, State::Reconnecting) {
            self.0.is_reachable.store(matches!(next, State::Up(_)), Ordering::Relaxed);
        }
        *state = next;
    }

    async fn connect(&self) -> Result<(Arc<Link>, Line), StoreError> {
        let (epoch, address) = self.0.dialer.locate().await?;
        let mut line = self.0.dialer.open(&address).await?;
        let asked = Instant::now();
        let (about, time): (String, (i64, i64)) = within(DEADLINE, async {
            let mut wire = line.wire.clone();
            let about = cmd("INFO").query_async(&mut wire).await;
            let about = about.map_err(|error| fault::explain(&error))?;
            let time = cmd("TIME").query_async(&mut line.wire).await;
            Ok((about, time.map_err(|error| fault::explain(&error))?))
        })
        .await?;
        super::server::check(&about)?;
        self.note_time(millis(time), asked);
        let link = Arc::new(Link { wire: line.wire.clone(), address, epoch });
        self.0.links.fetch_add(1, Ordering::Relaxed);
        self.0.state.send_modify(|state| self.enter(state, State::Up(link.clone())));
        Ok((link, line))
    }

    async fn keep_up(self, (mut link, mut line): (Arc<Link>, Line)) {
        loop {
            tokio::select! {
                () = self.lost() => {}
                _ = &mut line.driver => {}
                () = self.master_moved(&link) => {}
                () = self.follow_server() => {}
            }
            self.give_up(&link, State::Reconnecting);
            drop(line);
            (link, line) = loop {
                match self.connect().await {
                    Ok(opened) => break opened,
                    Err(error) => {
                        let down = State::Down(unavailable(fault::cause(&error)));
                        self.0.state.send_modify(|state| self.enter(state, down));
                        sleep(RECONNECT_INTERVAL).await;
                    }
                }
            };
        }
    }

    /// Also finds out about a stall while there are no requests. Returns once it is set to evict.
    async fn follow_server(&self) {
        loop {
            sleep(CHECK_INTERVAL).await;
            let asked = Instant::now();
            if let Ok(time) = self.query(&cmd("TIME")).await {
                self.note_time(millis(time), asked);
            }
            let memory = self.query::<String>(cmd("INFO").arg("memory")).await;
            if memory.is_ok_and(|about| super::server::check_eviction(&about).is_err()) {
                return;
            }
        }
    }

    /// A master that has been replaced takes writes until it hears of that, and then loses them.
    async fn master_moved(&self, from: &Link) {
        // A sentinel that is cut off may still name an earlier master.
        let is_successor = |(epoch, address)| epoch >= from.epoch && address != from.address;
        loop {
            sleep(CHECK_INTERVAL).await;
            if self.0.dialer.locate().await.is_ok_and(is_successor) {
                return;
            }
        }
    }
}

fn millis((seconds, micros): (i64, i64)) -> i64 {
    seconds * 1000 + micros / 1000
}
