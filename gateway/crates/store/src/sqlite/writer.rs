//! The one thread that uses the database: it commits batches, and removes what has expired between them.

use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::Wake;
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::append_buffer::AppendBuffer;
use super::checkpoint::Checkpointer;
use super::commit::{Answer, apply};
use super::database::Database;
use super::{approvals, audit, counters, cutoff, history, keys, members};
use crate::audit::{Event, Retention};
use crate::backend::queue::{Batch, Queue, SETTLE_DELAY};
use crate::backend::{Job, pending};
use crate::history::Append;
use crate::{AuditRow, Cause, Charge, ManualClock, StoreError, clock};

/// Rows that one sweep may remove from each table: about a millisecond's work.
const SWEEP_ROWS: i64 = 1000;

/// The time between sweeps, once one has caught up.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The time between attempts to find out whether an outage is over.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// Takes more room than a call does, and keeps none.
const TAKE_ROOM: &str = "CREATE TABLE probe AS SELECT randomblob(131072); DROP TABLE probe";

type FailedCall = Box<(AuditRow, Vec<(Charge, Cause)>)>;

struct Outage {
    next_probe: Instant,
    /// The last that failed.
    call: Option<FailedCall>,
}

/// Runs after the rest of its batch, in a transaction of its own. It answers by itself, and gives
/// its error too.
type Task = Box<dyn FnOnce(&Database, i64) -> Option<StoreError> + Send>;

/// What the writer's thread shares with its callers.
pub struct Shared {
    pub queue: Queue<Task>,
    appends: Mutex<AppendBuffer>,
    /// Why calls cannot be committed.
    obstacle: Mutex<Option<StoreError>>,
    /// Another process has written to the database.
    pub has_other_writers: AtomicBool,
}

impl Shared {
    pub fn append(&self, append: Append) -> Result<(), StoreError> {
        if self.queue.is_closed() {
            return Err(StoreError::Stopped);
        }
        if self.appends.lock().push(append)? {
            self.queue.wake();
        }
        Ok(())
    }

    pub fn obstacle(&self) -> Option<StoreError> {
        self.obstacle.lock().clone()
    }

    /// Logs the beginning of an outage, and its end.
    fn set_obstacle(&self, obstacle: Option<StoreError>) {
        let before = mem::replace(&mut *self.obstacle.lock(), obstacle.clone());
        match (before, obstacle) {
            (None, Some(error)) => tracing::error!("calls are refused: {error}"),
            (Some(_), None) => tracing::info!("the state database works again"),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Unparker(OnceLock<Thread>);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.get().into_iter().for_each(Thread::unpark);
    }
}

pub struct Writer {
    pub shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(
        database: Database,
        retention: Retention,
        clock: Option<ManualClock>,
    ) -> Result<Self, StoreError> {
        let unparker = Arc::<Unparker>::default();
        let queue = Queue::new(unparker.clone().into());
        let (appends, obstacle, has_other_writers) = Default::default();
        let shared = Arc::new(Shared { queue, appends, obstacle, has_other_writers });
        let checkpointer = database.path().map(Checkpointer::start).transpose()?;
        let worker = Worker { database, retention, clock, shared: shared.clone() };
        let thread = thread::Builder::new()
            .name("wicket-store".into())
            .spawn(move || worker.run(checkpointer))?;
        unparker.0.get_or_init(|| thread.thread().clone());
        Ok(Self { shared, thread: Some(thread) })
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.close();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

struct Worker {
    database: Database,
    retention: Retention,
    /// In place of the machine's.
    clock: Option<ManualClock>,
    shared: Arc<Shared>,
}

impl Worker {
    fn run(&self, mut checkpointer: Option<Checkpointer>) {
        let mut batch = Batch::new();
        let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
        let mut outage: Option<Outage> = None;
        loop {
            let deadline = outage.as_ref().map_or(next_sweep, |it| it.next_probe);
            self.wait(deadline);
            let open = self.shared.queue.take_all(&mut batch);
            let jobs = batch.depth() as i64;
            let reads_entries = |job: &Job| matches!(job, Job::History { .. } | Job::Flush { .. });
            // After the jobs, so that each of them sees the entries that came before it.
            let are_needed = !open || batch.jobs.iter().any(reads_entries);
            let appends = self.shared.appends.lock().take(are_needed);
            if !(batch.jobs.is_empty() && batch.settlements.is_empty() && appends.is_empty()) {
                // Smaller commits may work where a call's does not.
                let has_call = batch.jobs.iter().any(|job| matches!(job, Job::Admit { .. }));
                match self.commit(&mut batch, appends) {
                    Ok(()) if has_call && outage.take().is_some() => self.shared.set_obstacle(None),
                    Ok(()) => {}
                    Err((error, call)) => self.note_failure(&mut outage, error, call),
                }
                checkpointer.iter_mut().for_each(|it| it.note_commit(&self.database));
            }
            for task in batch.tasks.drain(..) {
                if let Some(error) = task(&self.database, self.now())
                    && !matches!(error, StoreError::Database(_))
                {
                    self.note_failure(&mut outage, error, None);
                }
            }
            if let Some(due) = outage.take_if(|it| open && it.next_probe <= Instant::now()) {
                match self.probe(due.call.clone()) {
                    Ok(()) => self.shared.set_obstacle(None),
                    Err(error) => self.note_failure(&mut outage, error, due.call),
                }
            }
            if outage.is_some()
                && matches!(self.shared.obstacle(), Some(StoreError::Locked | StoreError::Replaced))
            {
                // A sweep would fail too, and make the next calls wait for the same lock.
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
            if !open {
                return;
            }
            // Allowing for the batch's own rows, sweeps outpace any load.
            if Instant::now() >= next_sweep && !self.sweep(SWEEP_ROWS + jobs) {
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
        }
    }

    /// Until there is work that is due, though not past `deadline`.
    fn wait(&self, deadline: Instant) {
        let Shared { queue, appends, .. } = &*self.shared;
        let appends_due = || appends.lock().due;
        let park_until = |time: Instant| {
            time.checked_duration_since(Instant::now()).map(thread::park_timeout).is_some()
        };
        let settle_by = deadline.min(Instant::now() + SETTLE_DELAY);
        while !queue.needs_worker() {
            if !park_until(appends_due().map_or(settle_by, |due| due.min(settle_by))) {
                while appends_due().is_none() && queue.fall_asleep() && park_until(deadline) {}
                return;
            }
        }
    }

    fn now(&self) -> i64 {
        self.clock.as_ref().map_or_else(clock::now, ManualClock::now)
    }

    /// Runs `work` at the present time. A clock that is set by hand is never doubted.
    fn write<T>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.database.write(|db| {
            let now = self.now();
            if self.clock.is_none() {
                cutoff::note(db, now)?;
            }
            work(db, now)
        })
    }

    fn note_failure(
        &self,
        outage: &mut Option<Outage>,
        error: StoreError,
        call: Option<FailedCall>,
    ) {
        let call = call.or_else(|| outage.take()?.call);
        *outage = Some(Outage { next_probe: Instant::now() + PROBE_INTERVAL, call });
        self.shared.set_obstacle(Some(error));
    }

    /// Whether a call could be committed now. It leaves no trace.
    fn probe(&self, call: Option<FailedCall>) -> Result<(), StoreError> {
        let mut batch = Batch::<Task>::new();
        if let Some((row, charges)) = call.map(|call| *call) {
            batch.jobs.push_back(Job::Admit { row, charges, reply: pending().0 });
        }
        self.database.write(|db| {
            db.execute_batch("SAVEPOINT probe")?;
            apply(db, &mut batch, &[], self.now())?;
            audit::note(db, self.now(), &Event::default())?;
            db.execute_batch("ROLLBACK TO probe; RELEASE probe")?;
            db.execute_batch(TAKE_ROOM)
        })
    }

    /// Leaves only the tasks in the batch. No job is answered before the commit, and if that fails, all do,
    /// and one of its calls comes back with the error.
    fn commit(
        &self,
        batch: &mut Batch<Task>,
        appends: Vec<Append>,
    ) -> Result<(), (StoreError, Option<FailedCall>)> {
        let reads = |job: &Job| matches!(job, Job::GetKey { .. } | Job::History { .. });
        let has_read = batch.jobs.iter().any(reads);
        let work = |db: &Connection, now| {
            if has_read && self.database.is_shared()? {
                self.shared.has_other_writers.store(true, Relaxed);
            }
            apply(db, batch, &appends, now)
        };
        match self.write(work) {
            Ok(answers) => {
                batch.settlements.clear();
                batch
                    .jobs
                    .drain(..)
                    .zip(answers)
                    .for_each(|(job, answer)| self.answer(job, answer));
                Ok(())
            }
            Err(error) => {
                let call = batch.jobs.iter().find_map(|job| match job {
                    Job::Admit { row, charges, .. } => {
                        Some(Box::new((row.clone(), charges.clone())))
                    }
                    _ => None,
                });
                // Before the answers, so that whoever is refused finds the gateway not ready.
                self.shared.set_obstacle(Some(error.clone()));
                self.shared.appends.lock().put_back(appends);
                self.shared.queue.fail(batch, &error);
                Err((error, call))
            }
        }
    }

    fn answer(&self, job: Job, answer: Answer) {
        // A send fails only when the caller has stopped waiting.
        match (job, answer) {
            (Job::Admit { reply, .. }, Answer::Admission(admission)) => {
                self.shared.queue.answer(reply, Ok(admission));
            }
            (Job::GetKey { reply, .. }, Answer::Value(value)) => drop(reply.send(Ok(value))),
            (Job::SwapKey { reply, .. }, Answer::Swapped(swapped)) => drop(reply.send(Ok(swapped))),
            (Job::History { reply, .. }, Answer::Entries(entries)) => drop(reply.send(Ok(entries))),
            (job, Answer::Failed(error)) => job.finish(Err(error)),
            (job, Answer::Done) => job.finish(Ok(())),
            _ => unreachable!("`apply` gives each job an answer of its own kind"),
        }
    }

    /// Tells whether more may be left to remove.
    fn sweep(&self, budget: i64) -> bool {
        self.write(|db, now| sweep(db, self.retention, now, budget)).unwrap_or_else(|error| {
            tracing::warn!("cannot remove expired state: {error}");
            false
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.queue.abandon();
    }
}

/// One step of removing what has expired. Tells whether more may be left.
pub fn sweep(
    db: &Connection,
    retention: Retention,
    now: i64,
    budget: i64,
) -> rusqlite::Result<bool> {
    let cutoff = cutoff::at(db, now)?;
    Ok(counters::sweep(db, cutoff, budget)?
        | members::sweep(db, cutoff, budget)?
        | keys::sweep(db, cutoff, budget)?
        | history::sweep(db, cutoff, budget)?
        | approvals::sweep(db, now, budget)?
        | audit::sweep(db, retention, cutoff, budget)?)
}
