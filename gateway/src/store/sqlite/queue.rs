//! The work that waits for the writer. Not a channel, because a settlement must be able to
//! join it without waking the writer for a commit of its own.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Wake;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::database::Database;
use crate::store::history::Append;
use crate::store::keys::{Key, Swap};
use crate::store::model::{Settlement, Taken};
use crate::store::{Admission, AuditRow, Cause, Charge, Receipt, StoreError};

/// Each job is a call in flight. This many commit in a fraction of a second.
pub const MAX_JOBS: usize = 16_384;

/// Settlements gather only while commits fail; this is 4 MiB of them.
const MAX_SETTLEMENTS: usize = 65_536;

/// Of entries for histories that wait for a commit, or for commits to work again.
const MAX_APPENDED_BYTES: usize = 32 << 20;

/// How long a settlement waits for a commit to ride along with.
const SETTLE_DELAY: Duration = Duration::from_millis(50);

/// How long entries for histories gather, unless one is read. Written together they share their pages.
pub const APPEND_DELAY: Duration = Duration::from_millis(10);

pub type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

pub enum Job {
    Admit {
        row: AuditRow,
        charges: Vec<(Charge, Cause)>,
        reply: Reply<Admission>,
    },
    Record {
        row: AuditRow,
        reply: Reply<()>,
    },
    Refund {
        taken: Vec<Taken>,
        settlement: Settlement,
        reply: Reply<()>,
    },
    GetKey {
        key: Key,
        reply: Reply<Option<String>>,
    },
    SwapKey {
        swap: Swap,
        reply: Reply<bool>,
    },
    History {
        key: Key,
        reply: Reply<Vec<String>>,
    },
    Flush {
        reply: Reply<()>,
    },
    /// Runs after the rest of its batch, in a transaction of its own, and answers by itself.
    Alone(Errand),
}

/// Gives its error too.
pub type Errand = Box<dyn FnOnce(&Database, i64) -> Option<StoreError> + Send>;

impl Job {
    pub fn refund(
        receipt: Receipt,
        result: &'static str,
        duration: Duration,
        reply: Reply<()>,
    ) -> Self {
        let (settlement, taken) = receipt.end(result, duration, true);
        Self::Refund { taken, settlement, reply }
    }

    pub fn alone<T: Send + 'static>(
        work: impl FnOnce(&Database, i64) -> Result<T, StoreError> + Send + 'static,
        reply: Reply<T>,
    ) -> Self {
        Self::Alone(Box::new(|database, now| {
            let outcome = work(database, now);
            let error = outcome.as_ref().err().cloned();
            drop(reply.send(outcome));
            error
        }))
    }

    pub fn fail(self, error: StoreError) {
        match self {
            Self::Alone(_) => {}
            Self::Admit { reply, .. } => drop(reply.send(Err(error))),
            Self::GetKey { reply, .. } => drop(reply.send(Err(error))),
            Self::History { reply, .. } => drop(reply.send(Err(error))),
            Self::SwapKey { reply, .. } => drop(reply.send(Err(error))),
            Self::Record { reply, .. } | Self::Refund { reply, .. } | Self::Flush { reply } => {
                drop(reply.send(Err(error)));
            }
        }
    }
}

#[derive(Default)]
pub struct Batch {
    pub jobs: Vec<Job>,
    pub settlements: Vec<Settlement>,
    pub appends: Vec<Append>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.settlements.is_empty() && self.appends.is_empty()
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    wake: Condvar,
    /// Why calls cannot be committed.
    obstacle: Mutex<Option<StoreError>>,
    /// Another process has written to the database.
    pub is_shared: AtomicBool,
}

#[derive(Default)]
struct State {
    waiting: Batch,
    appended_bytes: usize,
    /// When the entries that wait are to be written.
    appends_due: Option<Instant>,
    /// The writer has been idle for so long that it no longer looks for settlements by itself.
    asleep: bool,
    closed: bool,
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        self.wake.notify_one();
    }
}

impl Queue {
    /// Does not wake the writer.
    pub fn push(&self, job: Job) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(StoreError::Stopped);
        }
        if state.waiting.jobs.len() >= MAX_JOBS {
            return Err(StoreError::Overloaded(MAX_JOBS));
        }
        state.waiting.jobs.push(job);
        Ok(())
    }

    pub fn append(&self, append: Append) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(StoreError::Stopped);
        }
        if state.appended_bytes + append.size() > MAX_APPENDED_BYTES {
            return Err(StoreError::Overloaded(state.waiting.appends.len()));
        }
        state.appended_bytes += append.size();
        state.waiting.appends.push(append);
        if state.appends_due.is_none() {
            state.appends_due = Some(Instant::now() + APPEND_DELAY);
            self.wake.notify_one();
        }
        Ok(())
    }

    /// Takes back the entries of a commit that failed, ahead of those that came since.
    pub fn append_again(&self, appends: &mut Vec<Append>) {
        let mut state = self.state.lock();
        state.appended_bytes += appends.iter().map(Append::size).sum::<usize>();
        state.waiting.appends.splice(..0, appends.drain(..));
        let is_waiting = !state.waiting.appends.is_empty();
        state.appends_due = is_waiting.then(|| Instant::now() + SETTLE_DELAY);
    }

    /// Past the bound the settlement is dropped, and its row stays `pending`.
    pub fn settle(&self, settlement: Settlement) {
        let mut state = self.state.lock();
        if state.waiting.settlements.len() < MAX_SETTLEMENTS {
            state.waiting.settlements.push(settlement);
        }
        if state.asleep {
            self.wake.notify_one();
        }
    }

    /// Waits for work, though not past `deadline`, and swaps what is due into the empty `batch`.
    /// False once the queue is closed and this is the last batch.
    pub fn take(&self, batch: &mut Batch, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        let no_jobs = |state: &State| state.waiting.jobs.is_empty() && !state.closed;
        let settle_by = deadline.min(Instant::now() + SETTLE_DELAY);
        while no_jobs(&state) {
            let until = state.appends_due.map_or(settle_by, |due| due.min(settle_by));
            if self.wake.wait_until(&mut state, until).timed_out() {
                break;
            }
        }
        state.asleep = true;
        self.wake.wait_while_until(
            &mut state,
            |state| state.waiting.is_empty() && !state.closed,
            deadline,
        );
        state.asleep = false;
        mem::swap(&mut state.waiting, batch);

        let needs_entries = |job: &Job| matches!(job, Job::History { .. } | Job::Flush { .. });
        let may_wait = state.appends_due.is_some_and(|due| Instant::now() < due)
            && !state.closed
            && !batch.jobs.iter().any(needs_entries);
        if may_wait {
            mem::swap(&mut state.waiting.appends, &mut batch.appends);
        } else {
            (state.appends_due, state.appended_bytes) = (None, 0);
        }
        !state.closed
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.jobs.len()
    }

    pub fn obstacle(&self) -> Option<StoreError> {
        self.obstacle.lock().clone()
    }

    /// Logs the beginning of an outage, and its end.
    pub fn set_obstacle(&self, obstacle: Option<StoreError>) {
        let before = mem::replace(&mut *self.obstacle.lock(), obstacle.clone());
        match (before, obstacle) {
            (None, Some(error)) => tracing::error!("calls are refused: {error}"),
            (Some(_), None) => tracing::info!("the state database works again"),
            _ => {}
        }
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.wake.notify_one();
    }
}
