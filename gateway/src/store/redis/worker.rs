//! Sends all the jobs that have gathered as one script call, and answers them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, Value};
use tokio::sync::oneshot;
use tokio::time::MissedTickBehavior;

use super::queue::{Batch, Job, Queue};
use super::script::{CALLS, Scripts, parse};
use super::{keys, quotas, rows};
use crate::store::audit::stored::MAX_DEFINITIONS;
use crate::store::history::Append;
use crate::store::model::{RowId, Taken};
use crate::store::{Admission, AuditRow, Cause, Charge, Receipt, StoreError};

/// How long a settlement waits for a batch to ride along with.
const SETTLE_DELAY: Duration = Duration::from_millis(50);

/// A definition is sent with the first call that names it, and again after this long.
pub const DEFINITION_LAG: Duration = Duration::from_secs(600);

pub struct Worker {
    scripts: Scripts,
    queue: Arc<Queue>,
    defined: HashSet<[u8; 32]>,
    defined_since: Instant,
}

impl Worker {
    pub fn new(scripts: Scripts, queue: Arc<Queue>) -> Self {
        Self { scripts, queue, defined: HashSet::new(), defined_since: Instant::now() }
    }

    /// Returns once the queue is closed and what was on it has been tried.
    pub async fn run(mut self) {
        let (mut batch, mut failing) = (Batch::default(), false);
        let mut ticks = tokio::time::interval(SETTLE_DELAY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_due = tokio::select! {
                () = self.queue.wake.notified() => false,
                _ = ticks.tick() => true,
            };
            let is_last = self.queue.is_closed();
            let mut overdue = is_last || (is_due && self.scripts.connection.is_reachable());
            loop {
                self.queue.take(&mut batch, overdue);
                if batch.jobs.is_empty() && batch.settlements.is_empty() {
                    break;
                }
                overdue &= is_last || batch.jobs.is_empty();
                let result = self.commit(&mut batch).await;
                // The connection reports its own loss.
                if let Err(error) = &result
                    && !failing
                    && self.scripts.connection.is_reachable()
                {
                    tracing::error!("calls are refused: {error}");
                }
                failing = result.is_err();
                if let Err(error) = result {
                    // They have waited for this batch already, and must not wait as long again.
                    self.queue.fail(&error);
                    break;
                }
            }
            if is_last {
                return;
            }
        }
    }

    /// Empties the batch. If the script fails, all its jobs do, and none is tried again.
    async fn commit(&mut self, batch: &mut Batch) -> Result<(), StoreError> {
        let mut command = self.scripts.command(&CALLS, "batch");
        batch.settlements.iter().for_each(|it| rows::add_settlement(&mut command, it));
        batch.jobs.iter().for_each(|job| self.add(&mut command, job));
        match self.scripts.send::<(i64, Vec<Value>)>(&CALLS, &command).await {
            Ok((now, replies)) => {
                let mut replies = replies.into_iter();
                let mut next = || replies.next().unwrap_or(Value::Okay);
                batch.settlements.clear();
                batch.jobs.drain(..).for_each(|job| self.answer(job, now, &mut next));
                Ok(())
            }
            Err(error) => {
                self.defined.clear();
                self.scripts.connection.note_write(Some(error.clone()));
                // Writing one twice does no harm.
                batch.settlements.drain(..).for_each(|settlement| self.queue.settle(settlement));
                batch.jobs.drain(..).for_each(|job| job.fail(error.clone()));
                Err(error)
            }
        }
    }

    /// As `lua/calls.lua` reads it.
    fn add(&mut self, command: &mut Cmd, job: &Job) {
        match job {
            Job::Admit { row, charges, .. } => {
                self.define(command, row);
                rows::add_call(command.arg("admit"), row, charges);
                quotas::add_charges(command, charges);
                command.arg(row.shadow_charges.len());
                for shadow in &row.shadow_charges {
                    quotas::add_charges(command.arg(shadow.ruling), &shadow.charges);
                }
            }
            Job::Record { row, .. } => {
                self.define(command, row);
                rows::add_call(command.arg("record"), row, &[]);
            }
            Job::Refund { taken, settlement, .. } => {
                for Taken { counter, counted, amount, .. } in taken {
                    quotas::add_counter(command.arg("give_back"), counter);
                    command.arg((*counted, amount.to_string()));
                }
                rows::add_settlement(command, settlement);
            }
            Job::GetKey { key, .. } => {
                command.arg(("get_key", &key.namespace, &key.key));
            }
            Job::SwapKey { swap, .. } => keys::add_swap(command.arg("swap_key"), swap),
            Job::Append { append: Append { key, entry, ttl_millis }, .. } => {
                command.arg(("append", &key.namespace, &key.key, entry, *ttl_millis));
            }
            Job::History { key, .. } => {
                command.arg(("history", &key.namespace, &key.key));
            }
            Job::Flush { .. } => {}
        }
    }

    fn define(&mut self, command: &mut Cmd, row: &AuditRow) {
        let Some(digest) = row.definition_digest else { return };
        if self.defined_since.elapsed() > DEFINITION_LAG
            || self.defined.len() as i64 > MAX_DEFINITIONS
        {
            self.defined.clear();
            self.defined_since = Instant::now();
        }
        if !self.defined.contains(&digest)
            && let Some(definition) = rows::definition(row)
        {
            self.defined.insert(digest);
            command.arg(("define", definition));
        }
    }

    /// A send fails only when the caller has stopped waiting.
    fn answer(&self, job: Job, now: i64, next: &mut impl FnMut() -> Value) {
        match job {
            Job::Admit { row, charges, reply } => {
                let admission = admission(next(), now, row, charges);
                if let Err(Ok(Admission::Admitted(receipt))) = reply.send(admission) {
                    self.cancel(receipt);
                }
            }
            Job::GetKey { reply, .. } => drop(reply.send(parse(next()))),
            Job::SwapKey { reply, .. } => drop(reply.send(parse(next()).and_then(keys::swapped))),
            Job::History { reply, .. } => drop(reply.send(parse(next()))),
            Job::Append { reply, .. }
            | Job::Record { reply, .. }
            | Job::Refund { reply, .. }
            | Job::Flush { reply } => {
                drop(reply.send(Ok(())));
            }
        }
    }

    /// Nobody holds the receipt, so the call never leaves.
    fn cancel(&self, receipt: Receipt) {
        let (settlement, taken) = receipt.end("cancelled", Duration::ZERO, true);
        drop(self.queue.push(Job::Refund { taken, settlement, reply: oneshot::channel().0 }));
    }
}

impl Drop for Worker {
    /// After a panic, callers get an error and do not wait for ever.
    fn drop(&mut self) {
        self.queue.close();
        self.queue.fail(&StoreError::Stopped);
    }
}

fn admission(
    reply: Value,
    time: i64,
    row: AuditRow,
    charges: Vec<(Charge, Cause)>,
) -> Result<Admission, StoreError> {
    match parse::<Vec<i64>>(reply)?[..] {
        [0] => Ok(Admission::Spent),
        [1, id, ref over_limit @ ..] => {
            let shadows = (0..).zip(row.shadow_charges).filter(|(it, _)| !over_limit.contains(it));
            let charges = charges.into_iter().chain(shadows.flat_map(|(_, it)| it.charges));
            let taken = charges.map(|(Charge { counter, amount, .. }, _)| Taken {
                counter,
                id: 0,
                counted: time,
                amount: amount.into(),
            });
            Ok(Admission::Admitted(Receipt::new(RowId { id, time }, taken.collect())))
        }
        [2, charge, wait] => {
            let (charge, retry_after) = quotas::excess((charge as usize, wait));
            Ok(Admission::Limited { charge, retry_after })
        }
        _ => Err(StoreError::Unreadable("Redis gave no verdict on a call".into())),
    }
}
