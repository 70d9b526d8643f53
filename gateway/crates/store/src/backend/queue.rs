//! The group-commit queue: the work that waits for a backend's one worker.
//!
//! Not a channel, because a settlement must be able to join it without waking the worker for a
//! commit of its own.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::mem;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use parking_lot::Mutex;

use super::job::{Job, Reply, pending};
use crate::model::Settlement;
use crate::{Admission, StoreError};

/// Of jobs and tasks. Each is a request in flight, and this many commit in a fraction of a second.
const MAX_JOBS: usize = 16_384;

/// Settlements gather only while commits fail; this is 5 MiB of them.
const MAX_SETTLEMENTS: usize = 65_536;

/// How long a settlement waits for a commit to ride along with.
pub const SETTLE_DELAY: Duration = Duration::from_millis(50);

/// A `Task` is work of the backend's own, which waits for the same worker.
pub struct Queue<Task = Infallible> {
    state: Mutex<State<Task>>,
    /// Must be remembered if the worker is not waiting just then.
    worker: Waker,
}

struct State<Task> {
    waiting: Batch<Task>,
    /// The worker has been idle for so long that it no longer looks for settlements by itself.
    is_asleep: bool,
    is_closed: bool,
}

pub struct Batch<Task = Infallible> {
    pub jobs: VecDeque<Job>,
    pub settlements: VecDeque<Settlement>,
    pub tasks: Vec<Task>,
}

impl<Task> Batch<Task> {
    pub fn new() -> Self {
        Self { jobs: VecDeque::new(), settlements: VecDeque::new(), tasks: Vec::new() }
    }

    /// How many callers wait for it.
    pub fn depth(&self) -> usize {
        self.jobs.len() + self.tasks.len()
    }
}

impl<Task> State<Task> {
    fn check_room(&self) -> Result<(), StoreError> {
        match self.waiting.depth() {
            _ if self.is_closed => Err(StoreError::Stopped),
            MAX_JOBS.. => Err(StoreError::Overloaded(MAX_JOBS)),
            _ => Ok(()),
        }
    }

    fn needs_worker(&self) -> bool {
        self.waiting.depth() > 0 || self.is_closed
    }
}

impl<Task> Queue<Task> {
    pub fn new(worker: Waker) -> Self {
        let state = State { waiting: Batch::new(), is_asleep: false, is_closed: false };
        Self { state: Mutex::new(state), worker }
    }

    /// Past the bound the job fails at once.
    pub fn submit(&self, job: Job) {
        let mut state = self.state.lock();
        if let Err(error) = state.check_room() {
            drop(state);
            return job.finish(Err(error));
        }
        state.waiting.jobs.push_back(job);
        drop(state);
        self.wake_after_others();
    }

    pub fn submit_task(&self, task: Task) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        state.check_room()?;
        state.waiting.tasks.push(task);
        drop(state);
        self.wake_after_others();
        Ok(())
    }

    /// Past the bound the settlement is dropped, and its row stays `pending`.
    pub fn settle(&self, settlement: Settlement) {
        let mut state = self.state.lock();
        if state.waiting.settlements.len() < MAX_SETTLEMENTS {
            state.waiting.settlements.push_back(settlement);
        }
        if state.is_asleep {
            self.wake();
        }
    }

    pub fn wake(&self) {
        self.worker.wake_by_ref();
    }

    /// Wakes the worker once this thread's other ready tasks have had their turn, so that calls
    /// that arrive together share a commit.
    ///
    /// A yield has its waker woken at that moment. Giving it the worker's spares the caller a poll.
    fn wake_after_others(&self) {
        let _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&self.worker));
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.depth()
    }

    /// Whether a caller waits, or the queue is closed.
    pub fn needs_worker(&self) -> bool {
        self.state.lock().needs_worker()
    }

    /// True if nothing at all waits. The next settlement then wakes the worker too.
    pub fn fall_asleep(&self) -> bool {
        let mut state = self.state.lock();
        state.is_asleep = !state.needs_worker() && state.waiting.settlements.is_empty();
        state.is_asleep
    }

    /// Swaps all that waits into the empty `batch`. False if the queue is closed, so this is the last.
    pub fn take_all(&self, batch: &mut Batch<Task>) -> bool {
        let mut state = self.state.lock();
        state.is_asleep = false;
        mem::swap(&mut state.waiting, batch);
        !state.is_closed
    }

    /// Moves into `batch` as many of the oldest jobs, and of the oldest settlements, as `pick` says.
    pub fn take(&self, batch: &mut Batch<Task>, pick: impl FnOnce(&Batch<Task>) -> (usize, usize)) {
        let waiting = &mut self.state.lock().waiting;
        let (jobs, settlements) = pick(waiting);
        batch.jobs.extend(waiting.jobs.drain(..jobs));
        batch.settlements.extend(waiting.settlements.drain(..settlements));
    }

    /// Answers a [`Job::Admit`]. If nobody is left to hold the receipt, the call never leaves, and
    /// is refunded.
    pub fn answer(&self, reply: Reply<Admission>, admission: Result<Admission, StoreError>) {
        if let Err(Ok(Admission::Admitted(receipt))) = reply.send(admission) {
            let (settlement, taken) = receipt.end("cancelled", Duration::ZERO, true);
            self.submit(Job::Refund { taken, settlement, reply: pending().0 });
        }
    }

    /// Fails the jobs of a batch that was not committed. Its settlements wait for the next, since
    /// writing one twice does no harm.
    pub fn fail(&self, batch: &mut Batch<Task>, error: &StoreError) {
        batch.settlements.drain(..).for_each(|settlement| self.settle(settlement));
        batch.jobs.drain(..).for_each(|job| job.finish(Err(error.clone())));
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    /// Takes no more work. The worker is to try what waits, and end.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.wake();
    }

    /// For a worker that ends, even by a panic: callers get an error and do not wait for ever.
    pub fn abandon(&self) {
        self.close();
        self.take_all(&mut Batch::new());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::task::Wake;

    use futures_util::FutureExt;

    use super::*;
    use crate::backend::Pending;

    #[derive(Default)]
    struct Worker(AtomicBool, tokio::sync::Notify);

    impl Wake for Worker {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
            self.1.notify_one();
        }
    }

    fn flush(queue: &Queue<()>) -> Pending<()> {
        let (reply, answer) = pending();
        queue.submit(Job::Flush { reply });
        answer
    }

    #[tokio::test]
    async fn the_worker_wakes_after_the_ready_tasks_have_run() {
        let worker = Arc::<Worker>::default();
        let (seen, queue) = (worker.clone(), Queue::new(worker.clone().into()));
        let other = tokio::spawn(async move { seen.0.load(Relaxed) });
        let _answer = flush(&queue);
        worker.1.notified().await;
        assert!(!other.await.unwrap());
    }

    #[test]
    fn the_queue_is_bounded() {
        let queue = Queue::new(Waker::noop().clone());
        queue.submit_task(()).unwrap();
        (1..MAX_JOBS).for_each(|_| assert!(flush(&queue).now_or_never().is_none()));
        assert!(matches!(flush(&queue).now_or_never(), Some(Err(StoreError::Overloaded(_)))));
        assert!(matches!(queue.submit_task(()), Err(StoreError::Overloaded(_))));
    }

    #[test]
    fn nobody_waits_for_a_worker_that_has_ended() {
        let queue = Queue::new(Waker::noop().clone());
        let before = flush(&queue);
        queue.abandon();
        for answer in [before, flush(&queue)] {
            assert!(matches!(answer.now_or_never(), Some(Err(StoreError::Stopped))));
        }
    }
}
