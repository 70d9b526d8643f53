//! The work that waits for the next batch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Wake;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::store::history::Append;
use crate::store::keys::{Key, Swap};
use crate::store::model::{Settlement, Taken};
use crate::store::{Admission, AuditRow, Cause, Charge, StoreError};

/// Each job is a call in flight. Redis runs this many in a fraction of a second.
const MAX_JOBS: usize = 16_384;

/// Settlements gather only while Redis is away; this is 5 MiB of them.
const MAX_SETTLEMENTS: usize = 65_536;

/// A batch keeps Redis busy for a few milliseconds at most.
const BATCH_JOBS: usize = 256;
const BATCH_SETTLEMENTS: usize = 1024;
const BATCH_BYTES: usize = 2 << 20;

pub type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

pub enum Job {
    Admit { row: AuditRow, charges: Vec<(Charge, Cause)>, reply: Reply<Admission> },
    Record { row: AuditRow, reply: Reply<()> },
    Refund { taken: Vec<Taken>, settlement: Settlement, reply: Reply<()> },
    GetKey { key: Key, reply: Reply<Option<String>> },
    SwapKey { swap: Swap, reply: Reply<bool> },
    Append { append: Append, reply: Reply<()> },
    History { key: Key, reply: Reply<Vec<String>> },
    Flush { reply: Reply<()> },
}

impl Job {
    pub fn fail(self, error: StoreError) {
        match self {
            Self::Admit { reply, .. } => drop(reply.send(Err(error))),
            Self::GetKey { reply, .. } => drop(reply.send(Err(error))),
            Self::SwapKey { reply, .. } => drop(reply.send(Err(error))),
            Self::History { reply, .. } => drop(reply.send(Err(error))),
            Self::Append { reply, .. }
            | Self::Record { reply, .. }
            | Self::Refund { reply, .. }
            | Self::Flush { reply } => {
                drop(reply.send(Err(error)));
            }
        }
    }

    /// The bytes of its parts that can be long.
    fn weight(&self) -> usize {
        match self {
            Self::Admit { row, .. } | Self::Record { row, .. } => {
                let values = [&row.arguments, &row.given_arguments, &row.claims];
                values.into_iter().flatten().map(|json| json.len()).sum()
            }
            Self::SwapKey { swap, .. } => {
                [&swap.expected, &swap.value].into_iter().flatten().map(String::len).sum()
            }
            Self::Append { append, .. } => append.size(),
            // Its reply can be long.
            Self::History { .. } => 64 << 10,
            _ => 0,
        }
    }
}

#[derive(Default)]
pub struct Batch {
    pub jobs: Vec<Job>,
    pub settlements: Vec<Settlement>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    pub wake: Notify,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    settlements: VecDeque<Settlement>,
    closed: bool,
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        self.wake.notify_one();
    }
}

impl Queue {
    /// Does not wake the worker.
    pub fn push(&self, job: Job) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(StoreError::Stopped);
        }
        if state.jobs.len() >= MAX_JOBS {
            return Err(StoreError::Overloaded(MAX_JOBS));
        }
        state.jobs.push_back(job);
        Ok(())
    }

    /// Past the bound the settlement is dropped, and its row stays `pending`.
    pub fn settle(&self, settlement: Settlement) {
        let mut state = self.state.lock();
        if state.settlements.len() < MAX_SETTLEMENTS {
            state.settlements.push_back(settlement);
        }
    }

    /// Fills the empty `batch`. Settlements come only with jobs, unless they are `overdue`.
    pub fn take(&self, batch: &mut Batch, overdue: bool) {
        let mut state = self.state.lock();
        let mut bytes = 0;
        while batch.jobs.len() < BATCH_JOBS
            && bytes < BATCH_BYTES
            && let Some(job) = state.jobs.front()
        {
            // A flush is answered with the last of the settlements before it.
            if matches!(job, Job::Flush { .. }) && state.settlements.len() > BATCH_SETTLEMENTS {
                break;
            }
            bytes += job.weight();
            batch.jobs.extend(state.jobs.pop_front());
        }
        if overdue || !batch.jobs.is_empty() || !state.jobs.is_empty() {
            let count = state.settlements.len().min(BATCH_SETTLEMENTS);
            batch.settlements.extend(state.settlements.drain(..count));
        }
    }

    /// Fails every job that waits.
    pub fn fail(&self, error: &StoreError) {
        let jobs = std::mem::take(&mut self.state.lock().jobs);
        jobs.into_iter().for_each(|job| job.fail(error.clone()));
    }

    pub fn depth(&self) -> usize {
        self.state.lock().jobs.len()
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.wake.notify_one();
    }
}
