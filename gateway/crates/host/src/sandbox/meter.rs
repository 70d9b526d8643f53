//! A hook's deadline.
//!
//! A hook is charged for the CPU time of its thread and for the sleep that it asked for, and not
//! for waiting to be scheduled, so a busy machine causes no timeouts. The guest yields at every
//! tick, and that is when the account is settled. Most hooks end before their first tick and never
//! read a clock.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{Instant, sleep_until};

use super::Ticker;
use crate::Fault;

/// Several times what an interpreter needs to parse that much JSON.
const MILLIS_PER_MIB: u64 = 50;
/// For all of one hook's waits on the store and on HTTP. Only a service in trouble takes this long.
pub const WAIT_TIME: Duration = Duration::from_secs(5);
/// A request may end without waking the guest, which from then on sleeps on its own time.
const REQUEST_CHECK: Duration = Duration::from_millis(20);
/// How late a timer fires on an idle machine. Charged too, or tiny sleeps would be nearly free.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// Keeps an enormous time limit from overflowing an `Instant`; the timer is simply set again.
const MAX_TIMER: Duration = Duration::from_secs(3600);

/// Lets the host functions, inside the guest's call, tell [`Meter::run`] what is going on.
#[derive(Default)]
pub struct Meter(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    bytes_read: usize,
    allowed: Duration,
    pause: Pause,
    /// HTTP requests under way.
    requests: usize,
}

/// Why the guest is not running.
#[derive(Clone, Copy, Default)]
enum Pause {
    /// It gave way to other tasks.
    Yield,
    Sleep(Instant),
    Store,
    /// It sleeps or is blocked while an HTTP request is under way.
    Http,
    /// It waits for some other WASI event, which may never come.
    #[default]
    Blocked,
}

/// Ends a pause when dropped.
pub struct Paused<'a>(&'a Meter);

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.0.lock().pause = Pause::default();
    }
}

/// An HTTP request is under way for as long as this lives.
pub struct UnderWay(Arc<Meter>);

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.0.lock().requests -= 1;
    }
}

impl Meter {
    pub fn reset(&self) {
        let mut notes = self.0.lock();
        *notes = Notes { requests: notes.requests, ..Notes::default() };
    }

    pub fn request_under_way(self: &Arc<Self>) -> UnderWay {
        self.0.lock().requests += 1;
        UnderWay(self.clone())
    }

    pub fn allow_for_reading(&self, bytes: usize) {
        self.0.lock().bytes_read += bytes;
    }

    /// For work that the gateway did within the hook.
    pub fn allow(&self, time: Duration) {
        self.0.lock().allowed += time;
    }

    pub fn giving_way(&self) -> Paused<'_> {
        self.0.lock().pause = Pause::Yield;
        Paused(self)
    }

    pub fn waiting_for_store(&self) -> Paused<'_> {
        self.0.lock().pause = Pause::Store;
        Paused(self)
    }

    /// Of several alarms that the guest waits on at once, the first one wakes it.
    pub fn sleeping_until(&self, alarm: Instant) -> Paused<'_> {
        let pause = &mut self.0.lock().pause;
        if !matches!(*pause, Pause::Sleep(other) if other < alarm) {
            *pause = Pause::Sleep(alarm);
        }
        Paused(self)
    }

    /// Drives `guest` until it answers or has used up `time` and what its reading earned.
    pub async fn run<T>(
        &self,
        ticker: &Ticker,
        time: Duration,
        mut guest: Pin<&mut impl Future<Output = wasmtime::Result<T>>>,
    ) -> Result<T, Fault> {
        let _ticking = ticker.keep_ticking();
        let outcome = match poll_fn(|task| Poll::Ready(guest.as_mut().poll(task))).await {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => self.run_on_account(time, guest).await?,
        };
        outcome.map_err(Fault::from_wasmtime)
    }

    /// Takes over from a guest that has just paused for the first time.
    async fn run_on_account<T>(
        &self,
        time: Duration,
        mut guest: Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, Fault> {
        let mut account = Account::default();
        loop {
            let (pause, earned) = self.read_notes();
            let limit = time.saturating_add(earned);
            let left = account.left(pause, limit)?;

            let since = Instant::now();
            match pause {
                Pause::Yield => until_woken().await,
                Pause::Http => until_woken_or(since + left.min(REQUEST_CHECK)).await,
                _ => until_woken_or(since + left.min(MAX_TIMER)).await,
            }
            account.charge(pause, since);
            account.left(pause, limit)?;

            let resume = |task: &mut std::task::Context<'_>| {
                let before = thread_cpu_time();
                let progress = guest.as_mut().poll(task);
                account.spent += thread_cpu_time().saturating_sub(before);
                Poll::Ready(progress)
            };
            if let Poll::Ready(outcome) = poll_fn(resume).await {
                return Ok(outcome);
            }
        }
    }

    fn read_notes(&self) -> (Pause, Duration) {
        let notes = self.0.lock();
        let pause = match notes.pause {
            Pause::Sleep(_) | Pause::Blocked if notes.requests > 0 => Pause::Http,
            pause => pause,
        };
        let for_reading = Duration::from_millis((notes.bytes_read as u64 * MILLIS_PER_MIB) >> 20);
        (pause, for_reading + notes.allowed)
    }
}

#[derive(Default)]
struct Account {
    /// Running or sleeping.
    spent: Duration,
    /// For the store or for HTTP.
    waited: Duration,
}

impl Account {
    fn charge(&mut self, pause: Pause, since: Instant) {
        let paused = since.elapsed();
        match pause {
            Pause::Yield => {}
            Pause::Sleep(alarm) => self.spent += paused.min(alarm - since + TIMER_SLACK),
            Pause::Store | Pause::Http => self.waited += paused,
            Pause::Blocked => self.spent += paused,
        }
    }

    /// How long a pause of this kind may go on.
    fn left(&self, pause: Pause, limit: Duration) -> Result<Duration, Fault> {
        let own = limit.checked_sub(self.spent).ok_or(Fault::Timeout(limit))?;
        let wait = WAIT_TIME.checked_sub(self.waited).ok_or(Fault::WaitTimeout(WAIT_TIME))?;
        Ok(if let Pause::Store | Pause::Http = pause { wait } else { own })
    }
}

/// Returns at the task's next poll. The guest has already arranged for one.
async fn until_woken() {
    let mut woken = false;
    poll_fn(|_| if std::mem::replace(&mut woken, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

async fn until_woken_or(deadline: Instant) {
    futures_util::future::select(pin!(until_woken()), pin!(sleep_until(deadline))).await;
}

fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
