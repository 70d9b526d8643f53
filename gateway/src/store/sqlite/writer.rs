//! The one thread that uses the database: it commits batches, and removes what has expired between them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::audit::{self, Audit};
use super::checkpoint::Checkpointer;
use super::database::Database;
use super::ledger::{Ledger, Verdict};
use super::queue::{Batch, Job, Queue};
use super::{approvals, counters, history, horizon, keys};
use crate::store::audit::{Event, Retention};
use crate::store::{
    Admission, AuditRow, Cause, Charge, ManualClock, Receipt, ShadowCharges, StoreError,
};

/// Rows that one sweep may remove from each table: about a millisecond's work.
const SWEEP_ROWS: i64 = 1000;

/// The time between sweeps, once one has caught up.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The time between attempts to find out whether an outage is over.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// Takes more room than a call does, and keeps none.
const TAKE_ROOM: &str = "CREATE TABLE probe AS SELECT randomblob(131072); DROP TABLE probe";

type Call = Box<(AuditRow, Vec<(Charge, Cause)>)>;

struct Outage {
    next_probe: Instant,
    /// The last that failed.
    call: Option<Call>,
}

pub struct Writer {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(
        database: Database,
        retention: Retention,
        clock: Option<ManualClock>,
    ) -> Result<Self, StoreError> {
        let queue = Arc::new(Queue::default());
        let checkpointer = database.path().map(Checkpointer::start).transpose()?;
        let worker = Worker { database, retention, clock, queue: queue.clone() };
        let thread = thread::Builder::new()
            .name("wicket-store".into())
            .spawn(move || worker.run(checkpointer))?;
        Ok(Self { queue, thread: Some(thread) })
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.close();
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
    queue: Arc<Queue>,
}

impl Worker {
    fn run(&self, mut checkpointer: Option<Checkpointer>) {
        let mut batch = Batch::default();
        let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
        let mut outage: Option<Outage> = None;
        loop {
            let deadline = outage.as_ref().map_or(next_sweep, |it| it.next_probe);
            let open = self.queue.take(&mut batch, deadline);
            let jobs = batch.jobs.len() as i64;
            let errands: Vec<_> =
                batch.jobs.extract_if(.., |job| matches!(job, Job::Alone(_))).collect();
            if !batch.is_empty() {
                // Smaller commits may work where a call's does not.
                let has_call = batch.jobs.iter().any(|job| matches!(job, Job::Admit { .. }));
                match self.commit(&mut batch) {
                    Ok(()) if has_call && outage.take().is_some() => self.queue.set_obstacle(None),
                    Ok(()) => {}
                    Err((error, call)) => self.note_failure(&mut outage, error, call),
                }
                checkpointer.iter_mut().for_each(Checkpointer::note_commit);
            }
            for errand in errands {
                if let Job::Alone(errand) = errand
                    && let Some(error) = errand(&self.database, self.now())
                    && !matches!(error, StoreError::Database(_))
                {
                    self.note_failure(&mut outage, error, None);
                }
            }
            if let Some(due) = outage.take_if(|it| open && it.next_probe <= Instant::now()) {
                match self.probe(due.call.clone()) {
                    Ok(()) => self.queue.set_obstacle(None),
                    Err(error) => self.note_failure(&mut outage, error, due.call),
                }
            }
            if matches!(self.queue.obstacle(), Some(StoreError::Locked | StoreError::Replaced)) {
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

    fn now(&self) -> i64 {
        self.clock.as_ref().map_or_else(now, ManualClock::now)
    }

    /// Runs `work` at the present time. A clock that is set by hand is never doubted.
    fn write<T>(
        &self,
        work: impl FnOnce(&Connection, i64) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.database.write(|db| {
            let now = self.now();
            if self.clock.is_none() {
                horizon::note(db, now)?;
            }
            work(db, now)
        })
    }

    fn note_failure(&self, outage: &mut Option<Outage>, error: StoreError, call: Option<Call>) {
        let call = call.or_else(|| outage.take()?.call);
        *outage = Some(Outage { next_probe: Instant::now() + PROBE_INTERVAL, call });
        self.queue.set_obstacle(Some(error));
    }

    /// Whether a call could be committed now. It leaves no trace.
    fn probe(&self, call: Option<Call>) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        if let Some((row, charges)) = call.map(|call| *call) {
            batch.jobs.push(Job::Admit { row, charges, reply: oneshot::channel().0 });
        }
        self.database.write(|db| {
            db.execute_batch("SAVEPOINT probe")?;
            apply(db, &mut batch, self.now())?;
            audit::note(db, self.now(), &Event::default())?;
            db.execute_batch("ROLLBACK TO probe; RELEASE probe")?;
            db.execute_batch(TAKE_ROOM)
        })
    }

    /// Empties the batch. No job is answered before the commit, and if that fails, all do,
    /// and one of its calls comes back with the error.
    fn commit(&self, batch: &mut Batch) -> Result<(), (StoreError, Option<Call>)> {
        let reads = |job: &Job| matches!(job, Job::GetKey { .. } | Job::History { .. });
        let has_read = batch.jobs.iter().any(reads);
        let work = |db: &Connection, now| {
            if has_read && self.database.is_shared()? {
                self.queue.is_shared.store(true, Relaxed);
            }
            apply(db, batch, now)
        };
        match self.write(work) {
            Ok(answers) => {
                batch.settlements.clear();
                batch.appends.clear();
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
                self.queue.set_obstacle(Some(error.clone()));
                batch.settlements.drain(..).for_each(|settlement| self.queue.settle(settlement));
                self.queue.append_again(&mut batch.appends);
                batch
                    .jobs
                    .drain(..)
                    .for_each(|job| self.answer(job, Answer::Failed(error.clone())));
                Err((error, call))
            }
        }
    }

    fn answer(&self, job: Job, answer: Answer) {
        // A send fails only when the caller has stopped waiting.
        match (job, answer) {
            (Job::Admit { reply, .. }, Answer::Admission(admission)) => {
                if let Err(Ok(Admission::Admitted(receipt))) = reply.send(Ok(admission)) {
                    // Nobody holds the receipt, so the call never leaves.
                    drop(self.queue.push(Job::refund(
                        receipt,
                        "cancelled",
                        Duration::ZERO,
                        oneshot::channel().0,
                    )));
                }
            }
            (Job::GetKey { reply, .. }, Answer::Value(value)) => drop(reply.send(Ok(value))),
            (Job::SwapKey { reply, .. }, Answer::Swapped(swapped)) => drop(reply.send(Ok(swapped))),
            (Job::History { reply, .. }, Answer::Entries(entries)) => drop(reply.send(Ok(entries))),
            (job, Answer::Failed(error)) => job.fail(error),
            (Job::Record { reply, .. } | Job::Refund { reply, .. } | Job::Flush { reply }, _) => {
                drop(reply.send(Ok(())));
            }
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
    /// After a panic, callers get an error and do not wait for ever.
    fn drop(&mut self) {
        self.queue.close();
        self.queue.take(&mut Batch::default(), Instant::now());
    }
}

enum Answer {
    Done,
    Admission(Admission),
    Value(Option<String>),
    Swapped(bool),
    Entries(Vec<String>),
    Failed(StoreError),
}

fn apply(db: &Connection, batch: &mut Batch, now: i64) -> rusqlite::Result<Vec<Answer>> {
    let mut audit = Audit::new(db)?;
    let mut ledger = Ledger::new(db, now);
    for settlement in &batch.settlements {
        audit.settle(settlement)?;
    }
    history::append(db, &batch.appends, now)?;
    let mut answers = Vec::with_capacity(batch.jobs.len());
    for job in &mut batch.jobs {
        answers.push(match job {
            Job::Admit { row: AuditRow { approval: Some(id), .. }, .. }
                if !approvals::is_spendable(db, now, id)? =>
            {
                Answer::Admission(Admission::Spent)
            }
            Job::Admit { row, charges, .. } => {
                Answer::Admission(match ledger.charge(row.stored_time(), charges)? {
                    Verdict::Taken(mut taken) => {
                        for ShadowCharges { ruling, charges } in &row.shadow_charges {
                            match ledger.charge(row.stored_time(), charges)? {
                                Verdict::Taken(more) => taken.extend(more),
                                Verdict::Exceeded { charge, .. } => {
                                    row.rulings[*ruling].limit(&charges[charge].1)
                                }
                            }
                        }
                        row.approval.iter().try_for_each(|id| approvals::spend(db, id))?;
                        Admission::Admitted(Receipt::new(audit.admitted(row, charges)?, taken))
                    }
                    Verdict::Exceeded { charge, retry_after } => {
                        row.limit(&charges[charge].1);
                        audit.stopped(row)?;
                        Admission::Limited { charge, retry_after }
                    }
                })
            }
            Job::Record { row, .. } => {
                audit.stopped(row)?;
                Answer::Done
            }
            Job::Refund { taken, settlement, .. } => {
                ledger.refund(taken)?;
                audit.settle(settlement)?;
                Answer::Done
            }
            Job::GetKey { key, .. } => Answer::Value(key.get(db, now)?),
            Job::SwapKey { swap, .. } => {
                swap.apply(db, now)?.map_or_else(Answer::Failed, Answer::Swapped)
            }
            Job::History { key, .. } => Answer::Entries(history::entries(db, key, now)?),
            Job::Flush { .. } | Job::Alone(_) => Answer::Done,
        });
    }
    ledger.save()?;
    Ok(answers)
}

/// One step of removing what has expired. Tells whether more may be left.
pub fn sweep(
    db: &Connection,
    retention: Retention,
    now: i64,
    budget: i64,
) -> rusqlite::Result<bool> {
    let horizon = horizon::at(db, now)?;
    Ok(counters::sweep(db, horizon, budget)?
        | keys::sweep(db, horizon, budget)?
        | history::sweep(db, horizon, budget)?
        | approvals::sweep(db, now, budget)?
        | audit::sweep(db, retention, horizon, budget)?)
}

/// The machine's clock, in milliseconds since the Unix epoch.
pub fn now() -> i64 {
    crate::clock::now().cast_signed()
}
