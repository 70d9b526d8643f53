//! Commits what waits on the queue, and answers it. Whoever holds this is the only one to write.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::apply::{Answer, apply};
use super::checkpoint::Checkpointer;
use super::database::Database;
use super::queue::{Batch, Job, Queue};
use super::writer;
use crate::store::{Admission, ManualClock, StoreError};

pub struct Committer {
    /// Dropped first, so that the database closes the file last and folds the log into it.
    checkpointer: Option<Checkpointer>,
    pub database: Database,
    /// In place of the machine's.
    clock: Option<ManualClock>,
    queue: Arc<Queue>,
}

impl Committer {
    pub fn new(
        database: Database,
        clock: Option<ManualClock>,
        queue: Arc<Queue>,
    ) -> Result<Self, StoreError> {
        let checkpointer = database.path().map(Checkpointer::start).transpose()?;
        Ok(Self { checkpointer, database, clock, queue })
    }

    pub fn now(&self) -> i64 {
        self.clock.as_ref().map_or_else(writer::now, ManualClock::now)
    }

    /// Empties the batch. No job is answered before the commit, and if that fails, all do.
    pub fn commit(&mut self, batch: &mut Batch) -> Result<(), StoreError> {
        let answers = self.database.write(|db| apply(db, batch, self.now()));
        self.conclude(batch, answers)
    }

    /// Leaves the queue as it is unless it has just one call, and no other process is writing.
    pub fn commit_lone_call(&mut self) {
        let mut batch = Batch::default();
        let answers = self.database.write_without_waiting(|db| {
            self.queue.take_lone_call(&mut batch);
            apply(db, &mut batch, self.now())
        });
        if !batch.is_empty() {
            // The call has been told of a failure.
            let _ = self.conclude(&mut batch, answers);
        }
    }

    fn conclude(
        &mut self,
        batch: &mut Batch,
        answers: Result<Vec<Answer>, StoreError>,
    ) -> Result<(), StoreError> {
        match (&answers, self.queue.set_failing(answers.is_err())) {
            (Err(error), false) => tracing::error!("calls are refused: {error}"),
            (Ok(_), true) => tracing::info!("the state database works again"),
            _ => {}
        }
        self.checkpointer.iter_mut().for_each(Checkpointer::note_commit);
        let (jobs, settlements) = (batch.jobs.drain(..), batch.settlements.drain(..));
        match answers {
            Ok(answers) => {
                jobs.zip(answers).for_each(|(job, answer)| self.answer(job, answer));
                Ok(())
            }
            Err(error) => {
                settlements.for_each(|settlement| self.queue.settle(settlement));
                jobs.for_each(|job| job.fail(error.clone()));
                Err(error)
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
            (job, Answer::Failed(error)) => job.fail(error),
            (Job::Record { reply, .. } | Job::Refund { reply, .. } | Job::Flush { reply }, _) => {
                drop(reply.send(Ok(())));
            }
            _ => unreachable!("`apply` gives each job an answer of its own kind"),
        }
    }
}
